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
    def fit(cls, values: Values) -> "Scale":
        present = np.clip(values[~np.isnan(values)], -_LARGEST, _LARGEST)
        median, deviation = float(np.median(present)), float(present.std())
        blurred = abs(median) > 2**24 or abs(median) > 1e4 * deviation > 0
        offset = median if blurred and abs(median) > 10 * deviation else 0.0
        mean = float(present.mean())
        # One row 100 deviations out is enough to make SGD diverge. Clipping it would bend the line.
        unit = max(deviation, float(np.abs(present - mean).max()) / _FARTHEST)
        return cls(median, mean, unit if np.ptp(present) else 1.0, offset)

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
        return cls(column, Scale.fit(values.to_numpy(np.float64)), bool(values.isna().any()))

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column}_na"][: 1 + self.flag]

    def encode(self, values: pd.Series, linear: bool) -> Iterator[NDArray[np.generic]]:
        numbers = values.to_numpy(np.float64)
        yield self.scale.apply(numbers, linear)
        if self.flag:
            yield np.isnan(numbers)
