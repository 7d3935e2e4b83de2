"""A few values far from all the others, such as a mistyped year, must not decide a fit."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_DISTANCE = 2  # from the nearest other value, in widths of the others' range


def without_outliers(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its numbers and dates winsorised."""
    changed = {}
    for name, column in table.items():
        if column.dtype.kind in "fM":
            values = column.to_numpy()
            if (tamed := winsorised(values)) is not values:
                changed[name] = tamed
    return table.assign(**changed) if changed else table


def winsorised(values: NDArray[Any]) -> NDArray[Any]:
    """(rows,) of numbers or dates, with each outlier moved to the nearest ordinary value.

    More than a few rows are no outliers, however far out: a model can learn what they mean.
    """
    known = np.sort(values[~np.isnan(values)])
    few = min(len(known) // 20, max(3, len(known) // 10_000))
    if not few:
        return values
    ticks = known.view(np.int64) if known.dtype.kind == "M" else known
    lowest, highest = ticks[few::-1].tolist(), ticks[-few - 1 :].tolist()
    below, above = _count_outliers(lowest, highest[0]), _count_outliers(highest, lowest[0])
    return np.clip(values, known[below], known[-1 - above]) if below or above else values


def _count_outliers(tail: list[float], other_end: float) -> int:
    """`tail` runs outwards from an ordinary value. `other_end` is the opposite tail's start."""
    for place in range(1, len(tail)):
        width = abs(tail[place - 1] - other_end)
        if abs(tail[place] - tail[place - 1]) > _DISTANCE * width > 0:
            return len(tail) - place
    return 0
