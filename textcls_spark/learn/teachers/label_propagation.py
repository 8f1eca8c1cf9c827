"""Label propagation on the kNN graph (Zhou et al., 2004)."""

from dataclasses import dataclass

import numpy as np

from textcls_spark.learn.cross_fitting import Seeds
from textcls_spark.learn.features import SampleFeatures
from textcls_spark.learn.teachers.base import StackingPrior, TeacherOutput
from textcls_spark.numerics.knn import propagate_values
from textcls_spark.numerics.logits import compute_column_means, standardize_logits
from textcls_spark.numerics.matrices import EPSILON


@dataclass(frozen=True)
class LabelPropagationTeacher:
    """It separates small classes that the embedding merges."""

    name: str = "propagation"
    prior: StackingPrior = StackingPrior(0.3, 0.1)
    alpha: float = 0.9
    step_count: int = 12
    class_mass_exponent: float = 0.7  # keeps seeds at high-degree nodes from dominating

    def fit_predict(self, features: SampleFeatures, seeds: Seeds) -> TeacherOutput:
        labels = np.zeros((len(features), seeds.class_count), np.float32)
        labels[: len(seeds)] = seeds.one_hot * seeds.balance_classes().weights[:, None]
        mass = propagate_values(features.graph, labels, self.alpha, self.step_count)
        mass /= (compute_column_means(mass) + EPSILON) ** self.class_mass_exponent
        return TeacherOutput(standardize_logits(mass / (mass.sum(axis=1, keepdims=True) + EPSILON)))
