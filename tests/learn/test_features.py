import numpy as np
from scipy import sparse

from textcls_spark.learn.features import build_sample_features


def test_features_are_finite_and_normalized_with_empty_documents():
    entries = (np.random.default_rng(0).random((120, 60)) < 0.2).astype(np.float32)
    entries[[3, 119]] = 0
    features = build_sample_features(sparse.csr_array(entries), np.ones(60, np.float32), seed=0)
    assert np.isfinite(features.embedding).all()
    np.testing.assert_allclose(np.linalg.norm(features.embedding, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(features.graph.sum(axis=1), entries.any(axis=1), atol=1e-5)
