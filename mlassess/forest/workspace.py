"""The scratch arrays that one tree needs. Kernels never allocate."""

import math
from typing import Any, NamedTuple

import numpy as np

from mlassess.forest.compiling import Array, inlined
from mlassess.forest.machine import LANES
from mlassess.forest.sampling import TreeSample
from mlassess.forest.settings import Rules
from mlassess.forest.table import MOST_BINS, N_BANDS, CodedTable

SMALL_NODE = 32  # the most rows that `small_node` takes
MOST_UNUSED = 4096  # ranks, in `ranking`
MOST_HISTOGRAMS = 48  # that one pass over a node's rows fills
SLOTS = 32  # likewise, with three classes or more
# A histogram's length. At a power of two, all their first bins would contend for one cache set.
HISTOGRAM = MOST_BINS + 3
CLASS_CELLS = (N_BANDS + 1) * SLOTS  # with a band to spare, for the same reason
_CACHE_LINE = 64

# What squared error needs to know of a row, or of many. With d = target - the node's mean, a row's
# residual is weight * d and its error is weight * d².
SUMS = np.dtype([("count", "f8"), ("weight", "f8"), ("residual", "f8"), ("error", "f8")])
WAITING = np.dtype([("end", "i4"), ("depth", "i4"), ("parent", "i4")])


class Small(NamedTuple):
    """For `small_node`, which tries each feature that varies once, or twice if it holds NaN."""

    residuals: Array  # per place
    codes: Array  # float64 per turn and place, with LANES to spare
    turns: Array  # per try
    missing_left: Array  # per try
    gains: Array  # per try and place


class Screen(NamedTuple):
    """For `screening`. The histograms lie end to end, and are all zeros between uses."""

    features: Array  # those worth screening
    turns: Array  # where each of them is among the drawn
    starts: Array  # for those of one pass, where their first cell is
    sums: Array  # SUMS per bin
    # For `gini_screening`, which has a *slot* for each feature of a pass.
    classes: Array  # per class, a weight for each band and slot
    present: Array  # the classes that the node holds
    lefts: Array  # per such class, LANES weights
    mixed_bands: Array  # per slot
    bounds: Array  # LANES of them


class Entries(NamedTuple):
    """One feature in one node, as a list of entries.

    The last entry stands for all the rows that share one common code; every other is one row.
    """

    codes: Array
    places: Array  # where the entry's row is in the node
    ranks: Array  # small numbers in the order of the codes


class Bitset(NamedTuple):
    """Which codes occur. All zeros between uses."""

    words: Array  # a bit for each code
    summary: Array  # a bit for each word that is not 0
    ones_before: Array  # for such a word, the bits set in earlier words
    occupied: Array  # the indices of such words


class Workspace(NamedTuple):
    waiting: Array  # a stack of the right children still to grow
    spare: TreeSample  # the right child's rows, during a partition
    random_state: Array  # (1,)
    class_weights: Array  # per class, in the node
    side_weights: Array  # per class, on one side of a cut

    shuffled: Array  # all features, shuffled as they are drawn
    constant_until: Array  # per feature: see `search._draw_features`
    drawn: Array  # the features to try in the node. A *turn* is a position in it.
    varies: Array  # per turn: false if the feature is known to be constant in the node
    bounds: Array  # per turn: at least the feature's best gain
    small: Small
    screen: Screen

    row_codes: Array  # per place: the codes of the feature in `last_read`
    last_read: Array  # (1,)
    column: Entries
    bitset: Bitset
    buckets: Array  # SUMS per rank; all zeros between uses
    rank_ends: Array  # per rank; all zeros between uses
    order: Array  # the column's entries, sorted

    category_means: Array  # per code
    category_order: Array  # codes, by those means
    best_set: Array  # per code: whether it goes left

    @classmethod
    def allocate(cls, table: CodedTable, n_rows: int, rules: Rules, seed: int) -> "Workspace":
        most_codes, n_features = table.bins.shape
        n_entries, n_ranks, n_words = n_rows + 1, n_rows + MOST_UNUSED + 2, most_codes // 64 + 1
        n_turns, n_small = rules.max_features, SMALL_NODE + LANES
        n_bins = min(n_turns, MOST_HISTOGRAMS) * HISTOGRAM
        n_gini = rules.n_classes if rules.n_classes > 2 else 0
        return cls(
            waiting=np.empty(n_rows, WAITING),
            spare=TreeSample(np.empty(n_rows, np.uint32), np.empty(n_rows), np.empty(n_rows)),
            random_state=np.array([seed], np.uint64),
            class_weights=np.zeros(rules.n_classes),
            side_weights=np.zeros(rules.n_classes),
            shuffled=np.arange(n_features, dtype=np.uint32),
            constant_until=np.where(table.features["n_bins"] == 1, np.int64(n_rows), 0),
            drawn=np.empty(n_turns, np.uint32),
            varies=np.empty(n_turns, np.bool_),
            bounds=np.empty(n_turns),
            small=Small(
                residuals=np.empty(n_small),
                codes=np.empty((n_turns, n_small)),
                turns=np.empty(2 * n_turns, np.uint32),
                missing_left=np.empty(2 * n_turns, np.bool_),
                gains=np.empty((2 * n_turns, n_small)),
            ),
            screen=Screen(
                features=np.empty(n_turns, np.uint32),
                turns=np.empty(n_turns, np.uint32),
                starts=np.empty(MOST_HISTOGRAMS, np.uint64),
                sums=_aligned_zeros((n_bins,), SUMS),
                classes=_aligned_zeros((n_gini, CLASS_CELLS), np.dtype("f8")),
                present=np.empty(n_gini, np.uint32),
                lefts=_aligned_zeros((n_gini * LANES,), np.dtype("f8")),
                mixed_bands=np.zeros(SLOTS, np.uint64),
                bounds=np.empty(LANES),
            ),
            row_codes=np.empty(n_rows, np.uint32),
            last_read=np.empty(1, np.int64),
            column=Entries(*np.empty((3, n_entries), np.uint32)),
            bitset=Bitset(
                np.zeros(n_words, np.uint64),
                np.zeros(n_words // 64 + 1, np.uint64),
                *np.empty((2, n_words), np.uint32),
            ),
            buckets=_aligned_zeros((n_ranks,), SUMS),
            rank_ends=np.zeros(n_ranks, np.uint32),
            order=np.empty(n_entries, np.uint32),
            category_means=np.empty(MOST_BINS),
            category_order=np.empty(MOST_BINS, np.uint8),
            best_set=np.empty(MOST_BINS, np.bool_),
        )


@inlined
def clear(sums: Array) -> None:
    """Empty one record of SUMS."""
    sums["count"] = sums["weight"] = sums["residual"] = sums["error"] = 0


def _aligned_zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Zeros that start on a cache line, so that no vector of them straddles two."""
    n_bytes = math.prod(shape) * dtype.itemsize
    memory = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % _CACHE_LINE
    return memory[skip : skip + n_bytes].view(dtype).reshape(shape)
