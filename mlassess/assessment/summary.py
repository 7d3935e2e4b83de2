"""The scores in a run's record, from its predictions."""

import statistics
from collections.abc import Sequence

import numpy as np

from mlassess.assessment.classes import class_report
from mlassess.assessment.intervals import bare_scores, scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import values
from mlassess.record import Record


def add_scores(record: Record, names: Sequence[str], parts: dict[str, Predictions]) -> None:
    """Score each part into `record`. Rows that were held out get intervals."""
    for part, predictions in parts.items():
        if part in ("validation", "test"):
            scores, method = scores_with_intervals(names, predictions)
            record.setdefault("intervals", {})[part] = method
        else:
            scores = bare_scores(names, predictions)
        record.setdefault("metrics", {})[part] = scores
        if predictions.classes and part != "baseline":
            record.setdefault("class_reports", {})[part] = class_report(predictions)
        if part == "validation" and "fold" in predictions.about:
            _add_folds(record, names, predictions)


def _add_folds(record: Record, names: Sequence[str], pooled: Predictions) -> None:
    fold = pooled.about["fold"].to_numpy()
    folds = [values(names, pooled.take(np.flatnonzero(fold == one))) for one in np.unique(fold)]
    record["folds"], record["fold_summary"] = folds, {}
    for name in names:
        defined = [value for scores in folds if (value := scores[name]) is not None]
        record["fold_summary"][name] = {
            "mean": statistics.fmean(defined) if defined else None,
            "sd": statistics.stdev(defined) if len(defined) > 1 else None,
        }
