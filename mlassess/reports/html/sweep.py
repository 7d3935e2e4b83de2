"""A sweep's page: the score against each parameter, with the ties marked."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mlassess.metrics import METRICS
from mlassess.record import Sweep, TrialResult
from mlassess.reports.blocks import Block, Command, Heading, Paragraph
from mlassess.reports.html import drawing
from mlassess.reports.html.drawing import BLUE, GREY, ORANGE, RED, Chart, plot, short, style
from mlassess.reports.html.page import Overview, Piece, Sections, Tile, render
from mlassess.reports.html.paths import without_folders
from mlassess.reports.run_report import PART_NAMES
from mlassess.reports.sweep_report import failed_trials, sweep_report, ties
from mlassess.reports.text import number, plural, setting

_MOST_TICKS, _MOST_CHARTS = 8, 24
_MARKS: dict[str, dict[str, Any]] = {
    "best": {"marker": "*", "color": ORANGE, "markeredgecolor": "#7a5200", "ms": 15, "zorder": 4},
    "tied with it": {"marker": "o", "color": BLUE, "ms": 7, "zorder": 3},
    "worse": {"marker": "x", "color": GREY, "ms": 6},
}
_FAILED: dict[str, Any] = {"marker": "s", "color": RED, "fillstyle": "none", "ms": 13}


def sweep_page(sweep: Sweep) -> str:
    """One HTML file, with a plot for each parameter that was varied."""
    sweep = without_folders(sweep)
    direction = METRICS[sweep["metric"]].direction
    subtitle = f"By {PART_NAMES[sweep['on']]} {sweep['metric']}; {direction} is better"
    sections: Sections = {
        "The answer": _answer(sweep),
        "The score against each parameter": _charts(sweep),
        "Every trial": _trials(sweep),
    }
    with style():
        return render(f"A sweep of {plural(len(sweep['trials']), 'trial')}", subtitle, sections)


def _answer(sweep: Sweep) -> Iterator[Piece]:
    trials = sweep["trials"]
    if sweep["best"]:
        yield _summary(sweep)
        by_id = {trial["id"]: trial for trial in trials}
        for label, run in (("best", sweep["best"]), ("recommended", sweep["recommended"])):
            chosen = by_id[run]
            settings = " ".join(
                f"{key.removeprefix('model.')}={setting(value)}"
                for key, value in chosen["overrides"].items()
            )
            yield Tile(f"{label} {sweep['metric']}", number(chosen["value"]), short(settings, 200))
        if (expected := sweep.get("expected")) is not None:
            yield Tile(f"expected {sweep['metric']}", number(expected), "of the best, on new rows")
        tied = sum(trial["tied_with_best"] for trial in trials) - 1
        yield Tile(
            "tied with the best", f"{tied:,}", f"of {plural(len(trials) - 1, 'other trial')}"
        )
        yield Paragraph("Recommended is the quickest to fit of those that tie with the best:")
        yield Command(sweep["command"])
    if failed := len(failed_trials(sweep)):
        yield Paragraph(f"{failed:,} of the trials failed, or failed a gate.", "bad")
    yield from (Paragraph(note, "warning") for note in sweep["notes"])


def _summary(sweep: Sweep) -> Overview:
    trials = sweep["trials"]
    best = next(trial["value"] for trial in trials if trial["id"] == sweep["best"])
    text = f"Of {plural(len(trials), 'choice')} of settings, the best scored {number(best)}."
    if (expected := sweep.get("expected")) is not None:
        text += f" Its lead is partly chance: expect about {number(expected)} on new rows."
    return Overview([text, ties(trials)])


def _trials(sweep: Sweep) -> list[Block]:
    """The terminal's report, less the heading, the ties and the notes, which open the page."""
    return list(sweep_report({**sweep, "notes": []}))[2 if sweep["best"] else 1 :]


def _charts(sweep: Sweep) -> Iterator[Piece]:
    room = _MOST_CHARTS
    for group in range(1, len(sweep["groups"]) + 1):
        trials = [trial for trial in sweep["trials"] if trial.get("group") == group]
        varied = [key for key in sweep["keys"] if len(_values(trials, key)) > 1][:room]
        room -= len(varied)
        if varied and len(sweep["groups"]) > 1:
            yield Heading(f"Group {group}")
        for at, key in enumerate(varied, 1):
            yield _against(f"sweep-{group}-{at}", key, trials, sweep)


def _value(trial: TrialResult, key: str) -> str:
    return setting(trial["overrides"].get(key, "-"))


def _values(trials: list[TrialResult], key: str) -> list[str]:
    """Numbers in rising order, then the rest as text."""

    def order(trial: TrialResult) -> tuple[float, str]:
        value = trial["overrides"].get(key)
        return value if isinstance(value, int | float) else np.inf, _value(trial, key)

    return list(dict.fromkeys(_value(trial, key) for trial in sorted(trials, key=order)))


def _against(name: str, key: str, trials: list[TrialResult], sweep: Sweep) -> Chart:
    """`trials` are those of one group, best first."""
    values = _values(trials, key)
    figure, axes = plot(key, f"{PART_NAMES[sweep['on']]} {sweep['metric']}")
    place_of = {value: place for place, value in enumerate(values)}
    places = np.array([place_of[_value(trial, key)] for trial in trials])
    scores = np.array([trial["value"] for trial in trials])
    marks = np.where([trial["tied_with_best"] for trial in trials], "tied with it", "worse")
    marks[0] = "best"
    # The first at each place is that value's best.
    axes.plot(range(len(values)), scores[np.unique(places, return_index=True)[1]], **drawing.GUIDE)
    # The others stand a little aside, so that close scores do not hide each other.
    x, sides = places.astype(float), np.resize([-0.16, 0.16, -0.08, 0.08], len(trials))
    for place in range(len(values)):
        own = np.flatnonzero(places == place)
        x[own[1:]] += sides[: len(own) - 1]
    for mark, look in _MARKS.items():
        if (chosen := marks == mark).any():
            many = bool(chosen.sum() > 100)
            axes.plot(x[chosen], scores[chosen], ls="", label=mark, rasterized=many, **look)
    if failed := [at for at, trial in enumerate(trials) if not trial["passed"]]:
        axes.plot(x[failed], scores[failed], ls="", label="failed a gate", **_FAILED)
    ticks = range(0, len(values), -(-len(values) // _MOST_TICKS))
    labels = [short(values[at], 18) for at in ticks]
    if drawing.name_ticks(axes, ticks, labels):
        figure.set_figheight(4)
    axes.set_xlim(-0.5, len(values) - 0.5)
    axes.margins(y=0.1)
    caption = "Each mark is a trial. The dashed line joins the best trial at each value."
    return Chart(name, key, caption, figure)
