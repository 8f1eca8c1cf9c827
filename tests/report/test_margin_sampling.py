import numpy as np

from textcls_spark.report.margin_sampling import select_by_margin


def test_rows_are_ranked_by_ratio_and_interleaved_by_class():
    probabilities = np.array(
        [[0.51, 0.49], [0.55, 0.45], [0.3, 0.7], [0.01, 0.001], [0.5, 0.5], [0.1, 0.9]]
    )
    is_eligible = np.arange(6) != 4
    assert select_by_margin(probabilities, is_eligible, 10).tolist() == [0, 2, 1, 5, 3]
    assert select_by_margin(probabilities, is_eligible, 2).tolist() == [0, 2]


def test_selection_is_empty_without_eligible_rows():
    assert not len(select_by_margin(np.full((3, 2), 0.5), np.zeros(3, bool), 10))
