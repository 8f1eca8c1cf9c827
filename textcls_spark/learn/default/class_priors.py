"""Class priors and the off-topic rate of the pool, for seeds that need not be a random sample.

The stacking likelihood measures the part of the pool that each class's seeds cover. That is the
class's prior only if the seeds cover the whole pool. A second fit with a background column finds
the uncovered part, which is then either off-topic or divided among the classes by the teachers.
"""

from dataclasses import dataclass

import numpy as np

from textcls_spark.learn.default.driver_sample import DriverSample
from textcls_spark.learn.default.hyperparameters import Hyperparameters
from textcls_spark.learn.default.off_topic import (
    UncoveredRows,
    compute_affinity_ratio,
    compute_attachment,
    is_off_topic,
)
from textcls_spark.learn.default.teacher_ensemble import TeacherEnsemble
from textcls_spark.learn.label_schema import LabelSchema
from textcls_spark.learn.teachers.descriptions import (
    DescriptionTeacher,
    estimate_description_priors,
)
from textcls_spark.numerics.logits import softmax
from textcls_spark.runtime.array_types import Floats, Ints


@dataclass(frozen=True)
class PriorEstimate:
    schema: LabelSchema
    class_priors: Floats  # (n_columns,)
    uncovered_rate: float  # the fraction of the pool that is on-topic but unlike the seeds
    has_coverage_gap: bool = False  # whether that fraction is significant
    is_fixed: bool = False  # whether the stacker must keep the priors, as it cannot infer them


def estimate_class_priors(
    sample: DriverSample,
    ensemble: TeacherEnsemble,
    reference_rows: Ints,
    detect_off_topic: bool,
    hyperparameters: Hyperparameters,
) -> PriorEstimate:
    """``reference_rows`` are the uniform rows that are comparable with the seeds."""
    closed_schema, open_schema = sample.schema, sample.schema.with_background()
    if sample.descriptions and sample.relies_on_descriptions:
        priors = estimate_priors_from_descriptions(sample, sample.descriptions, hyperparameters)
        return PriorEstimate(closed_schema, priors, 0, is_fixed=True)
    if sample.has_random_sample or not len(sample.y_true):
        fit = ensemble.fit_stacker(sample, reference_rows, closed_schema, hyperparameters.stacking)
        return PriorEstimate(closed_schema, fit.class_priors, 0)
    closed_fit, open_fit = (
        ensemble.fit_stacker(sample, reference_rows, schema, hyperparameters.stacking)
        for schema in (closed_schema, open_schema)
    )
    evidence = open_fit.log_evidence - closed_fit.log_evidence
    uncovered_rate = float(open_schema.get_background_mass(open_fit.class_priors))
    probabilities = softmax(open_fit.predict_logits(open_schema.pad_logits(ensemble.mean)))
    uncovered_mass = open_schema.get_background_mass(probabilities)

    limits = hyperparameters.off_topic
    if detect_off_topic and evidence > limits.min_evidence and uncovered_rate > limits.min_rate:
        mass = uncovered_mass[reference_rows]
        is_uncovered = mass > np.quantile(mass, 1 - uncovered_rate)
        predictions = open_schema.select_classes(probabilities[reference_rows]).argmax(axis=1)
        terms = sample.features.top_terms[reference_rows]
        neighbors = sample.features.neighbors[reference_rows][:, reference_rows]
        seed_predictions = open_schema.select_classes(open_fit.jackknife_logits).argmax(axis=1)
        uncovered = UncoveredRows(
            evidence,
            uncovered_rate,
            compute_attachment(terms, predictions, is_uncovered, limits),
            compute_affinity_ratio(neighbors, predictions, is_uncovered, limits.affinity_smoothing),
            float(np.mean(seed_predictions == sample.y_true)),
        )
        if is_off_topic(uncovered, limits):
            return PriorEstimate(open_schema, open_fit.class_priors, 0)

    # Average the two hypotheses by their posterior probabilities.
    log_odds = evidence - hyperparameters.selection_bias.min_correction_evidence
    gap_probability = (1 + np.tanh(log_odds / 2)) / 2
    uniform = sample.rows.uniform
    uncovered_counts = 1e-3 + np.bincount(
        ensemble.predict_classes()[uniform], uncovered_mass[uniform], closed_schema.class_count
    )
    gap_priors = open_schema.select_classes(open_fit.class_priors)
    gap_priors = gap_priors + uncovered_rate * uncovered_counts / uncovered_counts.sum()
    priors = (1 - gap_probability) * closed_fit.class_priors + gap_probability * gap_priors
    if sample.known_priors is not None:
        priors = sample.known_priors
    has_gap = evidence > hyperparameters.selection_bias.min_coverage_evidence
    return PriorEstimate(
        closed_schema, priors / priors.sum(), uncovered_rate, has_gap, log_odds > 0
    )


def estimate_priors_from_descriptions(
    sample: DriverSample, descriptions: DescriptionTeacher, hyperparameters: Hyperparameters
) -> Floats:
    """Update the descriptions' priors by any random seeds. Other seeds say nothing of priors."""
    if sample.known_priors is not None:
        return sample.known_priors
    settings, uniform = hyperparameters.descriptions, sample.rows.uniform
    count = descriptions.described_count
    scores, embedding = descriptions.scores[uniform, :count], sample.features.embedding[uniform]
    priors = np.full(sample.seeds.class_count, settings.none_label_prior)
    priors[:count] = estimate_description_priors(scores, embedding, sample.keyword_rates, settings)
    random_counts = np.bincount(sample.original_labels[sample.is_random], minlength=len(priors))
    counts: Floats = settings.prior_rows_per_class * count * priors + random_counts
    return np.asarray(counts / counts.sum())
