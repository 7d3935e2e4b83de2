"""Figures of the split: rows over time, and each fold."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from mlassess.array_types import Array
from mlassess.record import Record, metric_names
from mlassess.reports.blocks import Block, Paragraph, TextTable
from mlassess.reports.explanation import grid_label
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, GREY, INK, ORANGE, PALE, Chart, plot
from mlassess.reports.html.page import Panel
from mlassess.reports.text import number
from mlassess.store.diagnostics import Moment, Timeline

_PARTS = {
    "train": ("train", BLUE),
    "unsampled": ("not sampled", "#b5d9ef"),
    "gap": ("gap", "#9aa5b1"),
    "validation": ("validation", ORANGE),
    "test": ("sealed test", INK),
}
_WITH_FOLDS = (
    "Here train counts the rows that no fold validates on. Later folds, and the saved model, "
    "also train on earlier folds' validation rows."
)


def split_pieces(record: Record, timeline: Timeline | None) -> Iterator[Chart | Panel]:
    if timeline:
        yield _rows_over_time(timeline)
        yield _parts(timeline)
        if len(timeline["folds"]) > 1:
            yield _fold_spans(timeline)
    if "folds" in record:
        yield _fold_scores(record)


def _parts(timeline: Timeline) -> Panel:
    def written(moment: Moment) -> str:
        return grid_label(moment).replace("T", " ")

    rows = [
        [label, f"{sum(timeline['rows'][part]):,}", *map(written, timeline["spans"][part])]
        for part, (label, _) in _PARTS.items()
        if part in timeline["rows"]
    ]
    blocks: list[Block] = [TextTable(["part", "rows", "first", "last"], rows)]
    if len(timeline["folds"]) > 1:
        blocks.append(Paragraph(_WITH_FOLDS, "faint"))
    return Panel("The parts", blocks)


def _times(moments: Sequence[Moment]) -> Array:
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
    drawing.suit_x(axes, edges)
    drawing.as_counts(axes.yaxis)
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
    folds = timeline["folds"]
    for part in ("train", "validation"):
        label, colour = _PARTS[part]
        starts, ends = np.array([_times(fold[part]) for fold in folds]).T
        thickness = min(12, max(1, 90 / len(folds)))  # points
        axes.hlines(range(1, len(folds) + 1), starts, ends, colour, lw=thickness, label=label)
    drawing.suit_x(axes, _times(timeline["edges"]))
    _number_folds(axes, len(timeline["folds"]))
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
    caption = f"All the folds' predictions together give {name} {number(pooled['value'])}."
    return Chart("fold-scores", "The score of each fold", caption, figure)
