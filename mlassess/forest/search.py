"""The search for one node's split, over a random subset of the features."""

import numpy as np

from mlassess.forest import (
    category_sets,
    gini,
    gini_screening,
    ranking,
    screening,
    small_node,
    squared_error,
)
from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.problem import MARGIN, Cut, OpenNode, no_cut
from mlassess.forest.settings import Rules
from mlassess.forest.table import CodedTable, level, read_codes
from mlassess.forest.workspace import SMALL_NODE, Workspace


@inlined
def find_split(
    table: CodedTable, rules: Rules, node: OpenNode, by_gini: bool, work: Workspace
) -> Cut:
    """Try `max_features` features, and go on drawing for as long as all have been constant.

    `by_gini` is for three classes or more; two are cut as numbers would be.
    """
    best, n_rows = no_cut(), len(node.rows)
    n_drawn, any_varied = int64(0), False
    while not any_varied and n_drawn < len(table.features):
        # Every cut of two rows is the same cut, so one feature that varies is enough.
        n_more = 1 if n_drawn or n_rows == 2 else rules.max_features
        features = work.drawn[: _draw_features(work, n_drawn, n_more, node.start)]
        n_drawn += n_more
        if n_rows <= SMALL_NODE and not (by_gini or rules.random_splits):
            best = small_node.search(table, features, node, rules.min_leaf, work)
        else:
            best = _search_with_bounds(table, features, rules, node, by_gini, work)

        for turn in range(len(features)):
            any_varied |= work.varies[turn]
            work.constant_until[features[turn]] = 0 if work.varies[turn] else node.start + n_rows
        if rules.category_sets and not by_gini:
            best = category_sets.search(table, features, node, rules.min_leaf, work, best)
    return best


@inlined
def _search_with_bounds(
    table: CodedTable, features: Array, rules: Rules, node: OpenNode, by_gini: bool, work: Workspace
) -> Cut:
    """The best cut of these features, and of equals the first drawn. Sets `work.varies`."""
    bounds = work.bounds[: len(features)]
    bounds[:] = screening.UNKNOWN
    if by_gini and not rules.random_splits:
        gini_screening.bound_gains(table, features, node, work)
    elif not rules.random_splits:
        screening.bound_gains(table, features, node, work)

    # The likeliest winner goes first, since its gain rules out the most.
    favourite, highest = 0, -np.inf
    for turn in range(len(features)):
        if highest < bounds[turn] < screening.UNKNOWN:
            favourite, highest = turn, bounds[turn]

    best, best_turn = no_cut(), 0
    for step in range(len(features)):
        turn = favourite if step == 0 else step - (step <= favourite)  # then the rest, in order
        work.varies[turn] = bounds[turn] != screening.CONSTANT
        if bounds[turn] >= best.gain:
            # A tie goes to the feature drawn first, as it would without a favourite.
            to_beat = best.gain / MARGIN**2 if turn < best_turn else best.gain
            work.varies[turn], choice = _search_column(
                table, int64(features[turn]), rules, node, by_gini, work, to_beat
            )
            if choice.feature >= 0:
                best, best_turn = choice, turn
    return best


@inlined
def _search_column(
    table: CodedTable,
    feature: int,
    rules: Rules,
    node: OpenNode,
    by_gini: bool,
    work: Workspace,
    to_beat: float,
) -> tuple[bool, Cut]:
    """The exact search of one feature, in a node of any size: read, rank, then try every cut.

    Returns whether the feature varies in the node, and its best cut if that gains over `to_beat`.
    """
    best, missing = no_cut(), table.features[feature]["missing_code"]
    row_codes = work.row_codes[: len(node.rows)]
    read_codes(table, feature, node.rows, row_codes)
    work.last_read[0] = feature
    lowest, highest = ranking.code_range(row_codes)
    if lowest == highest:
        return False, best

    n_entries = ranking.list_entries(row_codes, work.column)
    codes, ranks = work.column.codes[:n_entries], work.column.ranks[:n_entries]
    threshold = np.nan
    if rules.random_splits:
        top = _highest_code(codes, codes, highest, missing)
        low, high = level(table, feature, lowest), level(table, feature, top)
        threshold = _draw_threshold(low, high, work.random_state)
        n_ranks = ranking.rank_by_threshold(table, feature, codes, threshold, ranks)
    else:
        n_ranks = ranking.rank(codes, lowest, highest, work.bitset, ranks)

    # NaN has the top rank, so it goes right. If the node has any, try it at the bottom too.
    for missing_left in range(2 if highest == missing else 1):
        if missing_left:
            for entry in range(n_entries):
                ranks[entry] = 0 if codes[entry] == missing else ranks[entry] + 1
        if by_gini:
            gain, cut = gini.best_cut(work, n_entries, n_ranks, node, rules.min_leaf, to_beat)
        else:
            gain, cut = squared_error.best_cut(
                work.column, n_entries, n_ranks, node, rules.min_leaf, to_beat, work.buckets
            )
        if cut >= 0:
            last_left = _highest_code(codes, ranks, cut, missing)
            best, to_beat = Cut(feature, gain, last_left, missing_left == 1, threshold), gain
    return True, best


@inlined
def _highest_code(codes: Array, ranks: Array, cut: int, missing: int) -> int:
    """Among the entries ranked up to `cut`, NaN aside; -1 if there is none."""
    highest = np.int32(-1)
    for entry in range(len(codes)):
        code = np.int32(codes[entry])
        counts = (ranks[entry] <= np.uint32(cut)) & (code != np.int32(missing))
        highest = max(highest, code if counts else np.int32(-1))
    return int64(highest)


@inlined
def _draw_features(work: Workspace, n_drawn: int, n_more: int, start: int) -> int:
    """Draw `n_more` features beyond the node's first `n_drawn`.

    Puts those that may vary in `work.drawn`, and returns their number.
    Nodes are visited left to right, so after a feature proves constant in the slice of the sample
    that ends at `constant_until`, just that node's descendants have a `start` below it.
    """
    features, n_kept = work.shuffled, np.uint64(0)
    for place in range(np.uint64(n_drawn), np.uint64(n_drawn + n_more)):
        n_left = np.uint64(len(features)) - np.uint64(place)
        pick = np.uint64(place) + (_next_bits(work.random_state) * n_left >> np.uint64(32))
        feature = features[pick]
        features[pick] = features[place]
        features[place] = work.drawn[n_kept] = feature
        n_kept += np.uint64(start >= work.constant_until[feature])
    return int64(n_kept)


@inlined
def _draw_threshold(low: float, high: float, state: Array) -> float:
    """A float32 from `low` up to, but not including, `high`; `low` if they are equal."""
    share = np.float64(_next_bits(state)) / 2.0**32
    threshold = np.float64(np.float32(low + share * (high - low)))
    return threshold if threshold < high else low


@inlined
def _next_bits(state: Array) -> np.uint64:
    """32 random bits, by Marsaglia's xorshift. Each tree has its own `state` (1,)."""
    bits: np.uint64 = state[0]
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    bits ^= bits << np.uint64(17)
    state[0] = bits
    return bits >> np.uint64(32)
