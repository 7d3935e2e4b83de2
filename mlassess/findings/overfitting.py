"""`overfitting`: the model does far better on its training rows than on others."""

from collections.abc import Mapping

import numpy as np

from mlassess.advice import finding
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.findings.baseline import PART_NAMES
from mlassess.record import Finding

_GAP = 0.25  # of the baseline's squared error
_ENSEMBLE_KEEPS = 0.2  # of its training skill, at the least, on rows it has not seen


def overfitting(parts: Mapping[str, Predictions], in_logs: bool, ensemble: bool) -> Finding | None:
    if "train" not in parts:
        return None
    train = _skill(parts["train"], in_logs)
    skills = {part: _skill(parts[part], in_logs) for part in ("oob", "validation") if part in parts}
    held_out = {part: skill for part, skill in skills.items() if skill is not None}
    if train is None or not held_out:
        return None
    # A shift lowers only the validation score, and few members only the out-of-bag one.
    part = max(held_out, key=lambda part: held_out[part])
    skill = held_out[part]
    if train - max(skill, 0) < _GAP:
        return None
    # Deep trees memorise their rows by design; an ensemble is at fault only if little else is left.
    if ensemble and skill > _ENSEMBLE_KEEPS * train:
        return None
    message = (
        f"The model removes {train:.0%} of the baseline's error on its training rows, but "
        f"{max(skill, 0):.0%} on the {PART_NAMES[part]} rows."
    )
    if "oob" not in parts and "time" in parts["validation"].about:
        message += " With no out-of-bag score, a shift in time could be part of that."
    return finding("overfitting", message, train=train, held_out=skill, part=part)


def _skill(predictions: Predictions, in_logs: bool) -> float | None:
    """The share of a constant guess's squared error that the predictions remove."""
    if not predictions.classes:
        return statistic("r2_log" if in_logs else "r2", predictions).value
    totals = np.bincount(predictions.truth, predictions.weights)
    if np.count_nonzero(totals) < 2:
        return None
    shares = totals / totals.sum()
    if predictions.are_scores or predictions.probabilities is None:
        wrong = predictions.truth != predictions.predicted
        error, of_a_guess = np.average(wrong, weights=predictions.weights), 1 - shares.max()
    else:
        halved = len(predictions.classes) == 2
        error = (statistic("brier", predictions).value or 0.0) * (2 if halved else 1)
        of_a_guess = 1 - shares @ shares
    return float(1 - error / of_a_guess)
