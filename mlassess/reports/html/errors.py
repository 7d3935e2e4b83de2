"""Figures of a model's errors: against the truth, by size, over time, and the worst of them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm

from mlassess.array_types import Floats
from mlassess.assessment.formulas.values import in_logs
from mlassess.assessment.predictions import Predictions, worst_rows
from mlassess.assessment.resampling import Units
from mlassess.assessment.slices import plain_value
from mlassess.assessment.statistics import statistic
from mlassess.experiment.personal_ids import looks_personal
from mlassess.metrics import METRICS
from mlassess.reports.blocks import Heading, Paragraph, TextTable
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, GUIDE, INK, SERIES, Chart, plot, short
from mlassess.reports.html.page import Piece
from mlassess.reports.text import number, share

_MOST_DOTS, _WORST, _BINS = 2000, 10, 50
_TAILS = 0.001  # of the residuals, at each end, are left out of a histogram
_DENSITY = LinearSegmentedColormap.from_list("density", ["#b5d9ef", BLUE, "#002a42"])


def residuals(predictions: Predictions, metric: str) -> Floats:
    """Predicted minus actual, on the scale that the metric judges."""
    scaled = in_logs(predictions) if METRICS[metric].takes_logs else predictions
    return np.asarray(scaled.predicted - scaled.truth, np.float64)


def regression_charts(predictions: Predictions, target: str, metric: str) -> Iterator[Chart]:
    truth, predicted, name = predictions.truth, predictions.predicted, short(target, 20)
    low, high = min(truth.min(), predicted.min()), max(truth.max(), predicted.max())
    logs = bool(METRICS[metric].takes_logs and low > 0 and high > 10 * low)
    scale = " (log scale)" * logs

    figure, axes = plot(f"actual {name}{scale}", f"predicted {name}", 3.6)
    how = _cloud(axes, truth, predicted, logs, logs)
    axes.plot([low, high], [low, high], **{**GUIDE, "color": INK})
    if logs:
        drawing.log_ticks(axes.xaxis, low, high)
        drawing.log_ticks(axes.yaxis, low, high)
    caption = f"{how} On the dashed line a prediction is exact.{drawing.unweighted(predictions)}"
    yield Chart("predicted-against-actual", "Predicted against actual", caption, figure)

    figure, axes = plot(f"predicted {name}{scale}", f"error in {name}", 3.6)
    how = _cloud(axes, predicted, residuals(predictions, metric), logs, False)
    axes.axhline(0, **{**GUIDE, "color": INK})
    if logs:
        drawing.log_ticks(axes.xaxis, low, high)
    if METRICS[metric].takes_logs:
        drawing.as_relative_errors(axes.yaxis)
    caption = f"{how} An error is predicted minus actual, so above the line the model is too high."
    caption += drawing.unweighted(predictions)
    yield Chart("residuals", "Residuals", caption, figure)
    yield residual_sizes({"": predictions}, target, metric)


def _cloud(axes: Axes, x: Floats, y: Floats, log_x: bool, log_y: bool) -> str:
    """Draws every row, in a size that does not grow with their number. Returns how, in words."""
    if len(x) > _MOST_DOTS and np.ptp(x) and np.ptp(y):
        axes.hexbin(
            x,
            y,
            gridsize=55,
            xscale="log" if log_x else "linear",
            yscale="log" if log_y else "linear",
            mincnt=1,
            norm=LogNorm(),
            cmap=_DENSITY,
            linewidths=0.2,
            rasterized=True,
        )
        return "A stronger colour means more rows."
    axes.scatter(x, y, 14, BLUE, alpha=0.45, linewidths=0, rasterized=True)
    if log_x:
        axes.set_xscale("log")
    if log_y:
        axes.set_yscale("log")
    return "Each dot is a row."


def residual_sizes(runs: dict[str, Predictions], target: str, metric: str) -> Chart:
    errors = {label: residuals(predictions, metric) for label, predictions in runs.items()}
    every = np.concatenate(list(errors.values()))
    low = min(0, np.quantile(every, _TAILS, method="lower"))
    high = max(0, np.quantile(every, 1 - _TAILS, method="higher"))
    bins = min(_BINS, 2 * int(np.sqrt(len(every) / len(runs))))
    figure, axes = plot(f"error in {short(target, 20)}: predicted minus actual", "rows")
    for (label, own), style in zip(errors.items(), SERIES, strict=False):
        counts, edges = np.histogram(own, bins, (low, high))
        axes.stairs(counts, edges, color=style["color"], fill=True, alpha=0.2)
        axes.stairs(counts, edges, label=label, linewidth=1.5, **style)
    axes.axvline(0, **GUIDE)
    drawing.as_counts(axes.yaxis)
    if METRICS[metric].takes_logs:
        drawing.as_relative_errors(axes.xaxis)
    too_high = " and ".join(share(float((own > 0).mean())) for own in errors.values())
    caption = f"{too_high} of the predictions are too high."
    if hidden := int(((every < low) | (every > high)).sum()):
        caption += f" The {hidden:,} most extreme lie outside the plot."
    caption += drawing.unweighted(next(iter(runs.values())))
    return Chart("residual-sizes", "The size of the errors", caption, figure)


def over_time(runs: dict[str, Predictions], metric: str, column: str) -> Iterator[Chart]:
    """The runs hold the same rows in the same order. Nothing, if those have no times."""
    about = next((one.about for one in runs.values() if "time" in one.about), None)
    if about is None or not (units := Units.of(about)).stretches or units.count < 2:
        return
    blocks = list(about.groupby(units.of_row).indices.values())
    times = about["time"].groupby(units.of_row).median().to_numpy()
    figure, axes = plot(column, metric)
    for (label, predictions), style in zip(runs.items(), SERIES, strict=False):
        scores = [statistic(metric, predictions.take(rows)).value for rows in blocks]
        axes.plot(times, np.array(scores, float), marker="o", ms=4, label=label, **style)
    drawing.suit_x(axes, times)
    if METRICS[metric].scale == "error":
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    caption = (
        f"{len(blocks)} periods of about {len(about) // len(blocks):,} rows each. A score that "
        "worsens with time is a sign that the model goes stale."
    )
    yield Chart("error-over-time", "The score over time", caption, figure)


def worst_table(
    predictions: Predictions, metric: str, id_column: str, columns: pd.DataFrame
) -> Iterator[Piece]:
    """`columns` are shown beside each row; they have a line for each prediction."""
    takes_logs, classes = METRICS[metric].takes_logs, predictions.classes
    scaled = in_logs(predictions) if takes_logs else predictions
    lines = worst_rows(scaled)[:_WORST]
    worst = predictions.take(lines)
    if not len(worst) or (classes and worst.probabilities is None):
        return
    pairs = list(zip(worst.truth.tolist(), worst.predicted.tolist(), strict=True))
    if worst.probabilities is not None:
        title, last = "The most confident mistakes", "score" if worst.are_scores else "probability"
        is_binary, written = len(classes) == 2, number if worst.are_scores else share
        last += f" of {classes[1]}" if is_binary else " of the predicted"
        cells = [
            [classes[true], classes[said], written(outputs[1 if is_binary else said])]
            for (true, said), outputs in zip(pairs, worst.probabilities, strict=True)
        ]
    else:
        title, last = "The worst rows", "error"
        relative = takes_logs and worst.truth.min() > 0
        cells = [
            [
                number(true),
                number(said),
                f"{said / true - 1:+,.0%}" if relative else number(said - true, signed=True),
            ]
            for true, said in pairs
        ]
    has_ids = "id" in worst.about and not looks_personal(id_column, predictions.about["id"])
    names = worst.about["id"] if has_ids else worst.about["row"] + 1
    shown = [name for name in columns if not looks_personal(name, columns[name])]
    values = [[plain_value(columns[name].iloc[line]) for name in shown] for line in lines]
    yield Heading(title)
    yield TextTable(
        [id_column if has_ids else "row", "actual", "predicted", last, *shown],
        [[str(name), *row, *own] for name, own, row in zip(names, values, cells, strict=True)],
        text_columns=3 if classes else 1,
    )
    if not has_ids:
        yield Paragraph("Rows count from 1, without the header and empty lines.", "faint")
