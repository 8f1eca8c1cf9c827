"""Topic summaries: the top terms of each topic, and the mapping from source to target topics.

Topics have shape ``(n_terms, n_groups, n_topics)``, and mixtures ``(n_rows, n_groups, n_topics)``.
With two domains, group 0 holds the shared topics and group 1 the domain-specific ones. The mapping
is that of topic correlation analysis; ``learn.baselines.tca`` cites the paper.
"""

from collections.abc import Sequence

import numpy as np

from textcls_spark.data.training_data import TrainingData
from textcls_spark.learn.topic_models.plsa_training import fit_topic_models
from textcls_spark.learn.transfer.domains import (
    get_source_domain,
    get_target_domain,
    select_topic_columns,
)
from textcls_spark.numerics.plsa import fold_in
from textcls_spark.runtime.array_types import Floats, Ints
from textcls_spark.schemas.topics import Topic, TopicSummary
from textcls_spark.text.terms import WORD

DEFAULT_TOPIC_COUNT = 12


def find_topics(data: TrainingData) -> TopicSummary:
    """Fit topics to the pool; with a source, fit shared and domain-specific topics and map them."""
    settings, domains = data.config.transfer, [get_target_domain(data)]
    if len(data.source.sample):
        domains.insert(0, get_source_domain(data))
    columns = select_topic_columns(data, domains, data.vocabulary.kinds == WORD)
    topic_counts = [settings.topics or DEFAULT_TOPIC_COUNT]
    [model], history = fit_topic_models(domains, columns, topic_counts, settings, data.config.seed)
    mixtures = [
        fold_in(domain.sample.counts[:, columns], topics)
        for domain, topics in zip(domains, model.topics, strict=True)
    ]
    return {**describe_topics(data, columns, model.topics, mixtures), "plsa": history}


def compute_topic_mapping(source_mixtures: Floats, target_mixtures: Floats) -> Floats:
    """Return the matrix ``(n_topics, n_topics)`` of source-specific by target-specific topics.

    An entry is the Pearson correlation of the two topics' similarities to the shared topics, or 0
    if the similarities of either topic are constant.
    """
    normalized = []
    for mixtures in (source_mixtures, target_mixtures):
        similarity = compute_jensen_shannon_similarity(mixtures[:, 1], mixtures[:, 0])
        similarity -= similarity.mean(axis=1, keepdims=True)
        norms = np.linalg.norm(similarity, axis=1)[:, None]
        normalized.append(similarity / np.maximum(norms, 1e-9))
    mapping: Floats = (normalized[0] @ normalized[1].T).astype(np.float32)
    return mapping


def compute_jensen_shannon_similarity(left: Floats, right: Floats) -> Floats:
    """Return 1 - the Jensen-Shannon divergence in bits, for columns of ``left`` by ``right``.

    Both have shape ``(n_rows, n_topics)``. Each column is normalized to a distribution over rows.
    """
    p, q = (np.ascontiguousarray(side.T / side.sum(axis=0)[:, None]) for side in (left, right))
    midpoint_entropy = np.array([_compute_entropy((row + q) / 2) for row in p])
    mean_entropy = (_compute_entropy(p)[:, None] + _compute_entropy(q)) / 2
    similarity: Floats = 1 - midpoint_entropy + mean_entropy
    return similarity


def _compute_entropy(distributions: Floats) -> Floats:
    entropy: Floats = -(distributions * np.log2(distributions)).sum(axis=-1, dtype=np.float64)
    return entropy


def describe_topics(
    data: TrainingData, columns: Ints, topics: Sequence[Floats], mixtures: Sequence[Floats]
) -> TopicSummary:
    """Summarize one model. ``topics`` and ``mixtures`` have one entry per domain, source first."""
    shares = [mixture.mean(axis=0, dtype=np.float64) for mixture in mixtures]
    if len(topics) == 1:
        return {"topics": _describe_group(data, columns, "corpus", topics[0][:, 0], shares[0][0])}
    mean_shares = (shares[0][0] + shares[1][0]) / 2
    return {
        "topics": [
            *_describe_group(data, columns, "shared", topics[0][:, 0], mean_shares),
            *_describe_group(data, columns, "source", topics[0][:, 1], shares[0][1]),
            *_describe_group(data, columns, "target", topics[1][:, 1], shares[1][1]),
        ],
        "mapping": compute_topic_mapping(*mixtures).astype(float).round(3).tolist(),
    }


def _describe_group(
    data: TrainingData, columns: Ints, group: str, term_topic: Floats, shares: Floats
) -> list[Topic]:
    """List the top terms of each column of ``term_topic``, of shape ``(n_terms, n_topics)``.

    Terms are ranked by their contribution to the topic's KL divergence from the mean topic, which
    demotes terms that are frequent in all topics.
    """
    relevance = term_topic * np.log(term_topic / term_topic.mean(axis=1, keepdims=True))
    terms = data.vocabulary.terms
    # Most single-character words are particles, such as 了 and 把.
    relevance[[len(terms[column]) == 1 for column in columns]] /= 4
    top_terms = np.argsort(-relevance, axis=0, kind="stable")[: data.config.transfer.top_terms].T
    return [
        {
            "group": group,
            "topic": topic_index + 1,
            "share": round(float(shares[topic_index]), 4),
            "terms": [terms[column] for column in columns[term_indices]],
            "weights": term_topic[term_indices, topic_index].astype(float).round(6).tolist(),
        }
        for topic_index, term_indices in enumerate(top_terms)
    ]
