"""Is one set of predictions really better than another?

A change is the later score minus the earlier one. For a metric that is best at 0, it is the
change in the distance from 0, so that lower is better.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from mlassess.assessment.intervals import Ends, bounded
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units
from mlassess.assessment.statistics import Statistic, statistic
from mlassess.assessment.variance import Contrast, Variance, added, variances
from mlassess.metrics import METRICS, Metric
from mlassess.record import Estimate, SeedNoise, Verdict


def difference(
    name: str, base: Predictions, new: Predictions, noises: Sequence[SeedNoise] = ()
) -> tuple[Estimate, Units]:
    """The change from BASE to NEW, which are paired. Its variance is the rows' and the seeds'."""
    metric, units = METRICS[name], _shared_units(base.about, new.about)
    before, after = statistic(name, base), statistic(name, new)
    if before.value is None or after.value is None:
        return {"value": None, "low": None, "high": None}, units
    if identical(name, base, new):
        return {"value": 0.0, "low": 0.0, "high": 0.0}, units

    seeds = [
        Variance(deviation**2, noise["count"] - 1)
        for noise in noises
        if (deviation := noise.get("sd", {}).get(name))
    ]
    contrasts: list[Contrast] = [{after: 1, before: -1}]
    if metric.best_at_zero:
        contrasts.append({after: 1, before: 1})
    halves = [added([rows, *seeds]).half_width for rows in variances(contrasts, units)]

    value = after.value - before.value
    half = halves[0] + max(one_case(metric, before), one_case(metric, after))
    ends = value - half, value + half
    if metric.best_at_zero:
        total = after.value + before.value
        value = abs(after.value) - abs(before.value)
        ends = _change_in_distance(ends, (total - halves[1], total + halves[1]))
    return bounded(value, ends, change_bounds(metric, before.bounds, after.bounds)), units


def _shared_units(base: pd.DataFrame, new: pd.DataFrame) -> Units:
    """If either run knows that the rows are dependent, they are so for both."""
    taken = [name for name in ("time", "group", "fold") if name in new and name not in base]
    if "group" in base and "group" in new and new["group"].nunique() < base["group"].nunique():
        taken.append("group")
    return Units.of(base.assign(**{name: new[name].array for name in taken}))


def one_case(metric: Metric, one: Statistic) -> float:
    """What one changed label moves the metric by. A handful of them must not look decisive."""
    return 1 / max(1.0, one.cases) if metric.needs == "labels" else 0.0


def change_bounds(metric: Metric, before: Ends, after: Ends) -> Ends:
    """The least and the most that a change can be, between scores that lie within these."""
    if metric.best_at_zero:
        before, after = _distances(before), _distances(after)
    return after[0] - before[1], after[1] - before[0]


def _distances(ends: Ends) -> Ends:
    """The least and the greatest distance from 0 between `ends`."""
    low, high = ends
    return max(low, -high, 0.0), max(-low, high)


def _change_in_distance(differences: Ends, totals: Ends) -> Ends:
    """The interval of |b| - |a|, from those of b - a and b + a.

    It is the smaller of the two in size, with the sign of their product. A bootstrap of it would
    fail near 0, where it has a corner.
    """
    if not math.isfinite(sum(differences) + sum(totals)):
        return math.nan, math.nan
    corners = [
        math.copysign(min(abs(difference), abs(total)), difference * total)
        for difference, total in product(differences, totals)
    ]
    return min(corners), max(corners)


def change_between(name: str, earlier: Estimate, later: Estimate) -> Estimate:
    """The change between two scores on different rows, from their own intervals.

    The distances to the ends add in squares (Zou and Donner's MOVER), which keeps their skew.
    """
    if earlier["value"] is None or later["value"] is None:
        return {"value": None, "low": None, "high": None}
    before, before_down, before_up = _reach(METRICS[name], earlier)
    after, after_down, after_up = _reach(METRICS[name], later)
    value = after - before
    ends = value - math.hypot(after_down, before_up), value + math.hypot(after_up, before_down)
    return bounded(value, ends, (-math.inf, math.inf))


def _reach(metric: Metric, score: Estimate) -> tuple[float, float, float]:
    """The value as changes count it, and how far its interval reaches down and up, or NaN."""
    value, low, high = score["value"], score.get("low"), score.get("high")
    assert value is not None
    if metric.best_at_zero:
        value = abs(value)
    if low is None or high is None:
        return value, math.nan, math.nan
    if metric.best_at_zero:
        low, high = _distances((low, high))
    return value, value - low, high - value


def identical(name: str, base: Predictions, new: Predictions) -> bool:
    """Whether the same model made both, as far as this metric can see."""
    sees_threshold = METRICS[name].needs in ("values", "labels")
    if sees_threshold and not np.array_equal(base.predicted, new.predicted):
        return False
    if base.probabilities is None or new.probabilities is None:
        return True
    return np.array_equal(base.probabilities, new.probabilities)


def verdict(name: str, change: Estimate, margin: float) -> Verdict:
    gains = _gains(name, change)
    if gains is None:
        return "inconclusive"
    least_gain, most_gain = gains
    if least_gain > margin:
        return "better"
    if most_gain < -margin:
        return "worse"
    # No ceiling on the gain: a change that may be much better must not fare worse than no change.
    return "equivalent" if least_gain >= -margin else "inconclusive"


def passing_margin(name: str, change: Estimate) -> float | None:
    """The smallest margin at which the verdict is `better` or `equivalent`, if any is."""
    gains = _gains(name, change)
    return None if gains is None else max(0.0, -gains[0])


def _gains(name: str, change: Estimate) -> Ends | None:
    """The least and the most that the change gains, or None if it has no interval."""
    low, high = change.get("low"), change.get("high")
    if low is None or high is None:
        return None
    return (low, high) if METRICS[name].higher_is_better else (-high, -low)
