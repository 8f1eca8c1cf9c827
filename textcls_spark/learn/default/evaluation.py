"""Macro-F1 estimates and model comparison from out-of-fold predictions, without a test set."""

from dataclasses import dataclass, field, replace

import numpy as np

from textcls_spark.inference.classifiers import compute_class_probabilities
from textcls_spark.learn.default import notes
from textcls_spark.learn.default.driver_sample import DriverSample
from textcls_spark.learn.default.hyperparameters import EvaluationHyperparameters, Hyperparameters
from textcls_spark.learn.default.logit_adjustment import compute_prior_matching_bias
from textcls_spark.learn.default.pseudo_labeling import PseudoLabels
from textcls_spark.metrics.classification import INTERVAL_QUANTILES
from textcls_spark.metrics.precision_coverage import CalibrationData
from textcls_spark.numerics.logistic_regression import LogisticModel
from textcls_spark.numerics.logits import softmax
from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.schemas.learning import FitRecord, MacroF1Estimate, SelectionBias


@dataclass(frozen=True)
class OutOfFoldPredictions:
    """Out-of-fold logits, with the class priors that reweight them to the corpus distribution."""

    seed_logits: Floats  # (n_held_out, n_columns)
    y_true: Ints  # (n_held_out,)
    class_priors: Floats  # (n_classes,); one minus their sum is the off-topic fraction
    pool_logits: Floats | None = None  # (n_pool, n_columns), on a uniform sample of the corpus
    background_probabilities: Floats | float = 0  # (n_pool,)
    log_prior_stderr: Floats | float = 0  # (n_classes,)
    pool_precision: float | None = None  # implied by the calibrated confidences on the pool
    selection_biases: list[SelectionBias] = field(default_factory=list)
    has_few_rows_per_class: bool = False  # too few for F1 by class; accuracy stands in for it

    @property
    def class_count(self) -> int:
        return len(self.class_priors)

    @property
    def corpus_logits(self) -> Floats:
        return self.seed_logits if self.pool_logits is None else self.pool_logits

    def bootstrap_macro_f1(
        self, random_seed: int, hyperparameters: EvaluationHyperparameters
    ) -> Floats:
        """Return Bayesian bootstrap draws over the seeds and the priors.

        F1 = 2 · prior · recall / (prior + predicted rate). The seeds estimate the recall, and the
        pool gives the predicted rate, including off-topic text. Draws with the same
        ``random_seed`` are paired across models.
        """
        class_count, y_true = self.class_count, self.y_true
        rng = np.random.default_rng(random_seed)
        y_pred, supported = self.seed_logits.argmax(axis=1), np.unique(y_true)
        on_topic_rate = min(float(self.class_priors.sum()), 1)
        corpus_counts = np.bincount(self.corpus_logits.argmax(axis=1), minlength=class_count)
        corpus_rates = corpus_counts[:class_count] / len(self.corpus_logits)

        max_undetected_rate = hyperparameters.max_undetected_off_topic_rate * (1 - on_topic_rate)

        def draw_macro_f1() -> float:
            noise = self.log_prior_stderr * rng.standard_normal(class_count)
            priors = self.class_priors * np.exp(noise)
            undetected_rate = rng.uniform(0, max_undetected_rate)
            priors *= max(on_topic_rate - undetected_rate, on_topic_rate / 5) / priors.sum()
            weights = _reweight_to_priors(priors, y_true, rng.standard_exponential(len(y_true)))
            has_pool = self.pool_logits is not None
            predicted_rates = (
                corpus_rates if has_pool else np.bincount(y_pred, weights, class_count)
            )
            correct_rates = np.bincount(y_true, weights * (y_pred == y_true), class_count)
            true_positives = np.minimum(correct_rates, predicted_rates)[supported]
            if self.has_few_rows_per_class:
                return float(true_positives.sum())
            return float(np.mean(2 * true_positives / (priors + predicted_rates)[supported]))

        return np.array([draw_macro_f1() for _ in range(hyperparameters.bootstrap_draw_count)])

    def to_calibration_data(self) -> CalibrationData:
        """Return the rows not predicted as background: seeds, and off-topic pool rows as errors."""
        corpus_size = len(self.corpus_logits)
        logits = np.vstack([self.seed_logits, self.corpus_logits])
        y_true, y_pred = np.append(self.y_true, np.full(corpus_size, -1)), logits.argmax(axis=1)
        weights = np.append(
            _reweight_to_priors(self.class_priors, self.y_true, np.ones(len(self.y_true))),
            self.background_probabilities * np.ones(corpus_size) / corpus_size,
        )
        kept = (y_pred < self.class_count) & (weights > 0)
        confidence = compute_class_probabilities(logits[kept], self.class_count).max(axis=1)
        return CalibrationData(confidence, (y_pred == y_true)[kept], weights[kept])

    def compute_seed_precision(self) -> float | None:
        """Return the precision that the held-out seeds show; None if none gets a label."""
        data = self.to_calibration_data()
        has_seeds = len(self.y_true) and len(data.weight)
        return float(np.average(data.correct, weights=data.weight)) if has_seeds else None

    def estimate_precision(self, hyperparameters: EvaluationHyperparameters) -> float | None:
        """Average the seeds' precision and ``pool_precision``, by their effective row counts.

        Seeds with a selection bias get no weight. ``pool_precision`` remains valid under such a
        covariate shift, because it conditions on the logits.
        """
        seed_precision = self.compute_seed_precision()
        if self.pool_precision is None or seed_precision is None:
            return seed_precision
        seed_count = 0 if self.selection_biases else len(self.y_true)
        row_counts = seed_count, hyperparameters.confidence_row_count
        return float(np.average([seed_precision, self.pool_precision], weights=row_counts))


@dataclass(frozen=True)
class FittedModel:
    model: LogisticModel
    predictions: OutOfFoldPredictions
    calibration_logits: Floats  # (n_rows, n_columns), on corpus rows that it was not fitted to
    record: FitRecord
    distilled_rows: slice | None = None  # the pool rows of the sample that it was fitted to


def evaluate_pseudo_labels(
    sample: DriverSample, pseudo_labels: PseudoLabels, hyperparameters: Hyperparameters
) -> tuple[OutOfFoldPredictions, OutOfFoldPredictions]:
    """Return the predictions of the teachers, and of the baseline under the same class priors."""
    schema, class_priors = pseudo_labels.schema, pseudo_labels.class_priors
    pool_logits = pseudo_labels.out_of_fold_logits[sample.rows.uniform]
    bias = compute_prior_matching_bias(pool_logits, class_priors, schema, hyperparameters.student)
    predictions = OutOfFoldPredictions(
        seed_logits=sample.select_held_out(pseudo_labels.out_of_fold_logits) + bias,
        y_true=sample.y_true,
        class_priors=schema.select_classes(class_priors),
        pool_logits=pool_logits + bias,
        background_probabilities=schema.get_background_mass(softmax(pool_logits)),
        log_prior_stderr=pseudo_labels.log_prior_stderr,
        pool_precision=_estimate_pool_precision(
            pseudo_labels, pool_logits, bias, hyperparameters.evaluation
        ),
        selection_biases=pseudo_labels.selection_biases,
    )
    if (logits := pseudo_labels.baseline_logits) is None:
        return predictions, predictions
    seed_logits, pool_logits = sample.select_held_out(logits), logits[sample.rows.uniform]
    return predictions, replace(predictions, seed_logits=seed_logits, pool_logits=pool_logits)


def is_significantly_worse(
    candidate: OutOfFoldPredictions,
    baseline: OutOfFoldPredictions,
    random_seed: int,
    hyperparameters: EvaluationHyperparameters,
) -> bool:
    """Return whether the 95% interval of the paired macro-F1 difference lies below 0."""
    if len(candidate.y_true) < hyperparameters.min_held_out_seeds:
        return False
    candidate_draws, baseline_draws = (
        predictions.bootstrap_macro_f1(random_seed, hyperparameters)
        for predictions in (candidate, baseline)
    )
    return bool(np.quantile(candidate_draws - baseline_draws, INTERVAL_QUANTILES[1]) < 0)


def estimate_macro_f1(
    predictions: OutOfFoldPredictions,
    seeds_only: OutOfFoldPredictions,
    random_seed: int,
    hyperparameters: EvaluationHyperparameters,
) -> FitRecord:
    """Return the record's ``estimate``, with ``estimate_reason`` if it is None."""
    held_out_count, minimum = len(predictions.y_true), hyperparameters.min_held_out_seeds
    if held_out_count < minimum:
        reason = notes.TOO_FEW_SEEDS.format(minimum=minimum, seed_count=held_out_count)
        return {"estimate": None, "estimate_reason": reason if held_out_count else notes.NO_LABELS}
    if predictions.selection_biases:
        reason = notes.describe_selection_biases(predictions.selection_biases)
        return {"estimate": None, "estimate_reason": reason}

    draws = predictions.bootstrap_macro_f1(random_seed, hyperparameters)
    # Correct the seeds' sampling error by the pool's confidences. The interval spans both values.
    seed_precision = predictions.compute_seed_precision()
    precision = predictions.estimate_precision(hyperparameters)
    correction = precision / seed_precision if seed_precision and precision else 1
    mean, (low, high) = correction * draws.mean(), np.quantile(draws, INTERVAL_QUANTILES)
    low, high = min(low, correction * low), max(high, correction * high)
    margin = 0 if predictions.pool_logits is None else hyperparameters.distillation_margin
    low, high = mean - np.hypot(mean - low, margin), mean + np.hypot(high - mean, margin)
    # Resampling error-free seeds yields no errors, so also apply the exact binomial lower bound.
    low = min(low, mean * INTERVAL_QUANTILES[0] ** (1 / held_out_count))
    estimate: MacroF1Estimate = {
        "macro_f1": _round_score(mean),
        "low": _round_score(low),
        "high": _round_score(high),
        "seeds_only": _round_score(
            seeds_only.bootstrap_macro_f1(random_seed, hyperparameters).mean()
        ),
        "held_out": held_out_count,
        "basis": "seeds",
    }
    return {"estimate": estimate}


def _estimate_pool_precision(
    pseudo_labels: PseudoLabels,
    pool_logits: Floats,
    bias: Floats,
    hyperparameters: EvaluationHyperparameters,
) -> float | None:
    """Return the mean probability of the labels that the pool gets under ``bias``, discounted."""
    predictions = (pool_logits + bias).argmax(axis=1)
    labeled_rows = np.flatnonzero(predictions < pseudo_labels.schema.class_count)
    if not pseudo_labels.is_calibrated or not len(labeled_rows):
        return None
    confidence = softmax(pool_logits)[labeled_rows, predictions[labeled_rows]].mean()
    uncovered_rate = min(pseudo_labels.uncovered_rate, hyperparameters.max_uncovered_rate)
    discount = 1 - hyperparameters.uncovered_error_rate * uncovered_rate
    return float(hyperparameters.confidence_scale * discount * confidence)


def _reweight_to_priors(class_priors: Floats, labels: Ints, weights: Floats) -> Floats:
    """Scale ``weights`` so that those of each class sum to its prior."""
    return weights * class_priors[labels] / np.bincount(labels, weights)[labels]


def _round_score(score: float) -> float:
    return round(float(np.clip(score, 0, 1)), 4)
