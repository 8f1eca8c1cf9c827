"""A double-array trie: the child of a node for ``symbol``, if any, is at ``base + symbol``.

Symbols are small integers. The node index of a one-symbol string equals its symbol.
"""

import numpy as np

from textcls_spark.runtime.array_types import Ints, Mask
from textcls_spark.runtime.jit import inner_kernel, kernel, select

# Columns of the node array. CHILDREN is a bit mask with bit ``symbol % 32`` set for each child; it
# rejects most transitions without a memory access to the target node.
NODE_SIZE = 4
BASE, PARENT, CHILDREN, VALUE = range(NODE_SIZE)
NO_NODE = 0  # also a reserved symbol that occurs in no string
NO_PARENT = 2**32 - 1


@inner_kernel
def get_child(nodes: Ints, node: int, symbol: int) -> np.uint32:
    slot = nodes[node, BASE] + symbol
    return np.uint32(select(nodes[slot, PARENT] == node, slot, NO_NODE))


@inner_kernel
def may_have_child(nodes: Ints, node: int | np.uint32, symbol: int) -> bool:
    return bool(nodes[node, CHILDREN] >> (symbol & 31) & 1)


@inner_kernel
def get_value(nodes: Ints, symbols: Ints, start: int, end: int) -> int:
    """Return the value stored for ``symbols[start:end]``, or 0."""
    node = symbols[start]
    for i in range(start + 1, end):
        node = get_child(nodes, node, symbols[i])
        if node == NO_NODE:
            break
    return int(nodes[node, VALUE])


def build_trie(symbols: Ints, lengths: Ints, values: Ints, alphabet_size: int) -> Ints:
    """Return the uint32 node array, of shape (n_nodes, 4), for a set of distinct strings.

    ``symbols`` is the concatenation of the strings, with values in ``[1, alphabet_size)``.
    ``lengths`` and ``values`` have shape (n_strings,).
    """
    parents, labels, string_nodes = _assign_node_ids(symbols, lengths, alphabet_size)
    child_counts = np.bincount(parents, minlength=alphabet_size + len(parents))
    first_children = np.cumsum(child_counts) - child_counts
    parent_order = np.argsort(-child_counts, kind="stable")[: np.count_nonzero(child_counts)]
    bases = np.zeros(len(child_counts), np.int64)
    is_occupied = np.zeros(len(child_counts) * 2, np.bool_)
    while not assign_trie_bases(
        labels, first_children, child_counts, parent_order, is_occupied, bases
    ):
        is_occupied = np.zeros(len(is_occupied) * 2, np.bool_)

    bases += alphabet_size  # skip the one-symbol nodes
    slots = np.concatenate([np.arange(alphabet_size), bases[parents] + labels])
    nodes = np.zeros((bases.max() + alphabet_size, NODE_SIZE), np.uint32)
    nodes[:, PARENT] = NO_PARENT
    nodes[slots, BASE] = bases
    nodes[slots[alphabet_size:], PARENT] = slots[parents]
    np.bitwise_or.at(nodes[:, CHILDREN], slots[parents], (1 << labels % 32).astype(np.uint32))
    nodes[slots[string_nodes], VALUE] = values
    return nodes


def _assign_node_ids(symbols: Ints, lengths: Ints, alphabet_size: int) -> tuple[Ints, Ints, Ints]:
    """Number the prefixes breadth-first, so that siblings are consecutive and sorted.

    Return the parent and the last symbol of each node from ``alphabet_size`` on, and the node of
    each string.
    """
    starts = np.cumsum(lengths) - lengths
    string_nodes = symbols[starts].astype(np.int64)
    string_indices, levels, node_count = np.arange(len(lengths)), [], alphabet_size
    for depth in range(1, lengths.max()):
        string_indices = string_indices[lengths[string_indices] > depth]
        edge_keys = (
            string_nodes[string_indices] * alphabet_size + symbols[starts[string_indices] + depth]
        )
        edges, edge_indices = np.unique(edge_keys, return_inverse=True)
        string_nodes[string_indices] = node_count + edge_indices
        levels.append(edges)
        node_count += len(edges)
    return *np.divmod(np.concatenate(levels), alphabet_size), string_nodes


@kernel
def assign_trie_bases(
    labels: Ints,
    first_children: Ints,
    child_counts: Ints,
    parents: Ints,
    is_occupied: Mask,
    bases: Ints,
) -> bool:
    """Give each parent the next base at which all its children have free slots (next fit).

    Return False if ``is_occupied`` is too short.
    """
    base, restart_threshold = 0, len(labels)
    for parent in parents:
        start, stop = first_children[parent], first_children[parent] + child_counts[parent]
        # Rescan from 0: a much smaller set of children fits into the remaining gaps.
        if child_counts[parent] <= restart_threshold:
            base, restart_threshold = 0, child_counts[parent] * 2 // 3
        i = start
        while i < stop:
            if base + labels[i] >= len(is_occupied):
                return False
            base, i = (base + 1, start) if is_occupied[base + labels[i]] else (base, i + 1)
        for i in range(start, stop):
            is_occupied[base + labels[i]] = True
        bases[parent] = base
    return True
