"""Documents and training data: validation, deduplication and sampling."""
