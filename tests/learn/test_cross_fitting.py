import numpy as np

from textcls_spark.learn.cross_fitting import Seeds, assign_stratified_folds, cross_fit

LABELS = np.array([0] * 10 + [1] * 2 + [2])
KEYS = np.random.default_rng(0).integers(2**63, size=13).astype(np.uint64)


def test_folds_are_stratified_and_independent_of_row_order():
    folds = assign_stratified_folds(LABELS, KEYS)
    assert np.bincount(folds[:10]).tolist() == [2] * 5
    assert folds[10] != folds[11]
    assert folds[12] == -1
    np.testing.assert_array_equal(assign_stratified_folds(LABELS[::-1], KEYS[::-1]), folds[::-1])


def test_out_of_fold_score_comes_from_fit_with_zero_seed_weight():
    seeds = Seeds(LABELS, np.ones(13, np.float32), 3)
    result = cross_fit(
        lambda fold_seeds: (fold_seeds.weights[:, None], None),
        seeds,
        assign_stratified_folds(LABELS, KEYS),
    )
    assert result.out_of_fold[:, 0].tolist() == [0] * 12 + [1]
    np.testing.assert_allclose(result.mean[:, 0], [0.8] * 12 + [1])
