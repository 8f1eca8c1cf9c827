"""Domain adaptation through the default trainer."""

import numpy as np
import pytest
from scipy import sparse

from tests.learn.transfer.synthetic_domains import (
    compute_accuracy,
    cycle_labels,
    make_transfer_data,
    predict_classes,
)
from textcls_spark.learn.default.trainer import fit_default
from textcls_spark.learn.transfer.domains import UNVALIDATED_TRANSFER_NOTE
from textcls_spark.learn.transfer.source_checks import find_label_permutation
from textcls_spark.numerics.naive_bayes import compute_leave_one_out_scores

TWO_CLASS_LABELS, THREE_CLASS_LABELS = cycle_labels(range(2), 400), cycle_labels(range(3), 450)


def join_notes(result):
    return " ".join(result.record["notes"])


def test_leave_one_out_scores_match_naive_reference():
    rows = sparse.random_array(
        (12, 20), density=0.3, format="csr", random_state=0, dtype=np.float32
    )
    targets = np.eye(4, dtype=np.float32)[np.arange(12) % 4, :3] * 2
    dense = rows.toarray()
    sums = dense.T @ targets
    expected = [
        row @ np.log((sums - np.outer(row, target)) / sums.sum(axis=0) + 0.01)
        for row, target in zip(dense, targets, strict=True)
    ]
    np.testing.assert_allclose(
        compute_leave_one_out_scores(rows, targets, 0.01), expected, rtol=1e-4
    )


@pytest.mark.parametrize(
    "pool", [THREE_CLASS_LABELS, cycle_labels([0, 0, 0, 0, 1, 2], 600)], ids=["balanced", "skewed"]
)
def test_unsupervised_adaptation_is_accurate_and_adds_note(pool):
    data, labeled_pool = make_transfer_data(THREE_CLASS_LABELS, [], pool)
    result = fit_default(data)
    assert compute_accuracy(result, data, labeled_pool) > 0.98
    assert UNVALIDATED_TRANSFER_NOTE in result.record["notes"]
    assert result.record["estimate"] is None


def test_informative_source_is_used_and_validated():
    data, labeled_pool = make_transfer_data(
        TWO_CLASS_LABELS, TWO_CLASS_LABELS[:20], TWO_CLASS_LABELS
    )
    result = fit_default(data)
    assert compute_accuracy(result, data, labeled_pool) > 0.98
    assert result.record["transfer"]["weight"] > 0.5
    assert result.record["estimate"]["macro_f1"] > 0.9
    assert not join_notes(result)


@pytest.mark.parametrize(
    ("labels", "relabel_source"),
    [
        (TWO_CLASS_LABELS, lambda labels: 1 - labels),
        (THREE_CLASS_LABELS, lambda labels: np.array([1, 0, 2])[labels]),
        (THREE_CLASS_LABELS, lambda labels: np.random.default_rng(0).permutation(labels)),
    ],
    ids=["swapped", "two of three swapped", "shuffled"],
)
def test_negative_transfer_disables_source(labels, relabel_source):
    data, labeled_pool = make_transfer_data(
        labels, labels[:30], labels, relabel_source=relabel_source
    )
    result = fit_default(data)
    assert result.record["transfer"]["source"] == "switched off"
    assert "switched off" in join_notes(result)
    assert compute_accuracy(result, data, labeled_pool) > 0.95


def test_shuffled_source_is_detected_without_seeds():
    data, _ = make_transfer_data(
        TWO_CLASS_LABELS, [], TWO_CLASS_LABELS, relabel_source=np.random.default_rng(0).permutation
    )
    assert "Do not trust" in join_notes(fit_default(data))


@pytest.mark.parametrize(("correct_count", "is_significant"), [(10, False), (7, False), (4, True)])
def test_label_permutation_requires_significance(correct_count, is_significant):
    labels = cycle_labels(range(2), 20)
    predicted = np.where(np.arange(20) < correct_count, labels, 1 - labels)
    assert (find_label_permutation(labels, predicted, 2) is not None) == is_significant


@pytest.mark.parametrize(
    ("source", "seeds", "pool", "expected_note"),
    [
        (TWO_CLASS_LABELS, THREE_CLASS_LABELS[:30], THREE_CLASS_LABELS, "The source lacks 'c2'"),
        (THREE_CLASS_LABELS, TWO_CLASS_LABELS[:20], THREE_CLASS_LABELS, "labels lack 'c2'"),
        (THREE_CLASS_LABELS, np.full(10, 2), THREE_CLASS_LABELS, "labels lack 'c0', 'c1'"),
    ],
)
def test_class_labeled_in_one_domain_is_learned(source, seeds, pool, expected_note):
    data, labeled_pool = make_transfer_data(source, seeds, pool)
    result = fit_default(data)
    assert compute_accuracy(result, data, labeled_pool) > 0.95
    assert expected_note in join_notes(result)


def test_source_class_absent_from_target_is_not_predicted():
    data, labeled_pool = make_transfer_data(
        THREE_CLASS_LABELS, TWO_CLASS_LABELS[:20], TWO_CLASS_LABELS
    )
    result = fit_default(data)
    assert compute_accuracy(result, data, labeled_pool) > 0.98
    assert "'c2'" in join_notes(result)


def test_predictions_match_configured_class_shares():
    settings = {"auto.class_shares": {"c0": 7, "c1": 3}}
    data, labeled_pool = make_transfer_data(
        TWO_CLASS_LABELS, [], TWO_CLASS_LABELS, settings=settings
    )
    assert np.mean(predict_classes(fit_default(data), data, labeled_pool) == 0) == pytest.approx(
        0.7, abs=0.08
    )
