"""95% intervals: the bootstrap's standard error, laid out on a scale that suits the metric."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units
from mlassess.assessment.statistics import Statistic, mean_of, statistic, values
from mlassess.assessment.swings import NO_SWINGS, Swings
from mlassess.assessment.variance import Variance, pulls, swings_in, t_quantile, variances
from mlassess.metrics import METRICS, Metric
from mlassess.record import Estimate, Scores

_Z = 1.959964
_EDGEWORTH = (2 * _Z**2 + 1) / 6  # how far a unit of skewness moves a t statistic's quantile
_NO_SPREAD = 1e-12  # below this share of the value, a standard error is rounding
_WIDEST_LOG = 50.0

Ends = tuple[float, float]


class Tails(NamedTuple):
    skew: float  # of the score; positive if a few units pull it up
    freedom: float  # few, if a few units make its spread; the units less one, if they are normal


def bare_scores(names: Sequence[str], predictions: Predictions) -> Scores:
    return {name: {"value": value} for name, value in values(names, predictions).items()}


def scores_with_intervals(names: Sequence[str], predictions: Predictions) -> tuple[Scores, str]:
    """Each metric with its interval, and the method in words."""
    units = Units.of(predictions.about)
    statistics = [statistic(name, predictions) for name in names]
    found = variances([{one: 1} for one in statistics], units, level_swings(predictions, units))
    scores = {
        name: _estimate(METRICS[name], one, variance, units)
        for name, one, variance in zip(names, statistics, found, strict=True)
    }
    return scores, units.method


def bounded(value: float | None, ends: Ends | None, bounds: Ends) -> Estimate:
    """`value` with its interval, cut back to `bounds`. Ends that are no numbers are unknown."""
    if value is None or ends is None or not math.isfinite(ends[1] - ends[0]):
        return {"value": value, "low": None, "high": None}
    low, high = max(ends[0], bounds[0]), min(ends[1], bounds[1])
    return {"value": value, "low": float(min(low, value)), "high": float(max(high, value))}


def level_swings(predictions: Predictions, units: Units) -> Swings:
    """The swings in the share of the commonest class, or of predictions that are too high.

    A swing shows in these before it shows in a score: errors that stay on one side of 0 all
    through a calm period have steady squares, and give no hint of the next period's.
    """
    if not units.stretches:
        return NO_SWINGS
    truth = predictions.truth
    if predictions.classes:
        level = truth == np.bincount(truth).argmax()
    else:
        level = predictions.predicted > truth
    return swings_in({mean_of(level, predictions): 1}, units)


def tails(one: Statistic, units: Units) -> Tails:
    """From the skewness and kurtosis of the values that leave out one unit each."""
    by_unit = pulls({one: 1}, units)
    if not by_unit.any():
        return Tails(0.0, math.inf)
    by_unit /= np.abs(by_unit).max()  # or tiny and huge units would leave the range of a float
    by_unit /= np.linalg.norm(by_unit)
    squares = by_unit**2
    return Tails(float(squares @ by_unit), 3 / float(squares @ squares) - 1)


def _estimate(metric: Metric, one: Statistic, variance: Variance, units: Units) -> Estimate:
    value, ends = one.value, None
    if value is not None and math.isfinite(variance.value):
        if metric.scale == "share":
            ends = _share_ends(value, variance, one.cases, units)
        elif metric.scale == "open":
            ends = _open_ends(value, variance, tails(one, units))
        else:
            ends = _error_ends(metric, value, variance, tails(one, units))
    return bounded(value, ends, one.bounds)


def _error_ends(metric: Metric, value: float, variance: Variance, shape: Tails) -> Ends | None:
    """On the log scale of the distance from perfect."""
    shortfall, error = metric.shortfall(value), math.sqrt(variance.value)
    if shortfall <= _NO_SPREAD * abs(metric.best) or error <= _NO_SPREAD * shortfall:
        return None  # no spread was seen, and an error has no ceiling to fall back on
    worse = -1 if metric.higher_is_better else 1
    spread = error / shortfall
    t = t_quantile(min(variance.freedom, shape.freedom))
    # A sample that misses the rare large errors looks both better and steadier than it is. This is
    # the first Edgeworth term for a t statistic, less the part that the log scale already gives.
    lean = max(0.0, worse * shape.skew * _EDGEWORTH - spread * _Z**2 / 2)
    nearest = shortfall * math.exp(-t * spread)
    furthest = shortfall * math.exp(min((t + lean) * spread, _WIDEST_LOG))
    low, high = sorted(metric.best + worse * end for end in (nearest, furthest))
    return low, high


def _open_ends(value: float, variance: Variance, shape: Tails) -> Ends | None:
    """On the metric's own scale, reaching further on the side of its rare large terms."""
    error = math.sqrt(variance.value)
    if error <= _NO_SPREAD * abs(value):
        return None
    t = t_quantile(min(variance.freedom, shape.freedom))
    lean = shape.skew * _EDGEWORTH
    return value - (t + max(0.0, -lean)) * error, value + (t + max(0.0, lean)) * error


def _share_ends(value: float, variance: Variance, cases: float, units: Units) -> Ends:
    """Wilson's interval for as many independent cases as would give this variance."""
    if variance.value <= _NO_SPREAD**2 or not 0 < value < 1:
        # Nothing shows how alike the rows of a unit are, so count a unit as one case.
        return wilson(value, min(cases, units.effective), _Z)
    low, high = wilson(value, value * (1 - value) / variance.value, t_quantile(variance.freedom))
    # Never claim more than a flawless result on this many cases could.
    return min(low, wilson(1, cases, _Z)[0]), max(high, wilson(0, cases, _Z)[1])


def wilson(share: Any, cases: Any, t: float) -> tuple[Any, Any]:
    """The ends of Wilson's interval, for numbers or arrays of them."""
    centre = (share * cases + t**2 / 2) / (cases + t**2)
    half = t * np.sqrt(np.maximum(0, cases * share * (1 - share)) + t**2 / 4) / (cases + t**2)
    return centre - half, centre + half
