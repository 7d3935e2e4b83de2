"""An upper bound on each drawn feature's gain, so that most need no exact search.

One pass adds a node's rows into the bins of many features. A feature whose bound is below a gain
already found cannot win, so skipping it does not change the tree.

A cut between two bins has a known gain. A cut inside a bin gains at most what it would if the bins
before it went left, those after it went right, and its own rows were predicted perfectly.
"""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import add_record, prefetch
from mlassess.forest.problem import Node, terms
from mlassess.forest.table import Table, layout
from mlassess.forest.workspace import HISTOGRAM, MOST_HISTOGRAMS, Screen, Workspace, clear

UNKNOWN = np.inf
CONSTANT = -np.inf
BINS_PER_ROW = 2  # With more than this, walking the bins costs more than the exact search.

_ROWS_AHEAD = 8
_COLUMNS_AT_ONCE = 14  # The processor reads ahead in only so many places.
_ROUNDING = 1 + 1e-9
_LEAST_SHARE = 1e-14  # of the node's weight; it keeps an empty side from dividing by 0


@inlined
def bound_gains(table: Table, features: Array, node: Node, by_gini: bool, work: Workspace) -> None:
    """Lower `work.bounds`, which starts as UNKNOWN, for the features where that pays."""
    screen, n_screened = work.screen, 0
    cost_of_bin = len(work.class_weights) if by_gini else 1
    for turn in range(len(features)):
        about = table.features[features[turn]]
        pays = cost_of_bin * about["n_bins"] <= BINS_PER_ROW * len(node.rows)
        screen.turns[n_screened], screen.features[n_screened] = turn, features[turn]
        n_screened += pays & (not by_gini or about["missing_code"] < 0)

    at_once = _COLUMNS_AT_ONCE if len(node.rows) >= table.by_columns_from else MOST_HISTOGRAMS
    for first in range(0, n_screened, at_once):
        group = screen.features[first : min(first + at_once, n_screened)]
        _fill(table, group, node, by_gini, screen)
        for slot in range(len(group)):
            feature, start = int64(group[slot]), slot * HISTOGRAM
            end = start + table.features[feature]["n_bins"]
            if by_gini:
                weights = work.class_weights, work.side_weights
                bound = _bound_gini(
                    screen.classes[start:end], table.mixed_bins[feature], node, *weights
                )
            else:
                bound = _bound_squared_error(table, feature, screen.sums[start:end], node)
            work.bounds[screen.turns[first + slot]] = bound


@inlined
def _fill(table: Table, group: Array, node: Node, by_gini: bool, screen: Screen) -> None:
    """An addition waits for the last one to its bin. Meanwhile, the other features' go ahead."""
    cells, row_step, feature_step = layout(table, len(node.rows))
    starts = screen.starts[: len(group)]
    for slot in range(len(group)):
        starts[slot] = group[slot] * feature_step
    for place in range(len(node.rows)):
        if feature_step == 1:
            # Ask for a later row now: the additions would keep the processor from looking ahead.
            later = node.rows[np.uint64(min(place + _ROWS_AHEAD, len(node.rows) - 1))] * row_step
            for line in range(0, row_step - 1, 64):
                prefetch(cells, later + line)
            prefetch(cells, later + row_step - 1)
        bins = cells[node.rows[place] * row_step :]
        if by_gini:
            weight, label = node.weights[place], np.uint32(node.targets[place])
            for slot in range(len(group)):
                screen.classes[slot * HISTOGRAM + int64(bins[starts[slot]]), label] += weight
        else:
            row_terms = terms(node, place)
            for slot in range(len(group)):
                add_record(screen.sums, slot * HISTOGRAM + int64(bins[starts[slot]]), row_terms)


@inlined
def _bound_squared_error(table: Table, feature: int, histogram: Array, node: Node) -> float:
    """Also empties the histogram."""
    mixed, first_bin = table.mixed_bins[feature], table.bins[node.rows[0], feature]
    if histogram[first_bin]["count"] == len(node.rows):
        clear(histogram[first_bin])
        return UNKNOWN if mixed[first_bin] else CONSTANT

    bound = _walk(histogram, mixed, node, 0.0, 0.0)
    if table.features[feature]["missing_code"] >= 0:  # Its bin, the last, may also go first.
        gaps = histogram[-1]
        bound = max(bound, _walk(histogram[:-1], mixed, node, gaps["weight"], gaps["residual"]))
    for sums in histogram:
        clear(sums)
    return bound * _ROUNDING


@inlined
def _walk(histogram: Array, mixed: Array, node: Node, left: float, total: float) -> float:
    """The highest bound over the bins, when the left side starts with this weight and residual."""
    least = node.weight * _LEAST_SHARE
    bound, left_gain = 0.0, total * total / max(left, least)
    for bin_ in range(len(histogram)):
        sums, gain_before = histogram[bin_], left_gain
        left += sums["weight"]
        total += sums["residual"]
        left_gain = total * total / max(left, least)
        right_gain = total * total / max(node.weight - left, least)
        bound = max(bound, right_gain + (gain_before + sums["error"] if mixed[bin_] else left_gain))
    return bound


@inlined
def _bound_gini(histogram: Array, mixed: Array, node: Node, totals: Array, lefts: Array) -> float:
    """Also empties the histogram (n_bins, n_classes). `gini` explains a side's score.

    `totals` is the weight of each class in the node, and `lefts` is scratch space like it.
    """
    least = node.weight * _LEAST_SHARE
    lefts[:] = 0
    bound = left = left_score = 0.0
    n_codes = 0  # at least 2, unless the node holds just one
    for bin_ in range(len(histogram)):
        own = left_squares = right_squares = 0.0
        for label in range(len(totals)):
            own += histogram[bin_, label]
        if own == 0:
            continue
        for label in range(len(totals)):
            lefts[label] += histogram[bin_, label]
            histogram[bin_, label] = 0
            left_squares += lefts[label] ** 2
            right_squares += (totals[label] - lefts[label]) ** 2
        left += own
        n_codes += 1 + mixed[bin_]
        score_before, left_score = left_score, left_squares / max(left, least)
        right_score = right_squares / max(node.weight - left, least)
        bound = max(bound, right_score + (score_before + own if mixed[bin_] else left_score))
    # The left side is now the whole node.
    return bound * _ROUNDING - left_score if n_codes > 1 else CONSTANT
