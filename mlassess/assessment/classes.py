"""The per-class table and the confusion matrix."""

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.record import ClassReport, ClassScores


def class_report(predictions: Predictions) -> ClassReport:
    """Of the classes that are true or predicted somewhere. In averages, undefined counts as 0."""
    k = len(predictions.classes)
    cells = predictions.truth.astype(np.intp) * k + predictions.predicted
    confusion = np.bincount(cells, minlength=k * k).reshape(k, k)
    shown = np.flatnonzero(confusion.sum(axis=0) + confusion.sum(axis=1) + (k == 2))
    confusion = confusion[np.ix_(shown, shown)]
    hits, support, called = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    with np.errstate(invalid="ignore"):
        table = np.column_stack([hits / called, hits / support, 2 * hits / (support + called)])

    def line(label: str, scores: list[float], rows: int) -> ClassScores:
        precision, recall, f1 = (None if np.isnan(score) else float(score) for score in scores)
        return {"label": label, "precision": precision, "recall": recall, "f1": f1, "support": rows}

    def average(label: str, weights: list[int]) -> ClassScores:
        return line(label, np.average(np.nan_to_num(table), 0, weights).tolist(), len(predictions))

    return {
        "per_class": [
            line(predictions.classes[code], scores, int(rows))
            for code, scores, rows in zip(shown, table, support, strict=True)
        ],
        "accuracy": float(hits.sum() / len(predictions)),
        "macro": average("macro avg", (support + called > 0).tolist()),
        "weighted": average("weighted avg", support.tolist()),
        "confusion_matrix": confusion.tolist(),
    }
