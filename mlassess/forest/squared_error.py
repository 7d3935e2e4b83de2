"""The best cut by weighted squared error. With two classes that is also the best by Gini."""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import add_record
from mlassess.forest.problem import MARGIN, OpenNode, terms
from mlassess.forest.workspace import Entries, clear


@inlined
def best_cut(
    column: Entries,
    n_entries: int,
    n_ranks: int,
    node: OpenNode,
    min_leaf: int,
    best: float,
    buckets: Array,
) -> tuple[float, int]:
    """The gain and the highest rank on the left, or -1 if no cut beats `best`.

    Residuals sum to 0, so if one side's sum is s, the other's is -s, and the squared error falls
    by s²/side + s²/rest = s² * weight / (side * rest), where side and rest are their weights.
    """
    ranks, places = column.ranks, column.places
    for entry in range(n_entries - 1):
        add_record(buckets, ranks[entry], terms(node, places[entry]))

    cut, common, weight = -1, int64(ranks[n_entries - 1]), node.weight
    fewest, most = np.float64(min_leaf), np.float64(len(node.rows) - min_leaf)
    bar = best * MARGIN / weight
    # Buckets join a side from the bottom up to the common code, then from the top down to it.
    for rank, step in ((0, 1), (n_ranks - 1, -1)):
        count = side = total = 0.0
        while rank != common:
            bucket = buckets[np.uint64(rank)]
            count += bucket["count"]
            side += bucket["weight"]
            total += bucket["residual"]
            clear(bucket)
            product = side * (weight - side)
            if total * total > bar * product and fewest <= count <= most and product > 0:
                best, cut = total * total / product * weight, min(rank, rank + step)
                bar = best * MARGIN / weight
            rank += step
    clear(buckets[common])  # A random split ranks other codes with the common one.
    return best, cut
