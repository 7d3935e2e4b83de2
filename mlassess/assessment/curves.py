"""The numbers behind the ROC, precision-recall, threshold and calibration plots."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlassess.array_types import Array, Codes, Floats, Indices, Mask
from mlassess.assessment.predictions import Predictions
from mlassess.record import Gain

_PICKED = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5)  # the shares of rows in a table of gains


class ThresholdCurve(NamedTuple):
    """At each distinct score, highest first: the result of calling it and all above it positive."""

    thresholds: Floats
    precision: Floats
    recall: Floats
    false_positive_rate: Floats
    picked: Floats  # the share of all rows


def threshold_curve(
    positive: Mask, scores: Floats, weights: Floats | None = None
) -> ThresholdCurve:
    """All three are (rows,). The rows that have weight must hold both kinds."""
    weights = np.ones(len(scores)) if weights is None else weights
    counted = weights > 0
    levels, level = np.unique(scores[counted], return_inverse=True)
    hits = np.cumsum(np.bincount(level, (weights * positive)[counted])[::-1])
    called = np.cumsum(np.bincount(level, weights[counted])[::-1])
    alarms = called - hits
    rates = hits / called, hits / hits[-1], alarms / alarms[-1], called / called[-1]
    return ThresholdCurve(levels[::-1], *rates)


def gains(predictions: Predictions) -> list[Gain]:
    """At thresholds that pick set shares of the rows, or more where scores tie. For two classes."""
    positive, weights = predictions.truth == 1, predictions.weights
    is_defined = len(predictions.classes) == 2 and len(set(positive[weights > 0])) == 2
    if not is_defined or predictions.probabilities is None:
        return []
    curve = threshold_curve(positive, predictions.probabilities[:, 1], weights)
    return [
        {
            "threshold": float(curve.thresholds[at]),
            "picked": float(curve.picked[at]),
            "recall": float(curve.recall[at]),
            "precision": float(curve.precision[at]),
            "lift": float(curve.recall[at] / curve.picked[at]),
        }
        for at in np.unique(np.searchsorted(curve.picked, _PICKED))
    ]


def along_path(coordinates: Sequence[Floats], most: int) -> Indices:
    """About `most` of the points, evenly spaced along their path, with both ends of any jump."""
    if len(coordinates[0]) <= most:
        return np.arange(len(coordinates[0]))
    steps = np.abs(np.diff(np.array(coordinates))).sum(axis=0)
    travelled = np.append(0, steps.cumsum())
    spaced = np.searchsorted(travelled, np.linspace(0, travelled[-1], most))
    return np.union1d(spaced, np.flatnonzero(steps > 2 * travelled[-1] / most))


def thinned(curve: ThresholdCurve, most: int) -> ThresholdCurve:
    kept = along_path(curve, most)
    return ThresholdCurve(*(values[kept] for values in curve))


class CalibrationCurve(NamedTuple):
    """For each bin that holds a row."""

    predicted: Floats  # the mean probability
    observed: Floats  # the share of rows for which it came true
    rows: Array


def probability_bins(probabilities: Floats, bins: int) -> Codes:
    """Bins of equal width; a probability on an edge falls in the lower one."""
    return np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], probabilities)


def calibration(
    came_true: Mask,
    probabilities: Floats,
    bins: int = 10,
    weights: Floats | None = None,
) -> CalibrationCurve:
    """The weighted means of `probabilities` and `came_true`, both (rows,), in each bin."""
    weights = np.ones(len(probabilities)) if weights is None else weights
    bin_of = probability_bins(probabilities, bins)
    totals = np.bincount(bin_of, weights)
    filled = totals > 0
    predicted = np.bincount(bin_of, weights * probabilities)[filled] / totals[filled]
    observed = np.bincount(bin_of, weights * came_true)[filled] / totals[filled]
    return CalibrationCurve(predicted, observed, np.bincount(bin_of)[filled])
