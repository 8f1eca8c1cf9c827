"""Text processing: normalization, word segmentation, term counting and TF-IDF weighting."""
