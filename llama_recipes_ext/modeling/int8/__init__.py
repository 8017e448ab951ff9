"""Our own 8-bit decoding on a CPU: oneDNN multiplies, and loops compiled by numba do what lies between."""
