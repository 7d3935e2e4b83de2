"""Splits that send any set of a column's categories left, for regression or two classes.

The categories are put in order of their mean residual in the node, and that order is cut. Having
chosen the order, the rows would flatter it, and a column of many categories would always win. So
the gain that competes with the other splits sends each row where its category would have gone
without that row. Only the tree's own rows take part, so out-of-bag scores stay honest.
"""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import add_record
from mlassess.forest.problem import BY_SET, MARGIN, Cut, OpenNode, terms
from mlassess.forest.table import CodedTable, level
from mlassess.forest.workspace import Workspace, clear


@inlined
def search(
    table: CodedTable, features: Array, node: OpenNode, min_leaf: int, work: Workspace, best: Cut
) -> Cut:
    """The better of `best` and these features' best set, which is left in `work.best_set`."""
    # Each category gets one more row of average weight at the node's mean, to calm rare ones.
    prior = node.weight / len(node.rows)
    for turn in range(len(features)):
        feature = features[turn]
        if not (table.features[feature]["is_category"] and work.varies[turn]):
            continue
        n_codes = table.features[feature]["n_bins"]
        sums, means = work.screen.sums[:n_codes], work.category_means[:n_codes]
        for place in range(len(node.rows)):
            add_record(sums, table.bins[node.rows[place], feature], terms(node, place))
        for code in range(n_codes):
            means[code] = sums[code]["residual"] / (sums[code]["weight"] + prior)

        limit = _best_limit(sums, means, node, min_leaf, work.category_order)
        if not np.isnan(limit):
            gain = _gain_without_own_row(table.bins[:, feature], sums, node, prior, limit)
            if gain > best.gain * MARGIN:
                for code in range(n_codes):
                    work.best_set[code] = means[code] <= limit
                # A value that training lacks goes where a category without rows does.
                best = Cut(int64(feature), gain, BY_SET, limit >= 0, np.nan)
        for record in sums:
            clear(record)
    return best


@inlined
def _best_limit(sums: Array, means: Array, node: OpenNode, min_leaf: int, order: Array) -> float:
    """The mean up to which categories should go left; NaN if no cut is allowed."""
    n_present = 0
    for code in range(len(sums)):  # an insertion sort, as there are at most 256
        if sums[code]["count"]:
            position = n_present
            while position and means[order[position - 1]] > means[code]:
                order[position] = order[position - 1]
                position -= 1
            order[position] = code
            n_present += 1

    limit, best = np.nan, -1.0
    count = left = total = 0.0
    for position in range(n_present - 1):
        own = sums[order[position]]
        count, left, total = count + own["count"], left + own["weight"], total + own["residual"]
        low, high = means[order[position]], means[order[position + 1]]
        halfway, gain = (low + high) / 2, _gain(left, total, node.weight)
        if halfway < high and min_leaf <= count <= len(node.rows) - min_leaf and gain > best:
            limit, best = halfway, gain
    return limit


@inlined
def _gain_without_own_row(
    codes: Array, sums: Array, node: OpenNode, prior: float, limit: float
) -> float:
    left = total = 0.0
    for place in range(len(node.rows)):
        own, (_, weight, residual, _) = sums[codes[node.rows[place]]], terms(node, place)
        goes_left = own["residual"] - residual <= limit * (own["weight"] - weight + prior)
        left += goes_left * weight
        total += goes_left * residual
    return _gain(left, total, node.weight) if total < 0 else 0.0  # Left was meant to be lower.


@inlined
def _gain(left: float, total: float, weight: float) -> float:
    right = weight - left
    return total * total * (1 / left + 1 / right) if min(left, right) > 1e-12 * weight else 0.0


@inlined
def save(table: CodedTable, choice: Cut, best_set: Array, bits: Array) -> bool:
    """Write the chosen set as a bit for each value. Returns whether NaN goes left."""
    about = table.features[choice.feature]
    bits[:] = 255 * choice.missing_left
    for code in range(about["n_bins"] - (about["missing_code"] >= 0)):
        if best_set[code] != choice.missing_left:
            value = int64(level(table, choice.feature, code))
            bits[value >> 3] ^= 1 << (value & 7)
    missing = about["missing_code"]
    return bool(best_set[missing]) if missing >= 0 else choice.missing_left
