"""`xconst data multiway`."""
