"""The scratch arrays that one tree needs. Kernels never allocate."""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array

BUCKET = np.dtype([("count", "f8"), ("weight", "f8"), ("residual", "f8")])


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
    column: Column
    bitset: Bitset
    residuals: Array  # per row of the node: weight * (target - the node's mean)
    buckets: Array  # per rank; all zeros between uses
    rank_ends: Array  # per rank; all zeros between uses
    order: Array  # the column's places, sorted by rank
    class_weights: Array  # per class, in the node
    side_weights: Array  # per class, on one side of a split
    features: Array  # all features, shuffled as they are drawn
    constant_until: Array  # per feature: see `search.find_split`
    random_state: Array  # (1,)

    @classmethod
    def allocate(
        cls, n_rows: int, n_features: int, n_levels: int, n_classes: int, seed: int
    ) -> "Workspace":
        n_entries, n_ranks, n_words = n_rows + 64, 2 * n_rows + 128, n_levels // 64 + 1
        return cls(
            Column(*np.zeros((3, n_entries), np.uint32)),
            Bitset(
                np.zeros(n_words, np.uint64),
                np.zeros(n_words // 64 + 1, np.uint64),
                *np.empty((2, n_words), np.uint32),
            ),
            residuals=np.empty(n_rows),
            buckets=np.zeros(n_ranks, BUCKET),
            rank_ends=np.zeros(n_ranks, np.uint32),
            order=np.empty(n_entries, np.uint32),
            class_weights=np.zeros(n_classes),
            side_weights=np.zeros(n_classes),
            features=np.arange(n_features, dtype=np.uint32),
            constant_until=np.zeros(n_features, np.int64),
            random_state=np.array([seed], np.uint64),
        )
