"""The report of `sweep`."""

from collections.abc import Iterator

from mlassess.record import Ranking, Sweep, TrialResult
from mlassess.reports.blocks import (
    Block,
    Command,
    Heading,
    Item,
    Items,
    Paragraph,
    TextTable,
    notes,
)
from mlassess.reports.run_report import PART_NAMES
from mlassess.reports.text import number, plural, setting

_MOST_TIES = 5


def sweep_report(sweep: Sweep) -> Iterator[Block]:
    trials = sweep["trials"]
    reused = sum(trial["reused"] for trial in trials)
    title = f"{plural(len(trials), 'trial')} by {PART_NAMES[sweep['on']]} {sweep['metric']}"
    yield Heading(title + (f" ({reused:,} reused)" if reused else ""))
    for group, ranking in enumerate(sweep["groups"], 1):
        if len(sweep["groups"]) > 1:
            yield Heading(f"Group {group}")
        yield from _ranked(sweep, ranking, [one for one in trials if one.get("group") == group])
    trouble = [Item("FAILED", _settings(one), "bad", _failure(one)) for one in failed_trials(sweep)]
    if trouble:
        yield Items(trouble)
    if sweep["groups"]:
        yield from notes(sweep["notes"])


def failed_trials(sweep: Sweep) -> list[TrialResult]:
    return [trial for trial in sweep["trials"] if "error" in trial or not trial.get("passed")]


def _failure(trial: TrialResult) -> str:
    gates = "; ".join(trial.get("failed_gates", []))
    return trial.get("error", f"run {trial['id']} failed a gate: {gates}")


def ties(trials: list[TrialResult]) -> str:
    """`trials` are those of one group, best first."""
    best = _settings(trials[0])
    tied = [_settings(one) for one in trials[1:] if one["tied_with_best"]]
    more = [f"{len(tied) - _MOST_TIES:,} more"] * (len(tied) > _MOST_TIES)
    if not tied:
        return f"The best is {best}, and no other trial ties with it."
    return f"The best is {best}. Tied with it: {'; '.join(tied[:_MOST_TIES] + more)}."


def _settings(trial: TrialResult) -> str:
    return " ".join(f"{key}={setting(value)}" for key, value in trial["overrides"].items())


def _ranked(sweep: Sweep, ranking: Ranking, trials: list[TrialResult]) -> Iterator[Block]:
    yield Paragraph(ties(trials))
    keys, rows = sweep["keys"], []
    for trial in trials:
        mark = "best" if trial["id"] == ranking["best"] else "tied" * trial["tied_with_best"]
        mark = ", ".join(filter(None, [mark, "FAILED" * (not trial["passed"])]))
        values = [setting(trial["overrides"].get(key, "-")) for key in keys]
        score, seconds = number(trial["value"]), f"{trial['seconds']:.2f}"
        rows.append([str(trial["id"]), mark, *values, score, seconds])
    header = ["run", "", *(key.removeprefix("model.") for key in keys), sweep["metric"], "fit s"]
    yield TextTable(header, rows, text_columns=2, stressed=len(header) - 2)
    if ranking["expected"] is not None:
        yield Paragraph(
            f"Expect about {number(ranking['expected'])} from the best on new rows, corrected for "
            "selection bias."
        )
    yield Paragraph(
        f"Recommended: {ranking['recommended']}, the quickest to fit of the trials that cannot "
        "be told from the best.",
        "good",
    )
    yield Command(ranking["command"])
