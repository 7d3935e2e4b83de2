"""The node that is being split, and the split that is chosen for it."""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array, inlined
from mlassess.forest.sampling import TreeSample

# A gain must beat the best by more than rounding can, so that ties go to the first one found.
MARGIN = 1 + 1e-11


class OpenNode(NamedTuple):
    """A slice of the tree's sample. A *place* is a position in it."""

    rows: Array
    weights: Array
    targets: Array
    start: int  # where the slice starts
    weight: float
    # The mean is origin + shift. Apart, they keep their precision when all targets are near 1e12.
    origin: float
    shift: float
    is_pure: bool  # whether all targets are equal


class Cut(NamedTuple):
    feature: int  # -1 for no split
    gain: float
    last_left: int  # the highest code that goes left, NaN aside; or BY_SET
    missing_left: bool
    threshold: float  # NaN for halfway to the next value in the node


BY_SET = -2  # The codes that go left are those in `Workspace.best_set`.


@inlined
def no_cut() -> Cut:
    # Any cut beats this, even one of no gain, which may uncover an interaction below it.
    return Cut(-1, -1.0, 0, False, np.nan)


@inlined
def measure(sample: TreeSample, start: int, end: int) -> OpenNode:
    weights, targets = sample.weights[start:end], sample.targets[start:end]
    origin, weight, total, is_pure = targets[0], 0.0, 0.0, True
    for place in range(len(weights)):
        weight += weights[place]
        total += weights[place] * (targets[place] - origin)
        is_pure &= targets[place] == origin
    rows = sample.rows[start:end]
    return OpenNode(rows, weights, targets, start, weight, origin, total / weight, is_pure)


@inlined
def terms(node: OpenNode, place: int) -> tuple[float, float, float, float]:
    """What one row adds to a `workspace.SUMS`: its count, weight, residual and squared error."""
    weight, deviation = node.weights[place], node.targets[place] - node.origin - node.shift
    return 1.0, weight, weight * deviation, weight * deviation * deviation
