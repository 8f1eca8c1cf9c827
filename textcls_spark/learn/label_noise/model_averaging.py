"""Bayesian model averaging of two noise models that differ in their prior on signal strength.

Labels that disagree with the signals mean either label errors or a hard task. The *sharp* model's
prior holds the signals' inverse temperature high, so it attributes disagreement to label errors.
The *free* model fits the inverse temperature, so it attributes low-confidence disagreement to weak
signals. Flips do not depend on the text and also hit rows with confident predictions, while the
errors of weak signals concentrate in the uncertain rows. The likelihoods measure that difference.
"""

from dataclasses import dataclass, replace

import numpy as np

from textcls_spark.data.documents import LabeledDocuments
from textcls_spark.learn.label_noise.hyperparameters import (
    AUDIT_HYPERPARAMETERS,
    AuditHyperparameters,
)
from textcls_spark.learn.label_noise.noise_model import (
    NoiseModel,
    NoiseSignals,
    compute_posterior,
    fit_noise_model,
)
from textcls_spark.learn.label_noise.results import StatePosterior
from textcls_spark.numerics.logits import softmax
from textcls_spark.runtime.array_types import Floats, Ints, Mask


@dataclass(frozen=True)
class AveragedNoiseModel:
    models: tuple[NoiseModel, ...]
    model_probabilities: Floats  # (n_models,), sums to 1

    @property
    def flip_rate(self) -> float:
        return float(self.model_probabilities @ [model.flip_rate for model in self.models])

    @property
    def off_topic_rate(self) -> float:
        return float(self.model_probabilities @ [model.off_topic_rate for model in self.models])

    def get_max_flip_rate(self, min_probability: float) -> float:
        """Return the highest flip rate of a model whose probability reaches ``min_probability``."""
        rates = np.array([model.flip_rate for model in self.models])
        return float(rates[self.model_probabilities >= min_probability].max(initial=0))

    def compute_posterior(
        self, signals: NoiseSignals, documents: LabeledDocuments, conflicts: LabeledDocuments
    ) -> StatePosterior:
        """Average the models' posteriors. Every class is a candidate for every row."""
        _, row_count, class_count = signals.scores.shape
        prior, posterior = np.zeros((2, row_count, class_count + 1), np.float32)
        for model, weight in zip(self.models, self.model_probabilities.tolist(), strict=True):
            probabilities = model.predict_states(signals)
            likelihoods = _compute_joint_likelihoods(model, documents, conflicts)
            prior += weight * probabilities
            posterior += weight * compute_posterior(probabilities, likelihoods)
        candidates = np.broadcast_to(np.arange(class_count), (row_count, class_count))
        return StatePosterior(candidates, posterior, prior[:, :-1].argmax(axis=1))


def fit_averaged_model(
    signals: NoiseSignals,
    labels: Ints,
    verified: Mask,
    hyperparameters: AuditHyperparameters = AUDIT_HYPERPARAMETERS,
) -> AveragedNoiseModel:
    """Fit the sharp and the free model, and weight them by approximate marginal likelihood.

    The models have the same parameters, so the log Bayes factor is taken to be the difference of
    their fitted log likelihoods plus a constant.
    """
    averaging = hyperparameters.averaging
    sharp = fit_noise_model(signals, labels, verified, hyperparameters.noise_model)
    if len(labels) > averaging.max_rows:
        return AveragedNoiseModel((sharp,), np.ones(1))
    free_prior = replace(
        hyperparameters.noise_model, precision_below_mode=averaging.free_precision_below_mode
    )
    models = sharp, fit_noise_model(signals, labels, verified, free_prior)
    evidence = np.array(
        [model.compute_log_likelihood(signals, labels, verified) for model in models]
    )
    is_binary = signals.scores.shape[2] == 2
    evidence[0] += averaging.binary_sharp_log_odds if is_binary else averaging.sharp_log_odds
    return AveragedNoiseModel(models, softmax(evidence))


def _compute_joint_likelihoods(
    model: NoiseModel, documents: LabeledDocuments, conflicts: LabeledDocuments
) -> Floats:
    """Return P(labels | state) of shape ``(n_rows, n_classes + 1)``. ``conflicts`` is in key order.

    A key has one latent state, so the likelihoods of its labels in ``conflicts`` multiply.
    """
    likelihoods = model.compute_likelihoods(documents.labels, documents.verified)
    matches = conflicts[np.isin(conflicts.keys, documents.keys)]
    keys, starts = np.unique(matches.keys, return_index=True)
    joint = np.multiply.reduceat(
        model.compute_likelihoods(matches.labels, matches.verified), starts
    )
    has_conflict = np.isin(documents.keys, keys)
    likelihoods[has_conflict] = joint[np.searchsorted(keys, documents.keys[has_conflict])]
    return likelihoods
