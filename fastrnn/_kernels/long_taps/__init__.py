"""A long linear filter before a cell network, whose predictions are further columns of x."""
