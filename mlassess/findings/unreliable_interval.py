"""`unreliable-interval`: on these rows, a 95% interval holds the truth less often than that."""

import numpy as np

from mlassess.advice import finding
from mlassess.assessment.intervals import level_swings, tails
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units
from mlassess.assessment.statistics import statistic
from mlassess.assessment.variance import swings_in
from mlassess.metrics import METRICS
from mlassess.record import Finding

_CODE = "unreliable-interval"
_FEWEST_UNITS = 12
_FEWEST_BLOCKS = 5
_FEWEST_OF_A_CLASS = 10
_SLOW_SWINGS = 2.5  # times the variance that the blocks show
_EVIDENT = 0.99
_HEAVY_TAILS = 20  # degrees of freedom, by the kurtosis
_HEAVY_FOR_ITS_SIZE = 0.06  # of the units; the squares of normal errors keep 0.2


def unreliable_interval(name: str, scored: Predictions) -> Finding | None:
    """Raised for the first cause found: few units, slow swings in time, or heavy tails."""
    units, one = Units.of(scored.about), statistic(name, scored)
    if one.value is None:
        return None
    opening = f"The interval of {name} may be too narrow:"

    if "time" in scored.about and not units.stretches:
        message = f"{opening} all its rows are of one time, so it cannot show how others differ."
        advice = "Score rows of several times, or give split.column a finer time."
        return finding(_CODE, message, advice=advice, cause="few", units=1.0)

    if scored.classes and (count := _fewest_of_a_class(name, scored)) < _FEWEST_OF_A_CLASS:
        message = f"{opening} the rarest class has only {count} of the rows."
        advice = "Validate on more of them, with split.folds or more data."
        return finding(_CODE, message, advice=advice, cause="few", units=float(count))

    # A forecast is for these very series, however few they are.
    for some in filter(None, (units, None if "step" in scored.about else units.groups)):
        if round(some.effective) < (_FEWEST_BLOCKS if some.stretches else _FEWEST_UNITS):
            message = f"{opening} it rests on few {some.noun} ({some.count:,})"
            if round(some.effective) < some.count:
                message += f", so uneven that they count as {some.effective:.0f}"
            advice = "Validate on more of them, with split.folds or a larger split.validation."
            return finding(_CODE, f"{message}.", advice=advice, cause="few", units=some.effective)

    slowest = max(level_swings(scored, units), swings_in({one: 1}, units))
    if slowest.inflation > _SLOW_SWINGS and slowest.chance > _EVIDENT:
        message = (
            f"{opening} the rows swing so slowly over time that the period holds only a few "
            "swings. It has been widened for those, but cannot allow for slower ones."
        )
        advice = "Validate on a longer period, with split.folds or a larger split.validation."
        return finding(_CODE, message, advice=advice, cause="swings", inflation=slowest.inflation)

    if METRICS[name].scale != "share":
        freedom = tails(one, units).freedom
        if freedom < min(_HEAVY_TAILS, _HEAVY_FOR_ITS_SIZE * units.count):
            message = (
                f"{opening} a few of the {units.count:,} {units.noun} have errors so large that "
                "they decide it, and other rows may hold larger ones."
            )
            advice = (
                "Check the worst rows for mistakes in the data, or judge by a metric that they "
                f"sway less, such as {'brier' if scored.classes else 'mae or rmsle'}."
            )
            return finding(_CODE, message, advice=advice, cause="tails", freedom=freedom)
    return None


def _fewest_of_a_class(name: str, scored: Predictions) -> int:
    """Of several classes, a rare one hardly moves a metric that counts all rows alike."""
    counts = np.unique(scored.truth, return_counts=True)[1]
    by_class = METRICS[name].scale == "share" and not METRICS[name].flattered_by_imbalance
    return int(counts.min()) if len(counts) == 2 or by_class else len(scored)
