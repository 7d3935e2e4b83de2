"""Kernels that send rows down the trees."""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64, kernel
from mlassess.forest.nodes import Nodes


class Walk(NamedTuple):
    """Scratch space, all (n_rows,)."""

    rows: Array  # the rows that have not reached a leaf
    nodes: Array  # where each of them is
    leaves: Array  # for every row, where it ends

    @classmethod
    def allocate(cls, n_rows: int) -> "Walk":
        return cls(np.empty(n_rows, np.uint32), *np.empty((2, n_rows), np.int32))


@inlined
def find_leaves(nodes: Nodes, root: int, X: Array, walk: Walk) -> None:
    """Set `walk.leaves` to the leaf, as a negative node, of each row of X.

    All rows take one step, then all take the next. A single row would wait for each node to
    arrive from memory and would make the processor guess each turn; many rows do neither.
    """
    words = nodes.splits.view(np.int32)  # four to a split, of which the last two are its children
    for row in range(len(X)):
        walk.rows[row] = row
        walk.nodes[row] = walk.leaves[row] = root
    n_moving = len(X) if root >= 0 else 0
    while n_moving:
        combined = 0
        for place in range(n_moving):
            node = np.uint32(walk.nodes[place])
            split = nodes.splits[node]
            value = X[walk.rows[place], split["feature"]]
            goes_right = np.uint64(value > split["threshold"])
            if np.isnan(value):
                goes_right = np.uint64(nodes.missing_left[node] == 0)
            child = words[np.uint64(4 * int64(node) + 2) + goes_right]
            walk.nodes[place] = child
            combined |= int64(child)
        if combined < 0:
            n_moving = _drop_arrivals(walk, n_moving)


@inlined
def _drop_arrivals(walk: Walk, n_moving: int) -> int:
    # Apart from the step, whose reads would otherwise wait to learn where these writes go.
    n_kept = np.uint64(0)
    for place in range(n_moving):
        row, node = walk.rows[place], walk.nodes[place]
        walk.rows[n_kept] = row
        walk.nodes[n_kept] = walk.leaves[row] = node
        n_kept += np.uint64(node >= 0)
    return int64(n_kept)


@inlined
def add_leaf(nodes: Nodes, leaf: np.uint32, totals: Array, row: int) -> None:
    if totals.shape[1] == 1:
        totals[row, 0] += nodes.leaf_values[leaf]
    else:
        for entry in range(nodes.leaf_starts[leaf], nodes.leaf_starts[leaf + 1]):
            totals[row, nodes.leaf_classes[entry]] += nodes.leaf_values[entry]


@kernel
def add_trees(
    nodes: Nodes,
    X: Array,
    totals: Array,
    in_bag: Array,
    oob_totals: Array,
    oob_counts: Array,
    walk: Walk,
) -> None:
    """Add each tree's prediction for X (n_rows, n_features) to `totals` (n_rows, n_outputs).

    Unless `in_bag` (n_trees, n_rows / 8) is empty, do the same in `oob_totals` for the trees that
    left a row out, and count them.
    """
    for tree in range(len(nodes.roots)):
        find_leaves(nodes, nodes.roots[tree], X, walk)
        for row in range(len(X)):
            add_leaf(nodes, np.uint32(~walk.leaves[row]), totals, row)
        if len(in_bag):
            n_out = 0
            for row in range(len(X)):
                walk.rows[n_out] = row
                n_out += 1 - (int64(in_bag[tree, row >> 3]) >> (row & 7) & 1)
            for out in walk.rows[:n_out]:
                add_leaf(nodes, np.uint32(~walk.leaves[out]), oob_totals, out)
                oob_counts[out] += 1
