"""Synthetic transfer data in which each class has shared and domain-specific words."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from textcls_spark.config import load_config
from textcls_spark.data.documents import Documents, LabeledDocuments
from textcls_spark.data.sampling import sample_uniformly
from textcls_spark.data.training_data import LabeledSet, TrainingData
from textcls_spark.engine.local import LocalEngine
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.hashing import hash_texts
from textcls_spark.text.vocabulary import build_vocabulary


def make_domain_table(domain, labels, seed=0):
    """Draw 15% shared class words, 30% domain-specific class words and 55% neutral words."""
    rng = np.random.default_rng([seed, len(domain), len(labels)])

    def make_text(label):
        stems = rng.choice([f"both{label}", f"{domain}{label}", "filler"], 40, p=[0.15, 0.3, 0.55])
        return " ".join(f"{stem}w{rng.integers(200 if stem == 'filler' else 40)}" for stem in stems)

    columns = {"text": [*map(make_text, labels)], "label": [f"c{label}" for label in labels]}
    return pa.table(columns, pa.schema(dict.fromkeys(columns, pa.string())))


def make_clustered_table(domain, labels):
    """Draw weak class words, and dominant words of two clusters that are mostly not the classes.

    A text's cluster equals its class with probability 0.6, which attracts self-training.
    """
    rng = np.random.default_rng([len(domain), len(labels)])

    def make_text(label):
        cluster = label if rng.random() < 0.6 else 1 - label
        stems = [f"both{label}", f"both{1 - label}", f"{domain}{cluster}", "filler"]
        stems = rng.choice(stems, 40, p=[0.15, 0.04, 0.4, 0.41])
        return " ".join(f"{stem}w{rng.integers(200 if stem == 'filler' else 40)}" for stem in stems)

    return pa.table({"text": [*map(make_text, labels)]})


def cycle_labels(classes, row_count):
    return np.resize(np.array(classes, np.int32), row_count)


def make_transfer_data(
    source,
    seeds,
    pool,
    engine=None,
    relabel_source=None,
    settings=None,
    make_table=make_domain_table,
):
    """Return the training data, and the pool with its true labels.

    ``source``, ``seeds`` and ``pool`` are the true classes of their rows. ``relabel_source`` maps
    the source's true classes to its given labels. ``make_table`` generates a domain's texts.
    """
    engine, config = engine or LocalEngine(), load_config(values=settings)
    parts = ("old", source), ("fresh", np.append(seeds, pool).astype(np.int32))
    texts = pa.concat_tables([make_table(*part) for part in parts])["text"].combine_chunks()
    counts = Analyzer().count_terms(texts)
    vocabulary = build_vocabulary([LocalEngine().parallelize([counts])], 10_000, 1)
    labels = np.concatenate([labels for _, labels in parts])
    class_count = labels.max() + 1
    rows = LabeledDocuments(
        hash_texts(texts, 0), vocabulary.project_counts(counts), labels, np.zeros(len(labels), bool)
    )
    source_rows, target_rows = rows[: len(source)], rows[len(source) :]
    if relabel_source:
        source_rows = replace(source_rows, labels=relabel_source(source_rows.labels))

    def to_corpus(documents):
        block_indices = np.array_split(np.arange(len(documents)), 3)
        return engine.parallelize([documents[indices] for indices in block_indices])

    def make_labeled_set(documents):
        class_sizes = np.bincount(documents.labels, minlength=class_count)
        return LabeledSet(to_corpus(documents), class_sizes, documents[np.argsort(documents.keys)])

    labeled_pool = target_rows[len(seeds) :]
    corpus = to_corpus(Documents(labeled_pool.keys, labeled_pool.counts))
    data = TrainingData(
        classes=tuple(f"c{label}" for label in range(class_count)),
        vocabulary=vocabulary,
        labeled=make_labeled_set(target_rows[: len(seeds)]),
        source=make_labeled_set(source_rows),
        pool=corpus,
        pool_size=len(pool),
        sample=sample_uniformly(corpus, config.budget.sample),
        config=config,
    )
    return data, labeled_pool


def predict_classes(result, data, documents):
    return result.classifier.predict_probabilities(documents.counts, data.idf).argmax(axis=1)


def compute_accuracy(result, data, labeled_pool):
    return np.mean(predict_classes(result, data, labeled_pool) == labeled_pool.labels)
