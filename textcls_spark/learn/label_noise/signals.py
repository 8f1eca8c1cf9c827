"""Out-of-sample class scores and outlier features: no row's signals use its own label."""

import numpy as np
from scipy import sparse

from textcls_spark.learn.cross_fitting import Seeds, cross_fit
from textcls_spark.learn.features import SampleFeatures
from textcls_spark.learn.label_noise.hyperparameters import (
    AUDIT_HYPERPARAMETERS,
    SignalHyperparameters,
)
from textcls_spark.learn.label_noise.noise_model import NoiseSignals
from textcls_spark.numerics.knn import build_knn_graph
from textcls_spark.numerics.logits import center_columns, softmax, standardize_logits
from textcls_spark.numerics.ridge import fit_ridge, predict_leave_one_out
from textcls_spark.numerics.sparse_matmul import matmul, transpose_matmul
from textcls_spark.runtime.array_types import Floats, Ints


def compute_noise_signals(
    features: SampleFeatures,
    seeds: Seeds,
    folds: Ints,
    hyperparameters: SignalHyperparameters = AUDIT_HYPERPARAMETERS.signals,
) -> NoiseSignals:
    """Score ``seeds``, the first rows of ``features``, by ridge, kNN and self-training."""
    seed_count = len(seeds)
    ridge_scores = compute_ridge_scores(
        features.embedding[:seed_count], seeds, hyperparameters.ridge_penalty
    )
    seed_graph = (
        features.neighbors
        if len(features) == seed_count
        else build_knn_graph(features.top_terms[:seed_count], hyperparameters.neighbor_count)
    )
    knn_scores = compute_knn_scores(seed_graph, seeds, hyperparameters.vote_share_smoothing)
    self_training_scores = compute_self_training_scores(features, seeds, folds, hyperparameters)
    weighted_degrees = features.neighbors[:seed_count].sum(axis=1)
    return NoiseSignals(
        scores=np.stack([ridge_scores, knn_scores, self_training_scores], dtype=np.float32),
        outlier_features=np.column_stack(
            [-ridge_scores.max(axis=1), -knn_scores.max(axis=1), weighted_degrees]
        ),
    )


def compute_ridge_scores(embedding: Floats, seeds: Seeds, penalty: float) -> Floats:
    """Return leave-one-out ridge predictions ``(n_seeds, n_classes)``, with an intercept."""
    design = np.column_stack([embedding, np.ones(len(embedding), np.float32)])
    return predict_leave_one_out(design, seeds.one_hot, seeds.weights, penalty)


def compute_knn_scores(graph: sparse.csr_array, seeds: Seeds, smoothing: float) -> Floats:
    """Return log vote shares ``(n_seeds, n_classes)``; neighbors vote by squared cosine."""
    votes = matmul(graph.power(2), seeds.one_hot * seeds.weights[:, None])
    return np.asarray(np.log(votes / (votes.sum(axis=1, keepdims=True) + 1e-12) + smoothing))


def compute_self_training_scores(
    features: SampleFeatures, seeds: Seeds, folds: Ints, hyperparameters: SignalHyperparameters
) -> Floats:
    """Return out-of-fold scores ``(n_seeds, n_classes)`` after one round of self-training.

    In each fold, ridge pseudo-labels every row of ``features``, and naive Bayes is fitted to them.
    """
    seed_count, term_count = len(seeds), features.tfidf.shape[1]
    row_sums = features.tfidf.sum(axis=1)
    # Only the seeds are scored, so only their terms are needed.
    tfidf = features.tfidf[:, np.unique(features.tfidf[:seed_count].indices)]
    seed_embedding, seed_tfidf = features.embedding[:seed_count], tfidf[:seed_count]

    def fit_fold(training: Seeds) -> tuple[Floats, None]:
        one_hot = training.one_hot
        centered = one_hot - np.average(one_hot, axis=0, weights=training.weights)
        coefficients = fit_ridge(
            seed_embedding, centered, training.weights, hyperparameters.ridge_penalty
        )
        ridge_logits = standardize_logits(features.embedding @ coefficients)
        targets = softmax(hyperparameters.pseudo_label_inverse_temperature * ridge_logits)
        # Held-out seeds get zero targets, so that their rare terms do not leak into the counts.
        targets[:seed_count] = one_hot * training.weights[:, None]
        counts = transpose_matmul(tfidf, targets) + hyperparameters.naive_bayes_smoothing
        mean_counts = row_sums @ targets / term_count + hyperparameters.naive_bayes_smoothing
        scores = matmul(seed_tfidf, np.log(counts / mean_counts))
        return standardize_logits(center_columns(scores)), None

    return cross_fit(fit_fold, seeds, folds).out_of_fold
