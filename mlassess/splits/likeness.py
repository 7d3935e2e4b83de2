"""How alike the rows are that share some values, measured on pairs of rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.splits.dividing import Indices

Pairs = tuple[Indices, Indices]

_FEWEST_ROWS, _MOST_COLUMNS = 10_000, 300
_MOST_PAIRS, _PAIRS_PER_GROUP = 2_000, 5


def _codes(column: pd.Series) -> NDArray[Any]:
    """(rows,) whole numbers that rise with the values, and -1 for a gap."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(column.cat.codes)
    return np.asarray(pd.factorize(column, sort=True)[0])


class Sample:
    """Some of these rows of a table, as codes. The target is the last column.

    Of N rows it holds at least 30 √N, which keeps some hundreds of pairs together even if no
    group has more than two rows.
    """

    def __init__(self, columns: pd.DataFrame, target: pd.Series, rows: Indices) -> None:
        random = np.random.RandomState(0)
        size = min(len(rows), max(_FEWEST_ROWS, int(30 * len(rows) ** 0.5)))
        self.share = size / len(rows)
        rows = np.sort(random.choice(rows, size, replace=False))
        self.table = columns.iloc[:, :_MOST_COLUMNS].take(rows)
        self.names: list[str] = list(self.table)
        every = [*(column for _, column in self.table.items()), target.take(rows)]
        self.codes = np.stack([_codes(column) for column in every], axis=1, dtype=np.int32)
        self.ordered = np.array([column.dtype.kind in "fiuM" for column in every])
        counts = [np.bincount(codes + 1) for codes in self.codes.T]
        self.distinct = np.array([np.count_nonzero(count[1:]) for count in counts[:-1]])
        # The chance that any two rows agree, for each column.
        self.chance = np.array([count @ count / size**2 for count in counts])
        # Ranks from 0 to 1 stand for numbers, so that neither units nor outliers count.
        self._ranks = [(np.cumsum(count) - count / 2) / size for count in counts]
        self.random_pairs = (
            random.randint(size, size=_MOST_PAIRS),
            random.randint(size, size=_MOST_PAIRS),
        )

    def __len__(self) -> int:
        return len(self.codes)

    def agreement(self, pairs: Pairs) -> NDArray[np.float64]:
        """(columns + 1,): 1 if every pair has equal values, 0 if no more do than by chance."""
        equal = (self.codes[pairs[0]] == self.codes[pairs[1]]).mean(axis=0)
        return np.asarray((equal - self.chance) / np.maximum(1 - self.chance, 1e-9))

    def distance(self, pairs: Pairs) -> NDArray[np.float64]:
        """(columns + 1,): the mean squared step in rank or, for categories, the share unequal."""
        first, second = self.codes[pairs[0]], self.codes[pairs[1]]
        distances = (first != second).mean(axis=0)
        for column in np.flatnonzero(self.ordered):
            ranks = self._ranks[column]
            steps = ranks[first[:, column] + 1] - ranks[second[:, column] + 1]
            distances[column] = np.mean(steps**2)
        return np.asarray(distances)

    @cached_property
    def spread(self) -> NDArray[np.float64]:
        """(columns + 1,): the distance between any two rows."""
        return np.maximum(self.distance(self.random_pairs), 1e-9)


@dataclass(frozen=True, eq=False)
class Grouping:
    """The sample's rows, grouped by their values in some columns. Gaps in all make no group."""

    sample: Sample
    columns: list[int]
    sizes: Indices  # (groups,)
    within: Pairs  # rows of one group; a few for each, so that a large one cannot speak for all
    between: Pairs  # rows of groups whose values are next to each other

    @classmethod
    def by(cls, sample: Sample, columns: list[int]) -> "Grouping":
        random = np.random.RandomState(0)
        codes = sample.codes[:, columns]
        # Shuffled, since neighbours in the file are often alike for other reasons.
        rows = random.permutation(np.flatnonzero((codes >= 0).any(axis=1)))
        order = rows[np.lexsort(codes[rows].T[::-1])]
        same = (codes[order[1:]] == codes[order[:-1]]).all(axis=1)
        starts = np.flatnonzero(np.append(True, ~same))
        sizes = np.diff(starts, append=len(order))
        place = np.arange(len(order)) - np.repeat(starts, sizes)

        def pairs(wanted: NDArray[np.bool_]) -> Pairs:
            chosen = random.permutation(np.flatnonzero(wanted))[:_MOST_PAIRS]
            return order[chosen], order[chosen + 1]

        within = pairs(same & (place[1:] <= _PAIRS_PER_GROUP))
        return cls(sample, columns, sizes, within, pairs(~same))

    @property
    def names(self) -> list[str]:
        return [self.sample.names[column] for column in self.columns]

    @property
    def n_pairs(self) -> int:
        return len(self.within[0])

    @property
    def repeated(self) -> float:
        """About what share of the table's rows have another in their group."""
        in_company = int(self.sizes[self.sizes > 1].sum())
        return min(1.0, in_company / len(self.sample) / self.sample.share)

    @property
    def typical_size(self) -> float:
        """About how many rows of the table the median row's group has."""
        others = np.median(np.repeat(self.sizes, self.sizes)) - 1
        return float(1 + others / self.sample.share)

    @cached_property
    def agreement(self) -> NDArray[np.float64]:
        """(columns + 1,): how often a group's rows are equal, from 0 (by chance) to 1 (always)."""
        return self.sample.agreement(self.within)

    @cached_property
    def own_agreement(self) -> NDArray[np.float64]:
        """The agreement within groups, less that between groups of nearly equal values."""
        if not self.sample.ordered[self.columns[0]] or len(self.columns) > 1:
            return self.agreement
        return self.agreement - np.maximum(self.sample.agreement(self.between), 0)

    @cached_property
    def likeness(self) -> NDArray[np.float64]:
        """(columns + 1,): the share of each column's variation that the group settles."""
        return 1 - self.sample.distance(self.within) / self.sample.spread

    @cached_property
    def own_likeness(self) -> NDArray[np.float64]:
        """The same, less what nearly equal values settle as well.

        Diamonds of one weight have like prices, but so do those of the next weight. Customer 1042
        says nothing about customer 1043.
        """
        if not self.sample.ordered[self.columns[0]]:
            return self.likeness
        return np.asarray(self.likeness - self.neighbour_likeness)

    @cached_property
    def neighbour_likeness(self) -> NDArray[np.float64]:
        """(columns + 1,): the likeness of rows whose groups are next to each other; 0 at least."""
        return np.maximum(1 - self.sample.distance(self.between) / self.sample.spread, 0)
