"""Kernels that send rows down the trees."""

import numpy as np

from mlassess.forest.compiling import Array, inlined, kernel
from mlassess.forest.nodes import Nodes


@inlined
def find_leaves(nodes: Nodes, root: int, X: Array, moving: Array, reached: Array) -> None:
    """Set `reached[row]` to the leaf, as a negative node, of each row of X.

    All rows take one step, then all take the next. A single row would wait for each node to
    arrive from memory and would make the processor guess each turn; many rows do neither.
    """
    for row in range(len(X)):
        moving[row] = row
        reached[row] = root
    n_moving = np.uint64(len(X) if root >= 0 else 0)
    while n_moving:
        n_kept = np.uint64(0)
        for place in range(n_moving):
            row = moving[place]
            node = np.uint32(reached[row])
            split = nodes.splits[node]
            value = X[row, split["feature"]]
            goes_left = value <= split["threshold"]
            if np.isnan(value):
                goes_left = nodes.missing_left[node] == 1
            child = split["right"] + goes_left * (split["left"] - split["right"])
            reached[row] = child
            moving[n_kept] = row
            n_kept += np.uint64(child >= 0)
        n_moving = n_kept


@inlined
def add_leaf(nodes: Nodes, leaf: int, totals: Array, row: int) -> None:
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
    moving: Array,
    reached: Array,
) -> None:
    """Add each tree's prediction for X (n_rows, n_features) to `totals` (n_rows, n_outputs).

    Unless `in_bag` (n_trees, n_rows / 8) is empty, do the same in `oob_totals` for the trees that
    left a row out, and count them. `moving` and `reached` (n_rows,) are scratch space.
    """
    for tree in range(len(nodes.roots)):
        find_leaves(nodes, nodes.roots[tree], X, moving, reached)
        for row in range(len(X)):
            add_leaf(nodes, ~reached[row], totals, row)
        if len(in_bag):
            n_out = 0
            for row in range(len(X)):
                moving[n_out] = row
                n_out += 1 - (int(in_bag[tree, row >> 3]) >> (row & 7) & 1)
            for out in moving[:n_out]:
                add_leaf(nodes, ~reached[out], oob_totals, out)
                oob_counts[out] += 1
