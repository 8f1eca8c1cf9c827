"""Tr_LSA: transfer from a source (Ta) to a few target seeds (Tb) through a latent semantic space.

Two additions to the paper's algorithm account for most of the gain: unlabeled target text is
included in the SVD, and the source is downweighted.

Reference: the paper that proposes "基于潜在语义分析的迁移学习方法" (a transfer learning method
based on latent semantic analysis).
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from textcls_spark.data.documents import Documents
from textcls_spark.data.training_data import TrainingData
from textcls_spark.engine.corpus import Corpus, add_summaries
from textcls_spark.errors import InputError
from textcls_spark.inference.classifiers import LatentClassifier
from textcls_spark.learn.fit_result import FitResult
from textcls_spark.learn.transfer.domains import (
    build_transfer_notes,
    compute_label_weights,
    get_source_domain,
    get_target_domain,
    select_topic_columns,
)
from textcls_spark.numerics.logistic_regression import fit_logistic_regression
from textcls_spark.numerics.matrices import find_used_columns, l2_normalize_rows
from textcls_spark.numerics.sparse_matmul import matmul, transpose_matmul
from textcls_spark.numerics.svd import compute_principal_axes
from textcls_spark.runtime.array_types import Floats, Ints, Mask
from textcls_spark.runtime.progress import track_progress
from textcls_spark.schemas.learning import FitRecord
from textcls_spark.text.tfidf import compute_tfidf

SEED_WEIGHT = 10  # of a seed relative to a source document, in the class contribution
SVD_OVERSAMPLING = 10
POWER_ITERATIONS = 3
MIN_SYNONYM_COSINE = 0.95
TRANSFER_TERM_COUNT = 1000  # the number of terms added to each seed
L2_PENALTY = 0.01
CHUNK_ROWS = 256  # bounds the size of dense (n_rows, n_terms) intermediates


def fit_tr_lsa(data: TrainingData) -> FitResult:
    if not len(data.seeds):
        raise InputError(
            "Method tr-lsa requires labeled target text. Pass --labeled, or use --method tca."
        )
    settings, class_count = data.config.transfer, len(data.classes)
    columns = select_topic_columns(data, [get_source_domain(data), get_target_domain(data)])
    source_counts = data.source.sample.counts[:, columns]
    seed_counts = data.seeds.counts[:, columns]
    labels, sample_weights = compute_label_weights(data)
    one_hot = np.eye(class_count)[labels]

    domain_weights = np.repeat([SEED_WEIGHT, 1], [seed_counts.shape[0], source_counts.shape[0]])
    contributions = compute_class_contributions(
        sparse.vstack([seed_counts, source_counts], "csr"), one_hot * domain_weights[:, None]
    )
    term_weights = data.idf[columns] * contributions
    corpora = data.source.corpus, data.labeled.corpus, data.pool
    rank = max(settings.rank, 2 * class_count)
    basis, singular_values = compute_truncated_svd(
        corpora, columns, term_weights, rank, data.config.seed
    )

    synonyms = find_synonyms(
        l2_normalize_rows(basis * singular_values),
        find_used_columns(source_counts),
        find_used_columns(seed_counts),
    )
    projection = basis[synonyms]  # merging term j into term i equals projecting j as i
    seed_chunks = add_transfer_terms(compute_tfidf(seed_counts, term_weights), basis)
    seed_embeddings = [chunk @ projection for chunk in seed_chunks]
    source_embeddings = matmul(compute_tfidf(source_counts, term_weights), projection)
    embeddings = l2_normalize_rows(np.vstack([*seed_embeddings, source_embeddings]))
    model = fit_logistic_regression(
        sparse.csr_array(embeddings), one_hot, sample_weights, penalty=L2_PENALTY
    )

    classifier = LatentClassifier(
        len(data.vocabulary),
        columns,
        projection * contributions[:, None],
        model.coefficients,
        model.intercept,
    )
    synonym_count = int(np.count_nonzero(synonyms != np.arange(len(columns))))
    record: FitRecord = {
        "tr_lsa": {"terms": len(columns), "rank": len(singular_values), "synonyms": synonym_count},
        "notes": build_transfer_notes(data),
    }
    return FitResult(classifier, record)


def compute_class_contributions(counts: sparse.csr_array, membership: Floats) -> Floats:
    """Weight each term by 1.5 minus the normalized entropy of its distribution over classes.

    ``membership`` has shape ``(n_rows, n_classes)``. The result, ``(n_terms,)``, ranges from 0.5
    for a term that is uniform over the classes to 1.5 for a term of a single class.
    """
    class_totals = np.maximum(membership.sum(axis=0), 1e-9)
    balanced = membership * (class_totals.mean() / class_totals)
    frequencies = 1 + transpose_matmul(counts.sign(), balanced)
    probabilities = frequencies / frequencies.sum(axis=1, keepdims=True)
    entropy = -(probabilities * np.log(probabilities)).sum(axis=1)
    contributions: Floats = 1.5 - entropy / np.float32(np.log(len(class_totals)))
    return contributions


def compute_truncated_svd(
    corpora: Sequence[Corpus[Documents]], columns: Ints, term_weights: Floats, rank: int, seed: int
) -> tuple[Floats, Floats]:
    """Return the right singular vectors ``(n_terms, rank)`` and the singular values ``(rank,)``.

    Randomized subspace iteration on the TF-IDF matrix M of ``corpora``: each pass over the data
    multiplies the basis by MᵀM.
    """
    shape = len(columns), min(rank + SVD_OVERSAMPLING, len(columns))
    basis: Floats = np.random.default_rng(seed).standard_normal(shape, np.float32)
    pass_count = POWER_ITERATIONS + 1
    for _ in track_progress(range(pass_count), "Latent space", pass_count):
        products = [
            corpus.map_reduce(_multiply_by_gram, add_summaries, columns, term_weights, basis)
            for corpus in corpora
        ]
        product = np.sum(products, axis=0)
        eigenvalues, axes = compute_principal_axes(product)
        basis = product @ (axes / eigenvalues)
    return basis[:, :rank], np.sqrt(eigenvalues[:rank])


def _multiply_by_gram(
    block: Documents, columns: Ints, term_weights: Floats, basis: Floats
) -> Floats:
    tfidf = compute_tfidf(block.counts[:, columns], term_weights)
    return transpose_matmul(tfidf, matmul(tfidf, basis))


def find_synonyms(term_vectors: Floats, in_source: Mask, in_target: Mask) -> Ints:
    """Map each source-only term to its nearest target term within ``MIN_SYNONYM_COSINE``.

    ``term_vectors`` has unit rows and shape ``(n_terms, rank)``. Other terms map to themselves.
    """
    synonyms, target_terms = np.arange(len(term_vectors)), np.flatnonzero(in_target)
    if not len(target_terms):
        return synonyms
    source_only_terms = np.flatnonzero(in_source & ~in_target)
    for start in range(0, len(source_only_terms), CHUNK_ROWS):
        terms = source_only_terms[start : start + CHUNK_ROWS]
        cosines = term_vectors[terms] @ term_vectors[target_terms].T
        has_synonym = cosines.max(axis=1) >= MIN_SYNONYM_COSINE
        synonyms[terms[has_synonym]] = target_terms[cosines[has_synonym].argmax(axis=1)]
    return synonyms


def add_transfer_terms(tfidf: sparse.csr_array, basis: Floats) -> Iterator[Floats]:
    """Yield dense chunks of ``tfidf``, adding the top terms of each row's LSA reconstruction."""
    partition_index = max(len(basis) - TRANSFER_TERM_COUNT, 0)
    for start in range(0, tfidf.shape[0], CHUNK_ROWS):
        chunk = tfidf[start : start + CHUNK_ROWS]
        reconstruction = matmul(chunk, basis) @ basis.T
        thresholds = np.partition(reconstruction, partition_index, axis=1)[:, [partition_index]]
        reconstruction[reconstruction < np.maximum(thresholds, 0)] = 0
        yield chunk.toarray() + l2_normalize_rows(reconstruction)
