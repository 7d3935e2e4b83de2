"""The scores in a run's record, from its predictions."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlassess.assessment.classes import class_report
from mlassess.assessment.intervals import bare_scores, scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic, values
from mlassess.assessment.thresholds import expected_cost
from mlassess.config.schema import ThresholdRule
from mlassess.metrics import METRICS
from mlassess.record import QuantileShares, ScoreFields, Scores

Baseline = Callable[[str], Predictions]  # for a metric, the guesses of a model without features
_ByName = dict[str, float | None]


def score_parts(
    names: Sequence[str],
    parts: Mapping[str, Predictions],
    baseline: Baseline | None = None,
    rule: ThresholdRule | None = None,
) -> ScoreFields:
    """Score the baseline and each part. Rows that were held out get intervals."""
    fields: ScoreFields = {"metrics": {}}
    if baseline:
        fields["metrics"]["baseline"] = baseline_scores(names, baseline)
    for part, predictions in parts.items():
        if part in ("validation", "test"):
            fields["metrics"][part], method = scores_with_intervals(names, predictions)
            fields.setdefault("intervals", {})[part] = method
        else:
            fields["metrics"][part] = bare_scores(names, predictions)
        if predictions.classes and part != "baseline" and predictions.weights.any():
            fields.setdefault("class_reports", {})[part] = class_report(predictions)
        if rule and rule.costs and predictions.weights.any():
            fields.setdefault("costs", {})[part] = expected_cost(rule.costs, predictions)
        if predictions.quantile and predictions.weights.any():
            fields.setdefault("quantile_shares", {})[part] = _quantile_shares(predictions)
        if part == "validation" and "fold" in predictions.about:
            folds = _scores_by_fold(names, predictions)
            fields["folds"] = folds
            fields["fold_summary"] = {name: _summary(name, folds) for name in names}
    return fields


def baseline_scores(names: Sequence[str], baseline: Baseline) -> Scores:
    return {name: {"value": statistic(name, guesses(name, baseline)).value} for name in names}


def guesses(name: str, baseline: Baseline) -> Predictions:
    """The baseline's predictions as the metric is to see them.

    Each fold has its own constant, which is lowest where the fold took the most positives out of
    training. Ranked together they would score below chance, so for ranking all rows are tied.
    """
    predictions = baseline(name)
    if METRICS[name].needs != "scores" and not METRICS[name].ranks_values:
        return predictions
    if not predictions.classes:
        return predictions.guessing(np.ones(1))
    n_classes = len(predictions.classes)
    tied = np.broadcast_to(1 / n_classes, (len(predictions), n_classes))
    return replace(predictions, probabilities=tied)


def _quantile_shares(scored: Predictions) -> QuantileShares:
    assert scored.quantile
    below = np.average(scored.truth < scored.predicted, weights=scored.weights)
    equal = np.average(scored.truth == scored.predicted, weights=scored.weights)
    return {"quantile": scored.quantile, "below": float(below), "equal": float(equal)}


def _scores_by_fold(names: Sequence[str], pooled: Predictions) -> list[_ByName]:
    fold = pooled.about["fold"].to_numpy()
    return [values(names, pooled.take(np.flatnonzero(fold == one))) for one in np.unique(fold)]


def _summary(name: str, folds: list[_ByName]) -> _ByName:
    defined = [value for scores in folds if (value := scores[name]) is not None]
    return {
        "mean": statistics.fmean(defined) if defined else None,
        "sd": statistics.stdev(defined) if len(defined) > 1 else None,
    }
