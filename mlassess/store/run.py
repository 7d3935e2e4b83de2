"""One saved run."""

import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from mlassess import limits
from mlassess.errors import UserError
from mlassess.metrics import METRICS
from mlassess.record import FORMAT, Record, Scores, Unfinished
from mlassess.store import files, migrations
from mlassess.store.documents import parse_document
from mlassess.store.looks import count_looks, with_test_reuse

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Checks = Iterator[tuple[str, bool]]  # a field, and whether it holds

_REMEDY = "Restore the run from a copy, or train it again."


class SavedRun(Mapping[str, Any]):
    """A run's folder. As a mapping it is the JSON that `mlassess report --json` prints."""

    def __init__(self, path: Path, fields: Record | Unfinished) -> None:
        self.path, self.fields = path, fields

    def __getitem__(self, field: str) -> Any:
        return dict(self.fields)[field]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.name!r} {self.fields['status']}>"

    @property
    def id(self) -> str:
        return self.fields["id"]

    @property
    def name(self) -> str:
        return self.fields["name"]

    @property
    def source(self) -> str | None:
        """Where its table was."""
        return self.record["data"]["source"] if self.finished else None

    @property
    def tables(self) -> list[str]:
        """Where its table and those that it joins were."""
        if not self.finished:
            return []
        data = self.record["data"]
        return [data["source"], *(joined["source"] for joined in data.get("joins", []))]

    @property
    def finished(self) -> bool:
        return self.fields["status"] == "finished"

    @property
    def record(self) -> Record:
        """Its results, or a UserError if it has none."""
        if self.fields["status"] == "finished":
            return self.fields
        status = self.fields["status"]
        remedy = "Wait for it" if status == "running" else "Train it again"
        raise UserError(f"run {self.id} has no results: it is {status}. {remedy}, or name another.")

    @property
    def metrics(self) -> dict[str, Scores]:
        return self.record["metrics"] if self.finished else {}

    @property
    def passed(self) -> bool:
        """Whether the run finished and met every gate."""
        return self.finished and all(gate["passed"] for gate in self.record["gates"])

    def predictions(self, part: str = "validation") -> "pd.DataFrame":
        """One line for each row of `part`: validation, train, oob or, after `test`, test."""
        if part not in self.record["metrics"] or part == "baseline":
            raise UserError(f"run {self.id} has no {part} rows. Train with a split that has them.")
        return read_table(self, files.predictions_file(part))


def open_run(folder: Path, runs_dir: Path) -> SavedRun:
    fields = read_record(folder)
    if fields["status"] == "running" and not is_locked(folder):
        fields = read_record(folder)  # it may have finished just now
        if fields["status"] == "running":
            fields["status"] = "interrupted"
    fields["path"] = str(folder)
    run = SavedRun(folder, fields)
    if fields["status"] == "finished" and "test" in fields["fingerprints"]:
        counted = count_looks(home_of(run, runs_dir), fields["fingerprints"])
        fields["test_looks"] = max(counted, fields["test_looks"])  # it may have been moved here
        silence = fields["config"].get("silence") or []
        fields["findings"] = with_test_reuse(fields["findings"], fields["test_looks"], silence)
    return run


def home_of(run: SavedRun, runs_dir: Path) -> Path:
    """The runs folder that counts this run's looks: its own, unless it was renamed out of one."""
    folder = run.path.resolve()
    return folder.parent if folder.name == run.id else runs_dir


def read_record(folder: Path) -> Record | Unfinished:
    path = folder / files.RECORD
    try:
        fields = json.loads(path.read_bytes(), parse_constant=lambda _: None)
    except (OSError, ValueError, RecursionError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"{path}: cannot read this run: {reason}. {_REMEDY}") from None
    fields = fields if isinstance(fields, dict) else {}
    version = fields.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise UserError(
            f"{path}: this run has format {version}, and this mlassess reads up to {FORMAT}. "
            "Upgrade mlassess."
        )
    try:
        return _checked(migrations.migrate_record(fields))
    except ValueError as error:
        raise UserError(f"{path}: this run is damaged: {error}. {_REMEDY}") from None


def _checked(fields: dict[str, Any]) -> Record | Unfinished:
    kind = Record if fields.get("status") == "finished" else Unfinished
    checked: Record | Unfinished = parse_document(kind, json.dumps(fields).encode())
    if checked["status"] == "finished":
        parts = checked["metrics"]
        names = {tuple(scores) for scores in parts.values()}
        scored = {"train", "validation"} & parts.keys()
        if not scored or len(names) != 1 or not set() < set(*names) <= METRICS.keys():
            raise ValueError("metrics: a part or a metric is missing or unknown")
    return checked


def is_locked(folder: Path) -> bool:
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


def read_file(run: SavedRun, name: str) -> bytes:
    """The file's bytes, if they are the ones that were saved."""
    path = run.path / name
    if not has_file(run, name) or Path(name).name != name:
        raise UserError(f"{path}: this command needs that file, and it is missing. {_REMEDY}")
    if os.path.getsize(path) > limits.UNPACKED_BYTES:
        raise UserError(f"{path}: past the limit of {limits.UNPACKED_BYTES:,} bytes. {_REMEDY}")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != run.record["files"][name]:
        raise damaged(run, name, "its checksum is not the one that was saved")
    return content


def read_document(
    run: SavedRun, name: str, kind: type[T], checks: Callable[[T], Checks] = lambda _: iter(())
) -> T:
    """A JSON file as a `kind`. `checks` adds what types cannot say, and stops at a failure."""
    version = run.record["format"]
    content = read_file(run, migrations.stored_name(version, name))
    try:
        if version < FORMAT:
            content = migrations.migrate_document(version, name, content, run.record["files"])
        document: T = parse_document(kind, content)
        if field := next((field for field, holds in checks(document) if not holds), None):
            raise ValueError(f"{field} is wrong")
    except ValueError as error:
        raise damaged(run, name, error) from None
    return document


def read_table(run: SavedRun, name: str) -> "pd.DataFrame":
    import pyarrow
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(io.BytesIO(read_file(run, name))).read().to_pandas()
    except pyarrow.ArrowException as error:
        raise damaged(run, name, error) from None


def has_file(run: SavedRun, name: str) -> bool:
    return name in run.record["files"] and (run.path / name).is_file()


def is_intact(run: SavedRun) -> bool:
    try:
        return all(read_file(run, name) for name in run.record["files"])
    except UserError:
        return False


def damaged(run: SavedRun, name: str, reason: object) -> UserError:
    stored = migrations.stored_name(run.record["format"], name)
    return UserError(f"{run.path / stored}: this file is damaged or edited: {reason}. {_REMEDY}")
