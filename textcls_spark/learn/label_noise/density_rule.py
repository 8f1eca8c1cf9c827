"""The class-density rule: flag a document if too many of its in-class similarities are low.

Reference: "基于类别数据分布特性的文本分类噪声处理方法" (noise handling in text classification,
based on the distribution of each class's data).
"""

from dataclasses import dataclass

import numpy as np

from textcls_spark.config.settings import AuditSettings
from textcls_spark.data.documents import LabeledDocuments
from textcls_spark.data.training_data import TrainingData
from textcls_spark.engine.corpus import add_summaries
from textcls_spark.learn.label_noise.density import (
    Z_95,
    ClassVectors,
    ReferenceSamples,
    SimilarityMoments,
    build_density_statistics,
    compute_class_sums,
    count_comparisons,
    iter_similarity_pairs,
    select_reference_samples,
    to_json_float,
)
from textcls_spark.learn.label_noise.hyperparameters import AUDIT_HYPERPARAMETERS
from textcls_spark.learn.label_noise.results import (
    LabelIssueDetector,
    LabelIssues,
    Reason,
    has_terms,
)
from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.schemas.audit import AuditStatistics


def compute_lower_limit(moments: SimilarityMoments, settings: AuditSettings) -> float:
    """Return the log similarity below which a pair is low, or NaN if the class is too sparse."""
    if moments.zero_share > AUDIT_HYPERPARAMETERS.density.max_zero_share:
        return np.nan
    if settings.limit == "interval":
        return float(moments.mean - Z_95 / np.sqrt(moments.pair_count) * moments.std)
    return float(moments.mean - settings.deviations * moments.std)


def compute_low_pair_shares(
    documents: ClassVectors, reference: ClassVectors, limit: float
) -> Floats:
    """Return each document's fraction of pairs below ``limit``, including zero similarities."""
    high_counts = np.zeros(len(documents.keys))
    for pairs in iter_similarity_pairs(documents, reference):
        high_rows = pairs.rows[pairs.log_similarities >= limit]
        high_counts += np.bincount(high_rows, minlength=len(high_counts))
    return np.asarray(1 - high_counts / count_comparisons(documents, reference))


@dataclass(frozen=True)
class DensityRule:
    """Flags documents whose fraction of low pairs exceeds ``threshold``."""

    idf: Floats
    references: ReferenceSamples
    limits: Floats  # (n_classes,)
    class_sizes: Ints
    threshold: float

    def __call__(self, block: LabeledDocuments) -> LabelIssues:
        issues = LabelIssues.make_unchecked(block.labels)
        vectors = ClassVectors.from_documents(block, self.idf)
        for label, rows in vectors.iter_class_rows():
            limit = self.limits[label]
            if self.class_sizes[label] < AUDIT_HYPERPARAMETERS.detector.min_class_rows:
                issues.reasons[rows] = Reason.CLASS_TOO_SMALL
            elif np.isnan(limit):
                issues.reasons[rows] = Reason.CLASS_TOO_SPARSE
            else:
                issues.noise_scores[rows] = compute_low_pair_shares(
                    vectors.take_rows(rows), self.references[label], limit
                )
        is_empty = ~has_terms(block)
        issues.assign_rows(
            is_empty, LabelIssues.make_unchecked(block.labels[is_empty], Reason.NO_KNOWN_WORDS)
        )
        issues.noise_scores[block.verified] = 0
        issues.flagged[:] = issues.noise_scores > self.threshold
        issues.reasons[issues.flagged] = Reason.CLASS_OUTLIER
        return issues


def audit_by_density(data: TrainingData) -> tuple[LabelIssueDetector, AuditStatistics]:
    """Compute each class's statistics and limit, then the statistics without the flagged rows."""
    settings, class_count, idf = data.config.audit, len(data.classes), data.idf
    corpus, sample = data.labeled.corpus, ClassVectors.from_documents(data.seeds, idf)
    references = select_reference_samples(sample, settings.panel)
    before = corpus.map(ClassVectors.from_documents, idf).map_reduce(
        compute_class_sums, add_summaries, references, class_count
    )

    moments = (SimilarityMoments.from_sums(before, label) for label in range(class_count))
    limits = np.array([compute_lower_limit(class_moments, settings) for class_moments in moments])
    rule = DensityRule(idf, references, limits, data.labeled.class_sizes, settings.epsilon)
    issues = rule(data.seeds)
    detector = LabelIssueDetector.from_sample(data.seeds, issues, rule)

    unflagged_references = select_reference_samples(
        sample.take_rows(~issues.flagged), settings.panel
    )
    after = corpus.map(_vectorize_unflagged_rows, detector, idf).map_reduce(
        compute_class_sums, add_summaries, unflagged_references, class_count
    )

    statistics = build_density_statistics(data.classes, before, after)
    for label, entry in enumerate(statistics["classes"]):
        entry["limit"] = to_json_float(limits[label])
        entry["panel"] = len(references[label].keys) if label in references else 0
    unchecked = [name for name, limit in zip(data.classes, limits, strict=True) if np.isnan(limit)]
    note = (
        f"Too few document pairs have a word in common to check {', '.join(unchecked)}. "
        "Use --method auto."
    )
    return detector, {**statistics, "notes": [note] if unchecked else []}


def _vectorize_unflagged_rows(
    block: LabeledDocuments, detector: LabelIssueDetector, idf: Floats
) -> ClassVectors:
    return ClassVectors.from_documents(block[~detector(block).flagged], idf)
