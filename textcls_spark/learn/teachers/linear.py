"""Linear teachers: logistic regression on TF-IDF, and ridge regression on the embedding."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from textcls_spark.learn.cross_fitting import Seeds
from textcls_spark.learn.features import SampleFeatures
from textcls_spark.learn.teachers.base import StackingPrior, TeacherOutput
from textcls_spark.numerics.logistic_regression import LogisticModel, fit_logistic_regression
from textcls_spark.numerics.logits import compute_floored_std, standardize_logits
from textcls_spark.numerics.ridge import compute_penalized_gram


@dataclass(frozen=True)
class LogisticTeacher:
    """Logistic regression on the seeds alone, with balanced class weights."""

    name: str = "seeds only"
    prior: StackingPrior = StackingPrior(0.3, 0.3)
    penalty: float = 0.05
    tolerance: float = 1e-3
    pretrained_scale: float = 0.5  # of the encoder's features, relative to TF-IDF

    def fit(
        self, tfidf: sparse.csr_array, seeds: Seeds, features: SampleFeatures | None = None
    ) -> LogisticModel:
        """The seeds are the first rows of ``tfidf``. ``features`` supplies any term embeddings."""
        rows = np.flatnonzero(seeds.weights)
        targets, weights = seeds.one_hot[rows], seeds.balance_classes().weights[rows]
        return fit_logistic_regression(
            tfidf[rows],
            targets,
            weights,
            penalty=self.penalty,
            tolerance=self.tolerance,
            projection=features.term_embeddings if features else None,
            projection_scale=self.pretrained_scale
            * (features.pretrained_strength if features else 1),
        )

    def fit_predict(self, features: SampleFeatures, seeds: Seeds) -> TeacherOutput:
        model = self.fit(features.tfidf, seeds, features)
        return TeacherOutput(standardize_logits(model.predict_logits(features.tfidf)))


@dataclass(frozen=True)
class RidgeTeacher:
    """Ridge regression of the one-hot labels on the graph-smoothed embedding.

    Rows are not centered, so a row that is unlike all seeds scores low in every class.
    """

    name: str
    prior: StackingPrior
    penalty: float = 3.0
    pool_weight: float = 0.0  # of all rows as examples with a target of 0, relative to the seeds

    def fit_predict(self, features: SampleFeatures, seeds: Seeds) -> TeacherOutput:
        weights = seeds.balance_classes().weights[:, None]
        rows = features.embedding[: len(seeds)]
        gram = compute_penalized_gram(rows * weights, rows, self.penalty, np.float32)
        if self.pool_weight:
            gram += self.pool_weight * weights.sum() * features.embedding_covariance
        logits = features.embedding @ np.linalg.solve(gram, rows.T @ (seeds.one_hot * weights))
        return TeacherOutput(logits / compute_floored_std(logits))


NEIGHBORHOOD_TEACHER = RidgeTeacher("neighbourhood", StackingPrior(0.9, 0.3))
CONTRAST_TEACHER = RidgeTeacher("contrast", StackingPrior(0.5, 1.3), pool_weight=2.0)
