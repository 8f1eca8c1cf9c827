"""Numerical routines on dense and sparse arrays."""
