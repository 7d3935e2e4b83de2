"""95% intervals: the bootstrap's standard error, laid out on a scale that suits the metric."""

import math
from collections.abc import Sequence

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units, resample
from mlassess.assessment.statistics import Statistic, statistic, values
from mlassess.metrics import METRICS, Metric
from mlassess.record import Estimate, Scores

_Z = 1.959964
_NO_SPREAD = 1e-12  # below this share of the value, a standard error is rounding
_WIDEST_LOG = 50.0


def t_quantile(degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))


def bare_scores(names: Sequence[str], predictions: Predictions) -> Scores:
    return {name: {"value": value} for name, value in values(names, predictions).items()}


def scores_with_intervals(names: Sequence[str], predictions: Predictions) -> tuple[Scores, str]:
    """Each metric with its interval, and the method in words."""
    units = Units.of(predictions.about)
    statistics = [statistic(name, predictions) for name in names]
    resampled = resample(statistics, units)
    scores = {
        name: _estimate(METRICS[name], one, math.sqrt(units.variance(draws)), units)
        for name, one, draws in zip(names, statistics, resampled, strict=True)
    }
    return scores, units.method


def _estimate(metric: Metric, one: Statistic, error: float, units: Units) -> Estimate:
    value = one.value
    unknown: Estimate = {"value": value, "low": None, "high": None}
    if value is None or not math.isfinite(error):
        return unknown
    if metric.scale == "share":
        t = t_quantile(units.degrees_of_freedom)
        low, high = _share_bounds(value, error, t, one.cases, units)
        return {"value": value, "low": min(low, value), "high": max(high, value)}
    shortfall = metric.shortfall(value)
    if shortfall <= _NO_SPREAD * metric.higher_is_better or error <= _NO_SPREAD * shortfall:
        return unknown  # no spread was seen, and an error has no ceiling to fall back on
    spread = error / shortfall
    skew, freedom = _shape(metric, one, units)
    t = t_quantile(freedom)
    # A sample that misses the rare large errors looks both better and steadier than it is. This is
    # the first Edgeworth term for a t statistic, less the part that the log scale already gives.
    lean = max(0.0, skew * (2 * _Z**2 + 1) / 6 - spread * _Z**2 / 2)
    ends = (shortfall * math.exp(min(reach * spread, _WIDEST_LOG)) for reach in (-t, t + lean))
    low, high = sorted(map(metric.shortfall, ends))
    return {"value": value, "low": low, "high": high}


def _shape(metric: Metric, one: Statistic, units: Units) -> tuple[float, float]:
    """The shortfall's skewness, and its degrees of freedom: few, if a few units make its spread."""
    without_each = one.evaluate(one.sums - units.add_up(one.terms))
    without_each = without_each[np.isfinite(without_each)]
    if len(without_each) < 2 or not np.ptp(without_each):
        return 0.0, units.degrees_of_freedom
    pulls = (without_each - without_each.mean()) * (1 if metric.higher_is_better else -1)
    pulls /= np.linalg.norm(pulls)
    squares = pulls * pulls
    by_kurtosis = 3 / float(squares @ squares) - 1  # the number of units less one, if normal
    return float(squares @ pulls), min(units.degrees_of_freedom, by_kurtosis)


def _wilson(share: float, cases: float, t: float) -> tuple[float, float]:
    centre = (share * cases + t**2 / 2) / (cases + t**2)
    half = t * math.sqrt(max(0, cases * share * (1 - share)) + t**2 / 4) / (cases + t**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def _share_bounds(
    value: float, error: float, t: float, cases: float, units: Units
) -> tuple[float, float]:
    """Wilson's interval for as many independent cases as would give this standard error."""
    if error <= _NO_SPREAD or not 0 < value < 1:
        # Nothing shows how alike the rows of a unit are, so count a unit as one case.
        return _wilson(value, min(cases, units.effective), _Z)
    low, high = _wilson(value, value * (1 - value) / error**2, t)
    # Never claim more than a flawless result on this many cases could.
    return min(low, _wilson(1, cases, _Z)[0]), max(high, _wilson(0, cases, _Z)[1])
