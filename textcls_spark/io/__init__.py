"""Readers and writers for input and output data."""
