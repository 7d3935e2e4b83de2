"""A forecast's figures: the error by step, and forecasts against the truth."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlassess.assessment.predictions import Predictions
from mlassess.record import Record, metric_names
from mlassess.reports.backtest import backtest, backtest_facts, worst_series
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, GUIDE, INK, SERIES, Chart, plot, short
from mlassess.reports.html.page import Panel, Piece

_ROWS_DRAWN, _FEWEST_ORIGINS = 200, 2


def backtest_pieces(record: Record, predictions: Predictions) -> Iterator[Piece]:
    if not (found := record.get("backtest")):
        yield from backtest(record)  # what an ordinary run says of a table of series
        return
    metric = metric_names(record)[0]
    yield Panel("Origins and series", [backtest_facts(found), *worst_series(found, metric, 10)])

    figure, axes = plot(f"steps ahead, of {found['step']}", metric)
    steps = np.arange(1, found["horizon"] + 1)
    lines = {"model": found["by_step"], "baseline": found["baseline_by_step"]}
    for (label, values), look in zip(lines.items(), SERIES, strict=False):
        axes.plot(
            steps, np.array(values, float), label=label, marker="." * (len(steps) < 30), **look
        )
    drawing.suit_x(axes, steps)
    caption = f"Over every series and origin. The baseline is {found['baseline']}."
    yield Chart("error-by-step", "Error by step", caption, figure)

    rows = predictions.to_frame()
    sizes = rows["truth"].abs().groupby(rows["series"]).mean().sort_values()
    shown = {
        sizes.index[len(sizes) // 2]: "A typical series",
        sizes.index[-1]: "The largest series",
    }
    if len(sizes) == 1:
        shown = {sizes.index[0]: "Forecasts against the truth"}
    for worst in found["worst_series"][: len(sizes) > 1]:
        shown[worst["series"]] = "The worst series"
    for at, (name, title) in enumerate(shown.items(), 1):
        own = rows[rows["series"] == name]
        yield _forecasts(own, f"forecast-{at}", f"{title}: {short(name, 24)}", record)


def _forecasts(rows: pd.DataFrame, name: str, title: str, record: Record) -> Chart:
    """Those from the latest origins of one series."""
    origins = np.unique(rows["origin"])[-max(_FEWEST_ORIGINS, _ROWS_DRAWN // rows["step"].max()) :]
    rows = rows[rows["origin"].isin(origins)].sort_values("time")
    figure, axes = plot("time", record["data"]["target"])
    axes.plot(rows["time"], rows["truth"], color=INK, linewidth=1, label="actual")
    for at, (origin, own) in enumerate(rows.groupby("origin")):
        label, marker = None if at else "forecast", "." * (len(own) < 4)
        axes.plot(own["time"], own["prediction"], color=BLUE, label=label, marker=marker)
        if len(origins) <= 12:
            axes.axvline(origin, **GUIDE)
    drawing.suit_x(axes, rows["time"].to_numpy())
    caption = "Each forecast starts at an origin, and uses only what was known before it."
    return Chart(name, title, caption, figure)
