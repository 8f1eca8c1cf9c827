from collections import namedtuple

import numpy as np
import pytest

from textcls_spark.metrics.prediction_powered import (
    Decisions,
    DecisionSums,
    RandomSample,
    estimate_corpus,
)
from textcls_spark.numerics.logits import softmax

CLASSES = "a", "b", "rare"
Corpus = namedtuple("Corpus", "labels decisions probabilities")


@pytest.fixture(scope="module")
def corpus():
    """A skewed corpus, and a model that assumes even shares."""
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 50_000, p=[0.8, 0.195, 0.005])
    probabilities = softmax(2.5 * (2.5 * np.eye(3)[labels] + rng.normal(size=(len(labels), 3))))
    return Corpus(labels, probabilities.argmax(axis=1), probabilities)


def estimate_from_rows(corpus, rows, blank_count=0):
    labels, assigned = (np.eye(3, dtype=bool)[indices] for indices in corpus[:2])
    decisions = Decisions(assigned[rows], corpus.probabilities[rows])
    sample = RandomSample(labels[rows], np.arange(len(rows)) < blank_count, decisions)
    return estimate_corpus(
        CLASSES, DecisionSums.from_decisions(Decisions(assigned, corpus.probabilities)), sample
    )


def get_width(figure):
    return figure["high"] - figure["low"]


def test_intervals_cover_even_a_class_that_the_sample_lacks(corpus):
    rng, (labels, decisions, _) = np.random.default_rng(1), corpus
    expected = [np.mean(labels == decisions), 0]
    for k in range(3):
        expected += [
            np.mean(labels == k),
            np.mean(labels[decisions == k] == k),
            np.mean(decisions[labels == k] == k),
        ]
    is_covered, widths = [], []
    for _ in range(200):
        estimate = estimate_from_rows(corpus, rng.integers(len(labels), size=150))
        figures = [estimate["accuracy"], estimate["class_shares"]["(none)"]]
        for name in CLASSES:
            figures += [estimate["class_shares"][name], *estimate["per_class"][name].values()]
        is_covered.append(
            [f["low"] <= value <= f["high"] for f, value in zip(figures, expected, strict=True)]
        )
        widths.append(get_width(estimate["class_shares"]["a"]))
    assert np.mean(is_covered, axis=0).min() >= 0.9
    assert np.mean(widths) < 0.8 * 2 * 1.96 * np.sqrt(0.8 * 0.2 / 150)


def test_large_counts_match_the_power_tuned_normal_interval(corpus):
    rows = np.arange(4000)
    y, f = corpus.labels[rows] == 0, corpus.probabilities[:, 0]
    slope = np.cov(y, f[rows])[0, 1] / f[rows].var()
    residuals = y - slope * f[rows]
    figure = estimate_from_rows(corpus, rows)["class_shares"]["a"]
    assert figure["estimate"] == pytest.approx(slope * f.mean() + residuals.mean(), abs=0.002)
    assert get_width(figure) == pytest.approx(2 * 1.96 * residuals.std() / np.sqrt(4000), rel=0.25)


def test_blank_rows_widen_the_intervals(corpus):
    complete, partial = (estimate_from_rows(corpus, np.arange(200), count) for count in (0, 20))
    assert (partial["random_rows"], partial["blank_rows"]) == (180, 20)
    assert get_width(partial["accuracy"]) > get_width(complete["accuracy"]) + 0.05
