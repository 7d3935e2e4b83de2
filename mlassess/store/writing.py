"""Saving a run so that it is whole, or marked as not finished."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock

from mlassess.errors import UserError
from mlassess.metrics import Task
from mlassess.record import FORMAT, Record
from mlassess.store import files
from mlassess.store.provenance import git_state, library_versions
from mlassess.store.run import Run, read_record


def table_bytes(frame: pd.DataFrame) -> bytes:
    buffer = io.BytesIO()
    repeating = [name for name in frame if name not in ("row", "id", "prediction")]
    frame.to_parquet(buffer, compression="zstd", use_dictionary=repeating)
    return buffer.getvalue()


class Draft:
    """A run's folder while it is being filled. `record` is saved last, which commits the rest."""

    def __init__(self, folder: Path, record: Record) -> None:
        self.folder, self.record = folder, record

    def add(self, name: str, content: bytes) -> None:
        files.write_whole(self.folder / name, content)
        self.record.setdefault("files", {})[name] = hashlib.sha256(content).hexdigest()

    def save(self) -> None:
        files.write_whole(self.folder / files.RECORD, files.json_bytes(self.record, 1) + b"\n")


@contextmanager
def new_run(runs_dir: Path, name: str, task: Task, config: dict[str, Any]) -> Iterator[Draft]:
    folder, now = _new_folder(runs_dir)
    opening: Record = {
        "format": FORMAT,
        "id": folder.name,
        "name": name,
        "status": "running",
        "created": now.isoformat(timespec="microseconds"),
        "task": task,
        "config": config,
    }
    draft = Draft(folder, opening.copy())
    try:
        with FileLock(folder / files.LOCK):
            try:
                draft.save()
                text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
                files.write_whole(folder / files.CONFIG, text.encode())
                yield draft
                draft.record["versions"] = library_versions()
                if git := git_state():
                    draft.record["git"] = git
                draft.record["status"] = "finished"
                draft.save()
            except BaseException as error:
                _abandon(draft, opening, error)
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


def _abandon(draft: Draft, opening: Record, error: BaseException) -> None:
    # If this fails too, the record still says running with no lock, which reads as interrupted.
    with suppress(OSError):
        for name in draft.record.get("files", {}):  # first, to make room on a full disk
            (draft.folder / name).unlink()
        draft.record = {**opening, "status": "interrupted"}
        if isinstance(error, Exception):
            draft.record |= {"status": "failed", "error": str(error) or type(error).__name__}
        draft.save()


def amend(run: Run, change: Callable[[Draft], None]) -> None:
    """Add to a finished run. The lock keeps two commands from undoing each other's additions."""
    with FileLock(run.path / files.LOCK):
        draft = Draft(run.path, read_record(run.path))
        change(draft)
        draft.save()
