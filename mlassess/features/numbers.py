"""A column of numbers: gaps take the training median, and a flag remembers them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Values = NDArray[np.float64]

_FARTHEST = 10
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Scale:
    """What the training rows say about one numeric feature."""

    median: float
    mean: float
    unit: float  # the standard deviation, or more if a value would lie over 10 units out
    offset: float  # taken off for trees where float32 would blur the values, as with timestamps

    @classmethod
    def fit(cls, distinct: Values, counts: NDArray[np.intp]) -> "Scale":
        """Each value stands for `counts` rows. Most columns have far fewer values than rows."""
        order = np.argsort(distinct, kind="stable")
        distinct, counts = np.clip(distinct[order], -_LARGEST, _LARGEST), counts[order]
        total = counts.sum()
        middle = np.searchsorted(np.cumsum(counts), [(total - 1) // 2, total // 2], side="right")
        median = float(distinct[middle].mean())
        mean = float(np.average(distinct, weights=counts))
        deviation = float(np.sqrt(np.average((distinct - mean) ** 2, weights=counts)))
        blurred = abs(median) > 2**24 or abs(median) > 1e4 * deviation > 0
        offset = median if blurred and abs(median) > 10 * deviation else 0.0
        # One row 100 deviations out is enough to make SGD diverge. Clipping it would bend the line.
        unit = max(deviation, float(np.abs(distinct - mean).max()) / _FARTHEST)
        return cls(median, mean, unit if np.ptp(distinct) else 1.0, offset)

    def apply(self, values: Values, linear: bool) -> Values:
        filled = np.where(np.isnan(values), self.median, values)
        shifted = (filled - self.mean) / self.unit if linear else filled - self.offset
        return np.clip(shifted, -_LARGEST, _LARGEST, out=shifted)


@dataclass(frozen=True)
class Numbers:
    column: str
    scale: Scale
    flag: bool

    @classmethod
    def fit(cls, column: str, values: pd.Series) -> "Numbers":
        numbers = values.to_numpy(np.float64)
        gaps = np.isnan(numbers)
        scale = Scale.fit(*np.unique(numbers[~gaps], return_counts=True))
        return cls(column, scale, bool(gaps.any()))

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column}_na"][: 1 + self.flag]

    def encode(self, values: pd.Series, linear: bool) -> Iterator[NDArray[np.generic]]:
        numbers = values.to_numpy(np.float64)
        yield self.scale.apply(numbers, linear)
        if self.flag:
            yield np.isnan(numbers)
