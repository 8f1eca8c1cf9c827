"""PLSA training and topic summaries."""
