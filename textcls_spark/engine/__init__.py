"""Execution engines that store and compute the blocks of a corpus: in-process and Spark."""
