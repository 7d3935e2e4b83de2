"""The one guard for every file that a command writes outside the store."""

import csv
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from mlassess.errors import UserError
from mlassess.store import files

Kind = Literal["page", "junit", "figure", "config"]

_START_BYTES = 1 << 16
# How each kind of output is known again.
_MARKS = {
    "page": rb"\A\s*<!doctype html>(?s:.*)content=\"default-src 'none'; img-src data:;",
    "junit": rb"\A<\?xml[^>]*>\s*<testsuites (?s:.*)classname=\"mlassess\"",
    "figure": rb"\A\x89PNG|\A(<\?xml(?s:.*))?<svg",
    "config": rb"(?m)^(\xef\xbb\xbf)?\{?dataset *:",
}
_NOUNS = {"page": "a page", "junit": "a JUnit report", "figure": "a figure", "config": "a config"}
_FITTED_VALUE = re.compile(rb"\d\.\d{9,}(e-?\d+)?\r?\n")
_WRITTEN = ".predictions"  # beside the runs
_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def check_output(path: Path, kind: Kind, reads: Iterable[Path | str] = ()) -> None:
    """Refuse to write `path` unless nothing is lost by it. The command reads the files `reads`."""
    _check(path, _NOUNS[kind], lambda: bool(re.search(_MARKS[kind], _start(path))), reads)


def check_predictions_output(
    path: Path,
    are_predictions: Callable[[list[str]], bool],
    reads: Iterable[Path | str],
    runs_dir: Path,
) -> None:
    """As `check_output`, for a table. `are_predictions` judges an old one by its column names.

    An id and a target alone may as well be the true answers. They pass only with the long decimals
    of a fitted value, or if `note_predictions` has seen them.
    """

    def is_of_kind() -> bool:
        names, start = _column_names(path), _start(path)
        if not are_predictions(names):
            return False
        if len(names) > 2 or _FITTED_VALUE.search(start):
            return True
        return (runs_dir / _WRITTEN / hashlib.sha256(start).hexdigest()).exists()

    _check(path, "predictions", is_of_kind, reads)


def note_predictions(path: Path, columns: list[str], runs_dir: Path) -> None:
    """Remember a table that was just written, if nothing in it shows that it holds predictions."""
    if len(columns) <= 2 and path.is_file() and not _FITTED_VALUE.search(start := _start(path)):
        with suppress(OSError):  # then it must be deleted before it is written again
            (runs_dir / _WRITTEN).mkdir(parents=True, exist_ok=True)
            (runs_dir / _WRITTEN / hashlib.sha256(start).hexdigest()).touch()


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_START_BYTES)


def _check(
    path: Path, noun: str, is_of_kind: Callable[[], bool], reads: Iterable[Path | str]
) -> None:
    def refusal(what: str, or_else: str = "") -> UserError:
        return UserError(f"{path}: that would overwrite {what}. Name another file{or_else}.")

    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file.")
    if path.exists() and not path.is_file():
        return  # a pipe or a device, such as /dev/stdout
    for folder in Path(os.path.realpath(path)).parents:
        if folder.name == files.LOOKS or _is_run(folder):
            raise refusal(f"or add to {folder}, which is part of the saved runs")
    if not path.exists():
        return
    if any(os.path.exists(source) and path.samefile(source) for source in reads):
        raise refusal("a file that this command reads")
    if path.stat().st_size and not is_of_kind():
        raise refusal(f"a file that does not hold {noun} from mlassess", ", or delete it first")


def _is_run(folder: Path) -> bool:
    record = folder / files.RECORD
    if not os.path.isfile(record):
        return False
    with record.open("rb") as file:  # another tool may call a file run.json too
        return bool(re.match(rb'\s*\{\s*"format": \d+,\s*"id"', file.read(100)))


def _column_names(path: Path) -> list[str]:
    """None, if it is no table."""
    import pyarrow.parquet

    try:
        return list(pyarrow.parquet.read_schema(path).names)
    except pyarrow.ArrowException:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            lines = file.read(_START_BYTES).splitlines(keepends=True)
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    return [name.removeprefix("'") for name in next(csv.reader(lines, delimiter=separator), [])]


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
