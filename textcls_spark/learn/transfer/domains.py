"""The source and target domains, and the inputs that the transfer methods derive from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from textcls_spark.data.documents import Documents
from textcls_spark.data.training_data import TrainingData
from textcls_spark.engine.corpus import Corpus
from textcls_spark.errors import InputError, format_names
from textcls_spark.runtime.array_types import Floats, Ints, Mask

MIN_DOCUMENT_FREQUENCY = 3
STOP_WORD_DOCUMENT_SHARE = 0.3  # a term above this share in every domain is a stop word
MAX_STOP_WORD_SHARE = 0.005  # of the terms; in a small vocabulary, frequent terms define topics
SOURCE_CLASS_WEIGHT = 4  # the total sample weight of a source class, in target seeds
MIN_VALIDATION_SEEDS = 10
MAX_LISTED_CLASSES = 5
UNVALIDATED_TRANSFER_NOTE = (
    "There is no evidence that the transfer worked, and the confidences are not validated. "
    "Label about 10 target texts per class to validate them."
)


@dataclass(frozen=True)
class Domain:
    corpus: Corpus[Documents]
    row_count: int
    sample: Documents


def get_source_domain(data: TrainingData) -> Domain:
    if not len(data.source.sample):
        raise InputError(
            f"Method {data.config.method} requires labeled text from another domain. Pass --source."
        )
    return Domain(data.source.corpus, int(data.source.class_sizes.sum()), data.source.sample)


def get_target_domain(data: TrainingData) -> Domain:
    """Return the pool, or the labeled target texts if the pool is empty."""
    if data.pool_size:
        return Domain(data.pool, data.pool_size, data.sample)
    if not len(data.seeds):
        raise InputError(
            f"Method {data.config.method} requires text from the target domain. Pass --unlabeled."
        )
    return Domain(data.labeled.corpus, int(data.labeled.class_sizes.sum()), data.seeds)


def select_topic_columns(
    data: TrainingData, domains: Sequence[Domain], allowed_terms: Mask | bool = True
) -> Ints:
    """Return the sorted columns of the ``transfer.terms`` most frequent terms, without stop words.

    Document frequencies are relative to each domain's sample size, so domains have equal weight.
    """
    samples = [domain.sample for domain in domains]
    frequencies = np.array(
        [np.bincount(sample.counts.indices, minlength=len(data.idf)) for sample in samples]
    )
    shares = frequencies / np.array([[len(sample)] for sample in samples])
    usable = allowed_terms & (frequencies.sum(axis=0) >= MIN_DOCUMENT_FREQUENCY)
    min_shares = shares.min(axis=0) * usable
    frequent = np.argsort(-min_shares, kind="stable")[: int(MAX_STOP_WORD_SHARE * usable.sum())]
    usable[frequent[min_shares[frequent] > STOP_WORD_DOCUMENT_SHARE]] = False
    candidates = np.flatnonzero(usable)
    order = np.argsort(-shares.sum(axis=0)[candidates], kind="stable")
    columns = np.sort(candidates[order[: data.config.transfer.terms]])
    if not frequencies[:, columns].any(axis=1).all():
        raise InputError(
            f"Too few terms occur in {MIN_DOCUMENT_FREQUENCY} or more texts to fit topics: "
            f"found {len(columns)}, and each input must contain at least one. Add more text."
        )
    return columns


def compute_label_weights(data: TrainingData) -> tuple[Ints, Floats]:
    """Return labels and sample weights for the seeds followed by the source sample.

    A seed has weight 1. The source is downweighted so that it does not dominate the seeds.
    """
    source_labels = data.source.sample.labels
    source_weights = SOURCE_CLASS_WEIGHT / np.bincount(source_labels)[source_labels]
    labels = np.concatenate([data.seeds.labels, source_labels])
    return labels, np.concatenate([np.ones(len(data.seeds)), source_weights]).astype(np.float32)


def build_transfer_notes(data: TrainingData, absent_classes: Mask | bool = False) -> list[str]:
    """Describe classes that are labeled in only one domain, and warn if seeds are too few."""
    if not len(data.seeds):
        return [UNVALIDATED_TRANSFER_NOTE]
    unseeded = data.labeled.class_sizes == 0
    cases = [
        (
            data.source.class_sizes == 0,
            "The source lacks {}: learned from the target labels only.",
        ),
        (
            unseeded & np.logical_not(absent_classes),
            "The target labels lack {}: learned from the source only, and not validated. "
            "If the target has no such text, remove it from the source.",
        ),
        (
            unseeded & absent_classes,
            "Only the source appears to contain {}: excluded from the predictions. "
            "If the target has such text, label some of it.",
        ),
    ]
    notes = [note.format(format_class_names(data, mask)) for mask, note in cases if mask.any()]
    if len(data.seeds) < MIN_VALIDATION_SEEDS:
        notes.append(UNVALIDATED_TRANSFER_NOTE)
    return notes


def format_class_names(data: TrainingData, class_mask: Mask) -> str:
    return format_names(list(compress(data.classes, class_mask)), MAX_LISTED_CLASSES)
