"""Figures of what `explain` saved."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from mlassess.record import Importance
from mlassess.reports.explanation import MOST_COLUMNS, grid_label, importance_method
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, BLUES, GREY, INK, PALE, SERIES, Chart, plot, short
from mlassess.store.explanation import MOST_LEVELS, Dependence, Explanation, PixelMap

_MARKERS, _LONGEST_BESIDE = "os^D", 20


def explanation_charts(result: Explanation, remark: str) -> Iterator[Chart]:
    """`remark` ends the captions of the figures that ignore the rows' weights."""
    if "pixel_map" in result:
        yield _pixel_map(result, result["pixel_map"])
    else:
        yield importance_chart(result["importance"], result["metric"], importance_method(result))
    dependences = result["partial_dependence"]
    means = [mean for one in dependences for curve in one["curves"] for mean in curve["values"]]
    for rank, dependence in enumerate(dependences, 1):
        chart = _dependence(dependence, result["output"], rank)
        # One scale for all, so that a column with little effect looks flat.
        axes, is_sideways = chart.figure.axes[0], dependence["kind"] == "category"
        ends = [(0, min(means)), (0, max(means))]
        axes.update_datalim(np.fliplr(ends) if is_sideways else ends, is_sideways, not is_sideways)
        axes.autoscale(axis="x" if is_sideways else "y")
        yield chart.remarking(remark)


def importance_chart(ranked: list[Importance], metric: str, method: str) -> Chart:
    shown = ranked[: MOST_COLUMNS - 5]
    value, low, high = np.array([[i["value"], i["low"], i["high"]] for i in shown], float).T
    height = max(2.4, 0.9 + 0.22 * len(shown))
    figure, axes = plot(f"{metric} worsens by", "", height)
    axes.barh(range(len(shown)), np.nan_to_num(value), 0.65, color=BLUE, alpha=0.75)
    axes.hlines(range(len(shown)), low, high, color=INK, linewidth=1.2)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.locator_params("x", nbins=4)
    drawing.name_rows(axes, [one["column"] for one in shown], 26)
    caption = f"Lines are 95% intervals. {method}"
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
    figure, remark = (_by_level if kind == "category" else _by_amount)(dependence, mean)
    caption = f"The mean {output} if every row had this value, all else unchanged.{remark}"
    if len(curves) > 1:
        figure.set_figheight(figure.get_figheight() + 0.5)  # for the legend
    return Chart(
        f"dependence-{rank}", f"Partial dependence on {short(column, 80)}", caption, figure
    )


def _styled(dependence: Dependence) -> Iterator[tuple[list[float], dict[str, Any]]]:
    for curve, series, marker in zip(dependence["curves"], SERIES, _MARKERS, strict=False):
        label = f"class {short(curve['label'], 14)}" if len(dependence["curves"]) > 1 else None
        yield curve["values"], {**series, "marker": marker, "label": label}


def _by_level(dependence: Dependence, mean: str) -> tuple[Figure, str]:
    names = [grid_label(level) for level in dependence["grid"]]
    long = max(map(drawing.width, names)) > _LONGEST_BESIDE
    figure, axes = plot(mean, "", 0.9 + len(names) * (0.32 if long else 0.22))
    for values, style in _styled(dependence):
        axes.plot(values, range(len(values)), **{**style, "linestyle": ""})
    drawing.name_rows(axes, [""] * len(names) if long else names, _LONGEST_BESIDE)
    axes.grid(axis="y", visible=True, color=PALE)
    axes.grid(axis="x", visible=not long)
    if long:  # each name goes above its line, where it has the whole width
        axes.set_ylim(top=-0.8)
        for at, name in enumerate(names):
            place = axes.get_yaxis_transform()
            axes.text(0.01, at - 0.22, short(name, 68), size=9, transform=place, in_layout=False)
    else:
        axes.locator_params("x", nbins=4)
    return figure, " Only the commonest values are shown." * (len(names) >= MOST_LEVELS)


def _by_amount(dependence: Dependence, mean: str) -> tuple[Figure, str]:
    figure, axes = plot(dependence["column"], mean, 2.9)
    dated = dependence["kind"] == "date"
    grid = np.array(dependence["grid"], "datetime64[us]" if dated else float)
    # One far value, such as the year 1000 for "unknown", would squeeze the rest against an edge.
    by_rank = not dated and len(grid) > 4 and np.diff(grid).max() > 0.6 * np.ptp(grid)
    for values, style in _styled(dependence):
        axes.plot(np.arange(len(grid)) if by_rank else grid, values, ms=3.5, **style)
    if not by_rank:
        drawing.suit_x(axes, grid)
        return figure, ""
    places = np.linspace(0, len(grid) - 1, 5).round().astype(int)
    drawing.name_ticks(axes, places, drawing.amounts(float(f"{at:.5g}") for at in grid[places]))
    return figure, " The values are spaced by rank, as one lies far from the rest."
