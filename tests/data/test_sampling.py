import numpy as np

from tests.support import make_synthetic_training_data
from textcls_spark.data.sampling import sample_stratified, sample_uniformly


def test_uniform_sample_has_smallest_keys(engine):
    data, _ = make_synthetic_training_data(engine, block_count=7)
    sample = sample_uniformly(data.pool, 40)
    assert (sample.keys == data.sample.keys[:40]).all()
    assert (sample.counts != data.sample.counts[:40]).nnz == 0


def test_stratified_sample_keeps_small_classes_whole(engine):
    _, rows = make_synthetic_training_data()
    rows = rows[(rows.labels != 0) | (np.arange(len(rows)) < 12)]
    corpus = engine.parallelize([rows[:50], rows[50:]])
    sample = sample_stratified(corpus, np.bincount(rows.labels), 64)
    assert np.bincount(sample.labels).tolist() == [4, 30, 30]
