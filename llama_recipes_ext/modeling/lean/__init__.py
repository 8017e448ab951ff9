"""Llama-like models for decoding on a CPU, read straight from their files, without transformers or peft."""
