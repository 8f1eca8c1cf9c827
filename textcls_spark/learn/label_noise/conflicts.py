"""Label conflicts: keys that occur with more than one label. Near-duplicates share a key."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from textcls_spark.data.documents import LabeledDocuments, collect_documents
from textcls_spark.engine.corpus import Corpus
from textcls_spark.runtime.array_types import Mask


def find_conflicting_rows(documents: LabeledDocuments) -> Mask:
    """Return the mask of rows whose key also occurs in ``documents`` with another label."""
    _, first_rows, groups = np.unique(documents.keys, return_index=True, return_inverse=True)
    differs = documents.labels != documents.labels[first_rows][groups]
    return np.isin(groups, groups[differs])


def find_label_conflicts(corpus: Corpus[LabeledDocuments]) -> LabeledDocuments:
    """Collect the conflicting rows of ``corpus``, in key order and without term counts."""

    def partition_by_key(block: LabeledDocuments, partition_count: int) -> list[LabeledDocuments]:
        stripped = replace(block, counts=sparse.csr_array((len(block), 0), dtype=np.float32))
        partition_ids = block.keys % np.uint64(partition_count)
        return [stripped[partition_ids == index] for index in range(partition_count)]

    partitioned = corpus.shuffle(
        partition_by_key, lambda left, right: LabeledDocuments.concatenate([left, right])
    )
    conflicts: Corpus[LabeledDocuments] = partitioned.map(
        lambda block: block[find_conflicting_rows(block)]
    )
    return collect_documents(conflicts)
