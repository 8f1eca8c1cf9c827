import numpy as np
import pytest
from scipy import sparse

from tests.learn.transfer.synthetic_domains import (
    compute_accuracy,
    cycle_labels,
    make_transfer_data,
)
from textcls_spark.errors import InputError
from textcls_spark.learn.baselines import tr_lsa
from textcls_spark.text.tfidf import compute_tfidf


def test_truncated_svd_matches_dense_svd(engine):
    data, labeled_pool = make_transfer_data(
        cycle_labels([0], 3), [], cycle_labels(range(3), 300), engine
    )
    columns = np.arange(len(data.idf))
    basis, singular_values = tr_lsa.compute_truncated_svd(
        [data.pool, data.labeled.corpus], columns, data.idf, 3, 0
    )

    _, expected, expected_basis = np.linalg.svd(
        compute_tfidf(labeled_pool.counts, data.idf).toarray(), full_matrices=False
    )
    np.testing.assert_allclose(singular_values, expected[:3], rtol=0.01)
    assert np.linalg.svd(expected_basis[:3] @ basis, compute_uv=False).min() > 0.99


def test_class_contributions_span_expected_range():
    labels = cycle_labels(range(3), 3000)
    counts = sparse.csr_array(np.column_stack([np.ones(3000), 5 * (labels == 1)]))
    contributions = tr_lsa.compute_class_contributions(counts, np.eye(3)[labels])
    np.testing.assert_allclose(contributions, [0.5, 1.5], atol=0.02)


def test_synonyms_merge_only_similar_source_only_terms():
    angles = np.radians([0, 90, 5, 45, 85, 2])
    vectors = np.column_stack([np.cos(angles), np.sin(angles)])
    in_source, in_target = np.array([[1, 0, 1, 1, 1, 0], [1, 1, 0, 0, 0, 0]], bool)
    assert tr_lsa.find_synonyms(vectors, in_source, in_target).tolist() == [0, 1, 0, 3, 1, 5]


def test_transfer_terms_come_from_same_topic():
    basis = np.kron(np.eye(2), np.full((2, 1), 0.5**0.5)).astype(np.float32)
    [rows] = tr_lsa.add_transfer_terms(sparse.csr_array(np.float32([[1, 0, 0, 0]])), basis)
    np.testing.assert_allclose(rows, [[1 + 0.5**0.5, 0.5**0.5, 0, 0]], atol=1e-6)


@pytest.mark.parametrize("source_classes", [range(3), range(2)])
def test_transfers_labels_with_few_seeds(source_classes):
    labels = cycle_labels(range(3), 450)
    data, labeled_pool = make_transfer_data(cycle_labels(source_classes, 450), labels[:12], labels)
    result = tr_lsa.fit_tr_lsa(data)
    assert compute_accuracy(result, data, labeled_pool) > 0.95
    assert len(result.record["notes"]) == 3 - len(source_classes)


def test_missing_seeds_raise_input_error():
    data, _ = make_transfer_data(cycle_labels([0, 1], 40), [], cycle_labels([0, 1], 40))
    with pytest.raises(InputError, match="--labeled"):
        tr_lsa.fit_tr_lsa(data)
