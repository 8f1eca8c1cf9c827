"""Bottom-k samples of a corpus by key, which are independent of its partitioning."""

import numpy as np

from textcls_spark.data.documents import DocumentsT, LabeledDocuments, collect_documents
from textcls_spark.engine.corpus import Corpus
from textcls_spark.runtime.array_types import Ints, Keys


def merge_smallest_keys(left: Keys, right: Keys, size: int) -> Keys:
    return np.sort(np.concatenate([left, right]))[:size]


def sample_uniformly(corpus: Corpus[DocumentsT], size: int) -> DocumentsT:
    """Collect the ``size`` documents with the smallest keys. The first pass transfers only keys."""
    keys = corpus.map_reduce(
        lambda block: np.sort(block.keys)[:size],
        lambda left, right: merge_smallest_keys(left, right, size),
    )
    max_key = keys.max(initial=0)
    selected: Corpus[DocumentsT] = corpus.map(lambda block: block[block.keys <= max_key])
    return collect_documents(selected)


def sample_stratified(
    corpus: Corpus[LabeledDocuments], class_sizes: Ints, size: int
) -> LabeledDocuments:
    """Collect about ``size`` rows: all of each small class, and equally many of each large one."""
    if class_sizes.sum() <= size:
        return collect_documents(corpus)
    # Water-filling: quotas[i] is the equal share that remains after the i smallest classes.
    sorted_sizes = np.sort(class_sizes)
    quotas = (size - np.cumsum(sorted_sizes) + sorted_sizes) // np.arange(len(sorted_sizes), 0, -1)
    quota = max(int(quotas[np.argmax(quotas < sorted_sizes)]), 1)
    class_indices = range(len(class_sizes))

    def select_class_keys(block: LabeledDocuments) -> list[Keys]:
        return [np.sort(block.keys[block.labels == index])[:quota] for index in class_indices]

    def merge_class_keys(left: list[Keys], right: list[Keys]) -> list[Keys]:
        return [merge_smallest_keys(left[index], right[index], quota) for index in class_indices]

    class_keys = corpus.map_reduce(select_class_keys, merge_class_keys)
    max_keys = np.array([keys.max(initial=0) for keys in class_keys])
    selected: Corpus[LabeledDocuments] = corpus.map(
        lambda block: block[block.keys <= max_keys[block.labels]]
    )
    return collect_documents(selected)
