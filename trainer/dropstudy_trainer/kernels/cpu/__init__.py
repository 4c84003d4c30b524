"""Numba kernels that skip zeros, on weights stored as panels of 64 columns."""
