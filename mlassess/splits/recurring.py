"""Finding the columns whose values recur together, as the attributes of one person do."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mlassess.splits.keys import Hashes, mix
from mlassess.splits.likeness import Sample

_MOST_COLUMNS, _FEWEST_TWINS = 20, 10
_SOMEWHAT, _WHOLLY = 0.25, 0.9


def recurring_sets(sample: Sample) -> Iterator[list[int]]:
    """Ever smaller sets of columns, in each of which all but one column tend to settle that one.

    Rows that are equal in a person's other attributes are likely that person's, and so equal in the
    last. What varies from row to row is settled by nothing, and is taken out first. Each set has
    its most varied column first.
    """
    timeless = np.array([kind.kind != "M" for kind in sample.table.dtypes], bool)
    varied = sample.chance[:-1] < 0.95
    repeating = sample.distinct <= len(sample) - _FEWEST_TWINS
    usable = np.flatnonzero(timeless & varied & repeating & ~_are_dummies(sample))[:_MOST_COLUMNS]
    columns: list[int] = []
    for column in sorted(usable.tolist(), key=lambda column: sample.chance[column]):
        if not any(_recodes(sample, column, factor) for factor in columns):
            columns.append(column)
    while len(columns) >= 2:
        settled = _settled_by_the_rest(sample, columns)
        if settled.min() >= _SOMEWHAT:
            yield list(columns)
        if settled.min() >= _WHOLLY:
            return
        del columns[int(settled.argmin())]


def _are_dummies(sample: Sample) -> NDArray[np.bool_]:
    """(columns,): the one-hot ones, which settle each other in any table."""
    is_set = sample.codes[:, :-1] == 1
    binary = sample.distinct == 2
    exclusive = binary[1:] & binary[:-1] & ~(is_set[:, 1:] & is_set[:, :-1]).any(axis=0)
    return np.asarray(np.append(exclusive, False) | np.append(False, exclusive))


def _recodes(sample: Sample, column: int, factor: int) -> bool:
    """Whether `factor` has few levels and settles the column, as a code does its label."""
    if sample.distinct[factor] ** 2 > len(sample):
        return False
    levels, values = sample.codes[:, factor].astype(np.int64), sample.codes[:, column]
    return len(np.unique(levels * (len(sample) + 1) + values)) == len(np.unique(levels))


def _settled_by_the_rest(sample: Sample, columns: list[int]) -> NDArray[np.float64]:
    """(columns,): how often rows that are equal in the others agree, from 0 (by chance) to 1.

    Where too few rows are equal to tell, it is a little above chance.
    """
    weights = mix(np.arange(1, len(columns) + 1, dtype=np.uint64))
    terms = sample.codes[:, columns].T.astype(np.uint64) * weights[:, None]
    hashes = terms.sum(axis=0)
    in_all = _equal_pairs(hashes)
    in_the_rest = np.array([_equal_pairs(hashes - term) for term in terms])
    chance = sample.chance[columns]
    settled = (in_all / np.maximum(in_the_rest, 1) - chance) / (1 - chance)
    can_tell = in_the_rest >= _FEWEST_TWINS
    return np.where(can_tell, settled, _SOMEWHAT / 2)


def _equal_pairs(hashes: Hashes) -> int:
    counts = np.unique(hashes, return_counts=True)[1]
    return int(counts @ (counts - 1)) // 2
