"""Figures about a whole corpus, from a model's labels and a random sample of true ones."""

from typing import NotRequired, TypedDict


class Figure(TypedDict):
    """A point estimate and its 95% interval."""

    estimate: float
    low: float
    high: float


class ClassFigures(TypedDict):
    precision: Figure
    recall: Figure


class CorpusEstimate(TypedDict):
    class_shares: dict[str, Figure]  # of all rows, with an entry for "(none)"
    accuracy: Figure
    macro_f1: Figure
    per_class: dict[str, ClassFigures]
    random_rows: int  # with a label
    blank_rows: int  # random rows without a usable label or prediction
    rows_to_halve: int  # the further labeled random rows that would halve an interval
    rows: NotRequired[int]  # of the corpus
