"""The target as models and encoders see it, and a model's outputs as the user sees them."""

from dataclasses import dataclass

import numpy as np

from mlassess.array_types import Array, Floats, Indices
from mlassess.config.model import Average
from mlassess.features.numbers import TINY, magnitude, moments, power_of_two
from mlassess.rows import Rows

FOLDS = 5  # of the cross-fitted encoders
_MOST_CLASSES = 8  # each adds a column to every target encoding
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
    def fit(cls, values: Array, n_classes: int, log: bool, keep_zero: bool = False) -> "Target":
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

    def encode(self, values: Array) -> Array:
        if self.n_classes:
            return np.searchsorted(self.seen, values).astype(np.int32)
        fitted: Floats = np.log1p(values) if self.log else values
        return (fitted - self.offset) / self.unit

    def restore(self, outputs: Floats) -> Floats:
        """(..., the model's outputs) to (..., n_classes), or to (..., 1) with logs left as logs."""
        if not self.n_classes:
            unchanged = (self.offset, self.unit) == (0, 1)
            return outputs if unchanged else outputs * self.unit + self.offset
        if len(self.seen) == self.n_classes:
            return outputs
        widened = np.zeros((*outputs.shape[:-1], self.n_classes))
        widened[..., self.seen] = outputs
        return widened

    def decode(self, outputs: Floats) -> Floats:
        """As `restore`, but in the target's own units."""
        restored = self.restore(outputs)
        return from_logs(restored) if self.log else restored


@dataclass(frozen=True)
class Responses:
    """The training target, for the encoders that learn from it."""

    values: Floats  # (rows, responses), with a mean of 0 and a mean square of 1
    weights: Floats  # (rows,), with a mean of 1
    folds: Indices  # (rows,): a row's encoding is fitted on the other folds

    @classmethod
    def of(cls, rows: Rows, log: bool) -> "Responses":
        """One response for an amount or for two classes; else one for each of the commonest."""
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
        if rows.classes:
            counts = np.bincount(rows.target)
            kept = 1 if np.count_nonzero(counts) <= 2 else _MOST_CLASSES
            commonest = np.argsort(-counts, kind="stable")[: min(kept, np.count_nonzero(counts))]
            values = (rows.target[:, None] == commonest).astype(np.float64)
        else:
            values = (np.log1p(rows.target) if log else rows.target)[:, None]
            values = values / magnitude(values)
        centred = values - np.average(values, axis=0, weights=weights)
        deviation = np.sqrt(np.average(centred**2, axis=0, weights=weights).mean())

        units = np.arange(len(rows))
        if rows.groups is not None:
            units = np.unique(rows.groups, return_inverse=True)[1]
        folds = np.random.RandomState(0).permutation(units.max() + 1)[units] % FOLDS
        return cls(centred / (deviation or 1.0), weights, folds)

    def take(self, indices: Indices) -> "Responses":
        return Responses(self.values[indices], self.weights[indices], self.folds[indices])


def from_logs(logs: Floats) -> Floats:
    return np.expm1(np.minimum(logs, _LARGEST_LOG))


def best_constant(
    values: Array,
    n_classes: int,
    average: Average,
    weights: Floats | None = None,
    quantile: float | None = None,
) -> Floats:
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
