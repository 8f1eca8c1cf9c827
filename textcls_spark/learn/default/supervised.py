"""Models without pseudo-labels, for when there is no pool or it does not help."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from textcls_spark.data.training_data import TrainingData
from textcls_spark.learn.cross_fitting import Seeds, cross_fit
from textcls_spark.learn.default.calibration import fit_temperature_scaling
from textcls_spark.learn.default.driver_sample import DriverSample
from textcls_spark.learn.default.evaluation import FittedModel, OutOfFoldPredictions
from textcls_spark.learn.default.hyperparameters import Hyperparameters
from textcls_spark.learn.transfer.domains import compute_label_weights
from textcls_spark.numerics.logistic_regression import LogisticModel
from textcls_spark.text.tfidf import compute_tfidf


def fit_seeds_only(
    data: TrainingData, sample: DriverSample, hyperparameters: Hyperparameters
) -> FittedModel:
    def fit_model(seeds: Seeds) -> LogisticModel:
        return hyperparameters.supervised.classifier.fit(
            sample.features.tfidf, seeds, sample.features
        )

    return _cross_validate("seeds only", fit_model, data, sample, hyperparameters)


def fit_seeds_and_source(
    data: TrainingData, sample: DriverSample, hyperparameters: Hyperparameters
) -> FittedModel:
    """Add the source rows as low-weight seeds. This applies when there is no pool to adapt to."""
    source_tfidf = compute_tfidf(data.source.sample.counts, data.idf)
    tfidf = sparse.vstack([sample.features.tfidf[sample.rows.seeds], source_tfidf], format="csr")
    source_weights = compute_label_weights(data)[1][len(sample.seeds) :]

    def fit_model(seeds: Seeds) -> LogisticModel:
        labels = np.append(seeds.labels, data.source.sample.labels)
        pooled = Seeds(labels, np.append(seeds.weights, source_weights), seeds.class_count)
        return hyperparameters.supervised.classifier.fit(tfidf, pooled, sample.features)

    return _cross_validate("seeds and source", fit_model, data, sample, hyperparameters)


def _cross_validate(
    name: str,
    fit_model: Callable[[Seeds], LogisticModel],
    data: TrainingData,
    sample: DriverSample,
    hyperparameters: Hyperparameters,
) -> FittedModel:
    """Fit a model, and evaluate it out of fold. The labeled rows represent the corpus."""
    class_sizes, known_priors = data.labeled.class_sizes, sample.known_priors
    class_priors = class_sizes / class_sizes.sum() if known_priors is None else known_priors
    seed_tfidf = sample.features.tfidf[sample.rows.seeds]
    result = cross_fit(
        lambda seeds: (fit_model(seeds).predict_logits(seed_tfidf), None),
        sample.seeds,
        sample.folds[sample.rows.seeds],
    )
    logits, model = sample.select_held_out(result.out_of_fold), fit_model(sample.seeds)
    predictions = OutOfFoldPredictions(logits, sample.y_true, class_priors)
    if known_priors is not None:
        calibration = fit_temperature_scaling(predictions, logits, hyperparameters.evaluation)
        scale = hyperparameters.supervised.logit_adjustment_scale / calibration.inverse_temperature
        adjustment = (scale * np.log(class_priors)).astype(np.float32)
        predictions = replace(predictions, seed_logits=logits + adjustment)
        model = replace(model, intercept=model.intercept + adjustment)
    return FittedModel(model, predictions, predictions.seed_logits, {"model": name})
