"""Time one EM iteration of PLSA, and one of scikit-learn's KL-NMF, which fits the same model.

Both get the float32 term counts of unlabeled.parquet, on one core. The time per iteration is the
difference in CPU time between a long and a short fit, which excludes setup. Run it through
benchmarks.speed.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks.tasks import read_column
from textcls_spark.engine.local import LocalCorpus
from textcls_spark.learn.topic_models.plsa_training import fit_plsa_in_memory
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.vocabulary import build_vocabulary

REPEAT_COUNT = 2


def measure_iteration_times(directory: Path, topic_count: int) -> dict[str, float]:
    """Return each implementation's seconds per iteration."""
    terms = Analyzer().count_terms(read_column(directory, "unlabeled"))
    vocabulary = build_vocabulary([LocalCorpus.from_blocks([terms])], 300_000, 2, 0)
    counts = vocabulary.project_counts(terms)
    with threadpool_limits(1):
        return {
            "textcls": time_iteration(partial(fit_plsa, counts.tocsc(), topic_count), 20),
            "scikit-learn": time_iteration(partial(fit_kl_nmf, counts, topic_count), 3),
        }


def fit_plsa(counts: sparse.csc_array, topic_count: int, iterations: int) -> None:
    model = fit_plsa_in_memory([counts], topic_count, iterations, np.random.default_rng(0))
    assert len(model.log_likelihoods) == iterations, "early stopping invalidates the timing"


def fit_kl_nmf(counts: sparse.csr_array, topic_count: int, iterations: int) -> None:
    options = {"init": "random", "solver": "mu", "beta_loss": "kullback-leibler", "tol": 0}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        NMF(topic_count, max_iter=iterations, random_state=0, **options).fit(counts)


def time_iteration(fit: Callable[[int], None], iterations: int) -> float:
    def time_fit(count: int) -> float:
        start = time.process_time()
        fit(count)
        return time.process_time() - start

    short, long = (min(time_fit(n) for _ in range(REPEAT_COUNT)) for n in (1, 1 + iterations))
    return (long - short) / iterations
