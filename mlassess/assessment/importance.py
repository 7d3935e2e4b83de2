"""Permutation importance, from the predictions made with each column shuffled."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mlassess.assessment.comparison import identical
from mlassess.assessment.intervals import t_quantile
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units, resample
from mlassess.assessment.statistics import Statistic, statistic
from mlassess.metrics import METRICS
from mlassess.record import Estimate


class _Shuffled(NamedTuple):
    value: float  # the mean over the shuffles; NaN if the metric is undefined for all of them
    pooled: Statistic  # each row's terms averaged over the shuffles, to resample once


def importances(
    name: str, original: Predictions, columns: Iterable[Iterable[Predictions]]
) -> tuple[list[Estimate], Units]:
    """For each column, given as its shuffles' predictions: how much worse the metric gets.

    The bootstrap is paired. A row's terms hold the luck of its shuffles, so that is in it too.
    """
    units, before = Units.of(original.about), statistic(name, original)
    assert before.value is not None
    shuffled = [_pool(name, original, shuffles) for shuffles in columns]
    resampled = iter(resample([before, *(one.pooled for one in shuffled if one)], units))
    unshuffled, t = next(resampled), t_quantile(units.degrees_of_freedom)
    sign = -1 if METRICS[name].higher_is_better else 1
    # As in `compare`: a handful of changed labels must not look decisive.
    one_row = 1 / max(1.0, before.cases) if METRICS[name].needs == "labels" else 0.0

    def estimate(one: _Shuffled | None) -> Estimate:
        if one is None:
            return {"value": 0.0, "low": 0.0, "high": 0.0}
        loss = sign * (one.value - (before.value or 0.0)) + 0.0  # never -0.0
        half = t * math.sqrt(units.variance(next(resampled) - unshuffled)) + one_row
        if not math.isfinite(loss + half):
            return {"value": loss if math.isfinite(loss) else None, "low": None, "high": None}
        return {"value": loss, "low": loss - half, "high": loss + half}

    return [estimate(one) for one in shuffled], units


def _pool(name: str, original: Predictions, shuffles: Iterable[Predictions]) -> _Shuffled | None:
    """None if no shuffle changes a prediction."""
    every = list(shuffles)
    if all(identical(original, one) for one in every):
        return None
    statistics = [statistic(name, one) for one in every]
    defined = [one.value for one in statistics if one.value is not None]
    first, terms = statistics[0], [one.terms for one in statistics]
    pooled = Statistic(sum(terms[1:], terms[0]) / len(terms), first.finish, first.cases)
    return _Shuffled(float(np.mean(defined)) if defined else math.nan, pooled)
