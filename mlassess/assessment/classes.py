"""The per-class table, the confusion matrix and the rates of positive decisions."""

from dataclasses import replace

import numpy as np

from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Values
from mlassess.record import ClassReport, ClassScores, Scores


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


def _line(label: str, scores: Values, rows: int) -> ClassScores:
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
