"""`time-shift`: later rows are harder than unseen rows of the training period."""

from collections.abc import Sequence

from mlassess.advice import finding
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.errors import listing
from mlassess.metrics import METRICS
from mlassess.record import Finding

_SHIFT_FROM = 1.1  # the validation error over the out-of-bag one


def time_shift(
    name: str, out_of_bag: Predictions, validation: Predictions, drifting: Sequence[str]
) -> Finding | None:
    """Both predictions are one model's. `drifting` names the columns that differ between them."""
    metric = METRICS[name]
    earlier = statistic(name, out_of_bag).value
    scores, _ = scores_with_intervals([name], validation)
    later = scores[name]["value"]
    best_case = scores[name]["high" if metric.higher_is_better else "low"]
    if earlier is None or later is None or best_case is None:
        return None
    usual = metric.shortfall(earlier)
    if metric.shortfall(best_case) <= usual or metric.shortfall(later) <= _SHIFT_FROM * usual:
        return None
    message = (
        f"The {name} is {earlier:.4g} on unseen rows of the training period (out-of-bag), but "
        f"{later:.4g} on later ones: the data changes over time."
    )
    advice = None
    if drifting:
        advice = (
            "Trust validation over out-of-bag. Try the columns that drift in dataset.drop: "
            f"{listing(drifting)}."
        )
    return finding("time-shift", message, advice=advice, oob=earlier, validation=later)
