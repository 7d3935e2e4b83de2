"""A column of numbers: a missing value stays so, or takes the training median beside a flag."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mlassess.array_types import Array, Floats

TINY = 2.0**-10  # a deviation below this is scaled up
_FARTHEST = 10
_OUTLYING = 2  # an outlier's distance from the nearest other value, in widths of the others' range
_SMALLEST = float(np.finfo(np.float64).tiny)
FLOAT32_MAX = float(np.finfo(np.float32).max)


def power_of_two(value: float) -> float:
    """The nearest one, by which any number can be scaled without rounding."""
    return float(2.0 ** np.round(np.log2(value)))


def magnitude(values: Floats) -> float:
    """A power of two to divide by, so that the squares neither overflow nor vanish."""
    _, exponent = np.frexp(np.abs(values).max())
    return float(np.ldexp(0.5, exponent))


def moments(values: Floats) -> tuple[float, float]:
    """The mean and the standard deviation, which is 0 if it is too small to divide by."""
    size = magnitude(values)
    scaled = values / size
    deviation = size * float(scaled.std())
    return size * float(scaled.mean()), deviation if deviation > _SMALLEST else 0.0


def bounded(values: Floats, low: float, high: float | Floats) -> Floats:
    """As `np.clip`, whose overhead is most of the time that a few rows take."""
    return np.minimum(np.maximum(values, low), high)


def far_limits(span: tuple[float, float]) -> tuple[float, float]:
    """A value is far if it lies outside the training range by more than that range's width."""
    low, high = span
    width = high - low or abs(high) or 1.0
    return low - width, high + width


def winsorised(values: Array) -> Array:
    """(rows,) of numbers or dates, with each outlier moved to the nearest ordinary value.

    A few far values, such as a mistyped year, must not decide a fit. More than a few are no
    outliers, however far out: a model can learn what they mean.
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
        if abs(tail[place] - tail[place - 1]) > _OUTLYING * width:
            return len(tail) - place
    return 0


@dataclass(frozen=True)
class Scale:
    """What the training rows say about one numeric feature."""

    median: float
    mean: float
    unit: float  # the standard deviation, or more if a value would lie over 10 units out
    offset: float  # taken off for trees where float32 would blur the values, as with timestamps
    factor: float  # then applied for trees, which take values within 1e-7 for equal
    span: tuple[float, float]  # the least and the greatest value

    @classmethod
    def fit(cls, values: Floats) -> "Scale":
        """`values` is (rows,), of which some must be known."""
        known = bounded(np.sort(values[~np.isnan(values)]), -FLOAT32_MAX, FLOAT32_MAX)
        low, high = float(known[0]), float(known[-1])
        median = float(known[(len(known) - 1) // 2] + known[len(known) // 2]) / 2
        mean, deviation = moments(known)
        blurred = abs(median) > 2**24 or abs(median) > 1e4 * deviation > 0
        offset = median if blurred and abs(median) > 10 * deviation else 0.0
        # A long tail, 100 deviations out, is enough to make SGD diverge.
        unit = max(deviation, (high - mean) / _FARTHEST, (mean - low) / _FARTHEST)
        factor = 1 / power_of_two(deviation) if 0 < deviation < TINY else 1.0
        return cls(median, mean, unit if low < high and unit else 1.0, offset, factor, (low, high))

    def centred(self) -> "Scale":
        return replace(self, offset=self.median)

    def apply(self, values: Floats, linear: bool, keeps_missing: bool = False) -> Floats:
        filled = values if keeps_missing else np.where(np.isnan(values), self.median, values)
        if linear:
            low, high = far_limits(self.span)
            near = bounded(filled, max(low, -FLOAT32_MAX), min(high, FLOAT32_MAX))
            return (near - self.mean) / self.unit
        reach = FLOAT32_MAX / self.factor
        return bounded(filled - self.offset, -reach, reach) * self.factor


@dataclass(frozen=True)
class Numbers:
    column: str
    scale: Scale
    flag: bool  # whether training had missing values
    keeps_missing: bool = False  # as NaN and with no flag, for a model that learns where they go
    kind: Literal["numbers"] = "numbers"

    @classmethod
    def fit(cls, column: str, values: Floats) -> "Numbers":
        return cls(column, Scale.fit(values), bool(np.isnan(values).any()))

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column}_na"][: 1 + (self.flag and not self.keeps_missing)]

    def centred(self) -> "Numbers":
        return replace(self, scale=self.scale.centred())

    def encode(self, values: Floats, linear: bool) -> Iterator[Array]:
        yield self.scale.apply(values, linear, self.keeps_missing)
        if self.flag and not self.keeps_missing:
            yield np.isnan(values)
