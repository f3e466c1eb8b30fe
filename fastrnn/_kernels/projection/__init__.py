"""The exact projection of a matrix onto a ball of the spectral norm."""
