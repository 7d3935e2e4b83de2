"""An upper bound on each drawn feature's gain, so that most need no exact search.

One pass adds a node's rows into the bins of many features. A feature whose bound is below a gain
already found cannot win, so skipping it does not change the tree.

A cut between two bins has a known gain. A cut inside a bin gains at most what it would if the bins
before it went left, those after it went right, and its own rows were predicted perfectly.
"""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import add_record
from mlassess.forest.problem import OpenNode, terms
from mlassess.forest.table import CodedTable, layout, prefetch_row
from mlassess.forest.workspace import HISTOGRAM, MOST_HISTOGRAMS, Screen, Workspace, clear

UNKNOWN = np.inf
CONSTANT = -np.inf
BINS_PER_ROW = 2  # With more than this, walking the bins costs more than the exact search.
COLUMNS_AT_ONCE = 16  # The processor reads ahead in only so many places.
ROUNDING = 1 + 1e-9
LEAST_SHARE = 1e-14  # of the node's weight; it keeps an empty side from dividing by 0


@inlined
def bound_gains(table: CodedTable, features: Array, node: OpenNode, work: Workspace) -> None:
    """Lower `work.bounds`, which starts as UNKNOWN, for the features where that pays."""
    screen, n_screened = work.screen, 0
    for turn in range(len(features)):
        screen.turns[n_screened], screen.features[n_screened] = turn, features[turn]
        n_screened += table.features[features[turn]]["n_bins"] <= BINS_PER_ROW * len(node.rows)

    at_once = COLUMNS_AT_ONCE if len(node.rows) >= table.by_columns_from else MOST_HISTOGRAMS
    for first in range(0, n_screened, at_once):
        group = screen.features[first : min(first + at_once, n_screened)]
        _fill(table, group, node, screen)
        for slot in range(len(group)):
            feature, start = int64(group[slot]), slot * HISTOGRAM
            histogram = screen.sums[start : start + table.features[feature]["n_bins"]]
            work.bounds[screen.turns[first + slot]] = _bound(table, feature, histogram, node)


@inlined
def _fill(table: CodedTable, group: Array, node: OpenNode, screen: Screen) -> None:
    """An addition waits for the last one to its bin. Meanwhile, the other features' go ahead."""
    cells, row_step, feature_step = layout(table, len(node.rows))
    starts = screen.starts[: len(group)]
    for slot in range(len(group)):
        starts[slot] = group[slot] * feature_step
    for place in range(len(node.rows)):
        if feature_step == 1:  # The additions would keep the processor from looking ahead.
            prefetch_row(table, node.rows, place)
        bins, row_terms = cells[node.rows[place] * row_step :], terms(node, place)
        for slot in range(len(group)):
            add_record(screen.sums, slot * HISTOGRAM + int64(bins[starts[slot]]), row_terms)


@inlined
def _bound(table: CodedTable, feature: int, histogram: Array, node: OpenNode) -> float:
    """Also empties the histogram."""
    mixed, first_bin = table.mixed_bins[feature], table.bins[node.rows[0], feature]
    if histogram[first_bin]["count"] == len(node.rows):
        clear(histogram[first_bin])
        return UNKNOWN if mixed[first_bin] else CONSTANT

    bound = _walk(histogram, mixed, node, 0.0, 0.0)
    if table.features[feature]["missing_code"] >= 0:  # Its bin, the last, may also go first.
        missing = histogram[-1]
        bound = max(
            bound, _walk(histogram[:-1], mixed, node, missing["weight"], missing["residual"])
        )
    for sums in histogram:
        clear(sums)
    return bound * ROUNDING


@inlined
def _walk(histogram: Array, mixed: Array, node: OpenNode, left: float, total: float) -> float:
    """The highest bound over the bins, when the left side starts with this weight and residual."""
    least = node.weight * LEAST_SHARE
    bound, left_gain = 0.0, total * total / max(left, least)
    for bin_ in range(len(histogram)):
        sums, gain_before = histogram[bin_], left_gain
        left += sums["weight"]
        total += sums["residual"]
        left_gain = total * total / max(left, least)
        right_gain = total * total / max(node.weight - left, least)
        bound = max(bound, right_gain + (gain_before + sums["error"] if mixed[bin_] else left_gain))
    return bound
