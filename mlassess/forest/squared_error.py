"""The best cut by weighted squared error. With two classes that is also the best by Gini."""

import numpy as np

from mlassess.forest.compiling import Array, inlined
from mlassess.forest.workspace import Column

# A gain must beat the best by more than rounding can, so that ties go to the first one found.
MARGIN = 1 + 1e-11


@inlined
def centre(weights: Array, targets: Array, residuals: Array) -> tuple[float, float, bool]:
    """Fill `residuals`, and return the node's weight, its mean and whether its targets differ."""
    origin = targets[0]  # Differences keep their precision when all targets are near 1e12.
    weight = total = 0.0
    differ = False
    for place in range(len(weights)):
        weight += weights[place]
        total += weights[place] * (targets[place] - origin)
        differ |= targets[place] != origin
    shift = total / weight
    for place in range(len(weights)):
        residuals[place] = weights[place] * (targets[place] - origin - shift)
    return weight, origin + shift, differ


@inlined
def fill_buckets(
    column: Column, n_entries: int, weights: Array, residuals: Array, weight: float, buckets: Array
) -> None:
    """Sum the node's rows by rank. The common code's bucket is what the others leave."""
    weight_left, residual_left = weight, 0.0
    for entry in range(n_entries - 1):
        place = column.places[entry]
        row_weight, residual = weights[place], residuals[place]
        bucket = buckets[column.ranks[entry]]
        bucket["count"] += 1
        bucket["weight"] += row_weight
        bucket["residual"] += residual
        weight_left -= row_weight
        residual_left -= residual
    bucket = buckets[column.ranks[n_entries - 1]]
    bucket["count"] += len(weights) - (n_entries - 1)
    bucket["weight"] += weight_left
    bucket["residual"] += residual_left


@inlined
def best_cut(
    buckets: Array, n_rows: int, weight: float, min_leaf: int, best: float
) -> tuple[float, int]:
    """The gain and the highest rank on the left, or -1 if no cut beats `best`. Empties `buckets`.

    Residuals sum to 0, so if the left's sum is s, the right's is -s, and the squared error falls
    by s²/left + s²/right = s² * weight / (left * right), where left and right are weights.
    """
    cut = -1
    bar = best * MARGIN / weight
    count = left = total = 0.0
    fewest, most = np.float64(min_leaf), np.float64(n_rows - min_leaf)
    for rank in range(len(buckets)):
        bucket = buckets[rank]
        count += bucket["count"]
        left += bucket["weight"]
        total += bucket["residual"]
        bucket["count"] = bucket["weight"] = bucket["residual"] = 0
        product = left * (weight - left)
        if total * total > bar * product and fewest <= count <= most and product > 0:
            best, cut = total * total / product * weight, rank
            bar = best * MARGIN / weight
    return best, cut
