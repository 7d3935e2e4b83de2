"""Figures of a classifier's scores. Each takes several runs or classes, to share its axes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from mlassess.assessment import curves
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Values
from mlassess.record import Record
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, GUIDE, INK, ORANGE, PALE, SERIES, Chart, plot, short
from mlassess.reports.text import number

_POINTS = 300
_WEAKEST, _OTHERS = 3, 12
_LOSS_BINS, _SMALLEST_PROBABILITY = 10, float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Ranking:
    """One yes-or-no question, with a score and an answer for each row."""

    label: str | None  # None is drawn faintly, behind the rest
    positive: NDArray[np.bool_]
    scores: Values
    called: NDArray[np.bool_]

    @classmethod
    def of(cls, label: str | None, predictions: Predictions, code: int) -> "Ranking":
        assert predictions.probabilities is not None
        scores = predictions.probabilities[:, code]
        return cls(label, predictions.truth == code, scores, predictions.predicted == code)

    @property
    def is_defined(self) -> bool:
        return bool(self.positive.any() and not self.positive.all())

    @cached_property
    def curve(self) -> curves.ThresholdCurve:
        return curves.thinned(curves.threshold_curve(self.positive, self.scores), _POINTS)


def class_rankings(predictions: Predictions) -> list[Ranking]:
    """The positive class; or of many, the weakest by F1 and an even choice of the others."""
    classes, truth, predicted = predictions.classes, predictions.truth, predictions.predicted
    if len(classes) == 2:
        return [Ranking.of(f"class {short(classes[1], 24)}", predictions, 1)]
    hits, actual, called = (
        np.bincount(codes, minlength=len(classes))
        for codes in (truth[truth == predicted], truth, predicted)
    )
    present = np.flatnonzero(actual)
    ranked = present[np.argsort(hits[present] / (actual + called)[present], kind="stable")]
    weakest, others = ranked[:_WEAKEST], ranked[_WEAKEST:]
    return [
        *(Ranking.of(f"class {short(classes[code], 14)}", predictions, code) for code in weakest),
        *(Ranking.of(None, predictions, code) for code in others[:: len(others) // _OTHERS + 1]),
    ]


def _styles(rankings: Sequence[Ranking]) -> Iterator[tuple[Ranking, dict[str, Any]]]:
    for at, ranking in enumerate(rankings):
        if ranking.label:
            yield ranking, {**SERIES[at], "label": ranking.label, "zorder": 3}
        else:
            first = rankings[at - 1].label is not None
            yield ranking, {"color": PALE, "linewidth": 1, "label": "others" if first else None}


def _mark(axes: Axes, x: float, y: float, style: dict[str, Any]) -> None:
    axes.plot(x, y, "o", color=style["color"], ms=8, markeredgecolor="white", zorder=4)


def ranking_charts(rankings: Sequence[Ranking], about: str) -> Iterator[Chart]:
    """ROC and precision-recall. The dots come from the predicted labels, so they fit the tables."""
    if not (rankings := [one for one in rankings if one.is_defined]):
        return
    roc, on_roc = plot("false positive rate", "recall (true positive rate)", 3.6)
    precise, on_precise = plot("recall", "precision", 3.6)
    for ranking, style in _styles(rankings):
        curve, positive, called = ranking.curve, ranking.positive, ranking.called
        recall, precision = np.append(0, curve.recall), curve.precision
        on_roc.plot(np.append(0, curve.false_positive_rate), recall, **style)
        on_precise.step(recall, np.append(precision[0], precision), where="pre", **style)
        if ranking.label:
            _mark(on_roc, called[~positive].mean(), called[positive].mean(), style)
            if called.any():
                _mark(on_precise, called[positive].mean(), positive[called].mean(), style)
    on_roc.plot([0, 1], [0, 1], **GUIDE, label="chance")
    if len(shares := {float(one.positive.mean()) for one in rankings}) == 1:
        on_precise.axhline(shares.pop(), **GUIDE, label="chance")
    for figure, axes in ((roc, on_roc), (precise, on_precise)):
        drawing.unit_square(axes)
        drawing.legend(figure, 2 if max(len(one.label or "") for one in rankings) > 12 else 3)
    caption = f"{about} A dot marks the labels that were predicted."
    yield Chart("roc", "ROC curve", caption, roc)
    yield Chart("precision-recall", "Precision against recall", caption, precise)


def threshold_in_use(record: Record, predictions: Predictions) -> float | None:
    """None for another tool's labels that do not follow from its probabilities at one half."""
    if "threshold" in record:
        return record["threshold"]["value"]
    assert predictions.probabilities is not None
    scores = predictions.probabilities[:, 1]
    return 0.5 if ((predictions.predicted == (scores > 0.5)) | (scores == 0.5)).all() else None


def threshold_chart(record: Record, predictions: Predictions, ranking: Ranking) -> Chart:
    what = "score" if predictions.are_scores else "probability"
    figure, axes = plot(f"threshold on the {what} of {ranking.label}", "precision or recall", 3.6)
    curve = ranking.curve
    for name, values, style in (
        ("precision", curve.precision, SERIES[0]),
        ("recall", curve.recall, SERIES[1]),
    ):
        # A threshold between two scores acts as the higher one does.
        levels = np.append(curve.thresholds, 0)
        axes.step(levels, np.append(values, values[-1]), where="post", label=name, **style)
    caption = "The labels were given with the predictions, so no threshold is marked."
    if (threshold := threshold_in_use(record, predictions)) is not None:
        axes.axvline(threshold, color=INK, linewidth=1, label=f"threshold {threshold:.3g}")
        chosen = record["threshold"]["chosen"] if "threshold" in record else "the default"
        caption = f"The threshold is {number(threshold)}, {chosen}."
    if "threshold" in record and "folds" in record["threshold"]:
        axes.vlines(record["threshold"]["folds"], 0, 1, **GUIDE)
        caption += " Each fold's rows were labelled at that fold's own, dashed."
    drawing.unit_square(axes)
    drawing.legend(figure)
    return Chart("threshold", "Precision and recall at each threshold", caption, figure)


def has_probabilities(predictions: Predictions) -> bool:
    return predictions.probabilities is not None and not predictions.are_scores


def _calibration(predictions: Predictions) -> curves.Calibration:
    probabilities = predictions.probabilities
    assert probabilities is not None
    if len(predictions.classes) == 2:
        return curves.calibration(predictions.truth == 1, probabilities[:, 1])
    right = probabilities.argmax(axis=1) == predictions.truth
    return curves.calibration(right, probabilities.max(axis=1))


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
    drawing.legend(figure, 2)
    caption = (
        "Rows in ten bins of probability; a larger dot holds more. Above the diagonal the "
        "probabilities are too low, and below it too high."
    )
    return Chart("calibration", "Calibration", caption, figure)


def loss_chart(predictions: Predictions) -> Chart:
    assert predictions.probabilities is not None
    given = predictions.probabilities[np.arange(len(predictions)), predictions.truth]
    losses = -np.log(np.clip(given, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY))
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
        ("of the rows", None, -0.02, BLUE),
        ("of the log loss", losses, 0.02, ORANGE),
    ):
        totals = np.bincount(bin_of, weights, _LOSS_BINS)
        below.bar(middles + shift, totals / totals.sum(), 0.04, color=colour, label=label)
    below.set_xlim(0, 1)
    drawing.as_shares(below.yaxis)
    drawing.legend(figure)
    poor = given < 0.5
    caption = (
        f"Log loss punishes confident mistakes. The {poor.mean():.1%} of rows whose true class "
        f"got under one half make {losses[poor].sum() / losses.sum():.1%} of it."
    )
    return Chart("loss", "The loss against the predicted probability", caption, figure)
