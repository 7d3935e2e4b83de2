"""Figures of a classifier's probabilities: the threshold, calibration and the loss."""

import numpy as np

from mlassess.assessment import curves
from mlassess.assessment.predictions import Predictions
from mlassess.record import Record
from mlassess.reports.html import drawing
from mlassess.reports.html.curves import OneVsRest
from mlassess.reports.html.drawing import BLUE, GUIDE, INK, ORANGE, SERIES, Chart, plot, short
from mlassess.reports.text import rounded, share

_POINTS = 500
_LOSS_BINS, _SMALLEST_PROBABILITY = 10, float(np.finfo(np.float64).eps)


def threshold_in_use(record: Record, predictions: Predictions) -> float | None:
    """None for another tool's labels that do not follow from its probabilities at one half."""
    if "threshold" in record:
        return record["threshold"]["value"]
    assert predictions.probabilities is not None
    scores = predictions.probabilities[:, 1]
    return 0.5 if ((predictions.predicted == (scores > 0.5)) | (scores == 0.5)).all() else None


def threshold_chart(record: Record, predictions: Predictions, ranking: OneVsRest) -> Chart:
    what = "score" if predictions.are_scores else "probability"
    figure, axes = plot(f"threshold on the {what} of {ranking.label}", "precision or recall", 3.6)
    curve = curves.thinned(ranking.curve, _POINTS)
    for name, values, style in (
        ("precision", curve.precision, SERIES[0]),
        ("recall", curve.recall, SERIES[1]),
    ):
        # A threshold between two scores acts as the higher one does.
        levels = np.append(curve.thresholds, 0)
        axes.step(levels, np.append(values, values[-1]), where="post", label=name, **style)
    caption = "The labels were given with the predictions, so no threshold is marked."
    if (threshold := threshold_in_use(record, predictions)) is not None:
        axes.axvline(threshold, color=INK, linewidth=1, label=f"threshold {rounded(threshold)}")
        chosen = record["threshold"]["chosen"] if "threshold" in record else "the default"
        caption = f"The threshold is {rounded(threshold)}, {chosen}."
    if "threshold" in record and "folds" in record["threshold"]:
        axes.vlines(record["threshold"]["folds"], 0, 1, **GUIDE)
        caption += " Each fold's rows were labelled at that fold's own, dashed."
    drawing.unit_square(axes)
    return Chart("threshold", "Precision and recall at each threshold", caption, figure)


def gains_chart(ranking: OneVsRest) -> Chart:
    figure, axes = plot("rows picked, the likeliest first", f"caught of {ranking.label}", 3.6)
    curve = curves.thinned(ranking.curve, _POINTS)
    axes.plot(np.append(0, curve.picked), np.append(0, curve.recall), label="model", **SERIES[0])
    axes.plot([0, 1], [0, 1], **GUIDE, label="picking at random")
    drawing.unit_square(axes)
    for axis in (axes.xaxis, axes.yaxis):
        drawing.as_shares(axis)
    caption = "The share of the positive rows that is caught by acting on a share of all rows."
    return Chart("gains", "Gains", caption, figure)


def has_probabilities(predictions: Predictions) -> bool:
    return predictions.probabilities is not None and not predictions.are_scores


def _calibration(predictions: Predictions) -> curves.CalibrationCurve:
    probabilities = predictions.probabilities
    assert probabilities is not None
    weights = predictions.weights
    if len(predictions.classes) == 2:
        return curves.calibration(predictions.truth == 1, probabilities[:, 1], weights=weights)
    right = probabilities.argmax(axis=1) == predictions.truth
    return curves.calibration(right, probabilities.max(axis=1), weights=weights)


def calibration_chart(runs: dict[str, Predictions]) -> Chart:
    classes = next(iter(runs.values())).classes
    what = f"class {short(classes[1], 20)}" if len(classes) == 2 else "the likeliest class"
    figure, axes = plot(f"predicted probability of {what}", "share of rows in that class", 3.6)
    for (label, predictions), style in zip(runs.items(), SERIES, strict=False):
        predicted, observed, rows = _calibration(predictions)
        axes.plot(predicted, observed, label=label, **style)
        sizes = 8 + 130 * np.sqrt(rows / rows.sum())
        axes.scatter(predicted, observed, sizes, style["color"], zorder=3, clip_on=False)
    axes.plot([0, 1], [0, 1], **GUIDE, label="calibrated")
    drawing.unit_square(axes)
    caption = (
        "Rows in ten bins of probability; a larger dot holds more. Above the diagonal the "
        "probabilities are too low, and below it too high."
    )
    return Chart("calibration", "Calibration", caption, figure)


def loss_chart(predictions: Predictions) -> Chart:
    assert predictions.probabilities is not None
    given = predictions.probabilities[np.arange(len(predictions)), predictions.truth]
    losses = -np.log(np.clip(given, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))
    losses *= predictions.weights
    figure = drawing.blank(3.6)
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 3])
    drawing.labelled(above, "", "a row's loss")
    drawing.labelled(below, "probability given to the true class", "share")
    grid = np.geomspace(0.005, 1, 100)
    above.plot(grid, -np.log(grid), color=INK, linewidth=1.4)
    above.set(yticks=[0, 2, 4], ylim=(0, 5))
    bin_of = curves.probability_bins(given, _LOSS_BINS)
    middles = (np.arange(_LOSS_BINS) + 0.5) / _LOSS_BINS
    for label, weights, shift, colour in (
        ("of the rows", predictions.weights, -0.02, BLUE),
        ("of the log loss", losses, 0.02, ORANGE),
    ):
        totals = np.bincount(bin_of, weights, _LOSS_BINS)
        below.bar(middles + shift, totals / totals.sum(), 0.04, color=colour, label=label)
    below.set_xlim(0, 1)
    drawing.as_shares(below.yaxis)
    poor = given < 0.5
    poor_share = np.average(poor, weights=predictions.weights)
    caption = (
        f"Log loss punishes confident mistakes. The {share(poor_share)} of rows whose true class "
        f"got under one half make {share(losses[poor].sum() / losses.sum())} of it."
    )
    return Chart("loss", "The loss against the predicted probability", caption, figure)
