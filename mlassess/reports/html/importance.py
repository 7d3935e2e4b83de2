"""Figures of what `explain` saved."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mlassess.reports.explanation import MOST_COLUMNS, grid_label, importance_method
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, BLUES, GREY, INK, SERIES, Chart, plot, short
from mlassess.store.explanation import Dependence, Explanation, PixelMap

_MARKERS = "os^D"


def explanation_charts(result: Explanation) -> Iterator[Chart]:
    yield _pixel_map(result, result["pixel_map"]) if "pixel_map" in result else _bars(result)
    for rank, dependence in enumerate(result["partial_dependence"], 1):
        yield _dependence(dependence, result["output"], rank)


def _bars(result: Explanation) -> Chart:
    shown = result["importance"][: MOST_COLUMNS - 5]
    value, low, high = np.array([[i["value"], i["low"], i["high"]] for i in shown], float).T
    height = max(2.4, 0.9 + 0.22 * len(shown))
    figure, axes = plot(f"{result['metric']} worsens by", "", height)
    axes.barh(range(len(shown)), np.nan_to_num(value), 0.65, color=BLUE, alpha=0.75)
    axes.hlines(range(len(shown)), low, high, color=INK, linewidth=1.2)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.xaxis.get_major_locator().set_params(nbins=4)
    drawing.name_rows(axes, [one["column"] for one in shown])
    caption = f"Lines are 95% intervals. {importance_method(result)}"
    return Chart("importance", "Permutation importance", caption, figure)


def _pixel_map(result: Explanation, pixels: PixelMap) -> Chart:
    values = np.array(pixels["values"])
    height, width = np.array(values.shape) * pixels["patch"]
    figure, axes = plot("pixels from the left", "pixels from the top", 3.6)
    top = max(values.max(), 0) or 1
    shades = axes.imshow(
        values, BLUES, vmin=0, vmax=top, extent=(0, width, height, 0), interpolation="none"
    )
    axes.grid(visible=False)
    for axis in (axes.xaxis, axes.yaxis):
        drawing.as_counts(axis)
    figure.colorbar(shades, label=f"{result['metric']} worsens by", format="%.3g", shrink=0.85)
    return Chart("pixel-map", "The pixels that matter", importance_method(result), figure)


def _dependence(dependence: Dependence, output: str, rank: int) -> Chart:
    column, curves, kind = dependence["column"], dependence["curves"], dependence["kind"]
    mean = f"mean {output}"
    if len(curves) == 1:
        label = short(curves[0]["label"], 18)
        mean = f"mean predicted {label}" if output == "prediction" else f"{mean} of {label}"
    figure, axes = plot(mean, "", 2.9) if kind == "category" else plot(column, mean, 2.9)
    for curve, series, marker in zip(curves, SERIES, _MARKERS, strict=False):
        style: dict[str, Any] = {**series, "marker": marker}
        style["label"] = f"class {short(curve['label'], 16)}"
        if kind == "category":
            axes.plot(curve["values"], range(len(curve["values"])), **{**style, "linestyle": ""})
        else:
            grid = np.array(dependence["grid"], "datetime64[s]" if kind == "date" else float)
            axes.plot(grid, curve["values"], ms=3.5, **style)
            drawing.as_times(axes.xaxis, grid)
    if kind == "category":
        drawing.name_rows(axes, [grid_label(level) for level in dependence["grid"]], 26)
        axes.grid(axis="y", visible=True)
        axes.xaxis.get_major_locator().set_params(nbins=3)
    if len(curves) > 1:
        drawing.legend(figure, 2)
    caption = f"The mean {output} if every row had this value, all else unchanged."
    if kind == "category":
        caption += " The commonest values are shown."
    return Chart(f"dependence-{rank}", f"Partial dependence on {column}", caption, figure)
