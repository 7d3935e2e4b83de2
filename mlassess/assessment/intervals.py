"""95% intervals: the bootstrap's standard error, laid out on a scale that suits the metric."""

import math
from collections.abc import Sequence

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
    t = t_quantile(units.degrees_of_freedom)
    if metric.scale == "share":
        low, high = _share_bounds(value, error, t, one.cases, units)
        return {"value": value, "low": min(low, value), "high": max(high, value)}
    shortfall = metric.shortfall(value)
    if shortfall <= _NO_SPREAD * metric.higher_is_better or error <= _NO_SPREAD * shortfall:
        return unknown  # no spread was seen, and an error has no ceiling to fall back on
    factor = math.exp(min(t * error / shortfall, _WIDEST_LOG))
    low, high = sorted(map(metric.shortfall, (shortfall / factor, shortfall * factor)))
    return {"value": value, "low": low, "high": high}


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
