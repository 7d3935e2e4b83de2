"""Permutation importance, from the predictions made with each column shuffled."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlassess.array_types import Indices
from mlassess.assessment.comparison import change_bounds, identical, one_case
from mlassess.assessment.intervals import bounded
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units
from mlassess.assessment.statistics import Statistic, statistic
from mlassess.assessment.variance import variances
from mlassess.metrics import METRICS
from mlassess.record import Estimate


class _Pooled(NamedTuple):
    """The rows' terms, averaged over the shuffles so that they are resampled once."""

    value: float  # the mean over the shuffles; NaN if the metric is undefined for all of them
    by_taker: Statistic  # each term stands at the row that was predicted
    by_giver: Statistic  # and here at the row whose value it was predicted with


def importances(
    name: str,
    original: Predictions,
    orders: Sequence[Indices],
    columns: Iterable[Sequence[Predictions]],
) -> tuple[list[Estimate], Units]:
    """For each column, given as its predictions under `orders`: how much worse the metric gets.

    The bootstrap is paired. A row counts both where it takes a value and where it gives one: an
    extreme value harms both rows, and leaving either out makes the intervals too narrow.
    """
    metric, units = METRICS[name], Units.of(original.about)
    undo = [np.argsort(order) for order in orders]
    before = _pool([statistic(name, original)] * len(orders), undo)

    estimates: list[Estimate] = []
    used: dict[int, _Pooled] = {}  # the columns that move any prediction, by position
    for position, shuffles in enumerate(columns):
        estimates.append({"value": 0.0, "low": 0.0, "high": 0.0})
        if not all(identical(name, original, one) for one in shuffles):
            used[position] = _pool([statistic(name, one) for one in shuffles], undo)
    if not used:
        return estimates, units

    contrasts = [
        {after.by_taker: 1, after.by_giver: 1, before.by_taker: -1, before.by_giver: -1}
        for after in used.values()
    ]
    for (position, after), variance in zip(used.items(), variances(contrasts, units), strict=True):
        loss = metric.badness(after.value) - metric.badness(before.value) + 0.0  # never -0.0
        half = variance.half_width + one_case(metric, before.by_taker)
        least, most = change_bounds(metric, before.by_taker.bounds, after.by_taker.bounds)
        bounds = (-most, -least) if metric.higher_is_better else (least, most)
        value = loss if math.isfinite(loss) else None
        estimates[position] = bounded(value, (loss - half, loss + half), bounds)
    return estimates, units


def _pool(shuffles: list[Statistic], undo: list[Indices]) -> _Pooled:
    defined = [one.value for one in shuffles if one.value is not None]
    taken = [one.terms for one in shuffles]
    given = [terms[rows] for terms, rows in zip(taken, undo, strict=True)]
    by_taker, by_giver = (
        replace(shuffles[0], terms=sum(terms[1:], terms[0]) / len(terms))
        for terms in (taken, given)
    )
    return _Pooled(statistics.fmean(defined) if defined else math.nan, by_taker, by_giver)
