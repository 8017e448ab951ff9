"""`xconst score`."""
