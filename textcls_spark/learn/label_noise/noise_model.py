"""A class-conditional label noise model, fitted by EM to out-of-sample signals.

A document's latent state is one of the K classes, or off-topic (index K). P(state | text) is a
softmax over weighted signals, none of which depends on the document's own label. The transition
matrix holds P(label | state). The posterior over states is proportional to their product.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from textcls_spark.learn.label_noise.hyperparameters import (
    AUDIT_HYPERPARAMETERS,
    NoiseModelHyperparameters,
)
from textcls_spark.numerics.logits import softmax
from textcls_spark.numerics.matrices import build_class_indicator
from textcls_spark.runtime.array_types import Floats, Ints, Mask

VERIFIED_FLIP_LIKELIHOOD = 1e-18  # P(verified label | any other state)


class NoiseSignals(NamedTuple):
    """Label-independent evidence about the latent state of each row, on an arbitrary scale."""

    scores: Floats  # (n_scorers, n_rows, n_classes)
    outlier_features: Floats  # (n_rows, n_features), evidence for the off-topic state

    def take_rows(self, rows: Ints | Mask) -> "NoiseSignals":
        return NoiseSignals(self.scores[:, rows], self.outlier_features[rows])


@dataclass(frozen=True)
class SignalScaler:
    """Standardizes signals with the moments of the rows that the noise model was fitted to."""

    score_std: Floats  # (n_scorers,)
    outlier_mean: Floats  # (n_features,)
    outlier_std: Floats  # (n_features,)
    max_outlier_z_score: float

    @classmethod
    def from_signals(cls, signals: NoiseSignals, max_outlier_z_score: float) -> "SignalScaler":
        score_std = np.sqrt(signals.scores.var(axis=2).mean(axis=1))
        outliers = signals.outlier_features
        return cls(
            score_std + 1e-9,
            outliers.mean(axis=0),
            outliers.std(axis=0) + 1e-9,
            max_outlier_z_score,
        )

    def standardize_signals(self, signals: NoiseSignals) -> NoiseSignals:
        """Standardize ``signals``, and prepend an intercept column to the outlier features."""
        centered = signals.scores - signals.scores.mean(axis=2, keepdims=True)
        outliers = (signals.outlier_features - self.outlier_mean) / self.outlier_std
        outliers = outliers.clip(-self.max_outlier_z_score, self.max_outlier_z_score)
        intercept = np.ones((len(outliers), 1))
        return NoiseSignals(
            centered / self.score_std[:, None, None], np.hstack([intercept, outliers])
        )


@dataclass(frozen=True)
class NoiseModel:
    scaler: SignalScaler
    weights: Floats  # scorer weights, then the off-topic intercept and outlier feature weights
    class_offsets: Floats  # (n_classes,) logit offsets for class size and score bias
    transitions: Floats  # (n_classes + 1, n_classes); the off-topic row is the label frequencies
    flip_rate: float
    off_topic_rate: float = 0.0

    def predict_states(self, signals: NoiseSignals) -> Floats:
        """Return P(state | text) of shape ``(n_rows, n_classes + 1)`` from raw ``signals``."""
        return softmax(self.compute_logits(self.scaler.standardize_signals(signals)))

    def compute_logits(self, standardized: NoiseSignals) -> Floats:
        scorer_weights, outlier_weights = np.split(self.weights, [len(standardized.scores)])
        class_logits = np.tensordot(scorer_weights.astype(np.float32), standardized.scores, axes=1)
        class_logits += self.class_offsets
        off_topic_logits = standardized.outlier_features @ outlier_weights
        return np.column_stack([class_logits, off_topic_logits.astype(class_logits.dtype)])

    def compute_likelihoods(self, labels: Ints, verified: Mask) -> Floats:
        """Return P(label | state) of shape ``(n_rows, n_classes + 1)``.

        A ``verified`` label has a negligible likelihood in every state except its own class.
        """
        likelihoods = self.transitions.T.astype(np.float32)[labels]
        likelihoods[verified] = VERIFIED_FLIP_LIKELIHOOD
        likelihoods[verified, labels[verified]] = 1
        return likelihoods

    def compute_log_likelihood(self, signals: NoiseSignals, labels: Ints, verified: Mask) -> float:
        """Return the sum of log P(label | text), with the latent states marginalized out."""
        joint = self.predict_states(signals) * self.compute_likelihoods(labels, verified)
        return float(np.log(joint.sum(axis=1, dtype=np.float64) + 1e-30).sum())


def compute_posterior(state_probabilities: Floats, likelihoods: Floats) -> Floats:
    """Apply Bayes' rule to each row. All arrays have shape ``(n_rows, n_classes + 1)``."""
    joint = (state_probabilities + 1e-12) * likelihoods
    return np.asarray(joint / joint.sum(axis=1, keepdims=True))


def fit_noise_model(
    signals: NoiseSignals,
    labels: Ints,
    verified: Mask,
    hyperparameters: NoiseModelHyperparameters = AUDIT_HYPERPARAMETERS.noise_model,
) -> NoiseModel:
    """Run EM. ``verified`` rows inform the signal weights, but not the transition matrix."""
    scaler = SignalScaler.from_signals(signals, hyperparameters.max_outlier_z_score)
    signals = scaler.standardize_signals(signals)
    class_count = signals.scores.shape[2]
    label_indicator = build_class_indicator(labels, (~verified).astype(np.float32), class_count)
    model = _initialize_model(scaler, signals, labels, hyperparameters)
    frequencies = model.transitions[-1]
    clean_counts = hyperparameters.clean_pseudocount * np.diag(frequencies)
    for _ in range(hyperparameters.em_iterations):
        logits = model.compute_logits(signals)
        probabilities = softmax(logits)
        posterior = compute_posterior(probabilities, model.compute_likelihoods(labels, verified))
        counts = (label_indicator @ posterior)[:, :-1].T + clean_counts
        transitions, flip_rate = _estimate_transitions(counts, hyperparameters)
        observed, expected = (
            mass[:, :-1].sum(axis=0) + hyperparameters.offset_pseudocount
            for mass in (posterior, probabilities)
        )
        offsets, prior_intercept = (
            model.class_offsets,
            _compute_prior_intercept(logits, hyperparameters),
        )
        model = replace(
            model,
            weights=_run_newton_step(
                model.weights, signals, probabilities, posterior, prior_intercept, hyperparameters
            ),
            class_offsets=offsets + np.log(observed / expected) - offsets / expected,
            transitions=np.vstack([transitions, frequencies]),
            flip_rate=flip_rate,
            off_topic_rate=float(posterior[:, -1].mean()),
        )
    return model


def _initialize_model(
    scaler: SignalScaler,
    signals: NoiseSignals,
    labels: Ints,
    hyperparameters: NoiseModelHyperparameters,
) -> NoiseModel:
    scorer_count, _, class_count = signals.scores.shape
    label_counts = np.bincount(labels, minlength=class_count) + hyperparameters.label_pseudocount
    frequencies, flip_rate = label_counts / label_counts.sum(), hyperparameters.initial_flip_rate
    transitions = np.where(np.eye(class_count), 1 - flip_rate, flip_rate / (class_count - 1))
    weights = np.zeros(scorer_count + signals.outlier_features.shape[1])
    weights[:scorer_count] = _get_prior_weight_sum(signals, hyperparameters) / scorer_count
    offsets = np.log(class_count * frequencies)
    model = NoiseModel(scaler, weights, offsets, np.vstack([transitions, frequencies]), flip_rate)
    model.weights[scorer_count] = _compute_prior_intercept(
        model.compute_logits(signals), hyperparameters
    )
    return model


def _get_prior_weight_sum(
    signals: NoiseSignals, hyperparameters: NoiseModelHyperparameters
) -> float:
    is_binary = signals.scores.shape[2] == 2
    return hyperparameters.binary_weight_sum_mode if is_binary else hyperparameters.weight_sum_mode


def _compute_prior_intercept(logits: Floats, hyperparameters: NoiseModelHyperparameters) -> float:
    """Return the prior mean of the off-topic intercept.

    It is relative to the top class logit, which increases with the number of classes.
    """
    return float(np.median(logits[:, :-1].max(axis=1))) - hyperparameters.off_topic_margin


def _estimate_transitions(
    counts: Floats, hyperparameters: NoiseModelHyperparameters
) -> tuple[Floats, float]:
    """Estimate the class transition matrix and the overall flip rate by empirical Bayes.

    ``counts`` holds the expected counts of state by label, of shape ``(n_classes, n_classes)``.
    """
    other_count = len(counts) - 1
    class_sizes = counts.sum(axis=1)
    flips = counts - np.diag(counts.diagonal())
    flip_totals = flips.sum(axis=1)
    overall_rate = float(
        np.clip(flip_totals.sum() / class_sizes.sum(), *hyperparameters.flip_rate_bounds)
    )

    def compute_log_evidence(concentration: float) -> float:
        """Return the Dirichlet-multinomial log likelihood of the flip destinations."""
        total = other_count * concentration
        normalizers = gammaln(total) - gammaln(flip_totals + total)
        terms = gammaln(flips + concentration) - gammaln(concentration)
        return float(normalizers.sum() + terms.sum())

    concentration = max(hyperparameters.flip_concentrations, key=compute_log_evidence)
    pseudocount = hyperparameters.flip_rate_pseudocount
    class_rates = (flip_totals + pseudocount * overall_rate) / (class_sizes + pseudocount)
    smoothed_totals = flip_totals + other_count * concentration
    transitions = class_rates[:, None] * (flips + concentration) / smoothed_totals[:, None]
    np.fill_diagonal(transitions, 1 - class_rates)
    return transitions, overall_rate


def _run_newton_step(
    weights: Floats,
    signals: NoiseSignals,
    probabilities: Floats,
    posterior: Floats,
    prior_intercept: float,
    hyperparameters: NoiseModelHyperparameters,
) -> Floats:
    """Take one projected Newton step on ``sum(posterior * log(probabilities))`` + log prior.

    Every weight except the off-topic intercept is constrained to be non-negative.
    """
    scorer_count, outliers = len(signals.scores), signals.outlier_features
    scores = signals.scores.reshape(scorer_count, -1)
    on_topic, off_topic = probabilities[:, :-1], probabilities[:, -1:]
    residual = posterior - probabilities
    gradient = np.concatenate([scores @ residual[:, :-1].ravel(), residual[:, -1] @ outliers])

    # The curvature (negative Hessian) is the covariance of the signals under `probabilities`.
    means = np.hstack([np.einsum("fik,ik->if", signals.scores, on_topic), off_topic * outliers])
    curvature = -means.T @ means
    curvature[:scorer_count, :scorer_count] += (scores * on_topic.ravel()) @ scores.T
    curvature[scorer_count:, scorer_count:] += (off_topic * outliers).T @ outliers

    is_scorer = np.arange(len(weights)) < scorer_count
    is_intercept = np.arange(len(weights)) == scorer_count
    excess = weights[is_scorer].sum() - _get_prior_weight_sum(signals, hyperparameters)
    prior_gradient, prior_curvature = _differentiate_log_prior(
        weights, is_scorer, prior_intercept * is_intercept, excess, hyperparameters
    )
    gradient, curvature = gradient + prior_gradient, curvature + prior_curvature

    is_free = is_intercept | (weights > 0) | (gradient > 0)
    step = np.zeros_like(weights)
    step[is_free] = np.linalg.solve(curvature[np.ix_(is_free, is_free)], gradient[is_free])
    updated = weights + step / max(np.abs(step).max() / hyperparameters.max_newton_step, 1)
    return np.where(is_intercept, updated, updated.clip(min=0))


def _differentiate_log_prior(
    weights: Floats,
    is_scorer: Mask,
    means: Floats,
    excess: float,
    hyperparameters: NoiseModelHyperparameters,
) -> tuple[Floats, Floats]:
    """Return the gradient and the negative Hessian of the log prior of ``weights``.

    Each weight has a unit normal prior, centered for the scorers on their own mean. Their sum,
    which is ``excess`` above its prior mode, has a split normal prior.
    """
    precision = (
        hyperparameters.precision_above_mode if excess > 0 else hyperparameters.precision_below_mode
    )
    scorer_block = np.outer(is_scorer, is_scorer)
    centering = np.eye(len(weights)) - scorer_block / is_scorer.sum()
    gradient = -centering @ (weights - means) - precision * excess * is_scorer
    return gradient, centering + precision * scorer_block
