"""Carrying out a split: moving the rows, and turning the cut between codes into a threshold."""

import numpy as np

from mlassess.forest import ranking
from mlassess.forest.coding import Codes, Levels
from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.sampling import Sample
from mlassess.forest.search import Choice
from mlassess.forest.workspace import Workspace


@inlined
def partition(
    codes: Codes, levels: Levels, choice: Choice, node: Sample, work: Workspace
) -> tuple[int, float, bool]:
    """Put the left child's rows first. Returns their number, the threshold and NaN's side."""
    n_rows, missing = len(node.rows), levels.missing_codes[choice.feature]
    row_codes = work.row_codes[:n_rows]
    ranking.read(codes, choice.feature, node.rows, row_codes)
    first_right, any_missing = 2**31, False
    goes_left = work.column.ranks[:n_rows]
    for place in range(n_rows):
        code = int64(row_codes[place])
        left = (code <= choice.last_left) | ((code == missing) & choice.missing_left)
        goes_left[place] = left
        first_right = min(first_right, code + (int64(left) << 32))
        any_missing |= code == missing
    n_left = _move(node, goes_left, work.spare)

    values = levels.values[levels.starts[choice.feature] :]
    threshold = choice.threshold
    if choice.last_left < 0:  # NaN alone goes left
        threshold = -np.inf
    elif first_right == missing:  # NaN alone goes right
        threshold = np.inf
    elif np.isnan(threshold):
        low, high = np.float64(values[choice.last_left]), np.float64(values[first_right])
        halfway = np.float64(np.float32((low + high) / 2))
        threshold = halfway if halfway < high else low
    # With no NaN to learn from, a later one follows the majority.
    return n_left, threshold, choice.missing_left if any_missing else 2 * n_left > n_rows


@inlined
def _move(node: Sample, goes_left: Array, spare: Sample) -> int:
    """Rows keep their order on each side, so columns are always read forwards."""
    n_left = n_right = np.uint64(0)
    for place in range(len(goes_left)):
        row, weight, target = node.rows[place], node.weights[place], node.targets[place]
        node.rows[n_left], node.weights[n_left], node.targets[n_left] = row, weight, target
        spare.rows[n_right], spare.weights[n_right], spare.targets[n_right] = row, weight, target
        n_left += np.uint64(goes_left[place])
        n_right = np.uint64(place + 1) - n_left
    for moved in range(n_right):
        to = n_left + np.uint64(moved)
        node.rows[to] = spare.rows[moved]
        node.weights[to] = spare.weights[moved]
        node.targets[to] = spare.targets[moved]
    return int64(n_left)
