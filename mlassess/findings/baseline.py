"""`no-better-than-baseline`: the model cannot be told from a guess."""

from mlassess.advice import finding
from mlassess.assessment.comparison import difference, verdict
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.metrics import METRICS
from mlassess.record import Finding

PART_NAMES = {"oob": "out-of-bag", "train": "training", "validation": "validation"}


def no_better_than_baseline(
    name: str, part: str, model: Predictions, baseline: Predictions
) -> Finding | None:
    """Raised unless `compare` would call the model better than the baseline on the same rows."""
    ours, theirs = statistic(name, model).value, statistic(name, baseline).value
    if ours is None or theirs is None:
        return None
    change, _ = difference(name, baseline, model)
    if verdict(name, change, 0) == "better":
        return None
    if change["low"] is None and METRICS[name].badness(ours) < METRICS[name].badness(theirs):
        return None  # with no interval, there is only the score to go by
    message = (
        f"The {PART_NAMES[part]} {name} of {ours:.4g} is not clearly better "
        f"than the {theirs:.4g} of a baseline that ignores every feature."
    )
    return finding("no-better-than-baseline", message, model=ours, baseline=theirs)
