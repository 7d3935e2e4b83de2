"""The one look of every figure. Each is drawn narrow, so that its text stays legible on a phone."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import east_asian_width

import matplotlib.style
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from mlassess.array_types import Array
from mlassess.assessment.predictions import Predictions
from mlassess.reports.text import printable, rounded
from mlassess.store.diagnostics import CALENDAR

# Okabe and Ito's colours, which colour-blind readers can tell apart. Lines also differ in dash.
BLUE, ORANGE, GREEN, PINK, RED = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"
INK, GREY, PALE = "#1f2933", "#7b8794", "#d5dae0"
SERIES: list[dict[str, Any]] = [
    {"color": BLUE, "linestyle": "-"},
    {"color": RED, "linestyle": (0, (4, 1.5))},
    {"color": GREEN, "linestyle": (0, (1, 1))},
    {"color": PINK, "linestyle": (0, (5, 1.5, 1, 1.5))},
]
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": (0, (3, 3))}
BLUES = LinearSegmentedColormap.from_list("blues", ["#f4f9fc", "#56b4e9", BLUE, "#003b5c"])
ORANGES = LinearSegmentedColormap.from_list("oranges", ["#fff6e6", "#f5bd4f", "#e88a2a"])

_WIDTH = 4.6  # inches
_TICK_ROOM, _LEGEND_ROOM = 30, 36  # characters
_MARKS_READ = 10
_STYLE = {
    "text.parse_math": False,  # a $ in a user's label is a dollar
    "svg.fonttype": "none",  # the browser sets the text, so it has every script's glyphs
    "svg.hashsalt": "mlassess",
    "font.family": "sans-serif",
    # Measured in the wide DejaVu, which comes with matplotlib, unless there is a narrower Arial.
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceff2",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": "#52606d",
    "ytick.labelcolor": "#52606d",
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
}


@dataclass(frozen=True)
class Chart:
    name: str  # of its file
    title: str
    caption: str
    figure: Figure

    def remarking(self, remark: str) -> "Chart":
        return replace(self, caption=self.caption + remark)

    def labels(self) -> list[str]:
        """What its axes are called."""
        return [
            text for axes in self.figure.axes for text in (axes.get_xlabel(), axes.get_ylabel())
        ]

    @property
    def description(self) -> str:
        """What it shows, for a reader who cannot see it."""
        axes = self.figure.axes[0]
        if not axes.axison:
            return f"A grid of {len(self.figure.axes)} images."
        across, up = (_axis_in_words(axis) for axis in (axes.xaxis, axes.yaxis))
        text = f"A chart. Across: {across}. Up: {up}."
        for line in axes.lines:
            label, heights = str(line.get_label()), np.asarray(line.get_ydata())
            if line.get_linestyle() != "None" and len(heights) > 2 and line.get_color() != PALE:
                first, last = heights[np.argsort(line.get_xdata(), kind="stable")[[0, -1]]]
                name = "A line" if label.startswith("_") else f"The line of {label}"
                text += f" {name} goes from {rounded(first)} to {rounded(last)}."
        return text

    def svg(self) -> bytes:
        return self._saved("svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))

    def png(self) -> bytes:
        self.figure.suptitle(short(self.title, 52), fontweight="bold")
        return self._saved("png")

    def _saved(self, kind: str, **options: Any) -> bytes:
        _add_legend(self.figure)
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format=kind, dpi=200, **options)
        return buffer.getvalue()


def _axis_in_words(axis: Axis) -> str:
    low, high = sorted(axis.get_view_interval())
    places = list(axis.get_majorticklocs())
    labels = axis.get_major_formatter().format_ticks(places)
    marks = [label for at, label in zip(places, labels, strict=True) if low <= at <= high]
    name = " ".join(axis.get_label_text().split())
    return ", ".join(filter(None, [name, *marks[:_MARKS_READ]])) or "nothing"


@contextmanager
def style() -> Iterator[None]:
    """Figures must be drawn and saved inside this. It ignores the user's matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        warnings.filterwarnings("ignore", "AutoDateLocator was unable")  # it still picks a step
        yield


def unweighted(predictions: Predictions) -> str:
    """For the caption of a figure that counts rows, where the scores weigh them."""
    return " This counts rows, whatever their weights." * ("weight" in predictions.about)


def blank(height: float, width: float = _WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def plot(x: str, y: str, height: float = 3.3) -> tuple[Figure, Axes]:
    figure = blank(height)
    return figure, labelled(figure.subplots(), x, y)


def labelled(axes: Axes, x: str, y: str) -> Axes:
    axes.set_xlabel(short(x, 52))
    axes.set_ylabel(textwrap.fill(short(y, 48), 30), linespacing=1.35)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(_Spaced(5, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(_Amounts())
    return axes


def short(text: str, most: int) -> str:
    """Cut in the middle, as similar labels tend to differ at their ends."""
    text = printable(text)
    shown, kept = text, min(most, len(text)) - 1
    while width(shown) > most:
        shown = f"{text[: (kept + 1) // 2]}…{text[len(text) - kept // 2 :]}"
        kept -= 1
    return shown


def width(text: str) -> float:
    """Roughly, in small letters."""
    return sum(
        2.5 if east_asian_width(one) in ("W", "F") else 1 + 0.4 * one.isupper() for one in text
    )


def amounts(values: Iterable[float]) -> list[str]:
    """Tick labels. Thousands get a k only beside larger amounts, which spares the years."""
    values = list(values)
    large = max(map(abs, values), default=0) >= 1e4

    def written(value: float) -> str:
        for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
            if large and unit <= abs(value) < 1e12:
                return f"{value / unit:.12g}{suffix}"
        return f"{value + 0.0:.12g}"

    return [written(value).replace("-", "\N{MINUS SIGN}") for value in values]


class _Amounts(ticker.Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return amounts([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return amounts(values)


class _Spaced(ticker.MaxNLocator):
    """Every other tick, where the labels are too long to stand side by side."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        ticks = super().tick_values(vmin, vmax)
        inside = [tick for tick in ticks if min(vmin, vmax) <= tick <= max(vmin, vmax)]
        labels = amounts(inside)
        crowded = len(labels) > 2 and len(labels) * max(map(len, labels)) > _TICK_ROOM
        return inside[::2] if crowded else inside


def _add_legend(figure: Figure) -> None:
    """Of all that has a label, under the axes. Matplotlib drops a label that starts with _."""
    labels = [label for axes in figure.axes for label in axes.get_legend_handles_labels()[1]]
    if labels:
        three_fit = sum(sorted(map(width, labels))[-3:]) <= _LEGEND_ROOM
        figure.legend(loc="outside lower center", ncols=3 if three_fit and len(labels) != 4 else 2)


def as_shares(axis: Axis) -> None:
    axis.set_major_formatter(lambda value, _: f"{100 * value + 0.0:.6g}%")


def as_relative_errors(axis: Axis) -> None:
    """Differences of logs, marked at round percentages."""
    low, high = axis.get_view_interval()
    evenly = ticker.MaxNLocator(6).tick_values(low, high)
    errors = {float(f"{error:.1g}") for error in np.expm1(evenly)}
    shown = sorted(error for error in errors if np.expm1(low) < error <= np.expm1(high))
    labels = [f"{100 * error:+,.6g}%".replace("-", "\N{MINUS SIGN}") for error in shown]
    axis.set_ticks(np.log1p(shown), [label.replace("+0%", "0%") for label in labels])


def as_counts(axis: Axis) -> None:
    axis.set_major_locator(_Spaced(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def unit_square(axes: Axes) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def suit_x(axes: Axes, values: Array) -> None:
    """Ticks that suit dates or whole numbers, once `values` have been drawn."""
    if values.dtype.kind == "M":
        calendar = dates.date2num(np.array(CALENDAR, "datetime64[s]"))  # type: ignore[no-untyped-call]
        axes.set_xlabel(short(axes.get_xlabel(), 26))  # the year or month is written beside it
        axes.set_xlim(*np.clip(axes.get_xlim(), *calendar))
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        formatter = dates.ConciseDateFormatter(locator)  # type: ignore[no-untyped-call]
        if np.ptp(values.astype("datetime64[M]")):  # the ticks name the months
            formatter.offset_formats[2] = "%Y"
        axes.xaxis.set_major_formatter(formatter)
    elif not (values % 1).any():
        as_counts(axes.xaxis)


def log_ticks(axis: Axis, low: float, high: float) -> None:
    steps = (1, 2, 5) if high / low < 200 else (1,)
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(_Amounts())


def name_ticks(axes: Axes, places: Iterable[float], names: list[str]) -> bool:
    """Names along the x axis, slanted if they would touch. Returns whether they are."""
    slanted = max(map(width, names)) * len(names) > _TICK_ROOM
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(list(places), names, **(slant if slanted else {}))
    return slanted


def name_rows(axes: Axes, names: list[str], most: int = 22) -> None:
    """One labelled line for each name, from the top."""
    axes.set_yticks(range(len(names)), [short(name, most) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
