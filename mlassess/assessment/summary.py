"""The scores in a run's record: of each part and fold, of the baseline, and by class."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mlassess.array_types import Floats
from mlassess.assessment.intervals import bare_scores, scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic, values
from mlassess.assessment.thresholds import expected_cost
from mlassess.config.schema import ThresholdRule
from mlassess.metrics import METRICS
from mlassess.record import ClassReport, ClassScores, QuantileShares, ScoreFields, Scores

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
        fields["metrics"]["baseline"] = {
            name: {"value": statistic(name, guesses(name, baseline)).value} for name in names
        }
    for part, predictions in parts.items():
        if part in ("validation", "test"):
            fields["metrics"][part], method = scores_with_intervals(names, predictions)
            fields.setdefault("intervals", {})[part] = method
        else:
            fields["metrics"][part] = bare_scores(names, predictions)
        if part == "validation" and "fold" in predictions.about:
            folds = fields["folds"] = _scores_by_fold(names, predictions)
            fields["fold_summary"] = {name: _summary(name, folds) for name in names}
        if not predictions.weights.any():
            continue
        if predictions.classes:
            fields.setdefault("class_reports", {})[part] = class_report(predictions)
        if rule and rule.costs:
            fields.setdefault("costs", {})[part] = expected_cost(rule.costs, predictions)
        if predictions.quantile:
            fields.setdefault("quantile_shares", {})[part] = _quantile_shares(predictions)
    return fields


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


def class_report(predictions: Predictions) -> ClassReport:
    """Of the classes that are true or predicted somewhere. In averages, undefined counts as 0.

    The scores follow the rows' weights. The support and the confusion matrix count rows.
    """
    n_classes = len(predictions.classes)
    cells = predictions.truth.astype(np.intp) * n_classes + predictions.predicted
    counts = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
    weighted = np.bincount(cells, predictions.weights, n_classes**2).reshape(counts.shape)
    shown = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1) + (n_classes == 2))
    counts, weighted = counts[np.ix_(shown, shown)], weighted[np.ix_(shown, shown)]

    hits, actual, called = weighted.diagonal(), weighted.sum(axis=1), weighted.sum(axis=0)
    with np.errstate(invalid="ignore"):
        scores = np.column_stack([hits / called, hits / actual, 2 * hits / (actual + called)])
    macro = np.average(np.nan_to_num(scores), axis=0, weights=actual + called > 0)
    by_size = np.average(np.nan_to_num(scores), axis=0, weights=actual)
    return {
        "per_class": [
            _line(predictions.classes[code], of_class, int(rows))
            for code, of_class, rows in zip(shown, scores, counts.sum(axis=1), strict=True)
        ],
        "accuracy": float(hits.sum() / actual.sum()),
        "macro": _line("macro avg", macro, len(predictions)),
        "weighted": _line("weighted avg", by_size, len(predictions)),
        "confusion_matrix": counts.tolist(),
    }


def _line(label: str, scores: Floats, rows: int) -> ClassScores:
    precision, recall, f1 = (None if np.isnan(score) else float(score) for score in scores)
    return {"label": label, "precision": precision, "recall": recall, "f1": f1, "support": rows}


def decision_rates(predictions: Predictions) -> Scores:
    """The share called positive: of all rows, of the negative ones, and of the positive ones."""
    everyone = np.ones_like(predictions.truth)
    among = {
        "positive_rate": everyone,
        "false_positive_rate": predictions.truth == 0,
        "recall": predictions.truth == 1,
    }
    rates: Scores = {}
    for name, rows in among.items():
        rates[name] = {"value": None, "low": None, "high": None}
        if predictions.weights[np.flatnonzero(rows)].any():
            # Were every row positive, the share called so would be the accuracy.
            own = replace(predictions, truth=everyone).take(np.flatnonzero(rows))
            rates[name] = scores_with_intervals(["accuracy"], own)[0]["accuracy"]
    return rates
