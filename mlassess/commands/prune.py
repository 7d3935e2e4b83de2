"""`prune`: delete the old runs that nothing needs."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mlassess.errors import UserError
from mlassess.store import looks, lookup, promotions
from mlassess.store.run import SavedRun, is_locked


class Pruning(NamedTuple):
    old: list[SavedRun]
    size: int  # of those, in bytes
    kept: dict[str, str]  # by id, why
    unreadable: list[str]


def prune(runs_dir: Path, keep: int, older_than: float, delete: bool) -> Pruning:
    """Spares the `keep` newest runs of each name, and any from the last `older_than` days."""
    with promotions.changing(runs_dir) if delete else nullcontext():
        runs, problems = lookup.list_runs(runs_dir)
        kept = dict(_wanted(runs, keep, older_than)) | dict(_promoted(runs_dir))
        waiting = [run for run in runs if run.id in kept]
        while waiting:
            run = waiting.pop()
            for needed in _needed_by(run, runs_dir):
                if needed.id not in kept:
                    kept[needed.id] = f"needed by run {run.id}"
                    waiting.append(needed)
        old = [run for run in runs if run.id not in kept]
        size = sum(file.lstat().st_size for run in old for file in run.path.rglob("*"))
        for run in old if delete else []:
            _delete(run, runs_dir)
    return Pruning(old, size, kept, list(problems.values()))


def _wanted(runs: list[SavedRun], keep: int, older_than: float) -> Iterator[tuple[str, str]]:
    # Counted apart, so that failures do not push out the run that the name stands for.
    newest: dict[tuple[str, bool, bool], list[SavedRun]] = {}
    for run in reversed(runs):
        newer = newest.setdefault((run.name, run.finished, run.passed), [])
        age = datetime.now(UTC) - datetime.fromisoformat(run.fields["created"]).astimezone(UTC)
        if run.fields["status"] == "running" or is_locked(run.path):
            yield run.id, "running"
        elif run.path.name != run.id or run.path.is_symlink():
            yield run.id, "its folder was renamed or linked"
        elif len(newer) < keep:
            yield run.id, "among the newest of its name"
        elif older_than and age.total_seconds() < older_than * 86_400:
            yield run.id, "recent"
        newer.append(run)


def _promoted(runs_dir: Path) -> Iterator[tuple[str, str]]:
    for name, steps in promotions.read_histories(runs_dir).items():
        yield from ((run, f"needed to undo {name}") for run in promotions.standing(steps))
    for name, run in promotions.promoted_runs(runs_dir).items():
        yield run, f"promoted to {name}"


def _needed_by(run: SavedRun, runs_dir: Path) -> Iterator[SavedRun]:
    """The run whose model it evaluated, and the baselines of its gates."""
    baselines = [gate.get("not_worse_than") for gate in run.fields["config"].get("gates") or []]
    for reference in filter(None, [run.get("evaluates"), *baselines]):
        with suppress(UserError):  # it is gone already
            yield lookup.find_accepted(reference, runs_dir)[0]


def _delete(run: SavedRun, runs_dir: Path) -> None:
    if run.get("test_looks"):  # a run that was moved here may be the only one to know of them
        looks.keep_count(runs_dir, run.record["fingerprints"], run.record["test_looks"])
    # Moved out of sight first, so that no command meets half a run.
    with TemporaryDirectory(prefix=".pruned-", dir=runs_dir) as trash:
        run.path.rename(Path(trash, run.id))
