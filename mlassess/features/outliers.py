"""A few values far from all the others, such as a mistyped year, must not decide a fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlassess.features.arrays import Arrays

_DISTANCE = 2  # from the nearest other value, in widths of the others' range


def without_outliers(table: Arrays) -> Arrays:
    """The table with its numbers and dates winsorised."""
    columns = {name: table[name] for name in table.names}
    for name, values in columns.items():
        if isinstance(values, np.ndarray):
            columns[name] = winsorised(values)
    return Arrays(columns, len(table))


def winsorised(values: NDArray[Any]) -> NDArray[Any]:
    """(rows,) of numbers or dates, with each outlier moved to the nearest ordinary value.

    More than a few rows are no outliers, however far out: a model can learn what they mean.
    """
    known = np.sort(values[~np.isnan(values)])
    few = min(len(known) // 20, max(3, len(known) // 10_000))
    if not few or known[few] == known[-1 - few]:  # a nearly constant column has no scale
        return values
    ticks = known.view(np.int64) if known.dtype.kind == "M" else known
    lowest, highest = ticks[few::-1].tolist(), ticks[-few - 1 :].tolist()
    below, above = _count_outliers(lowest, highest[0]), _count_outliers(highest, lowest[0])
    return np.clip(values, known[below], known[-1 - above]) if below or above else values


def _count_outliers(tail: list[float], other_end: float) -> int:
    """`tail` runs outwards from an ordinary value. `other_end` is the opposite tail's start."""
    for place in range(1, len(tail)):
        width = abs(tail[place - 1] - other_end)
        if abs(tail[place] - tail[place - 1]) > _DISTANCE * width:
            return len(tail) - place
    return 0
