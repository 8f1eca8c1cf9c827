from itertools import pairwise

import numpy as np

from tests.support import make_synthetic_texts
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.sketches import EMPTY_SLOT, SKETCH_SIZE


def test_sketch_holds_smallest_distinct_bigram_hashes():
    multiplier, analyzer = 0x9E3779B97F4A7C15, Analyzer()
    for word_count in (6, 30, 500):
        texts, _ = make_synthetic_texts(5, word_count=word_count, signal=0.8, words_per_class=4)
        sketches = analyzer.sketch([text.replace(" ", " 2024 ", 2) for text in texts])
        for text, sketch in zip(texts, sketches.values, strict=True):
            [words] = analyzer.iter_words([text])
            values = {
                (first * multiplier + second) * multiplier % 2**64 >> 32
                for first, second in pairwise(words.hashes.tolist())
            }
            assert sketch[sketch != EMPTY_SLOT].tolist() == sorted(values)[:SKETCH_SIZE]


def test_count_and_sketch_equals_separate_calls():
    texts = [*make_synthetic_texts(2000)[0], "", None, "好"]
    counts, sketches = Analyzer().count_and_sketch(texts)
    assert (counts.matrix != Analyzer().count_terms(texts).matrix).nnz == 0
    assert np.array_equal(sketches.values, Analyzer().sketch(texts).values)
    assert sketches.shingle_counts[-4:].tolist() == [19, 0, 0, 1]
