"""The best cut by squared error in a node of at most `LANES` rows, as four in five nodes are.

Buckets cost more to set up than such a node costs to sort. Every loop here runs over the node's
rows, whatever the feature, so the processor foresees where each one ends.
"""

import numpy as np

from mlassess.forest.coding import Codes
from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.machine import LANES, count_below
from mlassess.forest.squared_error import MARGIN
from mlassess.forest.workspace import Workspace

MOST_LEVELS = 2**31 // LANES - 1  # so that a key fits an int32
NO_KEY = 2**31 - 1


@inlined
def read_keys(codes: Codes, feature: int, rows: Array, keys: Array) -> bool:
    """Give each row the distinct key `code * LANES + place`. Returns whether the codes differ."""
    # Cutting the code out of its 32-bit word serves all three widths without a branch.
    width = codes.widths[feature]
    first_byte, stride = codes.row_starts[feature] * width, codes.row_bytes >> 2
    shift, mask = 8 * (first_byte & 3), (1 << 8 * width) - 1
    in_any, in_all = 0, mask
    for place in range(len(rows)):
        word = codes.as_uint32[np.uint64((first_byte >> 2) + stride * int64(rows[place]))]
        code = int64(word) >> shift & mask
        keys[place] = code * LANES + place
        in_any |= code
        in_all &= code
    return bool(in_any != in_all)


@inlined
def best_cut(
    work: Workspace, n_rows: int, weight: float, min_leaf: int, best: float
) -> tuple[float, int]:
    """The gain and the highest code on the left, or -1 if no cut beats `best`."""
    keys, ranks, in_order = work.keys, work.column.ranks, work.order
    for place in range(n_rows):
        ranks[place] = count_below(keys, keys[place])
    for place in range(n_rows):
        in_order[ranks[place]] = keys[place]
    cut, bar = -1, best * MARGIN / weight
    left = total = 0.0
    for last in range(n_rows - min_leaf):
        key = in_order[last]
        term = work.terms[key % np.uint32(LANES)]
        left += term["weight"]
        total += term["residual"]
        product = left * (weight - left)
        code_changes = key ^ in_order[last + 1] >= LANES
        allowed = code_changes & (last + 1 >= min_leaf) & (product > 0)
        if total * total > (bar * product if allowed else np.inf):
            best, cut = total * total / product * weight, int64(key) // LANES
            bar = best * MARGIN / weight
    return best, cut
