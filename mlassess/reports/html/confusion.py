"""The confusion matrix, legible for any number of classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mlassess.array_types import Array
from mlassess.record import ClassReport
from mlassess.reports.html.drawing import BLUES, INK, ORANGES, Chart, blank, name_ticks, short
from mlassess.reports.text import share

_MOST_NAMED, _TICKS, _MOST_CELLS, _SHADES = 10, 10, 125, 40
_SHADING = (
    "Blue is right and orange is wrong. Both grow with the share of the true class; the "
    "strongest orange is the likeliest mistake."
)


def confusion_charts(report: ClassReport, part: str, remark: str) -> Iterator[Chart]:
    """The whole matrix and, of many classes, the most confused. `remark` ends the caption."""
    labels = [one["label"] for one in report["per_class"]]
    counts = np.array(report["confusion_matrix"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    name, title = f"confusion-{part}", f"Confusion matrix of the {part} rows"
    if len(labels) <= _MOST_NAMED:
        yield Chart(name, title, _SHADING + remark, _counted(counts, shares, labels))
        return
    ticks = np.linspace(0, len(labels) - 1, _TICKS).round().astype(int)
    figure, _ = _shaded(shares, ticks, [labels[at] for at in ticks])
    caption = f"All {len(labels):,} classes, of which some are named. {_SHADING}{remark}"
    yield Chart(name, title, caption, figure)
    if worst := _most_confused(counts):
        cells = np.ix_(worst, worst)
        figure = _counted(counts[cells], shares[cells], [labels[at] for at in worst])
        caption = "The same matrix, cut down to the classes of the commonest mistakes."
        yield Chart(f"{name}-worst", "The most confused classes", caption, figure)


def _most_confused(counts: Array) -> list[int]:
    mistakes = (counts - np.diag(counts.diagonal())).ravel()
    commonest = np.argsort(-mistakes, kind="stable")[: np.count_nonzero(mistakes)]
    pairs = np.column_stack(np.divmod(commonest[: _MOST_NAMED**2], len(counts)))
    return list(dict.fromkeys(pairs.ravel().tolist()))[:_MOST_NAMED]


def _darkness(shares: Array) -> Array:
    right = np.eye(len(shares), dtype=bool)
    return np.where(right, shares, shares / (shares[~right].max(initial=0) or 1))


def _pooled(darkness: Array) -> Array:
    """With more classes than can be seen, neighbours share a cell, which shows their darkest."""
    cells = min(len(darkness), _MOST_CELLS)
    starts = np.arange(cells) * len(darkness) // cells
    return np.maximum.reduceat(np.maximum.reduceat(darkness, starts), starts, axis=1)


def _shaded(shares: Array, ticks: Any, labels: list[str]) -> tuple[Figure, Axes]:
    darkness = _pooled(_darkness(shares))
    right = np.eye(len(darkness), dtype=bool)[..., None]
    # Few shades, so that a large matrix makes a small picture.
    shades = np.ceil(darkness * _SHADES) / _SHADES
    colours = np.where(right, BLUES(0.8 * shades), ORANGES(shades))
    colours[darkness == 0] = 1
    far = len(shares) - 0.5
    figure = blank(3.0 if len(shares) < 4 else 4.1)
    axes = figure.subplots()
    axes.imshow(colours, interpolation="none", aspect="auto", extent=(-0.5, far, far, -0.5))
    names = [short(label, 14) for label in labels]
    if name_ticks(axes, ticks, names):
        figure.set_figheight(figure.get_figheight() + 0.5)
    axes.set_yticks(ticks, names)
    axes.set(xlabel="predicted class", ylabel="true class")
    axes.grid(visible=False)
    axes.tick_params(length=3 * (len(labels) < len(shares)))
    axes.spines[:].set(visible=True, color="#e1e5ea")
    return figure, axes


def _counted(counts: Array, shares: Array, labels: list[str]) -> Figure:
    figure, axes = _shaded(shares, range(len(labels)), labels)
    darkness, roomy = _darkness(shares), len(labels) <= 4
    for (true, predicted), count in np.ndenumerate(counts):
        if roomy:
            text = f"{count:,}\n{share(float(shares[true, predicted]))}"
        else:
            text = f"{count / 1000:.0f}k" if count >= 10_000 else str(count or "")
        colour = "white" if true == predicted and darkness[true, true] > 0.75 else INK
        size = 11 if roomy else 9
        axes.text(predicted, true, text, ha="center", va="center", color=colour, fontsize=size)
    return figure
