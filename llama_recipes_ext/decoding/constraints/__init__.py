"""Holding a search to the codes and terms that a translation must have."""
