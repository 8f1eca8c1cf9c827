"""Class density, and the distribution of log cosine similarity within each class.

Each document is compared with its class's reference sample: the whole class if it is small, and
otherwise the members with the smallest keys. The statistics are additive over blocks, and no
``(n_rows, n_rows)`` matrix is formed. ``density_rule`` cites the paper that defines them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from textcls_spark.data.documents import LabeledDocuments
from textcls_spark.engine.corpus import add_summaries
from textcls_spark.learn.label_noise.hyperparameters import AUDIT_HYPERPARAMETERS
from textcls_spark.numerics.matrices import build_class_indicator
from textcls_spark.runtime.array_types import Floats, Ints, Keys, Mask
from textcls_spark.schemas.audit import AuditStatistics, ClassDensity
from textcls_spark.text.tfidf import compute_tfidf

HISTOGRAM_EDGES = np.linspace(-8, 0, 41)  # of log similarity; the outer bins are unbounded
Z_95 = 1.96
HYPERPARAMETERS = AUDIT_HYPERPARAMETERS.density


class ClassVectors(NamedTuple):
    """Labeled documents as L2-normalized TF-IDF vectors."""

    keys: Keys
    labels: Ints
    vectors: sparse.csr_array

    @classmethod
    def from_documents(cls, documents: LabeledDocuments, idf: Floats) -> "ClassVectors":
        return cls(documents.keys, documents.labels, compute_tfidf(documents.counts, idf))

    def take_rows(self, rows: Ints | Mask) -> "ClassVectors":
        return ClassVectors._make(column[rows] for column in self)

    def iter_class_rows(self) -> Iterator[tuple[int, Ints]]:
        """Yield each label that occurs, with its row indices."""
        order = np.argsort(self.labels, kind="stable")
        labels, starts = np.unique(self.labels[order], return_index=True)
        yield from zip(labels.tolist(), np.split(order, starts)[1:], strict=True)


ReferenceSamples = dict[int, ClassVectors]  # by label


class SimilarityPairs(NamedTuple):
    """Pairs of a document and a different reference document that have a term in common."""

    rows: Ints  # the index of the first document of each pair
    log_similarities: Floats


def select_reference_samples(sample: ClassVectors, size: int) -> ReferenceSamples:
    """Take the first ``size`` rows per class: a hash sample, since ``sample`` is in key order."""
    return {label: sample.take_rows(rows[:size]) for label, rows in sample.iter_class_rows()}


def iter_similarity_pairs(
    documents: ClassVectors, reference: ClassVectors
) -> Iterator[SimilarityPairs]:
    chunk_rows = max(HYPERPARAMETERS.max_pairs_per_chunk // max(len(reference.keys), 1), 1)
    for start in range(0, len(documents.keys), chunk_rows):
        cosines = (reference.vectors @ documents.vectors[start : start + chunk_rows].T).tocoo()
        rows = cosines.col + start
        distinct = reference.keys[cosines.row] != documents.keys[rows]
        yield SimilarityPairs(rows[distinct], np.log(cosines.data[distinct], dtype=np.float64))


def count_comparisons(documents: ClassVectors, reference: ClassVectors) -> Ints:
    """Return, for each document, the number of ``reference`` rows other than itself."""
    return len(reference.keys) - np.isin(documents.keys, reference.keys).astype(np.int64)


class ClassSums(NamedTuple):
    """Sufficient statistics with one row per class, additive over blocks."""

    document_counts: Floats
    vector_sums: sparse.csr_array
    squared_norm_sums: Floats  # less than `document_counts` if a document is empty
    pair_counts: Floats  # all comparisons, including pairs with no term in common
    repeated_pair_counts: Floats  # a pair within the reference sample is compared in both orders
    power_sums: Floats  # (n_classes, 5): sum of log(s) ** p over similarities s > 0, p = 0..4
    histograms: Floats  # (n_classes, n_bins)


def compute_class_sums(
    block: ClassVectors, references: ReferenceSamples, class_count: int
) -> ClassSums:
    """Reduce ``block``. A class that is not in ``references`` gets no pair statistics."""
    row_count = len(block.keys)
    squared_norms = block.vectors.power(2).sum(axis=1, dtype=np.float64)
    membership = build_class_indicator(block.labels, np.ones(row_count), class_count)
    sums = ClassSums(
        document_counts=membership.sum(axis=1),
        vector_sums=membership @ block.vectors,
        squared_norm_sums=membership @ squared_norms,
        pair_counts=np.zeros(class_count),
        repeated_pair_counts=np.zeros(class_count),
        power_sums=np.zeros((class_count, 5)),
        histograms=np.zeros((class_count, len(HISTOGRAM_EDGES) - 1)),
    )
    for label, rows in block.iter_class_rows():
        if label in references:
            documents, reference = block.take_rows(rows), references[label]
            comparisons = count_comparisons(documents, reference)
            in_reference = comparisons < len(reference.keys)
            sums.pair_counts[label] = comparisons.sum()
            sums.repeated_pair_counts[label] = comparisons[in_reference].sum() / 2
            for pairs in iter_similarity_pairs(documents, reference):
                sums.power_sums[label] += _compute_power_sums(pairs.log_similarities)
                sums.histograms[label] += _compute_histogram(pairs.log_similarities)
    return sums


def _compute_all_pair_sums(sample: ClassVectors, class_count: int) -> ClassSums:
    """Return ``compute_class_sums`` with each class as its own reference, without a class loop.

    Each (class, term) pair gets its own column, so that rows of different classes are orthogonal.
    """
    sums, vectors = compute_class_sums(sample, {}, class_count), sample.vectors
    sums.pair_counts[:] = sums.document_counts * (sums.document_counts - 1).clip(min=0)
    sums.repeated_pair_counts[:] = sums.pair_counts / 2
    entry_labels = np.repeat(sample.labels.astype(np.int64), np.diff(vectors.indptr))
    used, columns = np.unique(
        entry_labels * vectors.shape[1] + vectors.indices, return_inverse=True
    )
    separated = sparse.csr_array(
        (vectors.data, columns, vectors.indptr), (len(sample.keys), len(used))
    )
    cosines = (separated @ separated.T).tocoo()
    distinct = sample.keys[cosines.row] != sample.keys[cosines.col]
    order = np.argsort(sample.labels[cosines.row[distinct]], kind="stable")
    labels, starts = np.unique(sample.labels[cosines.row[distinct]][order], return_index=True)
    log_similarities = np.log(cosines.data[distinct][order], dtype=np.float64)
    for label, values in zip(labels, np.split(log_similarities, starts)[1:], strict=True):
        sums.power_sums[label] = _compute_power_sums(values)
        sums.histograms[label] = _compute_histogram(values)
    return sums


def _compute_power_sums(values: Floats) -> Floats:
    squares = values**2
    return np.array([len(values), values.sum(), squares.sum(), squares @ values, squares @ squares])


def _compute_histogram(log_similarities: Floats) -> Ints:
    bin_count, bin_width = len(HISTOGRAM_EDGES) - 1, HISTOGRAM_EDGES[1] - HISTOGRAM_EDGES[0]
    bins = ((log_similarities - HISTOGRAM_EDGES[0]) / bin_width).astype(np.int64)
    return np.bincount(bins.clip(0, bin_count - 1), minlength=bin_count)


def compute_densities(sums: ClassSums) -> Floats:
    """Return the exact mean similarity over all pairs of each class, of shape ``(n_classes,)``.

    For the n vectors x of a class, it is (|Σx|² − Σ|x|²) / (n (n − 1)), or NaN if n < 2.
    """
    pair_counts = sums.document_counts * (sums.document_counts - 1)
    totals = np.maximum(sums.vector_sums.power(2).sum(axis=1) - sums.squared_norm_sums, 0)
    return np.asarray(totals / np.where(pair_counts > 0, pair_counts, np.nan))


@dataclass(frozen=True)
class SimilarityMoments:
    """Moments of the log similarity within one class; NaN where there are too few pairs."""

    pair_count: float  # distinct pairs with a term in common
    zero_share: float  # the fraction of pairs with no term in common
    mean: float
    std: float
    skewness: float
    excess_kurtosis: float

    @classmethod
    def from_sums(cls, sums: ClassSums, label: int) -> "SimilarityMoments":
        with np.errstate(divide="ignore", invalid="ignore"):
            _, mean, raw_2, raw_3, raw_4 = sums.power_sums[label] / sums.power_sums[label, 0]
            positive_share = sums.power_sums[label, 0] / sums.pair_counts[label]
        variance = raw_2 - mean**2
        variance = variance if variance > 1e-9 else np.nan
        central_3 = raw_3 - 3 * mean * raw_2 + 2 * mean**3
        central_4 = raw_4 - 4 * mean * raw_3 + 6 * mean**2 * raw_2 - 3 * mean**4
        distinct_pair_count = sums.pair_counts[label] - sums.repeated_pair_counts[label]
        return cls(
            pair_count=distinct_pair_count * positive_share,
            zero_share=1 - positive_share,
            mean=mean,
            std=variance**0.5,
            skewness=central_3 / variance**1.5,
            excess_kurtosis=central_4 / variance**2 - 3,
        )

    @property
    def is_normal(self) -> bool | None:
        """Whether the skewness and kurtosis tests both accept normality at the 5% level."""
        n = self.pair_count
        if not n > 3 or math.isnan(self.std):
            return None
        skewness_variance = 6 * (n - 2) / ((n + 1) * (n + 3))
        kurtosis_variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
        return bool(
            abs(self.skewness) < Z_95 * skewness_variance**0.5
            and abs(self.excess_kurtosis + 6 / (n + 1)) < Z_95 * kurtosis_variance**0.5
        )


def compute_kl_divergence(before: Floats, after: Floats) -> float:
    """Return KL(before ‖ after) of two histograms, with a pseudocount in each bin."""
    if not (before.any() and after.any()):
        return math.nan
    smoothed = (counts + HYPERPARAMETERS.histogram_pseudocount for counts in (before, after))
    p, q = (counts / counts.sum() for counts in smoothed)
    return float(p @ np.log(p / q))


def build_density_statistics(
    class_names: Sequence[str], before: ClassSums, after: ClassSums
) -> AuditStatistics:
    """Describe each class ``before`` and ``after`` the flagged documents are removed."""
    densities, densities_after = compute_densities(before), compute_densities(after)

    def describe_class(label: int) -> ClassDensity:
        moments = SimilarityMoments.from_sums(before, label)
        return {
            "name": class_names[label],
            "documents": int(before.document_counts[label]),
            "flagged": int(before.document_counts[label] - after.document_counts[label]),
            "density": to_json_float(densities[label]),
            "density_after": to_json_float(densities_after[label]),
            "zero_share": to_json_float(moments.zero_share),
            "mean": to_json_float(moments.mean),
            "deviation": to_json_float(moments.std),
            "skewness": to_json_float(moments.skewness),
            "kurtosis": to_json_float(moments.excess_kurtosis),
            "normal": moments.is_normal,
            "histogram": before.histograms[label].astype(int).tolist(),
            "histogram_after": after.histograms[label].astype(int).tolist(),
            "divergence": to_json_float(
                compute_kl_divergence(before.histograms[label], after.histograms[label])
            ),
        }

    entries = [describe_class(label) for label in range(len(class_names))]
    return {"histogram_edges": HISTOGRAM_EDGES.round(6).tolist(), "classes": entries}


def summarize_density(
    class_names: Sequence[str], sample: ClassVectors, flagged: Mask
) -> AuditStatistics:
    """Compute exact densities, and pair statistics within a small reference sample only."""
    in_reference = np.zeros(len(flagged), bool)
    for _, rows in sample.iter_class_rows():
        in_reference[rows[: HYPERPARAMETERS.summary_reference_rows]] = True

    def compute_sums(mask: Mask) -> ClassSums:
        with_pairs = _compute_all_pair_sums(sample.take_rows(mask & in_reference), len(class_names))
        remainder = compute_class_sums(sample.take_rows(mask & ~in_reference), {}, len(class_names))
        return ClassSums._make(add_summaries(with_pairs, remainder))

    before, after = compute_sums(np.ones_like(flagged)), compute_sums(~flagged)
    return build_density_statistics(class_names, before, after)


def to_json_float(value: float) -> float | None:
    """Round ``value`` to 6 decimals, or return None for NaN and infinity, which JSON lacks."""
    return round(float(value), 6) if math.isfinite(value) else None
