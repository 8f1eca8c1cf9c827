"""The audit of many classes against per-row shortlists."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.special import expit, softmax

import textcls_spark
from tests.support import make_synthetic_table
from textcls_spark.config import load_config
from textcls_spark.data.documents import LabeledDocuments
from textcls_spark.learn.cross_fitting import Seeds
from textcls_spark.learn.features import SampleFeatures
from textcls_spark.learn.label_noise import corpus_audit
from textcls_spark.learn.label_noise.hyperparameters import ShortlistHyperparameters
from textcls_spark.learn.label_noise.seed_weights import compute_seed_weights
from textcls_spark.learn.label_noise.shortlist import build_shortlist, fit_shortlist_model
from textcls_spark.text.tfidf import compute_tfidf

CLASS_COUNT = 700  # with 10 seeds per class, this exceeds the budget of the dense model


def make_seeds(class_count=CLASS_COUNT, flip_rate=0.0, signal=0.5, seeds_per_class=10):
    """Return seeds of 12 terms, each specific to the class with P = ``signal``, and true labels."""
    rng, row_count = np.random.default_rng(0), class_count * seeds_per_class
    true_labels, shape = np.arange(row_count) % class_count, (row_count, 12)
    class_terms = 6 * true_labels[:, None] + rng.integers(6, size=shape)
    terms = np.where(
        rng.random(shape) < signal, class_terms, rng.integers(6 * class_count, size=shape)
    )
    counts = sparse.csr_array(
        (np.ones(terms.size, np.float32), (np.repeat(np.arange(row_count), 12), terms.ravel())),
        (row_count, 6 * class_count),
    )
    shifts = (rng.random(row_count) < flip_rate) * rng.integers(1, class_count, row_count)
    keys, labels = np.arange(row_count, dtype=np.uint64), (true_labels + shifts) % class_count
    return LabeledDocuments(keys, counts, labels, np.zeros(row_count, bool)), true_labels


def vectorize_seeds(seeds):
    return compute_tfidf(seeds.counts, np.ones(seeds.counts.shape[1], np.float32))


def compute_weights(seeds, class_count=CLASS_COUNT, repair="weigh", held_out=None):
    tfidf, graph = vectorize_seeds(seeds), sparse.csr_array((len(seeds), len(seeds)))
    features = SampleFeatures(tfidf, tfidf, graph, graph, np.zeros((len(seeds), 1), np.float32))
    class_names = tuple(map(str, range(class_count)))
    config = load_config(values={"audit.repair": repair})
    return compute_seed_weights(seeds, features, class_names, config, held_out)


def test_shortlist_matches_dense_reference():
    rng = np.random.default_rng(0)
    vectors, centroids, labels = rng.random((30, 9)), rng.random((9, 25)), rng.integers(25, size=30)
    hyperparameters = ShortlistHyperparameters(candidate_count=4, max_chunk_cells=175)
    actual = build_shortlist(
        sparse.csr_array(vectors), labels, sparse.csr_array(centroids), hyperparameters
    )
    for row, scores in enumerate(vectors @ centroids):
        order = [labels[row], *(index for index in np.argsort(-scores) if index != labels[row])]
        assert actual.candidates[row].tolist() == order[:5]
        remainder = np.sort(scores)[:-4]
        pooled = np.where(scores > remainder.max(), scores, remainder.mean())
        expected = [*pooled[order[:5]], remainder.mean()]
        np.testing.assert_allclose(actual.cosines[row], expected, rtol=1e-5)


def test_posterior_matches_bayes_rule_over_all_classes():
    seeds, _ = make_seeds(class_count=40, flip_rate=0.2)
    training = Seeds(seeds.labels, np.ones(len(seeds), np.float32), 40)
    model, shortlist = fit_shortlist_model(
        vectorize_seeds(seeds), seeds, training, np.ones(len(seeds), bool)
    )
    logits = np.tensordot(model.weights, shortlist.compute_features(), axes=1)
    rows, class_logits = np.arange(len(seeds)), np.repeat(logits[:, -1:], 40, axis=1)
    class_logits[rows[:, None], shortlist.candidates] = logits[:, :-1]
    transitions = (1 - model.flip_rate) * np.eye(40) + model.flip_rate * model.frequencies
    gates = expit(shortlist.compute_gate_features() @ model.gate_weights)[:, None]
    informative = softmax(class_logits + np.log(model.frequencies), axis=1)
    joint = (gates * informative + (1 - gates) * model.frequencies) * transitions.T[seeds.labels]
    actual = model.compute_posterior(shortlist, seeds, seeds[:0]).get_probabilities(seeds.labels)
    np.testing.assert_allclose(actual, joint[rows, seeds.labels] / joint.sum(axis=1), atol=1e-4)


@pytest.mark.parametrize("signal", [0.5, 1])
def test_flipped_seeds_are_relabeled_and_shortlist_is_reported(signal):
    seeds, true_labels = make_seeds(flip_rate=0.1, signal=signal)
    labels, weights, record = compute_weights(seeds, repair="relabel")
    assert np.average(labels == true_labels, weights=weights) > 0.995
    assert record["flip_rate"] == pytest.approx(0.1, abs=0.02)
    assert "With 700 classes" in json.loads(json.dumps(record, allow_nan=False))["notes"][-1]


@pytest.mark.parametrize("signal", [0, 0.05, 0.1, 0.5])
def test_correct_seeds_keep_their_weights(signal):
    assert compute_weights(make_seeds(signal=signal)[0]).weights.mean() > 0.99


def test_verified_seeds_keep_full_weight_and_held_out_seeds_get_none():
    seeds, true_labels = make_seeds(flip_rate=0.1)
    held_out = np.arange(len(seeds)) % 11 == 0
    verified = (seeds.labels != true_labels) & (np.arange(len(seeds)) < 500) & ~held_out
    weights = compute_weights(replace(seeds, verified=verified), held_out=held_out).weights
    assert (weights[verified] == 1).all()
    assert not weights[held_out].any()


def test_near_duplicates_with_different_labels_are_listed_as_conflict():
    seeds, _ = make_seeds()
    seeds.keys[CLASS_COUNT], seeds.labels[CLASS_COUNT] = seeds.keys[0], 5
    _, weights, record = compute_weights(seeds)
    conflicts = [change for change in record["changes"] if int(change["key"], 16) == 0]
    assert [
        (change["label"], change["suggested_label"], change["reason"]) for change in conflicts
    ] == [
        ("5", "0", "same text under two labels"),
        ("0", None, "same text under two labels"),
    ]
    assert weights[CLASS_COUNT] < 0.1 < 0.9 < weights[0]


@pytest.mark.parametrize("seeds_per_class", [2, 6])
def test_memory_is_below_one_dense_array(seeds_per_class):
    seeds, _ = make_seeds(5000, seeds_per_class=seeds_per_class)
    tracemalloc.start()
    try:
        compute_weights(seeds, 5000, held_out=np.zeros(len(seeds), bool))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4 * len(seeds) * 5000 / 2


def test_rows_outside_sample_are_audited(monkeypatch):
    monkeypatch.setattr(corpus_audit, "needs_shortlist", lambda *_: True)
    rows = make_synthetic_table(9000, class_count=300, signal=0.6, words_per_class=10).to_pylist()
    rng, expected = np.random.default_rng(0), {row["id"]: row["label"] for row in rows[::23]}
    for row in rows[::23]:
        row["label"] = f"c{(int(row['label'][1:]) + rng.integers(1, 300)) % 300}"
    audited = textcls_spark.audit(pa.Table.from_pylist(rows), budget={"sample": 3000}).to_pylist()
    assert {row["id"]: row["suggested_label"] for row in audited if row["flagged"]} == expected
