"""Sample weights and corrected labels from the audit inside training."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from tests.support import make_synthetic_training_data
from textcls_spark.config import load_config
from textcls_spark.learn.features import build_sample_features
from textcls_spark.learn.label_noise import detector
from textcls_spark.learn.label_noise.hyperparameters import AUDIT_HYPERPARAMETERS
from textcls_spark.learn.label_noise.seed_weights import (
    compute_seed_weights,
)

IS_FLIPPED = np.arange(120) % 8 == 0


@pytest.fixture(scope="module")
def data():
    return make_synthetic_training_data(seed_count=120, signal=0.5)[0]


def flip_labels(data):
    return replace(data.seeds, labels=(data.seeds.labels + IS_FLIPPED) % 3)


def compute_weights(data, seeds, repair="weigh", class_names=None, held_out=None):
    features = build_sample_features(
        sparse.vstack([seeds.counts, data.sample.counts], "csr"), data.idf, 0
    )
    config = load_config(values={"audit.repair": repair})
    return compute_seed_weights(seeds, features, class_names or data.classes, config, held_out)


def test_flipped_seeds_are_downweighted_and_recorded(data):
    seeds = flip_labels(data)
    labels, weights, record = compute_weights(data, seeds)
    assert (labels == seeds.labels).all()
    assert weights[IS_FLIPPED].max() < 0.2 < 0.8 < weights[~IS_FLIPPED].min()
    changes = json.loads(json.dumps(record, allow_nan=False))["changes"]
    assert {int(change["key"], 16): change["suggested_label"] for change in changes} == {
        key: data.classes[label]
        for key, label in zip(
            seeds.keys[IS_FLIPPED].tolist(), data.seeds.labels[IS_FLIPPED], strict=True
        )
    }


def test_clean_seeds_keep_high_weights(data):
    _, weights, record = compute_weights(data, data.seeds)
    assert weights.min() > 0.9
    assert record["changes"] == []


@pytest.mark.parametrize("class_count", [2, 3, 6])
def test_single_flipped_label_is_downweighted(class_count):
    data, _ = make_synthetic_training_data(
        seed_count=50 * class_count, class_count=class_count, signal=0.5
    )
    is_flipped = np.arange(len(data.seeds)) == 0
    seeds = replace(data.seeds, labels=(data.seeds.labels + is_flipped) % class_count)
    assert ((compute_weights(data, seeds).weights < 0.5) == is_flipped).all()


def test_held_out_labels_do_not_affect_other_weights(data, monkeypatch):
    monkeypatch.setattr(
        detector, "assign_stratified_folds", lambda labels, _: np.arange(len(labels)) % 5
    )
    held_out = np.arange(120) % 7 == 0
    seeds = flip_labels(data)
    weights = compute_weights(data, seeds, held_out=held_out).weights
    modified = replace(seeds, labels=np.where(held_out, 0, seeds.labels))
    np.testing.assert_allclose(
        compute_weights(data, modified, held_out=held_out).weights, weights, atol=1e-4
    )
    assert not weights[held_out].any()


def test_relabel_restores_true_labels(data):
    labels, weights, record = compute_weights(data, flip_labels(data), "relabel")
    is_correct = labels == data.seeds.labels
    assert weights[~is_correct].max(initial=0) < 0.2 < 0.8 < weights[is_correct].min()
    assert record["relabelled"] == np.sum(is_correct & IS_FLIPPED) >= 0.8 * IS_FLIPPED.sum()


def test_repair_off_keeps_labels_and_weights(data):
    labels, weights, _ = compute_weights(data, flip_labels(data), "off")
    assert (labels == flip_labels(data).labels).all()
    assert (weights == 1).all()


@pytest.mark.parametrize("repair", ["weigh", "relabel"])
def test_verified_labels_are_not_overridden(data, repair):
    seeds = replace(flip_labels(data), verified=IS_FLIPPED)
    labels, weights, _ = compute_weights(data, seeds, repair)
    assert (labels[IS_FLIPPED] == seeds.labels[IS_FLIPPED]).all()
    assert (weights[IS_FLIPPED] == 1).all()


@pytest.mark.parametrize("repair", ["weigh", "relabel"])
@pytest.mark.parametrize("class_size", [1, 2, 6])
def test_fully_mislabeled_class_keeps_protected_seeds(data, repair, class_size):
    seeds = replace(data.seeds, labels=np.where(np.arange(120) < class_size, 3, data.seeds.labels))
    labels, weights, _ = compute_weights(data, seeds, repair, (*data.classes, "junk"))
    protected_count = AUDIT_HYPERPARAMETERS.seed_weights.protected_seeds_per_class
    assert np.sum(weights[labels == 3] == 1) >= min(class_size, protected_count)


def test_correct_seeds_of_hard_task_keep_their_weights():
    data, _ = make_synthetic_training_data(seed_count=80, class_count=8, signal=0.1)
    _, weights, record = compute_weights(data, data.seeds)
    assert record["agreement"] < 0.5
    assert weights.mean() > 0.97


def test_near_duplicates_conflict_only_if_labels_differ(data):
    first, second = (np.flatnonzero(data.seeds.labels == label)[:2] for label in (0, 1))
    keys, labels = data.seeds.keys.copy(), data.seeds.labels.copy()
    keys[first], keys[second], labels[first[1]] = keys[first[0]], keys[second[0]], 2
    seeds = replace(data.seeds, keys=keys, labels=labels)[np.argsort(keys, kind="stable")]
    changes = compute_weights(data, seeds).record["changes"]
    assert [
        (change["label"], change["suggested_label"], change["reason"]) for change in changes
    ] == [
        ("c2", "c0", "same text under two labels"),
        ("c0", None, "same text under two labels"),
    ]
