"""Selection of the term kinds to count besides words, from text length and class count."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

CHARACTER_THRESHOLD_BYTES = 900  # about 300 Han characters or 150 English words
BIGRAM_THRESHOLD_BYTES = 600
# with at most this many classes, the task is probably sentiment, not topic
MAX_SENTIMENT_CLASSES = 3


def select_features(
    texts: "pa.Array", class_count: int, adapts_source: bool = False
) -> tuple[bool, bool]:
    """Return whether to count Han characters, and whether to count word bigrams.

    Short texts share too few words for word features alone. Long texts gain no accuracy from more
    features and would take twice as long. Bigrams capture sentiment (不 好), but formulaic phrases
    make texts on different topics similar. With ``adapts_source`` there are enough labels to weight
    bigrams, so they are counted at any text length.
    """
    import pyarrow.compute as pc

    byte_lengths = pc.binary_length(texts.drop_null()).to_numpy()
    median_bytes = np.median(byte_lengths) if len(byte_lengths) else 0
    use_bigrams = class_count <= MAX_SENTIMENT_CLASSES and (
        adapts_source or median_bytes < BIGRAM_THRESHOLD_BYTES
    )
    return bool(median_bytes < CHARACTER_THRESHOLD_BYTES), bool(use_bigrams)
