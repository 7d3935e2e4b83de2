"""Carrying out a split: moving the rows, and turning the cut between codes into a threshold."""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import prefetch
from mlassess.forest.problem import BY_SET, Cut, OpenNode
from mlassess.forest.sampling import TreeSample
from mlassess.forest.table import CodedTable, level, read_codes
from mlassess.forest.workspace import Workspace


@inlined
def partition(
    table: CodedTable, choice: Cut, node: OpenNode, work: Workspace
) -> tuple[int, float, bool]:
    """Put the left child's rows first. Returns their number, the threshold and NaN's side."""
    n_rows, missing = len(node.rows), table.features[choice.feature]["missing_code"]
    codes, goes_left = work.row_codes[:n_rows], work.column.ranks[:n_rows]
    if work.last_read[0] != choice.feature:
        read_codes(table, choice.feature, node.rows, codes)

    if choice.last_left == BY_SET:
        for place in range(n_rows):
            goes_left[place] = work.best_set[codes[place]]
        return _move(node, goes_left, work.spare), np.nan, choice.missing_left

    first_right, any_missing = 2**31, False
    for place in range(n_rows):
        code = int64(codes[place])
        left = (code <= choice.last_left) | ((code == missing) & choice.missing_left)
        goes_left[place] = left
        first_right = min(first_right, code + (int64(left) << 32))  # skips left codes, unbranched
        any_missing |= code == missing
    first_level = table.features[choice.feature]["first_level"]
    prefetch(table.levels, first_level + choice.last_left)
    prefetch(table.levels, first_level + first_right)
    n_left = _move(node, goes_left, work.spare)

    threshold = choice.threshold
    if choice.last_left < 0:  # NaN alone goes left
        threshold = -np.inf
    elif first_right == missing:  # NaN alone goes right
        threshold = np.inf
    elif np.isnan(threshold):
        low = level(table, choice.feature, choice.last_left)
        high = level(table, choice.feature, first_right)
        halfway = np.float64(np.float32((low + high) / 2))
        threshold = halfway if halfway < high else low
    # With no NaN to learn from, a later one follows the majority.
    return n_left, threshold, choice.missing_left if any_missing else 2 * n_left > n_rows


@inlined
def _move(node: OpenNode, goes_left: Array, spare: TreeSample) -> int:
    """Each side keeps its order, so the table is always read forwards."""
    rows, weights, targets = node.rows, node.weights, node.targets
    n_left = np.uint64(0)
    for place in range(len(goes_left)):
        # Write to both sides and advance one: an `if` here would be mispredicted often.
        n_right = np.uint64(place) - n_left
        row, weight, target = rows[place], weights[place], targets[place]
        rows[n_left] = spare.rows[n_right] = row
        weights[n_left] = spare.weights[n_right] = weight
        targets[n_left] = spare.targets[n_right] = target
        n_left += np.uint64(goes_left[place])
    for right in range(len(goes_left) - int64(n_left)):
        to = n_left + np.uint64(right)
        rows[to] = spare.rows[right]
        weights[to] = spare.weights[right]
        targets[to] = spare.targets[right]
    return int64(n_left)
