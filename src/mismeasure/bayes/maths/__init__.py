"""Distributions and array operations, written once for NumPy and JAX."""
