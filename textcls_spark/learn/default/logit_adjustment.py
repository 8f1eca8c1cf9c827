"""Adjustments of a fitted student: term lifts, and a bias toward the class priors."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from textcls_spark.learn.default.hyperparameters import StudentHyperparameters
from textcls_spark.learn.label_schema import LabelSchema
from textcls_spark.numerics.logistic_regression import LogisticModel
from textcls_spark.numerics.logits import compute_balancing_bias, compute_logit_std
from textcls_spark.numerics.sparse_matmul import matmul
from textcls_spark.runtime.array_types import Floats


def add_term_lift_weights(
    model: LogisticModel,
    term_sums: Floats,
    lift_weight: float,
    uniform_tfidf: sparse.csr_array,
    class_priors: Floats,
    schema: LabelSchema,
    hyperparameters: StudentHyperparameters,
) -> LogisticModel:
    """Add term lifts to the coefficients, then shift the intercept toward ``class_priors``.

    A lift is the relative excess of P(term | class) over its mean across classes, computed from
    ``term_sums``, ``(n_terms, n_columns)``. The L2 penalty underweights rare terms, so the lower a
    term's document frequency in ``uniform_tfidf``, the more its lift counts.
    """
    lifts = term_sums / np.maximum(term_sums.sum(axis=0), 1e-9)
    mean_frequencies = lifts.mean(axis=1, keepdims=True)
    lifts = (lifts - mean_frequencies) / (mean_frequencies + 1 / len(lifts))
    model_std = compute_logit_std(model.predict_logits(uniform_tfidf))
    scale = lift_weight * model_std / compute_logit_std(matmul(uniform_tfidf, lifts))
    document_frequencies = np.bincount(uniform_tfidf.indices, minlength=len(lifts))
    rarity = 1 / (1 + document_frequencies / hyperparameters.lift_half_weight_frequency)
    lifts *= (scale * rarity)[:, None]
    model = replace(model, coefficients=model.coefficients + lifts)
    logits = model.predict_logits(uniform_tfidf)
    bias = compute_prior_matching_bias(logits, class_priors, schema, hyperparameters)
    return replace(model, intercept=model.intercept + hyperparameters.prior_matching_scale * bias)


def compute_prior_matching_bias(
    logits: Floats,
    class_priors: Floats,
    schema: LabelSchema,
    hyperparameters: StudentHyperparameters,
) -> Floats:
    """Return the bias ``(n_columns,)`` that makes predicted frequencies approximate the priors.

    Precision then equals recall, which benefits macro-F1. The unbiased argmax underpredicts rare
    classes.
    """
    scale = np.float32(hyperparameters.decision_inverse_temperature / compute_logit_std(logits))
    on_topic, background = np.split(class_priors, [schema.class_count])
    flattened = on_topic**hyperparameters.prior_exponent
    target_priors = np.append(flattened * on_topic.sum() / flattened.sum(), background)
    return compute_balancing_bias(scale * logits, target_priors) / scale
