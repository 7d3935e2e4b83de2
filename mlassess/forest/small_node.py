"""The best cut by squared error in a small node, as most nodes are.

This is the naive search: try each row's code as the cut, and add up the rows at or below it. The
work is quadratic, but it has no branch to mispredict and tries LANES cuts at a time.
"""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import LANES, add_where, larger, largest, load, spread, store
from mlassess.forest.problem import MARGIN, Cut, OpenNode, no_cut, terms
from mlassess.forest.table import CodedTable, read_codes
from mlassess.forest.workspace import Workspace


@inlined
def search(
    table: CodedTable, features: Array, node: OpenNode, min_leaf: int, work: Workspace
) -> Cut:
    """The best cut of these features, and of equals the first drawn. Sets `work.varies`."""
    # Each stage covers all the features, so that one feature's waits overlap the next one's work.
    n_rows, small = len(node.rows), work.small
    for place in range(n_rows):
        small.residuals[place] = terms(node, place)[2]
    for turn in range(len(features)):
        codes = small.codes[turn]
        read_codes(table, int64(features[turn]), node.rows, codes)
        store(codes, n_rows, spread(codes[0]))  # Spare lanes repeat a cut.

    n_tries = 0
    for turn in range(len(features)):
        lowest, highest = _extremes(small.codes[turn], n_rows)
        work.varies[turn] = lowest < highest
        small.turns[n_tries], small.missing_left[n_tries] = turn, False
        n_tries += work.varies[turn]
        # NaN has the top code, so it goes right. If the node has any, try it at the bottom too.
        if highest == table.features[features[turn]]["missing_code"] and work.varies[turn]:
            small.turns[n_tries], small.missing_left[n_tries] = turn, True
            n_tries += 1

    winner, best_gain = -1, -1.0
    for attempt in range(n_tries):
        codes = small.codes[small.turns[attempt]]
        if small.missing_left[attempt]:
            missing = table.features[features[small.turns[attempt]]]["missing_code"]
            for place in range(n_rows + LANES):
                codes[place] = -1 if codes[place] == missing else codes[place]
        gain = _try_every_cut(codes, small.residuals, node, min_leaf, small.gains[attempt])
        if gain > max(best_gain * MARGIN, -1.0):
            winner, best_gain = attempt, gain
    if winner < 0:
        return no_cut()

    place, turn = 0, small.turns[winner]
    while small.gains[winner, place] != best_gain:
        place += 1
    last_left = int64(small.codes[turn, place])
    return Cut(int64(features[turn]), best_gain, last_left, small.missing_left[winner], np.nan)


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
    codes: Array, residuals: Array, node: OpenNode, min_leaf: int, gains: Array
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
