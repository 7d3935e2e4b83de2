"""A metric as a function of weighted sums over rows.

That one form gives the value, and lets a bootstrap add up a group or a block of time once and
then resample the sums.
"""

import math
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mlassess.array_types import Array, Floats
from mlassess.assessment.predictions import Predictions
from mlassess.metrics import METRICS


@dataclass(frozen=True, eq=False)
class Statistic:
    """What a formula returns."""

    terms: Any  # (rows, sums), dense or sparse, each row times its weight
    finish: Callable[[Floats], Floats]  # (..., sums) to (...); NaN where undefined
    cases: float  # how many cases the value rests on, such as the positives for recall
    bounds: tuple[float, float] = (-math.inf, math.inf)  # what it could be on values like these

    def evaluate(self, sums: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.finish(sums)

    @cached_property
    def sums(self) -> Floats:
        return np.asarray(self.terms.sum(axis=0), np.float64)

    @property
    def value(self) -> float | None:
        value = float(self.evaluate(self.sums))
        return value if math.isfinite(value) else None


def statistic(name: str, predictions: Predictions) -> Statistic:
    """The metric's formula on these rows, within the bounds of its entry."""
    metric = METRICS[name]
    formula: Callable[[Predictions], Statistic] = pkgutil.resolve_name(metric.formula)
    with np.errstate(all="ignore"):
        made = formula(predictions)
    # fmax and fmin pass over a bound that came out as NaN.
    low = float(np.fmax(metric.bounds[0], made.bounds[0]))
    high = float(np.fmin(metric.bounds[1], made.bounds[1]))
    return replace(made, bounds=(low, high))


def values(names: Iterable[str], predictions: Predictions) -> dict[str, float | None]:
    return {name: statistic(name, predictions).value for name in names}


def weighted_terms(columns: list[Any], weights: Floats) -> Floats:
    """(rows, columns), each row times its weight. A column may be one number for all rows."""
    terms = np.zeros((len(columns), len(weights)))
    counted = weights > 0  # a row without weight adds nothing, even if its term is infinite
    for column, products in zip(columns, terms, strict=True):
        np.multiply(column, weights, out=products, where=counted)
    return terms.T


def effective_count(weights: Array) -> float:
    """The effective sample size of these weights (Kish)."""
    total = float(weights.sum())
    return total**2 / float(weights @ weights) if total else 0.0


def mean_of(per_row: Array, predictions: Predictions, most: float = math.inf) -> Statistic:
    """The weighted mean of `per_row` (rows,), in which no row could exceed `most`."""
    return ratio_of(per_row, 1.0, predictions.weights, (-math.inf, most))


def ratio_of(above: Any, below: Any, weights: Floats, bounds: tuple[float, float]) -> Statistic:
    """One weighted sum over another."""
    terms, cases = weighted_terms([above, below], weights), effective_count(weights)
    return Statistic(terms, lambda sums: sums[..., 0] / sums[..., 1], cases, bounds)
