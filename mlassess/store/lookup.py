"""Finding runs in a runs folder."""

import os
from pathlib import Path

from mlassess.errors import UserError, listing, quote, suggest
from mlassess.store import files, promotions
from mlassess.store.run import SavedRun, open_run

Found = tuple[SavedRun, str | None]  # with a note, if a newer run was passed over

_UNFINISHED = {"running": "is still running", "failed": "failed", "interrupted": "was interrupted"}


def runs_folder(given: str | os.PathLike[str] | None = None) -> Path:
    return Path(given or os.environ.get("MLASSESS_RUNS") or "runs")


def list_runs(runs_dir: Path) -> tuple[list[SavedRun], dict[str, str]]:
    """The runs, oldest first, and by folder name why any other cannot be read."""
    runs, problems = [], {}
    for folder in sorted(runs_dir.iterdir()) if runs_dir.exists() else []:
        if any(os.path.exists(folder / name) for name in (files.RECORD, files.CONFIG)):
            try:
                runs.append(open_run(folder, runs_dir))
            except UserError as error:
                problems[folder.name] = str(error)
    return sorted(runs, key=lambda run: run.fields["created"]), problems


def find_shown(reference: str, runs_dir: Path) -> Found:
    """By promoted name, folder, id, `latest`, name or unique prefix of an id, in that order.

    A name passes over runs that did not finish. `latest` does not, so that it shows a crash.
    """
    runs = _candidates(reference, runs_dir)
    return (runs[-1], None) if reference == "latest" else _newest_finished(reference, runs)


def find_finished(reference: str, runs_dir: Path) -> Found:
    """As `find_shown`, but `latest` too passes over runs that did not finish."""
    return _newest_finished(reference, _candidates(reference, runs_dir))


def find_accepted(reference: str, runs_dir: Path) -> Found:
    """As `find_finished`, but a name or `latest` also passes over runs that failed their gates."""
    runs = _candidates(reference, runs_dir)
    newest, note = _newest_finished(reference, runs)
    by_name = reference in ("latest", newest.name) and not Path(reference, files.RECORD).exists()
    if not by_name or newest.passed or not newest.finished:
        return newest, note
    accepted = [run for run in runs if run.passed]
    if not accepted:
        raise UserError(
            f"{quote(reference)} means run {newest.id}, which failed its gates, and no earlier one "
            "passed them. To use it all the same, give its id."
        )
    run = accepted[-1]
    return run, f"Run {newest.id} failed its gates, so {quote(reference)} means run {run.id}."


def _newest_finished(reference: str, runs: list[SavedRun]) -> Found:
    """Or the newest, if none has finished."""
    newest = runs[-1]
    run = next((run for run in reversed(runs) if run.finished), newest)
    if run is newest:
        return run, None
    state = _UNFINISHED[newest.fields["status"]]
    return run, f"Run {newest.id} {state}, so {quote(reference)} means run {run.id}."


def find_by_id(run_id: str, runs_dir: Path) -> SavedRun | None:
    """In the runs folder alone, where its own folder may have been renamed."""
    if Path(run_id).name == run_id and os.path.exists(runs_dir / run_id / files.RECORD):
        return open_run(runs_dir / run_id, runs_dir)
    return next((run for run in list_runs(runs_dir)[0] if run.id == run_id), None)


def _promoted(name: str, runs_dir: Path) -> SavedRun | None:
    # An id or a path works even if the file of promoted names is damaged.
    run_id = promotions.can_be_promoted(name) and promotions.promoted_runs(runs_dir).get(name)
    if not run_id:
        return None
    if run := find_by_id(run_id, runs_dir):
        return run
    raise UserError(
        f"{quote(name)} means run {run_id}, which is gone from {runs_dir}. Restore it, promote "
        f"another run, or use: mlassess promote --undo {name}"
    )


def _candidates(reference: str, runs_dir: Path) -> list[SavedRun]:
    """The runs that `reference` may mean, oldest first. Only a name or `latest` has several."""
    if promoted := _promoted(reference, runs_dir):
        return [promoted]
    for folder in (Path(reference), runs_dir / reference):
        if reference and os.path.exists(folder / files.RECORD):
            return [open_run(folder, runs_dir)]
    runs, problems = list_runs(runs_dir)
    if reference == "latest":
        # Never fall back to an older run: a script would pass on the wrong one.
        newest = runs[-1].id[:15] if runs else ""
        for name in problems:
            if name[:8].isdigit() and name[:15] >= newest:
                raise UserError(problems[name])
    exact = [run for run in runs if run.id == reference]
    named = [run for run in runs if reference in ("latest", run.name)]
    if exact or named:
        return exact or named
    matches = [run for run in runs if reference and run.id.startswith(reference)]
    unreadable = [name for name in problems if reference and name.startswith(reference)]
    if len(matches) + len(unreadable) > 1:
        ids = listing([*(run.id for run in matches), *unreadable])
        raise UserError(f"{quote(reference)} starts several ids: {ids}. Type more of it.")
    if unreadable:
        raise UserError(problems[unreadable[0]])
    if matches:
        return matches
    names = [*promotions.promoted_runs(runs_dir), *(run.name for run in runs)]
    known = [*dict.fromkeys(names), *(run.id for run in runs)]
    remedy = suggest(reference, known) if runs else "Train one, or give --runs-dir."
    raise UserError(f"there is no run {quote(reference)} in {runs_dir}. {remedy}")


def find_model(reference: str, runs_dir: Path) -> Found:
    """The run whose model is meant."""
    find = find_finished if reference == "latest" else find_accepted
    run, note = find(reference, runs_dir)
    return model_run(run, runs_dir), note


def model_run(run: SavedRun, runs_dir: Path) -> SavedRun:
    """For a run made by `evaluate`, its model's run; otherwise the run itself."""
    evaluated = run.record.get("evaluates")
    return find_shown(evaluated, runs_dir)[0] if evaluated else run


def find_pair(base: str, new: str, runs_dir: Path) -> tuple[SavedRun, SavedRun, str | None]:
    """BASE, NEW, and a note on any runs that were passed over.

    A name means its newest run, so BASE may have come to mean NEW, and would always pass.
    """
    second, later = find_shown(new, runs_dir)
    first, note = (second, None) if base == new else find_accepted(base, runs_dir)
    if base != new and base in (first.name, "latest") and first.path.samefile(second.path):
        runs = [run for run in list_runs(runs_dir)[0] if run.id != first.id]
        others = [run.id for run in runs if base in (run.name, "latest")]
        remedy = f"Give BASE by its id, such as {others[-1]}." if others else "Train NEW first."
        raise UserError(f"{quote(base)} and {quote(new)} both mean run {first.id}. {remedy}")
    return first, second, " ".join(filter(None, [note, later])) or None
