"""Row predicates and counts on Arrow record batches."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textcls_spark.engine.corpus import Corpus
from textcls_spark.runtime.array_types import Mask
from textcls_spark.taxonomy import TAG_SEPARATOR

BatchCorpus = Corpus[pa.RecordBatch]


def count_values(values: pa.Array) -> Counter[str]:
    """Count the non-null values, keyed by their string form. Lists count by their items."""
    values = values.flatten() if pa.types.is_list(values.type) else values
    counts = pc.value_counts(values.drop_null().cast(pa.string())).to_pylist()
    return Counter({item["values"]: item["counts"] for item in counts})


def to_mask(values: pa.Array) -> Mask:
    """Convert a Boolean Arrow array to a NumPy mask in which null is False."""
    return np.asarray(pc.fill_null(values, False).to_numpy(zero_copy_only=False))


def find_usable_rows(batch: pa.RecordBatch) -> Mask:
    """Return the ``(n_rows,)`` mask of rows that have a non-empty text and are not rejected.

    Training, evaluation, the gate and the audit must all select rows by this rule.
    """
    has_text = pc.greater(pc.binary_length(batch["text"]), 0)
    return to_mask(pc.and_(has_text, batch["rejected"].is_null()))


def filter_labeled_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return the usable rows that have a label."""
    return batch.filter(pa.array(find_usable_rows(batch) & to_mask(batch["label"].is_valid())))


def explode_tags(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Repeat each row once for each of its tags. A row without a label stays."""
    tags = pc.split_pattern(batch["label"].fill_null(""), TAG_SEPARATOR)
    labels = pc.if_else(pc.equal(tags.flatten(), ""), None, tags.flatten())
    rows = batch.take(pc.list_parent_indices(tags))
    return rows.set_column(rows.schema.get_field_index("label"), "label", labels)
