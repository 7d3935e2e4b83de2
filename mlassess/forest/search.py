"""The search for one node's split, over a random subset of the features."""

from typing import NamedTuple

import numpy as np

from mlassess.forest import chance, gini, ranking, squared_error, tiny
from mlassess.forest.coding import Codes, Levels
from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import LANES
from mlassess.forest.sampling import Sample
from mlassess.forest.settings import Rules
from mlassess.forest.workspace import Workspace


class Node(NamedTuple):
    sample: Sample
    start: int  # where its slice of the tree's sample starts
    weight: float
    by_gini: bool  # only with three classes or more; two are cut as numbers would be


class Choice(NamedTuple):
    feature: int  # -1 for no split
    gain: float
    last_left: int  # the highest code that goes left, NaN aside
    missing_left: bool
    threshold: float  # NaN for halfway to the next value in the node


@inlined
def no_choice() -> Choice:
    # Any cut beats this, even one of no gain, which may uncover an interaction below it.
    return Choice(-1, -1.0, 0, False, np.nan)


@inlined
def find_split(codes: Codes, levels: Levels, rules: Rules, node: Node, work: Workspace) -> Choice:
    """Try `max_features` features, and go on drawing for as long as all have been constant."""
    rows, best = node.sample.rows, no_choice()
    is_tiny = len(rows) <= LANES and levels.most <= tiny.MOST_LEVELS
    is_tiny &= not (node.by_gini or rules.random_splits)
    work.keys[:] = tiny.NO_KEY
    n_drawn, any_varied = 0, False
    while not any_varied and n_drawn < len(work.features):
        # Every cut of two rows is the same cut, so one feature that varies is enough.
        n_more = 1 if n_drawn or len(rows) == 2 else rules.max_features
        for turn in range(chance.draw_features(work, n_drawn, n_more, node.start)):
            feature = int64(work.drawn[turn])
            if is_tiny and levels.missing_codes[feature] < 0:
                varies = tiny.read_keys(codes, feature, rows, work.keys)
                if varies:
                    gain, cut = tiny.best_cut(
                        work, len(rows), node.weight, rules.min_leaf, best.gain
                    )
                    if cut >= 0:
                        best = Choice(feature, gain, cut, False, np.nan)
            else:
                row_codes = work.row_codes[: len(rows)]
                ranking.read(codes, feature, rows, row_codes)
                lowest, highest = ranking.code_range(row_codes)
                varies = lowest < highest
                if varies:
                    best = _try_column(levels, feature, lowest, highest, rules, node, work, best)
            if not varies:
                work.constant_until[feature] = node.start + len(rows)
            any_varied |= varies
        n_drawn += n_more
    return best


@inlined
def _try_column(
    levels: Levels,
    feature: int,
    lowest: int,
    highest: int,
    rules: Rules,
    node: Node,
    work: Workspace,
    best: Choice,
) -> Choice:
    """The better of `best` and the best cut of the feature now in `work.row_codes`."""
    n_rows = len(node.sample.rows)
    n_entries = ranking.list_entries(work.row_codes[:n_rows], work.column)
    codes, ranks = work.column.codes[:n_entries], work.column.ranks[:n_entries]
    missing, threshold = levels.missing_codes[feature], np.nan
    if rules.random_splits:
        values = levels.values[levels.starts[feature] :]
        top = _highest_code(codes, codes, highest, missing)
        low, high = np.float64(values[lowest]), np.float64(values[top])
        threshold = chance.draw_threshold(low, high, work.random_state)
        n_ranks = ranking.rank_by_threshold(codes, values, threshold, ranks)
    else:
        n_ranks = ranking.rank(codes, lowest, highest, work.bitset, ranks)

    # NaN has the top rank, so it goes right. If the node has any, try again with it at the bottom.
    for missing_left in range(2 if highest == missing else 1):
        if missing_left:
            for entry in range(n_entries):
                ranks[entry] = 0 if codes[entry] == missing else ranks[entry] + 1
        limits = node.weight, rules.min_leaf, best.gain
        if node.by_gini:
            gain, cut = gini.best_cut(work, n_entries, n_ranks, node.sample, *limits)
        else:
            gain, cut = squared_error.best_cut(work, n_entries, n_ranks, n_rows, *limits)
        if cut >= 0:
            last_left = _highest_code(codes, ranks, cut, missing)
            best = Choice(feature, gain, last_left, missing_left == 1, threshold)
    return best


@inlined
def _highest_code(codes: Array, ranks: Array, cut: int, missing: int) -> int:
    """Among the entries ranked up to `cut`, NaN aside; -1 if there is none."""
    highest = np.int32(-1)
    for entry in range(len(codes)):
        code = np.int32(codes[entry])
        counts = (ranks[entry] <= np.uint32(cut)) & (code != np.int32(missing))
        highest = max(highest, code if counts else np.int32(-1))
    return int64(highest)
