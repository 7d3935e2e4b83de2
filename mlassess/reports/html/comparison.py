"""A comparison's page: the verdict, then both runs on the same axes."""

from collections.abc import Iterator

import numpy as np

from mlassess.assessment.pairing import pair
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import values
from mlassess.assessment.summary import class_report
from mlassess.experiment.saved import load_predictions
from mlassess.metrics import METRICS
from mlassess.record import Comparison, metric_names
from mlassess.reports import comparison_report
from mlassess.reports.blocks import Paragraph, TextTable, Tone
from mlassess.reports.html import curves, drawing, errors, probabilities
from mlassess.reports.html.drawing import BLUE, GREY, PALE, SERIES, Chart, plot, short, style
from mlassess.reports.html.page import Overview, Panel, Piece, Sections, Tile, render
from mlassess.reports.html.paths import without_folders
from mlassess.reports.html.run import time_column
from mlassess.reports.text import interval, number, plural
from mlassess.store.run import SavedRun

_MOST_CLASSES, _MOST_POOLED_SCORES = 12, 2_000_000
_IN_WORDS = {
    "better": "is clearly better than",
    "worse": "is clearly worse than",
    "equivalent": "is at least about as good as",
    "inconclusive": "may be better or, for all these rows show, worse than",
}


def comparison_page(comparison: Comparison, base: SavedRun, new: SavedRun) -> str:
    """One HTML file, with both runs on the rows that they share."""
    comparison = without_folders(comparison)
    names = base.record["name"], new.record["name"]
    paired = pair(load_predictions(base), load_predictions(new))
    labels = (f"{side}: {short(n, 17)}" for side, n in zip(("BASE", "NEW"), names, strict=True))
    runs = dict(zip(labels, paired, strict=True))
    sections: Sections = {
        "The answer": _answer(comparison),
        "Side by side": _side_by_side(comparison["metric"], runs, base, new),
    }
    subtitle = f"NEW is {new.record['model']}; BASE is {base.record['model']}"
    with style():
        return render(f"{names[1]} against {names[0]}", subtitle, sections)


def _answer(comparison: Comparison) -> Iterator[Piece]:
    name, verdict, change = comparison["metric"], comparison["verdict"], comparison["difference"]
    tone: Tone = "good" if comparison["passed"] else "bad"
    if verdict == "inconclusive" and comparison["passed"]:
        tone = "warning"
    yield from comparison_report.config_changes(comparison)
    yield _summary(comparison)
    yield Tile("verdict on NEW", verdict, f"{comparison['rows']:,} paired rows", tone)
    yield Tile("NEW minus BASE", number(change["value"], True), f"95%: {interval(change, True)}")
    for label, side in (("BASE", comparison["base"]), ("NEW", comparison["new"])):
        yield Tile(f"{label} {name}", number(side["value"]), side["name"])
    yield _difference(comparison)
    yield Panel("The evidence", list(comparison_report.answer(comparison)))


def _summary(comparison: Comparison) -> Overview:
    base, new = comparison["base"], comparison["new"]
    verdict = _IN_WORDS[comparison["verdict"]]
    direction = METRICS[comparison["metric"]].direction
    return Overview(
        [
            f"The new model, “{new['name']}”, {verdict} “{base['name']}”. On the same "
            f"{plural(comparison['rows'], 'row')} it scores {number(new['value'])} against "
            f"{number(base['value'])}, where {direction} is better."
        ]
    )


def _difference(comparison: Comparison) -> Chart:
    name, margin, change = comparison["metric"], comparison["margin"], comparison["difference"]
    value, low, high = np.array([change["value"], change["low"], change["high"]], float)
    subject = f"{name}'s distance from 0" if METRICS[name].best_at_zero else name
    figure, axes = plot(f"{subject}: NEW minus BASE", "", 2.1)
    if margin:
        axes.axvspan(-margin, margin, color=PALE, alpha=0.6, lw=0)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.plot([low, high], [0, 0], "|-", color=BLUE, linewidth=2.5, ms=12)
    axes.plot(value, 0, "o", color=BLUE, ms=9)
    reach = 1.25 * np.nanmax(np.abs([value, low, high, margin])) or 1
    axes.set(xlim=(-reach, reach), ylim=(-1, 1.3), yticks=[])
    axes.spines["left"].set_visible(False)
    ends = ["worse", "better"] if METRICS[name].higher_is_better else ["better", "worse"]
    axes.text(-0.98 * reach, 1, f"← NEW is {ends[0]}", ha="left", va="center")
    axes.text(0.98 * reach, 1, f"NEW is {ends[1]} →", ha="right", va="center")
    caption = "With its 95% interval. "
    caption += f"The grey band is the margin, ±{margin:g}." if margin else "The margin is 0."
    return Chart("difference", "The difference", caption, figure)


def _side_by_side(
    metric: str, runs: dict[str, Predictions], base: SavedRun, new: SavedRun
) -> Iterator[Piece]:
    if next(iter(runs.values())).classes:
        yield from _classification(runs)
    else:
        yield errors.residual_sizes(runs, base.record["data"]["target"], metric)
    dated = base if "time" in next(iter(runs.values())).about else new
    yield from errors.over_time(runs, metric, time_column(dated.record))
    shared = [name for name in metric_names(base.record) if name in metric_names(new.record)]
    # The runs' own scores may be of other rows than those that they share.
    scores = [values(shared, predictions) for predictions in runs.values()]
    rows = [[name, *(number(own[name]) for own in scores)] for name in shared]
    if len(rows) > 1:
        remark = Paragraph(f"The verdict is about {metric} alone.", "faint")
        yield Panel(
            "The scores on these rows", [TextTable(["metric", "BASE", "NEW"], rows), remark]
        )


def _classification(runs: dict[str, Predictions]) -> Iterator[Chart]:
    binary = len(next(iter(runs.values())).classes) == 2
    # Both or neither, so that each run keeps its colour in every figure.
    if all(one.probabilities is not None for one in runs.values()):
        rankings = [
            curves.OneVsRest.of(label, one, 1) if binary else _pooled(label, one)
            for label, one in runs.items()
        ]
        about = (
            "On the rows that both were scored on."
            if binary
            else "Each class against the rest, all pooled."
        )
        yield from curves.ranking_charts(rankings, about)
    if all(map(probabilities.has_probabilities, runs.values())):
        yield probabilities.calibration_chart(runs)
    yield _recall_by_class(runs)


def _pooled(label: str, predictions: Predictions) -> curves.OneVsRest:
    codes = np.arange(len(predictions.classes))
    most = _MOST_POOLED_SCORES // len(codes)
    some = predictions.take(np.random.default_rng(0).permutation(len(predictions))[:most])
    assert some.probabilities is not None
    positive, called = ((own[:, None] == codes).ravel() for own in (some.truth, some.predicted))
    weights = some.weights.repeat(len(codes))
    return curves.OneVsRest(label, positive, some.probabilities.ravel(), called, weights)


def _recall_by_class(runs: dict[str, Predictions]) -> Chart:
    before, after = (
        {
            one["label"]: one["recall"] or 0.0
            for one in class_report(own)["per_class"]
            if one["support"]
        }
        for own in runs.values()
    )
    labels, caption = list(before), "The share of each class's rows that a run gets right."
    if len(labels) > _MOST_CLASSES:
        labels = sorted(labels, key=lambda at: -abs(after[at] - before[at]))[:_MOST_CLASSES]
        caption += f" These are the {_MOST_CLASSES} classes that changed most."
    figure, axes = plot("recall", "class", max(2.2, 1.2 + 0.22 * len(labels)))
    recalls = [[own[label] for label in labels] for own in (before, after)]
    axes.hlines(range(len(labels)), recalls[0], recalls[1], color=PALE, linewidth=2)
    for name, recall, series, marker in zip(runs, recalls, SERIES, "oD", strict=False):
        axes.plot(recall, range(len(labels)), marker, color=series["color"], ms=6, label=name)
    drawing.name_rows(axes, labels, 18)
    return Chart("recall-by-class", "Recall of each class", caption, figure)
