"""Is one set of predictions really better than another?"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.assessment.intervals import t_quantile
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units, resample
from mlassess.assessment.statistics import statistic
from mlassess.errors import UserError, listing, quote
from mlassess.metrics import METRICS
from mlassess.record import Estimate, SeedNoise, Verdict

_SAME_SPLIT = "Train both with the same dataset and split settings."


def pair(base: Predictions, new: Predictions) -> tuple[Predictions, Predictions]:
    """Both in BASE's order of rows and classes, or a UserError that says why they do not pair."""
    if bool(base.classes) != bool(new.classes):
        raise UserError(
            "one is a regression and the other a classification. Pick runs of one task."
        )
    key = "id" if "id" in base.about and "id" in new.about else "row"
    position = pd.Index(new.about[key]).get_indexer(base.about[key])
    if len(base) != len(new) or (position < 0).any():
        remedy = _SAME_SPLIT + (" For `score`, give --id." if key == "row" else "")
        raise UserError(
            f"their validation rows differ: {len(base):,} and {len(new):,} rows, of which "
            f"{(position >= 0).sum():,} match by {key}. {remedy}"
        )
    base, new = _with_same_classes(base, new.take(position))
    # Loose enough for true values that another tool wrote out as float32.
    differs = ~np.isclose(base.truth, new.truth, rtol=1e-7, atol=0)
    if differs.any():
        at = int(differs.argmax())
        first, second = (p.classes[p.truth[at]] if p.classes else p.truth[at] for p in (base, new))
        raise UserError(
            f"their true values differ in {differs.sum():,} rows, first at {key} "
            f"{quote(base.about[key][at])}: {quote(first)} and {quote(second)}. {_SAME_SPLIT}"
        )
    return base, new


def _with_same_classes(base: Predictions, new: Predictions) -> tuple[Predictions, Predictions]:
    if base.classes == new.classes:
        return base, new
    if len(base.classes) == 2 or len(new.classes) == 2:
        raise UserError(
            f"their classes differ: {listing(base.classes)} and {listing(new.classes)} (of two, "
            "the last is the positive one). Give both the same target and positive class."
        )
    classes = list(dict.fromkeys(base.classes + new.classes))

    def recoded(old: Predictions) -> Predictions:
        codes, probabilities = pd.Index(classes).get_indexer(old.classes), None
        if old.probabilities is not None:
            probabilities = np.zeros((len(old), len(classes)))
            probabilities[:, codes] = old.probabilities
        truth, predicted = codes[old.truth], codes[old.predicted]
        return replace(
            old, truth=truth, predicted=predicted, classes=classes, probabilities=probabilities
        )

    return recoded(base), recoded(new)


def difference(
    name: str, base: Predictions, new: Predictions, noises: Sequence[SeedNoise] = ()
) -> tuple[Estimate, Units]:
    """NEW minus BASE for paired predictions. Its variance is the rows' plus each seed's."""
    # If either run knows that the rows hang together, they do so for both.
    units = min(Units.of(base.about), Units.of(new.about), key=lambda units: units.count)
    before, after = statistic(name, base), statistic(name, new)
    if before.value is None or after.value is None:
        return {"value": None, "low": None, "high": None}, units
    if identical(name, base, new):
        return {"value": 0.0, "low": 0.0, "high": 0.0}, units
    value = after.value - before.value
    resampled = resample([before, after], units)
    parts = [(units.variance(resampled[1] - resampled[0]), units.degrees_of_freedom)]
    for noise in noises:
        if deviation := noise.get("sd", {}).get(name):
            parts.append((deviation**2, noise["count"] - 1))
    variance = sum(part for part, _ in parts)
    if not math.isfinite(variance):
        return {"value": value, "low": None, "high": None}, units
    half = 0.0
    if variance > 0:  # with Welch and Satterthwaite's degrees of freedom
        freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
        half = t_quantile(freedom) * math.sqrt(variance)
    if METRICS[name].needs == "labels":
        # One more row either way: a handful of changed rows must not look decisive.
        half += 1 / max(1.0, min(before.cases, after.cases))
    return {"value": value, "low": value - half, "high": value + half}, units


def identical(name: str, base: Predictions, new: Predictions) -> bool:
    """Whether the same model made both, as far as this metric can see."""
    sees_threshold = METRICS[name].needs in ("values", "labels")
    if sees_threshold and not np.array_equal(base.predicted, new.predicted):
        return False
    if base.probabilities is None or new.probabilities is None:
        return True
    return np.array_equal(base.probabilities, new.probabilities)


def verdict(name: str, change: Estimate, margin: float) -> Verdict:
    low, high = change["low"], change["high"]
    if low is None or high is None:
        return "inconclusive"
    least_gain, most_gain = (low, high) if METRICS[name].higher_is_better else (-high, -low)
    if least_gain > margin:
        return "better"
    if most_gain < -margin:
        return "worse"
    # No ceiling on the gain: a change that may be much better must not fare worse than no change.
    return "equivalent" if least_gain >= -margin else "inconclusive"
