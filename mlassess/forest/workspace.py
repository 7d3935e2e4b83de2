"""The scratch arrays that one tree needs. Kernels never allocate."""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array
from mlassess.forest.machine import LANES
from mlassess.forest.sampling import Sample

# What squared error needs to know of a row, or of many. A residual is weight * (target - mean).
SUMS = np.dtype([("count", "f8"), ("weight", "f8"), ("residual", "f8"), ("padding", "f8")])
WAITING = np.dtype([("end", "i4"), ("depth", "i4"), ("parent", "i4")])


class Column(NamedTuple):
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
    spare: Sample  # the right child's rows, during a partition
    keys: Array  # (LANES,) a tiny node's codes
    row_codes: Array  # any other node's
    column: Column
    bitset: Bitset
    terms: Array  # SUMS per row of the node
    buckets: Array  # SUMS per rank; all zeros between uses
    rank_ends: Array  # per rank; all zeros between uses
    order: Array  # the column's entries or the keys, sorted
    class_weights: Array  # per class, in the node
    side_weights: Array  # per class, on one side of a split
    features: Array  # all features, shuffled as they are drawn
    drawn: Array  # the features to try in the node
    constant_until: Array  # per feature: see `chance.draw_features`
    random_state: Array  # (1,)

    @classmethod
    def allocate(
        cls, n_rows: int, n_features: int, n_levels: int, n_classes: int, seed: int
    ) -> "Workspace":
        n_entries, n_ranks, n_words = n_rows + 1, 2 * n_rows + 1, n_levels // 64 + 1
        terms = _aligned_sums(n_rows)
        terms["count"] = 1
        return cls(
            np.empty(n_rows, WAITING),
            Sample(np.empty(n_rows, np.uint32), np.empty(n_rows), np.empty(n_rows)),
            np.empty(LANES, np.int32),
            np.empty(n_rows, np.uint32),
            Column(*np.empty((3, n_entries), np.uint32)),
            Bitset(
                np.zeros(n_words, np.uint64),
                np.zeros(n_words // 64 + 1, np.uint64),
                *np.empty((2, n_words), np.uint32),
            ),
            terms=terms,
            buckets=_aligned_sums(n_ranks),
            rank_ends=np.zeros(n_ranks, np.uint32),
            order=np.empty(n_entries, np.uint32),
            class_weights=np.zeros(n_classes),
            side_weights=np.zeros(n_classes),
            features=np.arange(n_features, dtype=np.uint32),
            drawn=np.empty(n_features, np.uint32),
            constant_until=np.zeros(n_features, np.int64),
            random_state=np.array([seed], np.uint64),
        )


def _aligned_sums(length: int) -> Array:
    """Zeros, placed so that no record straddles two cache lines."""
    memory = np.zeros((length + 1) * SUMS.itemsize, np.uint8)
    skip = -memory.ctypes.data % SUMS.itemsize
    return memory[skip : skip + length * SUMS.itemsize].view(SUMS)
