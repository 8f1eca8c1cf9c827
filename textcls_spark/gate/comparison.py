"""Compare a candidate with one baseline: by macro-F1 on the holdout, and by prediction churn."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from textcls_spark.gate.result import ComparisonSummary
from textcls_spark.metrics.classification import (
    ClassCounts,
    Interval,
    bootstrap_macro_f1_difference,
    compute_macro_f1_loss_p_value,
    encode_labels,
)
from textcls_spark.runtime.array_types import Ints, Mask
from textcls_spark.taxonomy import split_tags

Labels = NDArray[np.str_]
ABSTAINED = ""  # a string array cannot hold None

MIN_COMPARISON_ROWS = 20  # with fewer, neither a gain nor a loss is measurable
MIN_CLASS_DOCUMENTS = 50  # of a class in the corpus sample, to detect its reassignment
MIN_RETAINED_SHARE = 0.1  # of a class's documents; below it the class counts as reassigned
PERMUTATION_COUNT = 200
CHANCE_QUANTILE = 0.95
# The holdout is reused every night, so the 5% level is divided among a month of comparisons.
MAX_LOSS_P_VALUE = 0.002
MIN_RENAMED_SHARE = 0.5  # of a lost class's documents, in the class that replaces it


@dataclass(frozen=True)
class GroundTruth:
    """The labels from the input."""

    holdout: Labels  # (n_holdout,)
    is_frozen: Mask  # (n_holdout,): the label is from the test set or from an earlier run
    labeled_sample: Labels  # (n_labeled,): a sample of this run's labeled input


@dataclass(frozen=True)
class ModelPredictions:
    """One model's predictions on the rows that the gate uses."""

    version: str
    classes: tuple[str, ...]
    training_size: int  # distinct texts, labeled or not
    is_unseen: Mask  # (n_holdout,): the text was in none of the model's training inputs
    holdout: Labels  # (n_holdout,)
    labeled_sample: Labels  # (n_labeled,)
    corpus_sample: Labels  # (n_corpus,): a sample of this run's unlabeled input
    has_labeled_rows: bool = True  # false if it was trained from class descriptions alone
    is_multi_label: bool = False


@dataclass(frozen=True)
class ModelComparison:
    candidate: ModelPredictions
    baseline: ModelPredictions
    truth: GroundTruth

    @cached_property
    def is_comparable(self) -> Mask:
        """``(n_holdout,)`` mask of the rows that neither model was trained on and that are trusted.

        This run's labels may be corrupt. The new rows of a class are therefore trusted only if
        that class is the baseline's most frequent prediction on them, or is unknown to it.
        """
        y_true, is_trusted = self.truth.holdout, self.truth.is_frozen.copy()
        is_unseen = self.candidate.is_unseen & self.baseline.is_unseen
        is_new = is_unseen & ~is_trusted
        for label in np.unique(y_true[is_new]):
            in_class = is_new & (y_true == label)
            predicted, counts = np.unique(self.baseline.holdout[in_class], return_counts=True)
            if label not in self.baseline.classes or label in predicted[counts == counts.max()]:
                is_trusted |= in_class
        return is_unseen & is_trusted

    @property
    def row_count(self) -> int:
        return int(self.is_comparable.sum())

    @property
    def has_min_support(self) -> bool:
        return has_min_support(self.truth.holdout[self.is_comparable], self.baseline.classes)

    @cached_property
    def baseline_macro_f1(self) -> float:
        rows = self.is_comparable
        return compute_label_macro_f1(
            self.truth.holdout[rows], self.baseline.holdout[rows], self.candidate.is_multi_label
        )

    @property
    def candidate_macro_f1(self) -> float:
        return self.baseline_macro_f1 + self.macro_f1_gain.value

    @cached_property
    def macro_f1_gain(self) -> Interval:
        """The candidate's macro-F1 minus the baseline's, with a paired bootstrap interval."""
        return bootstrap_macro_f1_difference(*self._encode_comparable_rows())

    @property
    def has_significant_loss(self) -> bool:
        return (
            self.macro_f1_gain.high < 0
            and compute_macro_f1_loss_p_value(*self._encode_comparable_rows()) <= MAX_LOSS_P_VALUE
        )

    def _encode_comparable_rows(self) -> tuple[Ints, Ints, Ints, int]:
        columns = self.truth.holdout, self.candidate.holdout, self.baseline.holdout
        rows = [labels[self.is_comparable] for labels in columns]
        class_names, (y_true, candidate_pred, baseline_pred) = _encode_rows(
            rows, self.candidate.is_multi_label
        )
        return y_true, candidate_pred, baseline_pred, len(class_names)

    @property
    def has_significant_gain(self) -> bool:
        return self.has_min_support and self.macro_f1_gain.low > 0

    @cached_property
    def churn(self) -> float | None:
        """The share of the baseline's corpus predictions that change; None if there are too few.

        Changes to a new class are exempt, up to twice that class's uniform share.
        """
        is_labeled = self.baseline.corpus_sample != ABSTAINED
        if is_labeled.sum() < MIN_COMPARISON_ROWS:
            return None
        before = self.baseline.corpus_sample[is_labeled]
        after = self.candidate.corpus_sample[is_labeled]
        new_classes = np.setdiff1d(self.candidate.classes, self.baseline.classes)
        max_exempt_share = 2 * len(new_classes) / len(self.candidate.classes)
        exempt_share = min(np.isin(after, new_classes).mean(), max_exempt_share)
        return float((before != after).mean() - exempt_share)

    @property
    def reassigned_classes(self) -> list[str]:
        """Classes whose documents nearly all change label, as when two class names are swapped."""
        before, after = self.baseline.corpus_sample, self.candidate.corpus_sample
        retained_masks = {label: after[before == label] == label for label in self.baseline.classes}
        return [
            label
            for label, is_retained in retained_masks.items()
            if len(is_retained) >= MIN_CLASS_DOCUMENTS and is_retained.mean() < MIN_RETAINED_SHARE
        ]

    def find_successor_class(self, lost_class: str) -> str | None:
        """Return the class that the labeled input now gives to most texts of ``lost_class``."""
        labels = self.truth.labeled_sample[self.baseline.labeled_sample == lost_class]
        names, counts = np.unique(labels, return_counts=True)
        if len(labels) and counts.max() > MIN_RENAMED_SHARE * len(labels):
            name = str(names[counts.argmax()])
            return None if name in self.baseline.classes else name
        return None

    def to_summary(self) -> ComparisonSummary:
        summary = ComparisonSummary(self.baseline.version, self.row_count, self.churn)
        if not self.has_min_support:
            return summary
        return replace(
            summary,
            baseline_macro_f1=self.baseline_macro_f1,
            candidate_macro_f1=self.candidate_macro_f1,
            gain_low=self.macro_f1_gain.low,
            gain_high=self.macro_f1_gain.high,
        )


def has_min_support(y_true: Labels, classes: tuple[str, ...]) -> bool:
    """Return whether ``y_true`` has enough rows, and at least half as many classes as ``classes``.

    Rows from only a few classes would favor a model that predicts no other class.
    """
    min_class_count = max(2, len(classes) / 2)
    return len(y_true) >= MIN_COMPARISON_ROWS and len(np.unique(y_true)) >= min_class_count


def _encode_rows(columns: list[Labels], is_multi_label: bool) -> tuple[list[str], list[Ints]]:
    """A multi-label row becomes one row for each tag that any of ``columns`` gives it."""
    if is_multi_label:
        rows = [[split_tags(label) for label in row] for row in zip(*columns, strict=True)]
        exploded = [
            [tag if tag in tags else ABSTAINED for tags in row]
            for row in rows
            for tag in sorted(set().union(*row))
        ]
        columns = list(np.array(exploded, np.str_).reshape(-1, len(columns)).T)
    return encode_labels(*columns, abstention=ABSTAINED)


def compute_label_macro_f1(y_true: Labels, y_pred: Labels, is_multi_label: bool = False) -> float:
    """Return the macro-F1 of two ``(n_rows,)`` arrays of labels."""
    class_names, (true_indices, predicted_indices) = _encode_rows([y_true, y_pred], is_multi_label)
    weights = np.ones(len(true_indices))
    return ClassCounts.from_rows(
        true_indices, predicted_indices, len(class_names), weights
    ).macro_f1


def compute_accuracy_and_chance_level(y_true: Labels, y_pred: Labels) -> tuple[float, float]:
    """Run a permutation test, which remains valid under class imbalance.

    The chance level is the ``CHANCE_QUANTILE`` of the accuracies of ``PERMUTATION_COUNT``
    permutations of ``y_pred``. Both arrays have shape ``(n_rows,)``.
    """
    _, (true_indices, predicted_indices) = encode_labels(y_true, y_pred, abstention=ABSTAINED)
    rng = np.random.default_rng(0)
    null_accuracies = [
        (rng.permutation(predicted_indices) == true_indices).mean()
        for _ in range(PERMUTATION_COUNT)
    ]
    accuracy = (predicted_indices == true_indices).mean()
    return float(accuracy), float(np.quantile(null_accuracies, CHANCE_QUANTILE))
