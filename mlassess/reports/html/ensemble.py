"""Figures of a forest or a bagged model: how many members it needs, and how much they agree."""

from collections.abc import Iterator

import numpy as np

from mlassess.metrics import METRICS
from mlassess.record import Record
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, GUIDE, INK, PALE, Chart, plot
from mlassess.store.diagnostics import Ensemble


def member_noun(record: Record) -> str:
    return "member" if record["config"].get("model", {}).get("bagging") else "tree"


def holds_at_threshold(record: Record, metric: str) -> bool:
    """Whether what was measured in training still holds for a run seen with --threshold."""
    moved = "threshold" in record and record["threshold"].get("overridden", False)
    return not moved or METRICS[metric].needs != "labels"


def ensemble_charts(record: Record, ensemble: Ensemble, remark: str) -> Iterator[Chart]:
    """`remark` ends the captions of the figures that ignore the rows' weights."""
    if holds_at_threshold(record, ensemble["metric"]):
        yield _growth(record, ensemble)
    # The spread's errors are counted in labels.
    if holds_at_threshold(record, "accuracy") and ensemble["spread"]["rows"]:
        yield _spread(record, ensemble).remarking(remark)
    if ensemble["error_correlations"]:
        yield _correlations(member_noun(record), ensemble["error_correlations"]).remarking(remark)


def flattens_at(ensemble: Ensemble, tolerance: float) -> int:
    """The size from which the score stays within `tolerance` of its last value."""
    sizes, scores = ensemble["sizes"], np.array(ensemble["scores"], float)
    near = np.abs(scores - scores[-1]) <= tolerance
    settled = int(np.logical_and.accumulate(near[::-1]).sum())
    return sizes[-max(settled, 1)]


def _growth(record: Record, ensemble: Ensemble) -> Chart:
    noun, name, last = member_noun(record), ensemble["metric"], ensemble["scores"][-1]
    figure, axes = plot(f"number of {noun}s", f"validation {name}")
    axes.plot(ensemble["sizes"], np.array(ensemble["scores"], float), "o-", color=BLUE, ms=3)
    drawing.as_counts(axes.xaxis)
    axes.set_xlim(left=0)
    caption = f"Measured on {ensemble['rows']:,} validation rows."
    score = record["metrics"]["validation"][name]
    low, high = score.get("low"), score.get("high")
    if last is not None and low is not None and high is not None:
        error = (high - low) / 4
        label = "± a standard error"
        axes.axhspan(last - error, last + error, color=PALE, alpha=0.6, lw=0, label=label)
        flat = flattens_at(ensemble, error)
        axes.axvline(flat, **GUIDE, label=f"within it from {flat:,}")
        caption += f" From {flat:,} on, the score stays within a standard error of its last"
        # Every curve ends near its own end, so settling late shows nothing.
        late = flat > ensemble["sizes"][-1] / 2
        caption += f". That is late, so more {noun}s may still help." if late else ": it is flat."
    return Chart("ensemble-size", f"The score as {noun}s are added", caption, figure)


def _spread(record: Record, ensemble: Ensemble) -> Chart:
    noun, spread = member_noun(record), ensemble["spread"]
    if "classes" in record:
        what, error = "vote for the predicted class", "rows that are wrong"
    elif record["config"]["dataset"].get("log_target"):
        what, error = "log prediction", "rmsle"
    else:
        what, error = "prediction", "rmse"
    figure, axes = plot(f"sd of the {noun}s' {what}", error)
    sizes = 400 * np.array(spread["rows"]) / ensemble["rows"]
    axes.plot(spread["spread"], spread["error"], color=BLUE, linewidth=1.2)
    axes.scatter(spread["spread"], spread["error"], sizes, BLUE, zorder=3, clip_on=False)
    axes.update_datalim([(0, 0)])
    axes.set(xlim=(0, None), ylim=(0, None))
    if "classes" in record:
        drawing.as_shares(axes.yaxis)
    caption = (
        f"Validation rows in up to ten groups, by how much the {noun}s disagree about them. If the "
        "line rises, the spread tells which predictions to doubt."
    )
    return Chart("ensemble-spread", f"The spread of the {noun}s' predictions", caption, figure)


def _correlations(noun: str, pairs: list[float]) -> Chart:
    figure, axes = plot(f"correlation of two {noun}s' errors", f"pairs of {noun}s")
    lowest, mean = min(0.0, *pairs), float(np.mean(pairs))
    axes.hist(pairs, bins=50, range=(lowest, 1), color=BLUE)
    axes.axvline(mean, color=INK, linewidth=1, label=f"mean {mean:.2f}")
    drawing.as_counts(axes.yaxis)
    caption = (
        f"Each pair among the first {noun}s. Averaging removes only the error that {noun}s do "
        "not share, so the lower this is, the more they gain together."
    )
    return Chart("ensemble-correlation", f"How alike the {noun}s' errors are", caption, figure)
