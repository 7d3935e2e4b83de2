"""Permutation importance, from the predictions made with each column shuffled."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mlassess.assessment.comparison import identical
from mlassess.assessment.intervals import t_quantile
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units, resample
from mlassess.assessment.statistics import Statistic, statistic
from mlassess.metrics import METRICS
from mlassess.record import Estimate

Order = NDArray[np.intp]  # in one shuffle, row i takes the value of row order[i]


class _Pooled(NamedTuple):
    """The rows' terms, averaged over the shuffles so that they are resampled once."""

    value: float  # the mean over the shuffles; NaN if the metric is undefined for all of them
    by_taker: Statistic  # each term stands at the row that was predicted
    by_giver: Statistic  # and here at the row whose value it was predicted with


def importances(
    name: str,
    original: Predictions,
    orders: Sequence[Order],
    columns: Iterable[Sequence[Predictions]],
) -> tuple[list[Estimate], Units]:
    """For each column, given as its predictions under `orders`: how much worse the metric gets.

    The bootstrap is paired. A row counts both where it takes a value and where it gives one: an
    extreme value harms both rows, and leaving either out makes the intervals too narrow.
    """
    units, undo = Units.of(original.about), [np.argsort(order) for order in orders]
    before = _pool([statistic(name, original)] * len(orders), undo)
    shuffled = [
        None
        if all(identical(name, original, one) for one in shuffles)
        else _pool([statistic(name, one) for one in shuffles], undo)
        for shuffles in columns
    ]
    both = [side for one in (before, *shuffled) if one for side in (one.by_taker, one.by_giver)]
    resampled = iter(resample(both, units).reshape(len(both) // 2, 2, -1).sum(axis=1))
    unshuffled, t = next(resampled), t_quantile(units.degrees_of_freedom)
    sign = -1 if METRICS[name].higher_is_better else 1
    # As in `compare`: a handful of changed labels must not look decisive.
    one_row = 1 / max(1.0, before.by_taker.cases) if METRICS[name].needs == "labels" else 0.0

    def estimate(one: _Pooled | None) -> Estimate:
        if one is None:
            return {"value": 0.0, "low": 0.0, "high": 0.0}
        loss = sign * (one.value - before.value) + 0.0  # never -0.0
        half = t * math.sqrt(units.variance(next(resampled) - unshuffled)) + one_row
        if not math.isfinite(loss + half):
            return {"value": loss if math.isfinite(loss) else None, "low": None, "high": None}
        return {"value": loss, "low": loss - half, "high": loss + half}

    return [estimate(one) for one in shuffled], units


def _pool(shuffles: list[Statistic], undo: list[Order]) -> _Pooled:
    defined = [one.value for one in shuffles if one.value is not None]
    taken = [one.terms for one in shuffles]
    given = [terms[rows] for terms, rows in zip(taken, undo, strict=True)]
    by_taker, by_giver = (
        Statistic(sum(terms[1:], terms[0]) / len(terms), shuffles[0].finish, shuffles[0].cases)
        for terms in (taken, given)
    )
    return _Pooled(float(np.mean(defined)) if defined else math.nan, by_taker, by_giver)
