"""Decoder layers for inference, with fewer and larger kernels."""
