"""Synthetic labeled text for tests."""

import numpy as np
import pyarrow as pa

from textcls_spark.config import load_config
from textcls_spark.data.documents import Documents, LabeledDocuments, collect_documents
from textcls_spark.data.sampling import sample_uniformly
from textcls_spark.data.training_data import LabeledSet, TrainingData
from textcls_spark.engine.local import LocalEngine
from textcls_spark.text.analyzer import Analyzer
from textcls_spark.text.hashing import hash_texts
from textcls_spark.text.vocabulary import build_vocabulary

COMMON_WORD_COUNT = 300
TEST_ROW_COUNT = 300


def make_synthetic_texts(
    row_count, class_count=3, seed=0, word_count=20, signal=0.35, words_per_class=60
):
    """Return texts of ``word_count`` words, and their labels, which cycle through c0, c1, ...

    Each word is specific to the text's class with probability ``signal``.
    """
    rng = np.random.default_rng(seed)
    labels = np.arange(row_count) % class_count

    def draw_word(label):
        if rng.random() < signal:
            return f"c{label}w{rng.integers(words_per_class)}"
        return f"common{rng.integers(COMMON_WORD_COUNT)}"

    texts = [" ".join(draw_word(label) for _ in range(word_count)) for label in labels]
    return texts, [f"c{label}" for label in labels]


def make_synthetic_table(row_count, **text_options):
    texts, labels = make_synthetic_texts(row_count, **text_options)
    ids = [f"{index:05}" for index in range(row_count)]
    return pa.table({"id": ids, "text": texts, "label": labels})


def make_synthetic_training_data(
    engine=None,
    seed_count=30,
    pool_size=300,
    class_count=3,
    block_count=3,
    settings=None,
    **text_options,
):
    """Return training data with a pool of unlabeled rows, and labeled test rows."""
    engine, config = engine or LocalEngine(), load_config(values=settings)
    texts, _ = make_synthetic_texts(
        seed_count + pool_size + TEST_ROW_COUNT, class_count, **text_options
    )
    counts = Analyzer().count_terms(texts)
    vocabulary = build_vocabulary([LocalEngine().parallelize([counts])], 10_000, 1)
    labels = np.arange(len(texts), dtype=np.int32) % class_count
    keys = hash_texts(pa.array(texts), config.seed)
    rows = LabeledDocuments(
        keys, vocabulary.project_counts(counts), labels, np.zeros(len(texts), bool)
    )

    def parallelize_documents(documents):
        block_indices = np.array_split(np.arange(len(documents)), block_count)
        return engine.parallelize([documents[indices] for indices in block_indices])

    def make_labeled_set(documents):
        class_sizes = np.bincount(documents.labels, minlength=class_count)
        sample = collect_documents(LocalEngine().parallelize([documents]))
        return LabeledSet(parallelize_documents(documents), class_sizes, sample)

    corpus = parallelize_documents(
        Documents(rows.keys, rows.counts)[seed_count : seed_count + pool_size]
    )
    data = TrainingData(
        classes=tuple(f"c{index}" for index in range(class_count)),
        vocabulary=vocabulary,
        labeled=make_labeled_set(rows[:seed_count]),
        source=make_labeled_set(rows[:0]),
        pool=corpus,
        pool_size=pool_size,
        sample=sample_uniformly(corpus, config.budget.sample),
        config=config,
    )
    return data, rows[seed_count + pool_size :]


def compute_table_accuracy(model, table):
    predictions = [label or "(none)" for label in model.predict(table["text"])]
    return np.mean(np.array(predictions) == table["label"].to_pylist())


def mark_rows(table, selection):
    return table.append_column("selection", pa.array([selection] * len(table), pa.string()))


def make_off_topic_table(row_count, seed=0, **text_options):
    """Return rows of c0, c1 and c2, and a quarter of another topic, labeled (none)."""
    table = make_synthetic_table(row_count, class_count=4, seed=seed, **text_options)
    labels = [label.replace("c3", "(none)") for label in table["label"].to_pylist()]
    return table.set_column(2, "label", pa.array(labels))
