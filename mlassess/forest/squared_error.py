"""The best cut by weighted squared error. With two classes that is also the best by Gini."""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import add_record
from mlassess.forest.workspace import Workspace

# A gain must beat the best by more than rounding can, so that ties go to the first one found.
MARGIN = 1 + 1e-11


@inlined
def centre(weights: Array, targets: Array, terms: Array) -> tuple[float, float, bool]:
    """Fill `terms`, and return the node's weight, its mean and whether its targets differ."""
    origin = targets[0]  # Differences keep their precision when all targets are near 1e12.
    weight = total = 0.0
    differ = False
    for place in range(len(weights)):
        weight += weights[place]
        total += weights[place] * (targets[place] - origin)
        differ |= targets[place] != origin
    shift = total / weight
    for place in range(len(weights)):
        terms[place]["weight"] = weights[place]
        terms[place]["residual"] = weights[place] * (targets[place] - origin - shift)
    return weight, origin + shift, differ


@inlined
def best_cut(
    work: Workspace,
    n_entries: int,
    n_ranks: int,
    n_rows: int,
    weight: float,
    min_leaf: int,
    best: float,
) -> tuple[float, int]:
    """The gain and the highest rank on the left, or -1 if no cut beats `best`.

    Residuals sum to 0, so if one side's sum is s, the other's is -s, and the squared error falls
    by s²/side + s²/rest = s² * weight / (side * rest), where side and rest are their weights.
    """
    buckets, ranks, places = work.buckets, work.column.ranks, work.column.places
    for entry in range(n_entries - 1):
        add_record(buckets, ranks[entry], work.terms, places[entry])

    cut, common = -1, int64(ranks[n_entries - 1])
    fewest, most = np.float64(min_leaf), np.float64(n_rows - min_leaf)
    bar = best * MARGIN / weight
    # Buckets join a side from the bottom up to the common code, then from the top down to it.
    for rank, step in ((0, 1), (n_ranks - 1, -1)):
        count = side = total = 0.0
        while rank != common:
            bucket = buckets[np.uint64(rank)]
            count += bucket["count"]
            side += bucket["weight"]
            total += bucket["residual"]
            _empty(bucket)
            product = side * (weight - side)
            if total * total > bar * product and fewest <= count <= most and product > 0:
                best, cut = total * total / product * weight, min(rank, rank + step)
                bar = best * MARGIN / weight
            rank += step
    _empty(buckets[common])  # A random split ranks other codes with the common one.
    return best, cut


@inlined
def _empty(bucket: Array) -> None:
    bucket["count"] = bucket["weight"] = bucket["residual"] = bucket["padding"] = 0
