"""Weighted seed labels, stratified folds and cross-fitting for out-of-fold scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from textcls_spark.runtime.array_types import Floats, Ints, Keys, Mask
from textcls_spark.runtime.parallel import parallel_map

FOLD_COUNT = 5
Details = TypeVar("Details")


@dataclass(frozen=True)
class Seeds:
    """Labels of the first rows of a ``SampleFeatures``. A seed of weight 0 counts as unlabeled."""

    labels: Ints  # (n_seeds,)
    weights: Floats  # (n_seeds,)
    class_count: int
    # The seeds audited without each fold's labels. Empty if the audit changed little.
    by_fold: tuple["Seeds", ...] = ()

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def class_weights(self) -> Floats:
        """The total weight of each class, ``(class_count,)``."""
        return np.bincount(self.labels, self.weights, self.class_count).astype(np.float64)

    @property
    def one_hot(self) -> Floats:
        """Unweighted indicators, ``(n_seeds, class_count)``."""
        indicators = np.zeros((len(self), self.class_count), np.float32)
        indicators[np.arange(len(self)), self.labels] = 1
        return indicators

    def scale_weights(self, factors: Floats | Mask | float) -> "Seeds":
        return Seeds(self.labels, (self.weights * factors).astype(np.float32), self.class_count)

    def balance_classes(self) -> "Seeds":
        """Redistribute the total weight equally among the classes of nonzero weight."""
        class_weights = self.class_weights
        mean_weight = class_weights.sum() / max(np.count_nonzero(class_weights), 1)
        return self.scale_weights(mean_weight / np.maximum(class_weights, 1e-9)[self.labels])


@dataclass(frozen=True)
class CrossFitResult(Generic[Details]):
    out_of_fold: Floats  # (len(folds), ...): each row's scores from the fit that held it out
    mean: Floats  # (n_rows, ...): the scores averaged over the folds
    details: list[Details]  # the second return value of each fold's fit


def assign_stratified_folds(
    labels: Ints, keys: Keys, fold_count: int = FOLD_COUNT, is_eligible: Mask | None = None
) -> Ints:
    """Return fold indices ``(n_seeds,)``, assigned round-robin in order of label, then key.

    Seeds with equal keys, which are one text or near-duplicates, share a fold. A key that is the
    only seed of a class gets -1 and is never held out, and so does one outside ``is_eligible``.
    """
    folds = np.empty(len(labels), np.int64)
    is_eligible = np.ones(len(labels), bool) if is_eligible is None else is_eligible
    folds[np.lexsort((keys, labels, ~is_eligible))] = np.arange(len(labels)) % fold_count
    folds[np.bincount(labels)[labels] == 1] = -1
    folds[~is_eligible] = -1
    _, group_indices = np.unique(keys, return_inverse=True)
    group_folds = np.full(len(keys), fold_count)
    np.minimum.at(group_folds, group_indices, folds)
    return group_folds[group_indices]


def get_fold_masks(folds: Ints) -> list[Mask]:
    """Return each fold's mask of held-out rows, or one all-False mask if there is no fold."""
    return [folds == fold for fold in np.unique(folds[folds >= 0])] or [folds >= 0]


def cross_fit(
    fit: Callable[[Seeds], tuple[Floats, Details]], seeds: Seeds, folds: Ints
) -> CrossFitResult[Details]:
    """Call ``fit`` in parallel, once per fold, with the weights of that fold's seeds set to 0.

    ``fit`` returns scores ``(n_rows, ...)``, whose first rows are the seeds, and any details.
    ``folds`` may also cover unlabeled rows, whose single-fold scores then have the same variance
    as those of held-out seeds. A row in no fold gets the first fold's scores.
    """
    masks = get_fold_masks(folds)
    training_seeds = seeds.by_fold or [seeds.scale_weights(~mask[: len(seeds)]) for mask in masks]
    details: list[Details] = []
    for mask, (scores, fold_details) in zip(masks, parallel_map(fit, training_seeds), strict=True):
        if not details:
            out_of_fold, total = scores[: len(folds)].copy(), np.zeros_like(scores)
        out_of_fold[mask] = scores[: len(folds)][mask]
        total += scores
        details.append(fold_details)
    return CrossFitResult(out_of_fold, total / len(masks), details)
