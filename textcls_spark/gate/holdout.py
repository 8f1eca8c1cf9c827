"""Select the labeled rows on which the gate evaluates models when there is no test set.

The rows are excluded from training and stored, with their labels, in the resulting version. A
promotion therefore freezes them, and the labels of a refused run never enter later holdouts.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from textcls_spark.config.nightly_settings import GateSettings
from textcls_spark.data.batches import BatchCorpus, filter_labeled_rows
from textcls_spark.data.selected_rows import MIN_SUFFICIENT_RANDOM_ROWS, is_selected_as
from textcls_spark.engine.corpus import add_summaries
from textcls_spark.engine.local import LocalCorpus
from textcls_spark.gate.leakage import (
    NO_RELATED_TEXTS,
    RelatedTexts,
    find_ineligible_keys,
    group_labeled_rows,
)
from textcls_spark.io.schema import STANDARD_SCHEMA
from textcls_spark.runtime.array_types import EMPTY_KEYS, Keys
from textcls_spark.runtime.search import isin_sorted
from textcls_spark.text.hashing import hash_texts

HOLDOUT_SCHEMA = pa.schema({"text": pa.large_string(), "label": pa.string()})
EMPTY_HOLDOUT_ROWS = pa.RecordBatch.from_pylist([], HOLDOUT_SCHEMA)
MAX_KEYS_PER_CLASS = 10_000  # bounds the rows considered for selection, whatever the class size

TextLabelPairs = set[tuple[str, str]]


@dataclass(frozen=True)
class Holdout:
    rows: pa.RecordBatch  # text and label; ``select_holdout`` sorts them by text
    added_count: int = 0
    relabeled_count: int = 0  # frozen rows that have a different label in the labeled input
    related_texts: RelatedTexts = NO_RELATED_TEXTS

    def to_corpus(self) -> BatchCorpus | None:
        """Return the rows in ``STANDARD_SCHEMA``, or None if there are none."""
        batch = pa.RecordBatch.from_pylist(self.rows.to_pylist(), STANDARD_SCHEMA)
        return LocalCorpus.from_blocks([batch]) if len(batch) else None


def select_holdout(
    labeled: BatchCorpus,
    frozen_rows: pa.RecordBatch,
    training_keys: Keys,
    settings: GateSettings,
    seed: int,
) -> Holdout:
    """Extend ``frozen_rows`` with a stratified sample of ``labeled``.

    Texts that are not in ``training_keys``, the sorted hashes of the current model's training
    texts, are selected first. A near-duplicate group counts as one text, and is never added if its
    labels conflict.
    """
    frozen_keys = hash_texts(frozen_rows["text"], seed)
    groups = group_labeled_rows(labeled, frozen_rows["text"], training_keys, seed)
    ineligible_keys = np.setdiff1d(find_ineligible_keys(groups), frozen_keys)
    keys_by_class = _filter_representative_rows(labeled).map_reduce(
        _collect_class_keys, _merge_class_keys, ineligible_keys, seed
    )
    class_capacity = max(settings.max_rows // max(len(keys_by_class), 1), 1)
    frozen_counts = Counter(frozen_rows["label"].to_pylist())
    selected_keys = [frozen_keys]
    for label, keys in keys_by_class.items():
        available = keys[~np.isin(keys, frozen_keys)]
        deficit = int(settings.share * len(keys)) - (len(keys) - len(available))
        quota = min(
            deficit, len(available) - settings.min_seeds, class_capacity - frozen_counts[label]
        )
        unseen_first = np.argsort(isin_sorted(training_keys, available), kind="stable")
        selected_keys.append(available[unseen_first[: max(quota, 0)]])

    input_labels = _read_unambiguous_labels(labeled, np.concatenate(selected_keys), seed)
    frozen_labels = dict(
        zip(frozen_rows["text"].to_pylist(), frozen_rows["label"].to_pylist(), strict=True)
    )
    labels = frozen_labels | input_labels if settings.refreeze else input_labels | frozen_labels
    return Holdout(
        rows=pa.RecordBatch.from_pylist(
            [{"text": text, "label": labels[text]} for text in sorted(labels)], HOLDOUT_SCHEMA
        ),
        added_count=len(labels) - len(frozen_labels),
        relabeled_count=sum(label != labels[text] for text, label in input_labels.items()),
        related_texts=RelatedTexts.from_groups(groups),
    )


def _filter_representative_rows(labeled: BatchCorpus) -> BatchCorpus:
    """Keep the random rows if they suffice, and otherwise all rows but the informative ones."""
    random_count = labeled.map_reduce(
        lambda batch: int(is_selected_as(filter_labeled_rows(batch), "random").sum()), add_summaries
    )
    if random_count >= MIN_SUFFICIENT_RANDOM_ROWS:
        return labeled.map(lambda batch: batch.filter(is_selected_as(batch, "random")))
    return labeled.map(lambda batch: batch.filter(~is_selected_as(batch, "informative")))


def _collect_class_keys(batch: pa.RecordBatch, ineligible_keys: Keys, seed: int) -> dict[str, Keys]:
    batch = filter_labeled_rows(batch)
    batch = batch.filter(~isin_sorted(ineligible_keys, hash_texts(batch["text"], seed)))
    keys, labels = hash_texts(batch["text"], seed), batch["label"].dictionary_encode()
    class_indices = labels.indices.to_numpy()
    return {
        label: np.unique(keys[class_indices == index])[:MAX_KEYS_PER_CLASS]
        for index, label in enumerate(labels.dictionary.to_pylist())
    }


def _merge_class_keys(left: dict[str, Keys], right: dict[str, Keys]) -> dict[str, Keys]:
    return left | {
        label: np.union1d(left.get(label, EMPTY_KEYS), keys)[:MAX_KEYS_PER_CLASS]
        for label, keys in right.items()
    }


def _read_unambiguous_labels(labeled: BatchCorpus, keys: Keys, seed: int) -> dict[str, str]:
    """Map each text whose hash is in ``keys`` to its label, omitting texts with several labels."""
    labels_by_text = defaultdict(list)
    pairs: TextLabelPairs = labeled.map_reduce(_collect_pairs, set.union, keys, seed)
    for text, label in pairs:
        labels_by_text[text].append(label)
    return {text: labels[0] for text, labels in labels_by_text.items() if len(labels) == 1}


def _collect_pairs(batch: pa.RecordBatch, keys: Keys, seed: int) -> TextLabelPairs:
    batch = filter_labeled_rows(batch)
    batch = batch.filter(np.isin(hash_texts(batch["text"], seed), keys))
    return set(zip(batch["text"].to_pylist(), batch["label"].to_pylist(), strict=True))
