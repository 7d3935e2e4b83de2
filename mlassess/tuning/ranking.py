"""A sweep's trials in order, with every one that `compare` cannot tell from the best."""

import shlex
from collections.abc import Collection
from functools import reduce

import numpy as np

from mlassess.assessment.comparison import difference, verdict
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.selection import expected_best
from mlassess.config.grid import Grid, Trial
from mlassess.errors import UserError
from mlassess.experiment.saved import load_predictions
from mlassess.metrics import METRICS
from mlassess.record import Ranking, Sweep, TrialResult, seed_noise
from mlassess.store.run import SavedRun

Entry = tuple[Trial, SavedRun, TrialResult]


def failure_message(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else repr(error)


def rank(
    grid: Grid, results: dict[Trial, SavedRun | Exception], reused: Collection[Trial]
) -> Sweep:
    """Trials are ranked only against those that were scored on the same rows."""
    name = grid.trials[0].config.metrics[0]
    groups: dict[object, list[Entry]] = {}
    unranked: list[TrialResult] = []
    for trial in grid.trials:
        run = results[trial]
        line: TrialResult = {
            "id": None,
            "overrides": trial.overrides,
            "value": None,
            "tied_with_best": False,
            "reused": trial in reused,
        }
        if isinstance(run, Exception):
            unranked.append({**line, "error": failure_message(run)})
            continue
        seconds = run.record["seconds"]["fit"]
        line |= {"id": run.id, "seconds": seconds, "passed": run.passed}
        line["failed_gates"] = [gate["rule"] for gate in run.record["gates"] if not gate["passed"]]
        line["value"] = run.metrics.get(grid.on, {}).get(name, {"value": None})["value"]
        if line["value"] is None:
            unranked.append({**line, "error": f"it has no {grid.on} {name}"})
        else:
            rows = run.record["fingerprints"]["train" if grid.on == "oob" else "validation"]
            # Folds pool the same rows however they are cut, but some cuts are easier.
            settings = repr(run.record["config"]["split"]), trial.config.dataset.weight
            key = rows, *settings, trial.config.quantile, *run.record.get("classes", [])
            groups.setdefault(key, []).append((trial, run, line))

    sweep: Sweep = {
        "best": None,
        "metric": name,
        "on": grid.on,
        "keys": grid.keys,
        "trials": [],
        "groups": [],
        "notes": [],
    }
    for number, entries in enumerate(groups.values(), 1):
        entries.sort(key=lambda entry: METRICS[name].badness(entry[2]["value"] or 0))
        _mark_ties(name, grid.on, entries)
        tied = [entry for entry in entries if entry[2]["tied_with_best"]]
        trial, run, _ = min(tied, key=lambda entry: (not entry[1].passed, entry[2]["seconds"]))
        command = shlex.join(["mlassess", "train", str(grid.path), *trial.arguments])
        expected = _expected(name, grid.on, [run for _, run, _ in entries])
        best = entries[0][1].id
        ranking = Ranking(best=best, expected=expected, recommended=run.id, command=command)
        sweep["groups"].append(ranking)
        sweep["trials"] += [{**line, "group": number} for _, _, line in entries]
    sweep["trials"] += unranked
    if len(groups) == 1:
        sweep.update(sweep["groups"][0])  # type: ignore[typeddict-item]
    ranked = [run for entries in groups.values() for _, run, _ in entries]
    sweep["notes"] = _notes(grid, ranked, len(groups))
    return sweep


def _mark_ties(name: str, part: str, entries: list[Entry]) -> None:
    best = entries[0][1]
    champion = load_predictions(best, part)
    for _, run, line in entries:
        pair = _on_shared_rows(champion, load_predictions(run, part))
        noises = [seed_noise(one.record) for one in (best, run)] if part == "validation" else []
        change, _ = difference(name, *pair, noises)
        line["difference"] = change
        line["tied_with_best"] = verdict(name, change, 0) != "worse"


def _expected(name: str, part: str, runs: list[SavedRun]) -> float | None:
    """Trials are read one at a time, as a large sweep's predictions would not fit in memory."""
    rows = (run.predictions(part)["row"].to_numpy() for run in runs)
    shared = reduce(np.intersect1d, rows) if part == "oob" else None

    def on_shared(run: SavedRun) -> Predictions:
        own = load_predictions(run, part)
        return own if shared is None else own.take(np.flatnonzero(own.about["row"].isin(shared)))

    return expected_best(name, map(on_shared, runs)) if shared is None or len(shared) else None


def _on_shared_rows(first: Predictions, second: Predictions) -> tuple[Predictions, Predictions]:
    """Two forests leave slightly different rows out of every bag."""
    _, left, right = np.intersect1d(first.about["row"], second.about["row"], return_indices=True)
    if len(left) == len(first) == len(second):
        return first, second
    return first.take(left), second.take(right)


def _notes(grid: Grid, runs: list[SavedRun], n_groups: int) -> list[str]:
    notes = [
        f"The winner's score is optimistic: it is the best of {len(runs)} on the rows that "
        "chose it. For a fair figure, score sealed rows once with `mlassess test`."
    ]
    if n_groups > 1:
        notes.append("The trials differ in their split or classes, so each group is ranked apart.")
    if len({run.record["fingerprints"].get("test") for run in runs}) > 1:
        notes.append(
            "The trials sealed different rows, so some were scored on rows that others sealed. A "
            "test score is fair only if the other groups played no part in your choice."
        )
    if grid.on == "oob":
        notes.append(
            "Out-of-bag scores cannot see a shift in time, and these ties leave out seed noise."
        )
    elif any(seed_noise(run.record)["method"] == "unknown" for run in runs):
        notes.append(
            "Some trials' seed noise is unknown, so more may be tied. Remove repeats to measure it."
        )
    return notes
