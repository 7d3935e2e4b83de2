"""Random choices inside a tree. `state` (1,) belongs to the tree, so threads cannot disturb it."""

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.workspace import Workspace


@inlined
def draw_features(work: Workspace, n_drawn: int, n_more: int, start: int) -> int:
    """Draw `n_more` features beyond the node's first `n_drawn`.

    Puts those that may vary in `work.drawn`, and returns their number.
    Nodes are visited left to right, so after a feature proves constant in the slice of the sample
    that ends at `constant_until`, just that node's descendants have a `start` below it.
    """
    features, n_kept = work.shuffled, np.uint64(0)
    for place in range(np.uint64(n_drawn), np.uint64(n_drawn + n_more)):
        n_left = np.uint64(len(features)) - np.uint64(place)
        pick = np.uint64(place) + (_next_bits(work.random_state) * n_left >> np.uint64(32))
        feature = features[pick]
        features[pick] = features[place]
        features[place] = work.drawn[n_kept] = feature
        n_kept += np.uint64(start >= work.constant_until[feature])
    return int64(n_kept)


@inlined
def draw_threshold(low: float, high: float, state: Array) -> float:
    """A float32 from `low` up to, but not including, `high`; `low` if they are equal."""
    share = np.float64(_next_bits(state)) / 2.0**32
    threshold = np.float64(np.float32(low + share * (high - low)))
    return threshold if threshold < high else low


@inlined
def _next_bits(state: Array) -> np.uint64:
    """32 random bits, by Marsaglia's xorshift."""
    bits: np.uint64 = state[0]
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    bits ^= bits << np.uint64(17)
    state[0] = bits
    return bits >> np.uint64(32)
