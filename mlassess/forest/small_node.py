"""The best cut by squared error in a small node, as most nodes are.

This is the naive search: try each row's code as the cut, and add up the rows at or below it. The
work is quadratic, but it has no branch to mispredict and tries LANES cuts at a time.
"""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import LANES, add_where, larger, largest, load, spread, store
from mlassess.forest.problem import MARGIN, Choice, Node, terms
from mlassess.forest.table import Table, read_codes
from mlassess.forest.workspace import Workspace


@inlined
def search(
    table: Table, features: Array, node: Node, min_leaf: int, work: Workspace, best: Choice
) -> Choice:
    """The better of `best` and these features' best cut. Sets `work.varies` for each."""
    n_rows, small = len(node.rows), work.small
    for place in range(n_rows):
        small.residuals[place] = terms(node, place)[2]
    # All reading comes first, so that the waits for memory overlap.
    for turn in range(len(features)):
        codes = small.codes[turn]
        read_codes(table, int64(features[turn]), node.rows, codes)
        store(codes, n_rows, spread(codes[0]))  # Spare lanes repeat a cut.

    for turn in range(len(features)):
        feature, codes = int64(features[turn]), small.codes[turn]
        lowest, highest = _extremes(codes, n_rows)
        work.varies[turn] = lowest < highest
        if lowest == highest:
            continue
        # NaN has the top code, so it goes right. If the node has any, try it at the bottom too.
        missing = table.features[feature]["missing_code"]
        for missing_left in range(2 if highest == missing else 1):
            if missing_left:
                for place in range(n_rows + LANES):
                    codes[place] = -1 if codes[place] == missing else codes[place]
            gain = _try_every_cut(codes, small.residuals, node, min_leaf, small.gains)
            if gain >= 0 and gain > best.gain * MARGIN:
                place = 0
                while small.gains[place] != gain:
                    place += 1
                best = Choice(feature, gain, int64(codes[place]), missing_left == 1, np.nan)
    return best


@inlined
def _extremes(codes: Array, n_rows: int) -> tuple[float, float]:
    highest = load(codes, 0)
    negated = spread(0.0) - highest
    for first in range(LANES, n_rows, LANES):
        highest = larger(highest, load(codes, first))
        negated = larger(negated, spread(0.0) - load(codes, first))
    return -largest(negated), largest(highest)


@inlined
def _try_every_cut(
    codes: Array, residuals: Array, node: Node, min_leaf: int, gains: Array
) -> float:
    """Fill `gains` for a cut at each row's code, with -1 where a leaf would be too small.

    Returns the highest. `squared_error` explains the gain.
    """
    n_rows, best = len(node.rows), spread(-1.0)
    for first in range(0, n_rows, LANES):
        cuts = load(codes, first)
        count = left = total = spread(0.0)
        for place in range(n_rows):
            goes_left = spread(codes[place]) <= cuts
            count = count + goes_left
            left = add_where(left, goes_left, node.weights[place])
            total = add_where(total, goes_left, residuals[place])
        right_share = (spread(node.weight) - left) * spread(1 / node.weight)
        divisor = larger(left * right_share, spread(node.weight * 1e-15))
        allowed = (spread(min_leaf) <= count) * (count <= spread(n_rows - min_leaf))
        lanes = allowed * (total * total / divisor) + (allowed - spread(1.0))
        store(gains, first, lanes)
        best = larger(best, lanes)
    return largest(best)
