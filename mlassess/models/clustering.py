"""Rows that come in groups, of which new rows belong to none."""

import numpy as np

from mlassess.array_types import Array

_FEWEST_REPEATS = 0.05  # of the rows
_FEWEST_GROUPS = 10
_NEARLY_CONSTANT = 0.2  # of a column's variance, within the groups


def groups_that_matter(groups: Array | None) -> Array | None:
    """Renumbered from 0; None if nearly every row is alone in its group."""
    if groups is None:
        return None
    distinct, codes = np.unique(groups, return_inverse=True)
    return codes if len(distinct) <= (1 - _FEWEST_REPEATS) * len(groups) else None


def are_recognisable(X: Array, groups: Array) -> bool:
    """Whether there are many groups, and some column of X tells them apart."""
    within, total = _variances(X, groups)
    return bool(groups.max() >= _FEWEST_GROUPS - 1 and (within < _NEARLY_CONSTANT * total).any())


def design_effects(X: Array, y: Array, groups: Array) -> Array:
    """(rows,) The design effect of each row's group: Moulton's factor."""
    others = np.bincount(groups)[groups] - 1
    return np.asarray(1 + others * _intraclass(X, groups) * _intraclass(y, groups))


def _intraclass(values: Array, groups: Array) -> float:
    """The share of the variance of `values` that a group's rows have in common."""
    within, total = _variances(values, groups)
    return max(0.0, 1 - within.sum() / total.sum()) if total.any() else 1.0


def _variances(values: Array, groups: Array) -> tuple[Array, Array]:
    """Of each column of `values` (rows, any): within the groups, and in all."""
    sizes = np.bincount(groups)
    squares = [
        np.square(column - (np.bincount(groups, column) / sizes)[groups]).sum()
        for column in values.T
    ]
    return np.array(squares) / (len(groups) - len(sizes)), values.var(axis=0, dtype=np.float64)
