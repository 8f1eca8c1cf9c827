from scipy import sparse

from textcls_spark.numerics.matrices import drop_empty_columns, find_used_columns


def test_empty_columns_are_found_and_dropped():
    matrix = sparse.csr_array([[0, 1, 0, 2, 0], [0, 3, 0, 0, 0]])
    assert find_used_columns(matrix).tolist() == [False, True, False, True, False]
    assert drop_empty_columns(matrix).toarray().tolist() == [[1, 2], [3, 0]]
