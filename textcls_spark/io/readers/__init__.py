"""Readers: files, catalog tables and DataFrames as standard record batches."""
