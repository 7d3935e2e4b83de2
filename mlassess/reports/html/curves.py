"""ROC and precision-recall curves, of several runs or classes on the same axes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlassess.array_types import Floats, Mask
from mlassess.assessment import curves
from mlassess.assessment.predictions import Predictions
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import GUIDE, PALE, SERIES, Chart, plot, short

_POINTS, _FINE_POINTS = 250, 10_000
_ZOOMS = (0.02, 0.05, 0.1, 0.2, 0.3)
_WEAKEST, _OTHERS = 3, 12


@dataclass(frozen=True)
class OneVsRest:
    """One yes-or-no question, with a score and an answer for each row."""

    label: str | None  # None is drawn faintly, behind the rest
    positive: Mask
    scores: Floats
    called: Mask
    weights: Floats

    @classmethod
    def of(cls, label: str | None, predictions: Predictions, code: int) -> "OneVsRest":
        assert predictions.probabilities is not None
        scores = predictions.probabilities[:, code]
        positive, called = predictions.truth == code, predictions.predicted == code
        return cls(label, positive, scores, called, predictions.weights)

    @property
    def is_defined(self) -> bool:
        return bool(self.weights[self.positive].any() and self.weights[~self.positive].any())

    def share(self, of: Mask, among: Mask) -> float:
        """The weighted share of the rows `among` that are also in `of`."""
        return float(self.weights[of & among].sum() / self.weights[among].sum())

    @cached_property
    def curve(self) -> curves.ThresholdCurve:
        whole = curves.threshold_curve(self.positive, self.scores, self.weights)
        return curves.thinned(whole, _FINE_POINTS)


def class_rankings(predictions: Predictions) -> list[OneVsRest]:
    """The positive class; or of many, the weakest by F1 and an even choice of the others."""
    classes, truth, predicted = predictions.classes, predictions.truth, predictions.predicted
    if len(classes) == 2:
        return [OneVsRest.of(f"class {short(classes[1], 18)}", predictions, 1)]
    hits, actual, called = (
        np.bincount(codes, predictions.weights * counted, len(classes))
        for codes, counted in ((truth, truth == predicted), (truth, 1), (predicted, 1))
    )
    present = np.flatnonzero(actual)
    ranked = present[np.argsort(hits[present] / (actual + called)[present], kind="stable")]
    weakest, others = ranked[:_WEAKEST], ranked[_WEAKEST:]
    return [
        *(OneVsRest.of(f"class {short(classes[code], 14)}", predictions, code) for code in weakest),
        *(OneVsRest.of(None, predictions, code) for code in others[:: len(others) // _OTHERS + 1]),
    ]


def _styles(rankings: Sequence[OneVsRest]) -> Iterator[tuple[OneVsRest, dict[str, Any]]]:
    for at, ranking in enumerate(rankings):
        if ranking.label:
            yield ranking, {**SERIES[at], "label": ranking.label, "zorder": 3}
        else:
            first = rankings[at - 1].label is not None
            yield ranking, {"color": PALE, "linewidth": 1, "label": "others" if first else None}


class _Trace(NamedTuple):
    x: Floats
    y: Floats
    dot: tuple[float, float] | None  # from the predicted labels, so that it fits the tables
    style: dict[str, Any]


def _roc(ranking: OneVsRest, style: dict[str, Any]) -> _Trace:
    curve, positive, called = ranking.curve, ranking.positive, ranking.called
    dot = ranking.share(called, ~positive), ranking.share(called, positive)
    return _Trace(np.append(0, curve.false_positive_rate), np.append(0, curve.recall), dot, style)


def _precision_recall(ranking: OneVsRest, style: dict[str, Any]) -> _Trace:
    curve, positive, called = ranking.curve, ranking.positive, ranking.called
    dot = None
    if ranking.weights[called].any():
        dot = ranking.share(called, positive), ranking.share(positive, called)
    precision = np.append(curve.precision[0], curve.precision)
    return _Trace(np.append(0, curve.recall), precision, dot, {**style, "drawstyle": "steps-pre"})


def _draw(axes: Axes, traces: list[_Trace], corner: int, reach: float) -> None:
    """The part of each trace within `reach` of the perfect point, (corner, 1)."""
    for x, y, dot, style in traces:
        near = np.maximum(abs(x - corner), 1 - y) <= reach
        beside = np.convolve(near, np.ones(3))[1:-1] > 0  # so that the line runs off the edge
        x, y = x[beside], y[beside]
        kept = curves.along_path([x, y], _POINTS)
        axes.plot(x[kept], y[kept], **style)
        if dot and style["color"] != PALE:
            axes.plot(*dot, "o", color=style["color"], ms=8, markeredgecolor="white", zorder=4)


def _zoom(traces: list[_Trace], corner: int) -> float | None:
    """How much of the corner holds the named curves' bends, if they all hug it."""
    named = [trace for trace in traces if trace.style["color"] != PALE]
    bend = max(np.maximum(abs(x - corner), 1 - y).min() for x, y, _, _ in named)
    dots = max(
        (max(abs(one.dot[0] - corner), 1 - one.dot[1]) for one in named if one.dot), default=0
    )
    wanted = max(2 * bend, min(1.1 * dots, _ZOOMS[-1]))
    return next((zoom for zoom in _ZOOMS if zoom >= wanted), None) if bend else None


def _cornered(
    x: str, y: str, traces: list[_Trace], corner: int, chance: list[float] | None
) -> tuple[Figure, str]:
    """A good model's curves crowd into a corner, so that is enlarged in the room they leave."""
    figure, axes = plot(x, y, 3.9)
    _draw(axes, traces, corner, 1)
    if chance:
        axes.plot([0, 1], chance, **GUIDE, label="chance")
    drawing.unit_square(axes)
    if (zoom := _zoom(traces, corner)) is None:
        return figure, ""
    inset = axes.inset_axes((0.17 if corner else 0.42, 0.22, 0.55, 0.52))
    _draw(inset, traces, corner, zoom)
    left, pad = corner * (1 - zoom), zoom / 25
    xticks, yticks = (np.linspace(start, start + zoom, 3) for start in (left, 1 - zoom))
    inset.set_xticks(xticks, drawing.amounts(xticks), fontsize=9)
    inset.set_yticks(yticks, drawing.amounts(yticks), fontsize=9)
    inset.set(xlim=(left - pad, left + zoom + pad), ylim=(1 - zoom - pad, 1 + pad))
    inset.spines[:].set_visible(True)
    axes.grid(visible=False)
    return figure, " The inset enlarges the corner."


def ranking_charts(rankings: Sequence[OneVsRest], about: str) -> Iterator[Chart]:
    """The ROC curve and the precision-recall curve."""
    rankings = [one for one in rankings if one.is_defined]
    if not any(one.label for one in rankings):
        return
    styled = list(_styles(rankings))
    caption = f"{about} A dot marks where the predicted labels fall."
    traces = [_roc(*one) for one in styled]
    figure, more = _cornered(
        "false positive rate", "recall (true positive rate)", traces, 0, [0, 1]
    )
    yield Chart("roc", "ROC curve", caption + more, figure)

    shares = {float(np.average(one.positive, weights=one.weights)) for one in rankings}
    chance = [*shares, *shares] if len(shares) == 1 else None
    traces = [_precision_recall(*one) for one in styled]
    figure, more = _cornered("recall", "precision", traces, 1, chance)
    yield Chart("precision-recall", "Precision against recall", caption + more, figure)
