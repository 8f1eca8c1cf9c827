"""Clusters that replace the background column during self-training.

Off-topic text covers many topics. A single background class is too diffuse to compete, and the
real classes absorb its rows. Each of several clusters is about as compact as a real class.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from textcls_spark.numerics.kmeans import fit_spherical_kmeans
from textcls_spark.numerics.logits import standardize_logits
from textcls_spark.runtime.array_types import Floats


@dataclass(frozen=True)
class BackgroundHyperparameters:
    cluster_count_range: tuple[int, int] = 16, 40  # the class count is clipped to this range
    iteration_count: int = 8
    cosine_scale: float = 10.0  # converts cosine similarities to standardized logits


class BackgroundClusters(NamedTuple):
    """Converts between ``n_classes + 1`` columns and ``n_classes + n_clusters`` columns."""

    logit_offsets: Floats  # (n_rows, n_clusters): 0 for the nearest cluster, otherwise negative
    cluster_priors: Floats  # (n_clusters,), summing to 1

    def expand_logits(self, logits: Floats) -> Floats:
        return np.hstack([logits[:, :-1], logits[:, -1:] + self.logit_offsets])

    def expand_priors(self, class_priors: Floats) -> Floats:
        return np.append(class_priors[:-1], class_priors[-1] * self.cluster_priors)

    def collapse_logits(self, logits: Floats) -> Floats:
        """Take the maximum over the clusters as the background logit, and standardize."""
        class_logits, cluster_logits = np.split(logits, [-len(self.cluster_priors)], axis=1)
        return standardize_logits(np.column_stack([class_logits, cluster_logits.max(axis=1)]))


def fit_background_clusters(
    embedding: Floats, probabilities: Floats, hyperparameters: BackgroundHyperparameters
) -> BackgroundClusters:
    """Run spherical k-means on the rows with the highest background probability.

    ``embedding`` is ``(n_rows, rank)`` and ``probabilities`` is ``(n_rows, n_classes + 1)``. The
    rows are in hash order, so the first ones serve as random initial centroids.
    """
    background_probabilities = probabilities[:, -1]
    threshold = np.quantile(background_probabilities, 1 - background_probabilities.mean())
    background_rows = embedding[background_probabilities >= threshold]
    cluster_count = np.clip(probabilities.shape[1] - 1, *hyperparameters.cluster_count_range)
    centroids, assignments = fit_spherical_kmeans(
        background_rows, cluster_count, hyperparameters.iteration_count
    )
    cosines, sizes = embedding @ centroids.T, np.bincount(assignments, minlength=len(centroids)) + 1
    logit_offsets = hyperparameters.cosine_scale * (cosines - cosines.max(axis=1, keepdims=True))
    return BackgroundClusters(logit_offsets, sizes / sizes.sum())
