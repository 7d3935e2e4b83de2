"""The search for one node's split, over a random subset of the features."""

import numpy as np

from mlassess.forest import category_sets, chance, column, gini_screening, screening, small_node
from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.problem import MARGIN, Cut, OpenNode, no_cut
from mlassess.forest.settings import Rules
from mlassess.forest.table import CodedTable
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
        features = work.drawn[: chance.draw_features(work, n_drawn, n_more, node.start)]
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
            work.varies[turn], choice = column.search(
                table, int64(features[turn]), rules, node, by_gini, work, to_beat
            )
            if choice.feature >= 0:
                best, best_turn = choice, turn
    return best
