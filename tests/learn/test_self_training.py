import numpy as np

from textcls_spark.learn.cross_fitting import Seeds
from textcls_spark.learn.self_training import self_train
from textcls_spark.numerics.logits import softmax

SCORES = np.random.default_rng(0).standard_normal((500, 3)).astype(np.float32)
SEEDS = Seeds(np.array([2, 1]), np.array([4, 0], np.float32), 3)


def test_only_seeds_of_nonzero_weight_are_clamped():
    targets, _ = self_train(SCORES, SEEDS, softmax, lambda targets: targets, max_rounds=1)
    assert targets[0].tolist() == [0, 0, 4]
    np.testing.assert_allclose(targets[1:], softmax(SCORES)[1:])


def test_history_records_stop_reason():
    _, history = self_train(SCORES, SEEDS, softmax, lambda _: SCORES, 5)
    assert history == {"changed": [0], "stop": "settled"}
    assert self_train(SCORES, SEEDS, softmax, np.negative, 3)[1]["stop"] == "round limit"
