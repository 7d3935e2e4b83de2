"""Findings that the predictions alone reveal."""

from collections.abc import Iterator

import numpy as np

from mlassess.advice import finding
from mlassess.assessment.comparison import difference, verdict
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.metrics import METRICS
from mlassess.record import Finding, Record, headline_part, metric_names

_IMBALANCED_FROM = 0.85  # the share of the commonest class
_OVERFITTING_GAP = 0.25  # of the baseline's squared error
_ENSEMBLE_KEEPS = 0.2  # of its training skill, at the least, on rows it has not seen
_SHIFT_FROM = 1.1  # the validation error over the out-of-bag one
_PART_NAMES = {"oob": "out-of-bag", "train": "training", "validation": "validation"}


def against_baseline(
    record: Record, model: Predictions, baseline: Predictions
) -> Iterator[Finding]:
    name = metric_names(record)[0]
    change, _ = difference(name, baseline, model)
    gain = change["value"]
    if gain is None or verdict(name, change, 0) == "better":
        return
    if change["low"] is None and gain * (1 if METRICS[name].higher_is_better else -1) > 0:
        return
    ours, theirs = statistic(name, model).value, statistic(name, baseline).value
    message = (
        f"The {_PART_NAMES[headline_part(record)]} {name} of {ours:.4g} is not clearly better "
        f"than the {theirs:.4g} of a baseline that ignores every feature."
    )
    yield finding("no-better-than-baseline", message, model=ours, baseline=theirs)


def imbalance(record: Record, scored: Predictions) -> Iterator[Finding]:
    if "accuracy" not in metric_names(record):
        return
    counts = np.bincount(scored.truth)
    share = float(counts.max() / counts.sum())
    if share >= _IMBALANCED_FROM:
        label = scored.classes[int(counts.argmax())]
        message = f'Accuracy flatters here: always answering "{label}" scores {share:.4g}.'
        yield finding("imbalance", message, label=label, share=share)


def _skill(predictions: Predictions, in_logs: bool) -> float | None:
    """The share of a constant guess's squared error that the predictions remove."""
    if not predictions.classes:
        return statistic("r2_log" if in_logs else "r2", predictions).value
    shares = np.bincount(predictions.truth) / len(predictions)
    if shares.max() == 1:
        return None
    if predictions.are_scores:
        return 1 - float(np.mean(predictions.truth != predictions.predicted) / (1 - shares.max()))
    brier = statistic("brier", predictions).value or 0.0
    return 1 - brier * (2 if len(predictions.classes) == 2 else 1) / float(1 - shares @ shares)


def overfitting(parts: dict[str, Predictions], in_logs: bool, ensemble: bool) -> Iterator[Finding]:
    skills = {part: _skill(predictions, in_logs) for part, predictions in parts.items()}
    train = skills.pop("train")
    held_out = {part: skill for part, skill in skills.items() if skill is not None}
    if train is None or not held_out:
        return
    # A shift lowers only the validation score, and few members only the out-of-bag one.
    part = max(held_out, key=lambda part: held_out[part])
    skill = held_out[part]
    # Deep trees memorise their rows by design; an ensemble is at fault only if little else is left.
    if train - max(skill, 0) < _OVERFITTING_GAP or (ensemble and skill > _ENSEMBLE_KEEPS * train):
        return
    message = (
        f"The model removes {train:.0%} of the baseline's error on its training rows, but "
        f"{max(skill, 0):.0%} on the {_PART_NAMES[part]} rows."
    )
    if "oob" not in parts and "time" in parts["validation"].about:
        message += " With no out-of-bag score, a shift in time could be part of that."
    yield finding("overfitting", message, train=train, held_out=skill, part=part)


def time_shift(name: str, out_of_bag: Predictions, validation: Predictions) -> Iterator[Finding]:
    metric, later = METRICS[name], scores_with_intervals([name], validation)[0][name]
    earlier, value = statistic(name, out_of_bag).value, later["value"]
    best_case = later["high" if metric.higher_is_better else "low"]
    if earlier is None or value is None or best_case is None:
        return
    usual = metric.shortfall(earlier)
    if metric.shortfall(best_case) > usual and metric.shortfall(value) > _SHIFT_FROM * usual:
        message = (
            f"The {name} is {earlier:.4g} on unseen rows of the training period (out-of-bag), but "
            f"{value:.4g} on later ones: the data changes over time."
        )
        yield finding("time-shift", message, oob=earlier, validation=value)
