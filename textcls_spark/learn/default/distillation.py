"""Distillation of the pseudo-labels into the student, a logistic regression on TF-IDF."""

from dataclasses import replace

import numpy as np

from textcls_spark.data.training_data import TrainingData
from textcls_spark.learn.default.distributed_refinement import refine_on_pool
from textcls_spark.learn.default.driver_sample import DriverSample
from textcls_spark.learn.default.evaluation import FittedModel, OutOfFoldPredictions
from textcls_spark.learn.default.hyperparameters import StudentHyperparameters
from textcls_spark.learn.default.logit_adjustment import add_term_lift_weights
from textcls_spark.learn.default.pseudo_labeling import PseudoLabels
from textcls_spark.numerics.logistic_regression import LogisticModel, fit_logistic_regression
from textcls_spark.numerics.logits import (
    center_columns,
    compute_balancing_bias,
    softmax,
    standardize_logits,
)
from textcls_spark.numerics.sparse_matmul import transpose_matmul
from textcls_spark.runtime.progress import time_step
from textcls_spark.schemas.learning import FitRecord


def distill_student(
    data: TrainingData,
    sample: DriverSample,
    pseudo_labels: PseudoLabels,
    predictions: OutOfFoldPredictions,
    hyperparameters: StudentHyperparameters,
) -> FittedModel:
    """Fit the student to the sample, then refine it on the pool if that is larger.

    ``predictions`` are those of its teachers, which stand in for the student's own.
    """
    if sample.known_priors is not None:
        scale = hyperparameters.known_prior_matching_scale
        hyperparameters = replace(hyperparameters, prior_matching_scale=scale)
    model, tfidf = fit_student(sample, pseudo_labels, hyperparameters), sample.features.tfidf
    record: FitRecord = {"model": "self-trained", **pseudo_labels.record}
    if data.pool_size > sample.rows.uniform_count and data.config.auto.rounds:
        with time_step("Bootstrap over the whole pool"):
            model, history = refine_on_pool(
                data,
                model,
                tfidf[sample.rows.uniform],
                pseudo_labels.class_priors,
                pseudo_labels.schema,
                hyperparameters,
            )
        record["loops"] = [*record.get("loops", []), history]
    calibration_logits = model.predict_logits(tfidf[sample.rows.calibration])
    return FittedModel(model, predictions, calibration_logits, record, sample.rows.distilled)


def fit_student(
    sample: DriverSample, pseudo_labels: PseudoLabels, hyperparameters: StudentHyperparameters
) -> LogisticModel:
    """Fit to soft targets. A seed's target is its label, to the extent of its audit weight."""
    tfidf, seeds, rows = sample.features.tfidf, sample.seeds, sample.rows
    class_priors = pseudo_labels.class_priors
    logits = standardize_logits(center_columns(pseudo_labels.logits))
    logits *= hyperparameters.target_inverse_temperature
    targets = softmax(logits + compute_balancing_bias(logits[rows.uniform], class_priors))
    targets[rows.seeds] *= 1 - seeds.weights[:, None]
    targets[np.arange(len(seeds)), seeds.labels] += seeds.weights

    weights = np.ones(len(targets), np.float32)
    weights[rows.seeds] += (hyperparameters.seed_weight - 1) * seeds.weights
    weights[rows.calibration] = 0
    balanced_weights = weights * (targets @ class_priors**-hyperparameters.class_weight_exponent)
    balanced_weights *= weights.sum() / balanced_weights.sum()

    model = fit_logistic_regression(
        tfidf,
        targets,
        balanced_weights,
        penalty=hyperparameters.penalty,
        tolerance=hyperparameters.tolerance,
        projection=sample.features.term_embeddings,
        projection_scale=hyperparameters.pretrained_scale
        * sample.features.pretrained_strength**0.5,
    )
    term_sums = transpose_matmul(tfidf, targets * weights[:, None])
    return add_term_lift_weights(
        model,
        term_sums,
        hyperparameters.lift_weight,
        tfidf[rows.uniform],
        class_priors,
        pseudo_labels.schema,
        hyperparameters,
    )
