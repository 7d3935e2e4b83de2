"""The bounds of `screening` for a node of three classes or more.

Such a histogram has a weight for each class, so it is kept short: it counts by bands, not bins.
All are then equally long, and the vector lanes walk LANES features' histograms side by side.

A row of a band that a cut passes through is not taken to be predicted perfectly here. Whichever
side it joins, it adds to the error at least its squared distance from that side's mean, times the
share of the side that lies outside the band. So each class is charged the lesser of the two.
"""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import LANES, larger, load, load_bits, smaller, spread, store
from mlassess.forest.problem import OpenNode
from mlassess.forest.screening import COLUMNS_AT_ONCE, CONSTANT, LEAST_SHARE, ROUNDING
from mlassess.forest.table import N_BANDS, CodedTable, layout, prefetch_row
from mlassess.forest.workspace import SLOTS, Screen, Workspace

_ROWS_PER_CLASS = 3  # With fewer, walking the bands costs more than the exact search.


@inlined
def bound_gains(table: CodedTable, features: Array, node: OpenNode, work: Workspace) -> None:
    """Lower `work.bounds`, which starts as UNKNOWN, for the features without NaN."""
    screen, n_present, n_screened = work.screen, 0, 0
    for label in range(len(work.class_weights)):
        screen.present[n_present] = label
        n_present += work.class_weights[label] > 0
    if len(node.rows) < _ROWS_PER_CLASS * n_present:
        return
    for turn in range(len(features)):
        screen.turns[n_screened], screen.features[n_screened] = turn, features[turn]
        n_screened += table.features[features[turn]]["missing_code"] < 0

    at_once = COLUMNS_AT_ONCE if len(node.rows) >= table.by_columns_from else SLOTS
    for first in range(0, n_screened, at_once):
        group = screen.features[first : min(first + at_once, n_screened)]
        _fill(table, group, node, screen)
        for slot in range(len(group)):
            screen.mixed_bands[slot] = table.features[group[slot]]["mixed_bands"]
        for slot in range(len(group)):
            if slot % LANES == 0:
                _walk(slot, screen.present[:n_present], work.class_weights, node.weight, screen)
            bound = screen.bounds[slot % LANES]
            work.bounds[screen.turns[first + slot]] = bound if bound >= 0 else CONSTANT


@inlined
def _fill(table: CodedTable, group: Array, node: OpenNode, screen: Screen) -> None:
    """Add each row's weight to `screen.classes`, for its class and its band in each feature."""
    cells, row_step, feature_step = layout(table, len(node.rows))
    starts = screen.starts[: len(group)]
    for slot in range(len(group)):
        starts[slot] = group[slot] * feature_step
    # Two rows share the cost of the inner loop. An odd one out is paired with no weight.
    for place in range(0, len(node.rows), 2):
        other = min(place + 1, len(node.rows) - 1)
        if feature_step == 1:
            prefetch_row(table, node.rows, place)
            prefetch_row(table, node.rows, other)
        bins, weight = cells[node.rows[place] * row_step :], node.weights[place]
        other_bins = cells[node.rows[other] * row_step :]
        other_weight = node.weights[other] if other > place else 0.0
        histograms = screen.classes[np.uint32(node.targets[place])]
        other_histograms = screen.classes[np.uint32(node.targets[other])]
        for slot in range(len(group)):
            band_of, start = table.band_of[group[slot]], starts[slot]
            band, other_band = int64(band_of[bins[start]]), int64(band_of[other_bins[start]])
            histograms[np.uint64(band * SLOTS + slot)] += weight
            other_histograms[np.uint64(other_band * SLOTS + slot)] += other_weight


@inlined
def _walk(first_slot: int, present: Array, totals: Array, weight: float, screen: Screen) -> None:
    """Set `screen.bounds` for LANES slots, with -1 for a constant feature, and empty the slots.

    `totals` is the weight of each class in the node. `gini` explains a side's score.
    """
    zero, one, least = spread(0.0), spread(1.0), spread(weight * LEAST_SHARE)
    for index in range(len(present)):
        store(screen.lefts, index * LANES, zero)
    bound = left = left_score = zero
    n_codes = zero  # at least 2, unless the node holds just one
    per_right = spread(1 / weight)
    for band in range(N_BANDS):
        cell = band * SLOTS + first_slot
        own = left_squares = right_squares = zero
        for index in range(len(present)):
            in_band = load(screen.classes[present[index]], cell)
            on_left = load(screen.lefts, index * LANES) + in_band
            on_right = spread(totals[present[index]]) - on_left
            own = own + in_band
            left_squares = left_squares + on_left * on_left
            right_squares = right_squares + on_right * on_right

        # The band lies between the side before it and the right side.
        before, score_before, per_band_and_right = left, left_score, per_right
        left = left + own
        right = spread(weight) - left
        per_left, per_right = one / larger(left, least), one / larger(right, least)
        left_score, right_score = left_squares * per_left, right_squares * per_right

        least_error = zero
        for index in range(len(present)):
            in_band = load(screen.classes[present[index]], cell)
            on_before = load(screen.lefts, index * LANES)
            on_right = spread(totals[present[index]]) - on_before - in_band
            cost_left = (before + score_before - on_before - on_before) * per_left
            cost_right = (right + right_score - on_right - on_right) * per_band_and_right
            least_error = least_error + in_band * smaller(cost_left, cost_right)
            store(screen.lefts, index * LANES, on_before + in_band)
            store(screen.classes[present[index]], cell, zero)

        is_mixed = load_bits(screen.mixed_bands, first_slot, band)
        n_codes = n_codes + (one - (own <= zero)) * (one + is_mixed)
        score_inside = is_mixed * (score_before + own - least_error)
        bound = larger(bound, right_score + larger(left_score, score_inside))
    # The left side is now the whole node.
    gain, is_constant = bound * spread(ROUNDING) - left_score, n_codes <= one
    store(screen.bounds, 0, (one - is_constant) * gain - is_constant)
