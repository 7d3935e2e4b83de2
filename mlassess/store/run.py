"""One saved run."""

import hashlib
import io
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlassess import advice, limits
from mlassess.errors import UserError
from mlassess.record import FORMAT, Record, Scores
from mlassess.store import files
from mlassess.store.checking import damage
from mlassess.store.looks import count_looks

if TYPE_CHECKING:
    import pandas as pd

_REMEDY = "Restore the run from a copy, or train it again."


class Run(Mapping[str, Any]):
    """A run's folder. As a mapping it is the JSON that `mlassess report --json` prints."""

    def __init__(self, path: Path, record: Record) -> None:
        self.path, self.record = path, record

    def __getitem__(self, field: str) -> Any:
        return dict(self.record)[field]

    def __iter__(self) -> Iterator[str]:
        return iter(self.record)

    def __len__(self) -> int:
        return len(self.record)

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.record['name']!r} {self.record['status']}>"

    @property
    def id(self) -> str:
        return self.record["id"]

    @property
    def metrics(self) -> dict[str, Scores]:
        return self.record.get("metrics", {})

    @property
    def passed(self) -> bool:
        """Whether the run finished and met every gate."""
        gates = self.record.get("gates", [])
        return self.record["status"] == "finished" and all(gate["passed"] for gate in gates)

    def predictions(self, part: str = "validation") -> "pd.DataFrame":
        """One line for each row of `part`: validation, train, oob or, after `test`, test."""
        if part not in require_finished(self).metrics or part == "baseline":
            raise UserError(f"run {self.id} has no {part} rows. Train with a split that has them.")
        return read_table(self, files.predictions_file(part))


def open_run(folder: Path, runs_dir: Path) -> Run:
    record = read_record(folder)
    if record["status"] == "running" and not _is_alive(folder):
        record = read_record(folder)  # it may have finished just now
        if record["status"] == "running":
            record["status"] = "interrupted"
    record["path"] = str(folder)
    run = Run(folder, record)
    if "test" in record.get("fingerprints", {}):
        record["test_looks"] = count_looks(home_of(run, runs_dir), record)
        advice.note_test_reuse(record)
    return run


def home_of(run: Run, runs_dir: Path) -> Path:
    """The runs folder that counts this run's looks: its own, unless it was renamed out of one."""
    folder = run.path.resolve()
    return folder.parent if folder.name == run.id else runs_dir


def read_record(folder: Path) -> Record:
    path = folder / files.RECORD
    try:
        record = json.loads(path.read_bytes(), parse_constant=lambda _: None)
    except (OSError, ValueError, RecursionError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"{path}: cannot read this run: {reason}. {_REMEDY}") from None
    version = record.get("format") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UserError(
            f"{path}: this run has format {version}, and this mlassess reads up to {FORMAT}. "
            "Upgrade mlassess."
        )
    if field := damage(record):
        raise UserError(f"{path}: this run is damaged: {field} is missing or wrong. {_REMEDY}")
    checked: Record = record
    return checked


def _is_alive(folder: Path) -> bool:
    """Training holds the lock, and the system frees it however the process ends."""
    from filelock import FileLock, Timeout

    if not (folder / files.LOCK).exists():
        return False
    try:
        # The wait outlasts another reader's probe.
        with FileLock(folder / files.LOCK, timeout=0.2):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only copy, which nothing is writing
        return False


def require_finished(run: Run) -> Run:
    status = run.record["status"]
    if status != "finished":
        remedy = "Wait for it" if status == "running" else "Train it again"
        raise UserError(f"run {run.id} has no results: it is {status}. {remedy}, or name another.")
    return run


def read_file(run: Run, name: str) -> bytes:
    """The file's bytes, if they are the ones that were saved."""
    path = run.path / name
    if name not in run.record["files"] or Path(name).name != name or not path.is_file():
        raise UserError(f"{path}: this command needs that file, and it is missing. {_REMEDY}")
    if os.path.getsize(path) > limits.UNPACKED_BYTES:
        raise UserError(f"{path}: past the limit of {limits.UNPACKED_BYTES:,} bytes. {_REMEDY}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != run.record["files"][name]:
        raise damaged(run, name, "its checksum is not the one that was saved")
    return content


def has_file(run: Run, name: str) -> bool:
    return name in run.record["files"] and (run.path / name).is_file()


def is_intact(run: Run) -> bool:
    try:
        return all(read_file(run, name) for name in run.record["files"])
    except UserError:
        return False


def damaged(run: Run, name: str, reason: object) -> UserError:
    return UserError(f"{run.path / name}: this file is damaged or edited: {reason}. {_REMEDY}")


def read_table(run: Run, name: str) -> "pd.DataFrame":
    import pyarrow
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(io.BytesIO(read_file(run, name))).read().to_pandas()
    except pyarrow.ArrowException as error:
        raise damaged(run, name, error) from None
