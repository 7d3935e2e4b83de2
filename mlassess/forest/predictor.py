"""Kernels that send a batch of rows down the trees. They take it by columns: (n_features, n_rows).

One row at a time would wait for each node to arrive from memory, and would make the processor
guess each turn. Instead, a split that many rows reach divides them all at once, and the rows of
the thin branches below then step down side by side.
"""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64, kernel
from mlassess.forest.machine import prefetch
from mlassess.forest.nodes import SET_BYTES, Nodes

_CROWD = 24  # Fewer rows do not repay the start of a loop.
_ROWS_AHEAD = 32


class Walk(NamedTuple):
    """Scratch space."""

    crowds: Array  # (2, n_rows): dividing a crowd moves its rows to the other line
    waiting: Array  # a stack of the crowds still to divide: node, line and end
    rows: Array  # the rows that step down side by side
    nodes: Array  # where each of them is
    leaves: Array  # for every row, where it ends

    @classmethod
    def allocate(cls, n_rows: int) -> "Walk":
        crowds, waiting = np.empty((2, n_rows), np.uint32), np.empty((n_rows, 3), np.int32)
        return cls(crowds, waiting, np.empty(n_rows, np.uint32), *np.empty((2, n_rows), np.int32))


@kernel
def add_trees(
    nodes: Nodes,
    set_numbers: Array,
    columns: Array,
    totals: Array,
    in_bag: Array,
    oob_totals: Array,
    oob_counts: Array,
    walk: Walk,
) -> None:
    """Add each tree's prediction to `totals` (n_rows, n_outputs).

    Unless `in_bag` (n_trees, n_rows / 8) is empty, do the same in `oob_totals` for the trees that
    left a row out, and count them.
    """
    for tree in range(len(nodes.roots)):
        _divide_crowds(nodes, set_numbers, nodes.roots[tree], columns, walk)
        _step_to_leaves(nodes, set_numbers, columns, walk)
        for row in range(len(totals)):
            _add_leaf(nodes, np.uint32(~walk.leaves[row]), totals, row)
        if len(in_bag):
            n_out = 0
            for row in range(len(totals)):
                walk.rows[n_out] = row
                n_out += 1 - (int64(in_bag[tree, row >> 3]) >> (row & 7) & 1)
            for out in walk.rows[:n_out]:
                _add_leaf(nodes, np.uint32(~walk.leaves[out]), oob_totals, out)
                oob_counts[out] += 1


@inlined
def _goes_right(
    nodes: Nodes, set_numbers: Array, node: np.uint32, threshold: float, value: float
) -> np.uint64:
    """1 or 0."""
    if not (np.isnan(value) | np.isnan(threshold)):
        return np.uint64(value > threshold)
    if np.isnan(threshold) and 0 <= value < 8 * SET_BYTES and value == int64(value):
        byte = nodes.category_sets[int64(set_numbers[node]) * SET_BYTES + (int64(value) >> 3)]
        return np.uint64(~int64(byte) >> (int64(value) & 7) & 1)
    return np.uint64(nodes.missing_left[node] == 0)


@inlined
def _divide_crowds(nodes: Nodes, set_numbers: Array, root: int, columns: Array, walk: Walk) -> None:
    """Fill `walk.rows` and `walk.nodes` with where each row's crowd thins out or ends."""
    n_rows = columns.shape[1]
    for row in range(n_rows):
        walk.crowds[0, row] = row
    node, line, start, end, n_waiting = int64(root), 0, 0, n_rows, 0
    while start < n_rows:
        rows = walk.crowds[line, start:end]
        if node < 0 or len(rows) < _CROWD:
            for place in range(len(rows)):
                walk.rows[np.uint64(start + place)] = rows[place]
                walk.nodes[np.uint64(start + place)] = node
            start = end
            if n_waiting:
                n_waiting -= 1
                crowd = walk.waiting[n_waiting]
                node, line, end = int64(crowd[0]), int64(crowd[1]), int64(crowd[2])
            continue

        split, line = nodes.splits[node], 1 - line
        values, threshold = columns[split["feature"]], split["threshold"]
        # Left rows fill it from the front and right ones from the back. Write both, advance one.
        divided, front, back = walk.crowds[line, start:end], np.uint64(0), np.uint64(len(rows) - 1)
        for row in rows:
            right = _goes_right(nodes, set_numbers, np.uint32(node), threshold, values[row])
            divided[front] = divided[back] = row
            front, back = front + np.uint64(1) - right, back - right
        if int64(front) < len(rows):
            crowd = walk.waiting[n_waiting]
            crowd[0], crowd[1], crowd[2] = split["right"], line, end
            n_waiting += 1
        node, end = int64(split["left"]), start + int64(front)


@inlined
def _step_to_leaves(nodes: Nodes, set_numbers: Array, columns: Array, walk: Walk) -> None:
    """Set `walk.leaves` to each row's leaf, as a negative node."""
    words = nodes.splits.view(np.int32)  # four to a split, of which the last two are its children
    n_moving = _drop_arrivals(walk, columns.shape[1])
    while n_moving:
        for place in range(n_moving):
            prefetch(nodes.splits, walk.nodes[np.uint64(min(place + _ROWS_AHEAD, n_moving - 1))])
            node = np.uint32(walk.nodes[place])
            split = nodes.splits[node]
            value = columns[split["feature"], walk.rows[place]]
            right = _goes_right(nodes, set_numbers, node, split["threshold"], value)
            walk.nodes[place] = words[np.uint64(4 * int64(node) + 2) + right]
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
def _add_leaf(nodes: Nodes, leaf: np.uint32, totals: Array, row: int) -> None:
    if totals.shape[1] == 1:
        totals[row, 0] += nodes.leaf_values[leaf]
    else:
        for entry in range(nodes.leaf_starts[leaf], nodes.leaf_starts[leaf + 1]):
            totals[row, nodes.leaf_classes[entry]] += nodes.leaf_values[entry]


@kernel
def transpose(X: Array, columns: Array) -> None:
    """`columns[:] = X.T`, in strips of rows that stay in the cache, as numpy's own do not."""
    for start in range(0, len(X), 16):
        strip = X[start : start + 16]
        for feature in range(len(columns)):
            target = columns[feature, start:]
            for row in range(len(strip)):
                target[row] = strip[row, feature]
