"""The target as a model sees it, and a model's outputs as the user sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlassess.config.model import Average
from mlassess.features.numbers import TINY, Values, moments, power_of_two

_LARGEST_LOG = 300.0  # keeps the square of a runaway prediction finite
_FAR = 1e3  # deviations from 0, beyond which float32 and sums of squares blur a target
_HUGE = 2.0**40  # a deviation whose square nears the end of float32


@dataclass(frozen=True)
class Target:
    log: bool
    n_classes: int  # 0 for regression
    seen: list[int]  # the classes that the training rows hold; the model numbers only these
    # A model learns (value - offset) / unit, so that its result does not depend on the units.
    offset: float = 0.0
    unit: float = 1.0

    @classmethod
    def fit(
        cls, values: NDArray[Any], n_classes: int, log: bool, keep_zero: bool = False
    ) -> "Target":
        """`keep_zero` is for a model of counts, whose target must not be shifted."""
        if n_classes:
            return cls(False, n_classes, np.unique(values).tolist())
        fitted = np.log1p(values) if log else values
        mean, deviation = moments(fitted)
        if not np.ptp(fitted) or not deviation:
            return cls(log, 0, [])
        offset = mean if abs(mean) > _FAR * deviation and not keep_zero else 0.0
        unit = 1.0 if TINY <= deviation <= _HUGE else power_of_two(deviation)
        return cls(log, 0, [], offset, unit)

    @property
    def n_outputs(self) -> int:
        """Of the model."""
        return len(self.seen) or 1

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.n_classes:
            return np.searchsorted(self.seen, values).astype(np.int32)
        fitted: Values = np.log1p(values) if self.log else values
        return (fitted - self.offset) / self.unit

    def restore(self, outputs: Values) -> Values:
        """(..., the model's outputs) to (..., n_classes), or to (..., 1) with logs left as logs."""
        if not self.n_classes:
            unchanged = (self.offset, self.unit) == (0, 1)
            return outputs if unchanged else outputs * self.unit + self.offset
        if len(self.seen) == self.n_classes:
            return outputs
        widened = np.zeros((*outputs.shape[:-1], self.n_classes))
        widened[..., self.seen] = outputs
        return widened

    def decode(self, outputs: Values) -> Values:
        """As `restore`, but in the target's own units."""
        restored = self.restore(outputs)
        return from_logs(restored) if self.log else restored


def from_logs(logs: Values) -> Values:
    return np.expm1(np.minimum(logs, _LARGEST_LOG))


def best_constant(
    values: NDArray[Any],
    n_classes: int,
    average: Average,
    weights: Values | None = None,
    quantile: float | None = None,
) -> Values:
    """(outputs,) The guess without features: the class frequencies, or that average.

    A `quantile` takes the median's place.
    """
    if n_classes:
        totals = np.bincount(values, weights, minlength=n_classes)
        return np.asarray(totals / totals.sum())
    if average == "median":
        levels = [quantile or 0.5]
        return np.asarray(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
    if average == "mean of logs":
        return from_logs(np.average(np.log1p(values), weights=weights, keepdims=True))
    return np.average(values, weights=weights, keepdims=True)
