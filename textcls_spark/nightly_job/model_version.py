"""A stored model, with the data that later runs need to evaluate it without leakage."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from textcls_spark.gate.comparison import ABSTAINED, Labels, ModelPredictions
from textcls_spark.gate.holdout import EMPTY_HOLDOUT_ROWS
from textcls_spark.gate.leakage import RelatedTexts
from textcls_spark.inference.predictor import Predictor
from textcls_spark.inference.serialization import deserialize_model, serialize_model
from textcls_spark.registry.version_store import MODEL_FILE, VersionStore
from textcls_spark.runtime.array_types import Keys
from textcls_spark.runtime.search import isin_sorted
from textcls_spark.taxonomy import NO_CLASS
from textcls_spark.text.hashing import hash_texts

TRAINING_KEYS_FILE = "seen.uint64"
HOLDOUT_FILE = "gate.parquet"


@dataclass(frozen=True)
class ModelVersion:
    model: Predictor
    training_keys: Keys  # sorted hashes of all training texts
    hash_seed: int
    holdout_rows: pa.RecordBatch

    @staticmethod
    def load(store: VersionStore, name: str) -> "ModelVersion":
        holdout = pq.ParquetFile(pa.BufferReader(store.read_file(name, HOLDOUT_FILE))).read()
        return ModelVersion(
            deserialize_model(store.read_file(name, MODEL_FILE)),
            np.frombuffer(store.read_file(name, TRAINING_KEYS_FILE), "<u8"),
            store.read_manifest(name).hash_seed,
            pa.concat_batches([EMPTY_HOLDOUT_ROWS, *holdout.to_batches()]),
        )

    def save(self, store: VersionStore) -> None:
        holdout_stream = pa.BufferOutputStream()
        pq.write_table(pa.table(self.holdout_rows), holdout_stream)
        files = {
            MODEL_FILE: serialize_model(self.model),
            TRAINING_KEYS_FILE: self.training_keys.astype("<u8").tobytes(),
            HOLDOUT_FILE: holdout_stream.getvalue().to_pybytes(),
        }
        store.add_version(self.model.version, files, list(self.model.classes), self.hash_seed)

    def predict_for_gate(
        self,
        holdout_texts: pa.Array,
        labeled_texts: pa.Array,
        corpus_texts: pa.Array,
        related_texts: RelatedTexts,
        aliases: Mapping[str, str],
    ) -> ModelPredictions:
        """The predictions use the class names that ``aliases`` gives."""
        names = [aliases.get(name, name) for name in self.model.classes]
        renamed = replace(self.model, classes=tuple(names))

        def predict_labels(texts: pa.Array) -> Labels:
            labels = np.array(renamed.format_labels(self.model.score_texts(texts)), np.str_)
            return np.where(labels == NO_CLASS, ABSTAINED, labels)

        holdout_keys = hash_texts(holdout_texts, self.hash_seed)
        is_seen = isin_sorted(self.training_keys, holdout_keys)
        is_seen |= related_texts.find_seen_texts(holdout_keys, self.training_keys)
        return ModelPredictions(
            version=self.model.version,
            classes=tuple(sorted(set(names))),
            training_size=len(self.training_keys),
            is_unseen=~is_seen,
            is_multi_label=self.model.is_multi_label,
            has_labeled_rows=not (rows := self.model.training_rows) or len(rows.keys) > 0,
            holdout=predict_labels(holdout_texts),
            labeled_sample=predict_labels(labeled_texts),
            corpus_sample=predict_labels(corpus_texts),
        )
