"""Saving a run, with what made it, so that it is whole or marked as not finished."""

import hashlib
import io
import os
import platform
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock

import mlassess
from mlassess.errors import UserError, interruption
from mlassess.metrics import Task
from mlassess.record import FORMAT, Assessment, GateResult, Git, Header, Record, Unfinished
from mlassess.store import files
from mlassess.store.run import SavedRun, open_run, read_record

_LIBRARIES = ("numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "lightgbm", "numba")


def table_bytes(frame: pd.DataFrame) -> bytes:
    buffer = io.BytesIO()
    repeating = [
        name for name in frame if name not in ("row", "key", "content", "id", "prediction")
    ]
    frame.to_parquet(buffer, compression="zstd", use_dictionary=repeating)
    return buffer.getvalue()


class RunDraft:
    """A run's folder while it is being filled. The record is saved last, which commits the rest."""

    def __init__(self, folder: Path, header: Header) -> None:
        self.folder, self.header = folder, header
        self.checksums: dict[str, str] = {}

    def add(self, name: str, content: bytes) -> None:
        files.write_whole(self.folder / name, content)
        self.checksums[name] = hashlib.sha256(content).hexdigest()

    def finish(
        self, assessment: Assessment, gates: list[GateResult], looks: int, seconds: dict[str, float]
    ) -> SavedRun:
        """Save the record, and give the run as any command would open it."""
        record: Record = {
            **self.header,
            "status": "finished",
            **assessment,  # type: ignore[typeddict-item]
            "test_looks": looks,
            "gates": gates,
            "seconds": {stage: round(spent, 3) for stage, spent in seconds.items()},
            "versions": library_versions(),
            "files": self.checksums,
        }
        if git := git_state():
            record["git"] = git
        _save(self.folder, record)
        return open_run(self.folder, self.folder.parent)


def _save(folder: Path, fields: Record | Unfinished) -> None:
    files.write_whole(folder / files.RECORD, files.json_bytes(fields, 1) + b"\n")


@contextmanager
def new_run(runs_dir: Path, name: str, task: Task, config: dict[str, Any]) -> Iterator[RunDraft]:
    """A run that is marked as running, and as failed or interrupted if the block raises."""
    folder, now = _new_folder(runs_dir)
    header: Header = {
        "format": FORMAT,
        "id": folder.name,
        "name": name,
        "created": now.isoformat(timespec="microseconds"),
        "task": task,
        "config": config,
    }
    draft = RunDraft(folder, header)
    try:
        with FileLock(folder / files.LOCK):
            try:
                _save(folder, {**header, "status": "running"})  # type: ignore[typeddict-item]
                text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
                files.write_whole(folder / files.CONFIG, text.encode())
                yield draft
            except BaseException as error:
                _abandon(draft, error)
                raise
    finally:
        with suppress(OSError):
            (folder / files.LOCK).unlink(missing_ok=True)
            folder.rmdir()  # succeeds only if not even the record could be written


def _new_folder(runs_dir: Path) -> tuple[Path, datetime]:
    try:
        runs_dir.mkdir(parents=True, exist_ok=True)
        while True:
            now = datetime.now(UTC)
            folder = runs_dir / f"{now:%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
            with suppress(FileExistsError):
                folder.mkdir()
                return folder, now
    except OSError as error:
        raise UserError(
            f"{runs_dir}: cannot save a run there: {error.strerror}. Choose another folder with "
            "--runs-dir or MLASSESS_RUNS."
        ) from None


def _abandon(draft: RunDraft, error: BaseException) -> None:
    fields: Unfinished = {**draft.header, "status": "interrupted"}  # type: ignore[typeddict-item]
    if not interruption(error):
        fields = {**fields, "status": "failed", "error": str(error) or type(error).__name__}
    # If this fails too, the record still says running with no lock, which reads as interrupted.
    with suppress(OSError):
        for name in draft.checksums:  # first, to make room on a full disk
            (draft.folder / name).unlink()
        _save(draft.folder, fields)


def amend(
    run: SavedRun, name: str, content: bytes, change: Callable[[Record], Record] = lambda same: same
) -> None:
    """Add a file to a finished run, and `change` its record before anything is written.

    The lock keeps two commands from undoing each other's additions.
    """
    with FileLock(run.path / files.LOCK):
        record = change(SavedRun(run.path, read_record(run.path)).record)
        draft = RunDraft(run.path, record)
        draft.add(name, content)
        _save(run.path, {**record, "files": record["files"] | draft.checksums})


@cache
def library_versions() -> dict[str, str]:
    own = {"mlassess": mlassess.__version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _LIBRARIES}


def git_state() -> Git | None:
    """The working folder's commit, if it is in a repository."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    commit, _, dirty = result.stdout.strip().partition("-")
    return {"commit": commit, "dirty": bool(dirty)}
