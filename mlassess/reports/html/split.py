"""Figures of the split: rows over time, and each fold."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from mlassess.record import Record, metric_names
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, GREY, INK, ORANGE, PALE, Chart, plot
from mlassess.reports.text import number
from mlassess.store.diagnostics import Moment, Timeline

_PARTS = {
    "train": ("train", BLUE),
    "unsampled": ("not sampled", "#b5d9ef"),
    "gap": ("gap", PALE),
    "validation": ("validation", ORANGE),
    "test": ("sealed test", INK),
}


def split_charts(record: Record, timeline: Timeline | None) -> Iterator[Chart]:
    if timeline:
        yield _rows_over_time(timeline)
        if len(timeline["folds"]) > 1:
            yield _fold_spans(timeline)
    if "folds" in record:
        yield _fold_scores(record)


def _times(moments: Sequence[Moment]) -> NDArray[Any]:
    return np.array(moments, "datetime64[s]" if isinstance(moments[0], str) else float)


def _rows_over_time(timeline: Timeline) -> Chart:
    step, edges = timeline["step"], _times(timeline["edges"])
    per = step or f"{edges[1] - edges[0]:.3g} of {timeline['column']}"
    figure, axes = plot(timeline["column"], f"rows per {per}")
    below = np.zeros(len(edges))
    for part, (label, colour) in _PARTS.items():
        if counts := timeline["rows"].get(part):
            above = below + np.append(counts, 0)
            axes.fill_between(edges, below, above, step="post", color=colour, lw=0, label=label)
            below = above
    axes.set_ylim(bottom=0)
    drawing.as_times(axes.xaxis, edges)
    drawing.as_counts(axes.yaxis)
    drawing.legend(figure, 3 if len(timeline["rows"]) > 4 else 4)
    caption = "Where each part of the split lies in time."
    if "test" in timeline["rows"]:
        caption += " Of the sealed rows, only their number is drawn."
    return Chart("rows-over-time", "Rows over time", caption, figure)


def _number_folds(axes: Axes, count: int) -> None:
    drawing.as_counts(axes.yaxis)
    axes.set_ylim(count + 0.6, 0.4)
    axes.grid(axis="y", visible=False)


def _fold_spans(timeline: Timeline) -> Chart:
    figure, axes = plot(timeline["column"], "fold")
    for at, fold in enumerate(timeline["folds"], 1):
        for part, span in (("train", fold["train"]), ("validation", fold["validation"])):
            label, colour = _PARTS[part]
            shown = label if at == 1 else None
            axes.fill_between(_times(span), at - 0.25, at + 0.25, color=colour, label=shown)
    drawing.as_times(axes.xaxis, _times(timeline["edges"]))
    _number_folds(axes, len(timeline["folds"]))
    drawing.legend(figure)
    caption = "Each fold trains on the past and is scored on what follows."
    return Chart("fold-spans", "The folds in time", caption, figure)


def _fold_scores(record: Record) -> Chart:
    name = metric_names(record)[0]
    scores = np.array([fold[name] for fold in record["folds"]], float)
    pooled = record["metrics"]["validation"][name]
    figure, axes = plot(f"validation {name}", "fold")
    axes.plot(scores, np.arange(1, len(scores) + 1), "o", color=BLUE, label="one fold")
    if pooled["value"] is not None:
        axes.axvline(pooled["value"], color=GREY, linewidth=1.2, label="pooled")
    if (low := pooled.get("low")) is not None and (high := pooled.get("high")) is not None:
        axes.axvspan(low, high, color=PALE, alpha=0.5, lw=0, label="95% interval")
    _number_folds(axes, len(scores))
    drawing.legend(figure)
    caption = f"All the folds' predictions together give {name} {number(pooled['value'])}."
    return Chart("fold-scores", "The score of each fold", caption, figure)
