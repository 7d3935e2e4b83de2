"""The guard for every file that a command writes outside the runs.

A file is replaced only if it is empty, or is an output of the same kind that has not changed since
it was written. Pages, JUnit reports and figures carry their own checksum. That of a table or a
model is recorded in the runs folder.
"""

import hashlib
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from mlassess.errors import UserError
from mlassess.locations import S3, file_system, find_files, locate
from mlassess.store import files

STDOUT = Path("-")  # as the place of a table

Kind = Literal["page", "junit", "figure", "config", "table", "model"]

_RECORDED = ("table", "model")  # they have no place for a checksum of their own

_NOUNS = {
    "page": "a page",
    "junit": "a JUnit report",
    "figure": "a figure",
    "table": "a table of predictions",
    "model": "a model",
}
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_LARGEST_MARKED = 1 << 28  # no page is this large, and a data file is not read whole to find out
_FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class OutputGuard:
    force: bool = False  # replace any file but an input or a run's
    inputs: Iterable[Path | str | None] = ()
    runs_dir: Path | None = None  # where the checksums of tables are recorded

    def check(self, path: Path | None, kind: Kind) -> None:
        """Refuse an output that would lose a file. Call it before the work, to refuse at once."""
        if path is None or (path, kind) == (STDOUT, "table"):
            return
        if locate(path).startswith(S3):
            raise UserError(f"{locate(path)}: outputs are local files. Name one, and copy it.")
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a file.")
        if path.exists() and not path.is_file():
            return  # a pipe or a device
        if loss := self._protected(path, kind):
            raise UserError(f"{path}: that would overwrite {loss}. Name another file.")
        if self.force or not path.exists() or not path.stat().st_size or _is_stream(path):
            return
        if kind == "config":
            raise UserError(f"{path} exists. Replace it with --force, or give -o another name.")
        if not (self._is_recorded(path) if kind in _RECORDED else _is_marked(path, kind)):
            raise UserError(
                f"{path}: that would overwrite a file that is not known to be {_NOUNS[kind]} as "
                "mlassess wrote it. Name another file, or replace it with --force."
            )

    @contextmanager
    def writing(self, path: Path, kind: Kind) -> Iterator[BinaryIO]:
        """A file that takes the place of `path` once the block has succeeded."""
        self.check(path, kind)
        to_stdout = (path, kind) == (STDOUT, "table")
        if to_stdout or _is_stream(path):
            with tempfile.TemporaryFile() as whole:  # a reader cannot tell a part from the whole
                yield whole
                whole.seek(0)
                name = sys.stdout.fileno() if to_stdout else path
                with suppress(BrokenPipeError), open(name, "ab", closefd=not to_stdout) as stream:
                    shutil.copyfileobj(whole, stream)
            return
        with files.replacing(path) as draft:
            with draft.open("wb") as file:
                yield file
            if kind in _RECORDED:
                self._record(draft, path.name)

    def save(self, path: Path, kind: Kind, content: bytes) -> None:
        """Write a page, a JUnit report or a figure, with its checksum in it."""
        self.check(path, kind)
        path.parent.mkdir(parents=True, exist_ok=True)
        with self.writing(path, kind) as file:
            file.write(_marked(content, kind))

    def _protected(self, path: Path, kind: Kind) -> str | None:
        """What would be lost, if not even `force` allows that."""
        for folder in Path(os.path.realpath(path)).parents:
            if folder.name in (files.LOOKS, files.OUTPUTS) or _is_run(folder):
                return f"or add to {folder}, which is part of the saved runs"
        if not path.exists():
            return None
        sources = (file for source in self.inputs if source for file in _local_files(source))
        if any(map(path.samefile, sources)):
            return "an input of this command or of its run"
        if kind == "config" and path.suffix.lower() in files.TABLE_SUFFIXES:
            return "a table"  # init takes --force for any second config, so it is given lightly
        return None

    def _is_recorded(self, path: Path) -> bool:
        if self.runs_dir is None:
            return False
        same_size = list((self.runs_dir / files.OUTPUTS).glob(f"{path.stat().st_size}-*"))
        return bool(same_size) and _entry(path, path.name) in {one.name for one in same_size}

    def _record(self, draft: Path, name: str) -> None:
        if self.runs_dir is not None:
            with suppress(OSError):  # with read-only runs, writing it again takes --force
                (self.runs_dir / files.OUTPUTS).mkdir(parents=True, exist_ok=True)
                (self.runs_dir / files.OUTPUTS / _entry(draft, name)).touch()


def _local_files(source: Path | str) -> list[str]:
    location = locate(source)
    if os.path.isfile(location):
        return [location]
    with suppress(UserError, OSError):  # reading it will say what is wrong
        if not location.startswith(S3):
            return find_files(file_system(location), location)[1]
    return []


def _entry(path: Path, name: str) -> str:
    """The name counts too: a perfect model's predictions equal the file of true answers."""
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(os.fsencode(name))
    return f"{path.stat().st_size}-{digest.hexdigest()}"


def _marked(content: bytes, kind: Kind) -> bytes:
    """With its checksum at the end: a text chunk in a PNG, a comment in HTML or XML."""
    mark = f"mlassess {kind} sha256 {hashlib.sha256(content).hexdigest()}".encode()
    if kind != "figure":
        return content + b"\n<!-- " + mark + b" -->\n"
    text = b"Comment\0" + mark
    chunk = len(text).to_bytes(4) + b"tEXt" + text + zlib.crc32(b"tEXt" + text).to_bytes(4)
    return content.removesuffix(_PNG_END) + chunk + _PNG_END


def _is_marked(path: Path, kind: Kind) -> bool:
    if path.stat().st_size > _LARGEST_MARKED:
        return False
    content = path.read_bytes()
    ending = _PNG_END if kind == "figure" else b""
    original = content[: -len(_marked(ending, kind))] + ending
    return _marked(original, kind) == content


def _is_stream(path: Path) -> bool:
    """A pipe or a device, or a file that the shell is appending stdout to."""
    if not path.is_file():
        return path.exists()
    with suppress(OSError):  # stdout may be closed
        return path.stat().st_size > 0 and os.path.samestat(path.stat(), os.fstat(1))
    return False


def _is_run(folder: Path) -> bool:
    record = folder / files.RECORD
    if not os.path.isfile(record):
        return False
    with record.open("rb") as file:  # another tool may call a file run.json too
        return bool(re.match(rb'\s*\{\s*"format": \d+,\s*"id"', file.read(100)))


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
