"""Find the texts of one sample that are unlike every kind of text in a baseline sample.

A model's confidence misses them: it labels product reviews as news at its usual confidence. This
is mixture proportion estimation with a classifier two-sample test. Naive Bayes learns to tell the
samples apart, and a text is novel if its out-of-fold score exceeds nearly all of the baseline's.
"""

import numpy as np
import pyarrow as pa
from scipy import sparse

from textcls_spark.runtime.array_types import Floats, Ints, Mask
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.hashing import hash_texts

FOLD_COUNT = 5
SMOOTHING = 1.0  # pseudo-counts of a term in the smaller sample
BASELINE_QUANTILE = 0.99
EXEMPT_QUANTILE = 0.9


def find_novel_texts(
    texts: pa.Array,
    class_indices: Ints,
    baseline_texts: pa.Array,
    baseline_class_indices: Ints,
    exempt_texts: pa.Array,
) -> Mask:
    """Return the ``(len(texts),)`` mask of novel texts.

    The baseline is reweighted to the predicted class shares of ``texts``, so a surge in a known
    class is not novel. Nor are texts like ``exempt_texts``.
    """
    parts = texts, baseline_texts, exempt_texts
    all_texts = pa.concat_arrays([part.cast(pa.large_string()) for part in parts])
    presence = Analyzer().count_terms(all_texts).matrix.sign()
    is_new, is_baseline, is_exempt = np.repeat(np.eye(3, dtype=bool), list(map(len, parts)), axis=1)
    class_count = max(class_indices.max(), baseline_class_indices.max()) + 1
    counts, baseline_counts = (
        np.bincount(indices, minlength=class_count) + 1
        for indices in (class_indices, baseline_class_indices)
    )
    weights = np.ones(len(all_texts))
    weights[is_baseline] = (counts / baseline_counts)[baseline_class_indices]
    # Equal texts share a fold. Otherwise a text's copies would make it look typical of its sample.
    folds = (hash_texts(all_texts, 0) % FOLD_COUNT).astype(np.int64)
    scores = _score_out_of_fold(presence, folds, weights * is_new, weights * is_baseline)
    threshold = np.quantile(
        scores[is_baseline], BASELINE_QUANTILE, weights=weights[is_baseline], method="inverted_cdf"
    )
    if is_exempt.any():
        threshold = max(threshold, np.quantile(scores[is_exempt], EXEMPT_QUANTILE))
    return np.asarray(scores[is_new] > threshold)


def _score_out_of_fold(
    presence: sparse.csr_array, folds: Ints, weights: Floats, baseline_weights: Floats
) -> Floats:
    """Return each row's mean log-ratio of term frequencies in the two weighted samples."""
    scores = np.zeros(len(folds))
    for fold in range(FOLD_COUNT):
        counts, baseline_counts = (
            (row_weights * (folds != fold)) @ presence
            for row_weights in (weights, baseline_weights)
        )
        baseline_counts *= counts.sum() / max(baseline_counts.sum(), 1e-9)
        log_ratios = np.log((counts + SMOOTHING) / (baseline_counts + SMOOTHING))
        scores[folds == fold] = presence[folds == fold] @ log_ratios
    return np.asarray(scores / np.maximum(np.diff(presence.indptr), 1))
