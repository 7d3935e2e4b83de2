"""The one look of every figure. Each is drawn narrow, so that its text stays legible on a phone."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from mlassess.reports.text import printable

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
ORANGES = LinearSegmentedColormap.from_list("oranges", ["#fff3df", ORANGE, "#a84400"])

_WIDTH = 4.6  # inches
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

    def svg(self) -> bytes:
        return self._saved("svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))

    def png(self) -> bytes:
        self.figure.suptitle(short(self.title, 52), fontweight="bold")
        return self._saved("png")

    def _saved(self, kind: str, **options: Any) -> bytes:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format=kind, dpi=200, **options)
        return buffer.getvalue()


@contextmanager
def style() -> Iterator[None]:
    """Figures must be drawn and saved inside this. It ignores the user's matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def blank(height: float, width: float = _WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def plot(x: str, y: str, height: float = 3.3) -> tuple[Figure, Axes]:
    figure = blank(height)
    return figure, labelled(figure.subplots(), x, y)


def labelled(axes: Axes, x: str, y: str) -> Axes:
    axes.set(xlabel=short(x, 56), ylabel=short(y, 36))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(_tick)
    return axes


def short(text: str, most: int) -> str:
    """Cut in the middle, as similar labels tend to differ at their ends."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def _tick(value: float, position: object = None) -> str:
    size = abs(value)
    for least, unit, suffix in ((1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if least <= size < 1e12:
            return f"{value / unit:.9g}{suffix}".replace("-", "\N{MINUS SIGN}")
    return f"{value + 0.0:.9g}".replace("-", "\N{MINUS SIGN}")


def legend(figure: Figure, columns: int = 3) -> None:
    """Under the axes, where it hides no data. Matplotlib drops a label that starts with _."""
    figure.legend(loc="outside lower center", ncols=columns)


def as_shares(axis: Axis) -> None:
    axis.set_major_formatter(lambda value, _: f"{100 * value + 0.0:.6g}%")


def as_counts(axis: Axis) -> None:
    axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))


def unit_square(axes: Axes) -> None:
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def as_times(axis: Axis, times: Any) -> None:
    """Date ticks, unless the time column holds plain numbers."""
    if np.asarray(times).dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def log_ticks(axis: Axis, low: float, high: float) -> None:
    steps = (1, 2, 5) if high / low < 200 else (1,)
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(_tick)


def name_rows(axes: Axes, names: list[str], most: int = 22) -> None:
    """One labelled line for each name, from the top."""
    axes.set_yticks(range(len(names)), [short(name, most) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
