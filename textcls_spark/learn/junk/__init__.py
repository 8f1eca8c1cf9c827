"""Fit the junk filter, and remove junk from the pool before self-training."""
