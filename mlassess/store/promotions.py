"""Promoted names. One file beside the runs holds each name's history, and is replaced whole."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from mlassess import limits
from mlassess.errors import UserError
from mlassess.store import files
from mlassess.store.documents import parse_document

_NAME = re.compile(r"(?!latest$|\d{8}-)\w[\w.@-]*")


class PromotionStep(TypedDict):
    action: Literal["promote", "undo"]
    run: str  # the id of the run that was promoted, or whose promotion was undone
    time: str


Histories = dict[str, list[PromotionStep]]  # by name, oldest first


def can_be_promoted(name: str) -> bool:
    """Not if it could be taken for a path, an id or `latest`."""
    return len(name) <= limits.NAME_CHARACTERS and bool(_NAME.fullmatch(name))


def read_histories(runs_dir: Path) -> Histories:
    path = runs_dir / files.PROMOTIONS
    if not path.exists():
        return {}
    try:
        histories: Histories = parse_document(Histories, path.read_bytes())
    except ValueError as error:
        raise UserError(
            f"{path}: the promoted names are damaged: {error}. Restore the file from a copy, or "
            "remove it and promote again."
        ) from None
    return histories


def standing(history: list[PromotionStep]) -> list[str]:
    """The ids of the runs whose promotion has not been undone. The name means the last."""
    ids: list[str] = []
    for step in history:
        ids = [*ids, step["run"]] if step["action"] == "promote" else ids[:-1]
    return ids


def promoted_runs(runs_dir: Path) -> dict[str, str]:
    """By name, the id of the run that it means."""
    histories = read_histories(runs_dir)
    return {name: ids[-1] for name, steps in histories.items() if (ids := standing(steps))}


def shadowing_note(name: str, runs_dir: Path) -> str | None:
    """What to tell someone who trains under this name."""
    if not (run := promoted_runs(runs_dir).get(name)):
        return None
    return (
        f"'{name}' is a promoted name, so it still means run {run}. To move it to the new run, "
        "use `mlassess promote`."
    )


@contextmanager
def changing(runs_dir: Path) -> Iterator[Histories]:
    """The histories, saved if the block succeeds. Any other `promote` or `prune` waits."""
    from filelock import FileLock

    if not runs_dir.is_dir():
        raise UserError(f"there are no runs in {runs_dir}. Train one, or give --runs-dir.")
    with FileLock(runs_dir / f"{files.PROMOTIONS}{files.LOCK}"):
        histories = read_histories(runs_dir)
        yield histories
        if histories != read_histories(runs_dir):
            files.write_whole(runs_dir / files.PROMOTIONS, files.json_bytes(histories, 1) + b"\n")
