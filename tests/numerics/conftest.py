import numpy as np
import pytest
from scipy import sparse


@pytest.fixture
def sparse_matrix():
    """A non-negative float32 matrix ``(120, 60)`` with two empty rows."""
    rng = np.random.default_rng(0)
    values = rng.random((120, 60), np.float32) * (rng.random((120, 60)) < 0.2)
    values[[3, 119]] = 0
    return sparse.csr_array(values)
