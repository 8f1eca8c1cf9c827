import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon

from tests.learn.transfer.synthetic_domains import (
    compute_accuracy,
    cycle_labels,
    make_transfer_data,
)
from textcls_spark.errors import InputError
from textcls_spark.learn.baselines.tca import fit_tca
from textcls_spark.learn.topic_models.topic_summary import (
    compute_jensen_shannon_similarity,
    compute_topic_mapping,
)
from textcls_spark.learn.transfer.domains import UNVALIDATED_TRANSFER_NOTE


def test_similarity_and_mapping_match_scipy_and_numpy():
    source, target = (
        np.random.default_rng(size).dirichlet(np.ones(4), (size, 2)) for size in (30, 50)
    )

    def compute_reference_similarity(mixtures):
        shared, specific = mixtures[:, 0].T, mixtures[:, 1].T
        return np.array([[1 - jensenshannon(p, q, base=2) ** 2 for q in shared] for p in specific])

    actual = compute_jensen_shannon_similarity(source[:, 1], source[:, 0])
    np.testing.assert_allclose(actual, compute_reference_similarity(source))
    pearson = np.corrcoef(
        compute_reference_similarity(source), compute_reference_similarity(target)
    )[:4, 4:]
    np.testing.assert_allclose(compute_topic_mapping(source, target), pearson, atol=1e-5)


def test_mapping_recovers_topic_permutation():
    shared = np.random.default_rng(0).dirichlet(np.full(4, 0.5), 100)
    source, target = np.stack([shared, shared], 1), np.stack([shared, shared[:, [2, 0, 3, 1]]], 1)
    assert compute_topic_mapping(source[:50], target[50:]).argmax(axis=0).tolist() == [2, 0, 3, 1]


def test_uniform_mixtures_give_zero_mapping():
    uniform = np.full((20, 2, 3), 1 / 6, np.float32)
    np.testing.assert_allclose(compute_topic_mapping(uniform, uniform), 0, atol=1e-5)


@pytest.mark.parametrize("class_count", [2, 4])
def test_transfers_labels_without_seeds(class_count):
    labels = cycle_labels(range(class_count), 200 * class_count)
    data, labeled_pool = make_transfer_data(labels, [], labels)
    result = fit_tca(data)

    assert compute_accuracy(result, data, labeled_pool) > 0.9
    assert UNVALIDATED_TRANSFER_NOTE in result.record["notes"]
    weights = result.classifier.get_term_weights()
    for label in range(class_count):
        assert data.vocabulary.terms[weights[:, label].argmax()].split("w")[0].endswith(str(label))


def test_pool_over_budget_triggers_corpus_pass():
    labels = cycle_labels(range(2), 400)
    data, labeled_pool = make_transfer_data(labels, [], labels, settings={"budget.sample": 150})
    result = fit_tca(data)
    assert len(result.record["plsa"]["whole_corpus"]["log_likelihood"]) == 1
    assert compute_accuracy(result, data, labeled_pool) > 0.9


def test_class_missing_from_source_is_learned_from_seeds():
    data, labeled_pool = make_transfer_data(
        cycle_labels([0, 1], 400), cycle_labels(range(3), 30), cycle_labels(range(3), 600)
    )
    result = fit_tca(data)
    assert compute_accuracy(result, data, labeled_pool) > 0.9
    assert "The source lacks 'c2'" in result.record["notes"][0]


def test_missing_target_raises_input_error():
    data, _ = make_transfer_data(cycle_labels([0, 1], 40), [], [])
    with pytest.raises(InputError, match="--unlabeled"):
        fit_tca(data)
