"""The best cut by Gini impurity, at a cost per row that does not grow with the classes.

A side's *score* is the sum of its classes' squared weights, over its own weight. A cut gains the
scores of its two sides, less that of the node.
"""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.problem import MARGIN, OpenNode
from mlassess.forest.workspace import Workspace


@inlined
def weigh_classes(node: OpenNode, class_weights: Array) -> tuple[int, float]:
    """Fill `class_weights`, and return how many classes the node holds, and a scale for its gain.

    If they are just two, a and b, a gain in Gini is 2 / (a - b)² times that in squared error.
    """
    class_weights[:] = 0
    for place in range(len(node.rows)):
        class_weights[np.uint32(node.targets[place])] += node.weights[place]
    n_present = previous = latest = 0
    for label, class_weight in enumerate(class_weights):
        if class_weight > 0:
            n_present, previous, latest = n_present + 1, latest, label
    return n_present, 2 / (latest - previous) ** 2 if n_present == 2 else 1.0


@inlined
def best_cut(
    work: Workspace, n_entries: int, n_ranks: int, node: OpenNode, min_leaf: int, best: float
) -> tuple[float, int]:
    """The gain and the highest rank on the left, or -1 if no cut beats `best`.

    Rows join one side in order of rank: from the bottom up to the common code, and then from the
    top down to it. The other side is the rest of the node, so the common code's rows are not read.
    """
    ranks, places = work.column.ranks, work.column.places
    weights, targets, weight = node.weights, node.targets, node.weight
    common = ranks[n_entries - 1]
    n_sorted = n_entries - 1
    n_below = _sort_by_rank(ranks[:n_sorted], common, work.rank_ends[:n_ranks], work.order)
    node_squares = 0.0
    for class_weight in work.class_weights:
        node_squares += class_weight * class_weight
    cut = -1
    for step in (1, -1):
        position, stop = (0, n_below) if step == 1 else (n_sorted - 1, n_below - 1)
        work.side_weights[:] = 0
        # Sums over the classes, of side_weights² and of side_weights * class_weights.
        side = squares = products = 0.0
        count = 0
        while position != stop:
            entry = work.order[np.uint32(position)]
            position += step
            row_weight, label = weights[places[entry]], np.uint32(targets[places[entry]])
            squares += row_weight * (2 * work.side_weights[label] + row_weight)
            products += row_weight * work.class_weights[label]
            work.side_weights[label] += row_weight
            side += row_weight
            count += 1
            rest, rest_squares = weight - side, node_squares - 2 * products + squares
            bar = best * MARGIN + node_squares / weight
            if squares * rest + rest_squares * side <= bar * side * rest:
                continue
            following = common if position == stop else ranks[work.order[np.uint32(position)]]
            if following != ranks[entry] and min_leaf <= count <= len(weights) - min_leaf:
                gain = squares / side + rest_squares / rest - node_squares / weight
                # True gains keep these bounds. Rounding may not, if a side weighs next to nothing.
                gain = max(0.0, min(gain, 2 * side, 2 * rest))
                if rest > 0 and gain > best * MARGIN:
                    best, cut = gain, int64(min(ranks[entry], following))
    return best, cut


@inlined
def _sort_by_rank(ranks: Array, common: int, ends: Array, order: Array) -> int:
    """A counting sort of the entries into `order`. Returns how many rank below `common`."""
    for entry in range(len(ranks)):
        ends[ranks[entry]] += 1
    n_before = 0
    for rank in range(len(ends)):
        size = int64(ends[rank])
        ends[rank] = n_before
        n_before += size
    n_below = int64(ends[common])
    for entry in range(len(ranks)):
        order[ends[ranks[entry]]] = entry
        ends[ranks[entry]] += 1
    ends[:] = 0
    return n_below
