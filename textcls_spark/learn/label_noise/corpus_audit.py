"""The default audit of a labeled corpus of any size.

The driver fits label posteriors on a sample. If the corpus is larger, the posteriors are distilled
into a linear student, which the executors apply to the remaining rows. With many classes, the
shortlist model replaces both.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textcls_spark.data.documents import LabeledDocuments
from textcls_spark.data.sampling import sample_stratified
from textcls_spark.data.training_data import TrainingData
from textcls_spark.learn.cross_fitting import assign_stratified_folds
from textcls_spark.learn.features import SampleFeatures, build_sample_features
from textcls_spark.learn.label_noise.conflicts import find_conflicting_rows, find_label_conflicts
from textcls_spark.learn.label_noise.detector import (
    LabelPosteriors,
    fit_label_posteriors,
    summarize_audit,
)
from textcls_spark.learn.label_noise.hyperparameters import AUDIT_HYPERPARAMETERS
from textcls_spark.learn.label_noise.model_averaging import AveragedNoiseModel, fit_averaged_model
from textcls_spark.learn.label_noise.noise_model import NoiseSignals
from textcls_spark.learn.label_noise.results import LabelIssueDetector, LabelIssues, StatePosterior
from textcls_spark.learn.label_noise.shortlist import ShortlistModel, needs_shortlist
from textcls_spark.numerics.logistic_regression import LogisticModel, fit_logistic_regression
from textcls_spark.runtime.array_types import Floats, Mask
from textcls_spark.schemas.audit import AuditStatistics
from textcls_spark.text.tfidf import compute_tfidf

HYPERPARAMETERS = AUDIT_HYPERPARAMETERS.corpus


def audit_by_model(data: TrainingData) -> tuple[LabelIssueDetector, AuditStatistics]:
    labeled, class_count, threshold = data.labeled, len(data.classes), data.config.audit.threshold
    seeds, features = _sample_features(data)
    tfidf = features.tfidf[: len(seeds)] if isinstance(features, SampleFeatures) else features
    is_complete = len(seeds) == labeled.class_sizes.sum()
    conflicts = (
        seeds[find_conflicting_rows(seeds)] if is_complete else find_label_conflicts(labeled.corpus)
    )
    posteriors, model = fit_label_posteriors(seeds, features, class_count, conflicts)
    issues, rule = posteriors.find_issues(threshold), None
    if model and not is_complete:
        checkable_classes = np.isin(np.arange(class_count), seeds.labels[posteriors.checked])
        student = (
            model if isinstance(model, ShortlistModel) else _distill_posteriors(posteriors, tfidf)
        )
        rule = LinearRule(data.idf, student, checkable_classes, conflicts, threshold)
    statistics = summarize_audit(posteriors, model, issues.flagged, tfidf, data.classes)
    return LabelIssueDetector.from_sample(seeds, issues, rule), {"sample": len(seeds), **statistics}


def _sample_features(
    data: TrainingData,
) -> tuple[LabeledDocuments, SampleFeatures | sparse.csr_array]:
    """Return the rows to audit on the driver, and their features for ``fit_label_posteriors``."""
    seeds, class_count = data.seeds, len(data.classes)
    max_rows = HYPERPARAMETERS.max_driver_cells // class_count
    if needs_shortlist(len(seeds), len(seeds) + len(data.sample), class_count):
        return seeds, compute_tfidf(seeds.counts, data.idf)
    if len(seeds) > max_rows:
        seeds = sample_stratified(data.labeled.corpus, data.labeled.class_sizes, max_rows)
    pool = data.sample[: max(max_rows - len(seeds), 0)]
    counts = sparse.vstack([seeds.counts, pool.counts], format="csr")
    return seeds, build_sample_features(
        counts, data.idf, data.config.seed, term_embeddings=data.term_embeddings
    )


@dataclass(frozen=True)
class DistilledModel:
    """A linear student of the dense model, and the noise model of the student's signals."""

    student: LogisticModel
    noise_model: AveragedNoiseModel

    def predict_posterior(
        self, tfidf: sparse.csr_array, documents: LabeledDocuments, conflicts: LabeledDocuments
    ) -> StatePosterior:
        signals = _compute_student_signals(self.student, tfidf)
        return self.noise_model.compute_posterior(signals, documents, conflicts)


@dataclass(frozen=True)
class LinearRule:
    """Detects label issues in documents that ``model`` was not fitted to."""

    idf: Floats
    model: DistilledModel | ShortlistModel
    checkable_classes: Mask
    conflicts: LabeledDocuments
    threshold: float

    def __call__(self, block: LabeledDocuments) -> LabelIssues:
        chunk_rows = max(HYPERPARAMETERS.max_chunk_cells // len(self.checkable_classes), 1)
        chunks = [
            self._detect_issues(block[start : start + chunk_rows])
            for start in range(0, len(block), chunk_rows)
        ]
        return LabelIssues._make(map(np.concatenate, zip(*chunks, strict=True)))

    def _detect_issues(self, documents: LabeledDocuments) -> LabelIssues:
        tfidf = compute_tfidf(documents.counts, self.idf)
        states = self.model.predict_posterior(tfidf, documents, self.conflicts)
        posteriors = LabelPosteriors.from_states(
            documents, states, self.checkable_classes, self.conflicts
        )
        return posteriors.find_issues(self.threshold)


def _distill_posteriors(posteriors: LabelPosteriors, tfidf: sparse.csr_array) -> DistilledModel:
    """Fit a student to ``posteriors``, and a noise model to its signals on a held-out fold.

    The sample is stratified by label, which does not change the posterior given the label.
    """
    seeds = posteriors.documents
    held_out = posteriors.checked & (assign_stratified_folds(seeds.labels, seeds.keys) == 0)
    student = fit_logistic_regression(
        tfidf[~held_out],
        posteriors.states.probabilities[~held_out],
        penalty=HYPERPARAMETERS.student_penalty,
    )
    signals = _compute_student_signals(student, tfidf[held_out])
    noise_model = fit_averaged_model(signals, seeds.labels[held_out], seeds.verified[held_out])
    return DistilledModel(student, noise_model)


def _compute_student_signals(student: LogisticModel, tfidf: sparse.csr_array) -> NoiseSignals:
    logits = student.predict_logits(tfidf)
    class_logits, off_topic_logits = logits[:, :-1], logits[:, -1]
    maxima, means = class_logits.max(axis=1), class_logits.mean(axis=1)
    outlier_features = np.column_stack([off_topic_logits - means, means - maxima])
    return NoiseSignals(class_logits[None], outlier_features)
