"""Opening a table, wherever it is and in however many files."""

import hashlib
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from mlassess.config.dataset import Reading
from mlassess.errors import UserError, listing
from mlassess.locations import S3, STDIN, file_system, find_files, locate
from mlassess.reading.cells import Cells
from mlassess.reading.database import open_query
from mlassess.reading.delimited import open_delimited
from mlassess.reading.files import File, Opener, Spool, checksum
from mlassess.reading.header import Names, fold
from mlassess.reading.json_lines import is_json, open_json_lines
from mlassess.reading.parquet import open_parquet
from mlassess.reading.sheet import Block, Source, without_totals
from mlassess.reading.workbook import open_workbook

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def open_table(
    table: Path | str, reading: Reading, wanted: Collection[str], usual: str = ""
) -> Source:
    """`wanted` are names the caller expects, and `usual` a separator that it has met before."""
    location = locate(table)
    if location == STDIN:
        return open_source(File.at(Path(STDIN), copy=_stdin()), reading, wanted, usual)
    if Path(location).exists() and not Path(location).is_dir():
        return open_source(File.at(Path(table)), reading, wanted, usual)
    root, files = _fetch(location)
    if files[0].path == root:
        return open_source(files[0], reading, wanted, usual)
    if any(file.path.suffix.lower() == ".sql" for file in files):
        raise UserError(f"{location} matches a .sql file. Name one query by itself.")
    opener = partial(open_source, reading=reading, wanted=wanted, usual=usual)
    return _Folder(root, files, opener, reading).source()


def open_source(file: File, reading: Reading, wanted: Collection[str], usual: str = "") -> Source:
    """`wanted` are names the caller expects: they tell the header from a title above it."""
    if file.path.suffix.lower() == ".sql":
        return open_query(file, reading)
    if file.format == "parquet":
        source = open_parquet(file, reading)
    elif file.format == "workbook":
        source = open_workbook(file, reading, wanted)
    elif is_json(file, reading):
        source = open_json_lines(file, reading)
    else:
        source = open_delimited(file, reading, wanted, usual)
    return replace(source, digest=partial(checksum, file))


@cache
def _stdin() -> Opener:
    if not sys.stdin or sys.stdin.isatty():
        raise UserError("the table is to come from stdin. Pipe it in, or name its file.")
    return Spool().add(sys.stdin.buffer)


def _fetch(location: str) -> tuple[Path, list[File]]:
    """The part before any wildcard, and at least one file. Those on S3 are copied."""
    try:
        system = file_system(location)
        root, paths = find_files(system, location)
        spool, files = Spool() if location.startswith(S3) else None, []
        for path in paths:
            copy = None
            if spool:
                with system.open_input_stream(path, compression=None) as stream:
                    copy = spool.add(stream)
            label = str(PurePosixPath(path).relative_to(PurePosixPath(root).parent))
            files.append(replace(File.at(Path(path), copy=copy), label=label))
    except (OSError, pa.ArrowException) as error:
        raise UserError(
            f"{location} cannot be read ({error}). Check the name and your access to it."
        ) from None
    if not files:
        problem = "holds no table" if Path(location).is_dir() else "does not exist"
        raise UserError(f"{location} {problem}. Check the path.")
    return Path(root), files


class _Folder:
    """Files with the same columns, one after another. A folder `year=2024` adds a column."""

    def __init__(
        self, root: Path, files: list[File], opener: Callable[[File], Source], reading: Reading
    ) -> None:
        self.root, self.files, self.opener, self.reading = root, files, opener, reading
        self.first = opener(files[0])
        self.keys = list(self._partitions(files[0], self.first))

    def source(self) -> Source:
        names = Names(self.root.name, [*self.first.names.written, *self.keys])
        return replace(self.first, names=names, read=self._read, digest=self._checksum)

    def _partitions(self, file: File, part: Source) -> dict[str, str]:
        """Those below the root, and those that it ends in, unless the file has the column."""
        above = list(takewhile(lambda name: "=" in name, reversed(self.root.parts)))
        folders = [*reversed(above), *file.path.parent.relative_to(self.root).parts]
        pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name)
        return {
            key: "" if value == _NO_PARTITION else value
            for key, value in pairs
            if not part.names.every(key)
        }

    def _read(self) -> Iterator[Block]:
        for count, file in enumerate(self.files):
            part = self.opener(file) if count else self.first
            partitions = self._partitions(file, part)
            order = self._order(part, list(partitions))
            # Its malformed rows are for the whole table to refuse, or not.
            blocks = replace(part, lenient=True).blocks(keep_empty=True)
            if self.reading.totals_row and file is not self.files[-1]:  # that one's goes later
                blocks = iter(without_totals(list(blocks)))
            for block in blocks:
                zeros = np.zeros(len(block.numbers), np.uint8)
                added = [Cells(pa.array([text.strip()]), zeros) for text in partitions.values()]
                columns = [*block.columns, *added, Cells(pa.array([""]), zeros)]
                done = (count + block.done) / len(self.files)
                ordered = [columns[index] for index in order]
                yield replace(block, columns=ordered, done=done, file=file.name)

    def _order(self, part: Source, keys: list[str]) -> list[int]:
        """Where each of the table's columns is in this part: -1 for one without a name."""
        first = self.first
        ours, theirs = [*first.names.named, *self.keys], [*part.names.named, *keys]
        differences = []
        for verb, some, others in (("lacks", ours, theirs), ("adds", theirs, ours)):
            folded = set(map(fold, others))
            if odd := [name for name in some if fold(name) not in folded]:
                differences.append(f"{verb} the columns {listing(odd)}")
        if len({first.separator, part.separator} - {None}) > 1:
            differences = [f"has another separator, {part.separator!r}"]
        if differences:
            raise UserError(
                f"{part.names.file} disagrees with {first.names.file}: it "
                f"{' and '.join(differences)}. Make them alike, or choose the files with a glob."
            )
        wanted, names = [*first.names.all, *self.keys], [*part.names.all, *keys]
        if wanted == names:
            return list(range(len(names)))
        found = Names(part.names.file, names)
        return [-1 if i in first.names.unnamed else found.find(one) for i, one in enumerate(wanted)]

    def _checksum(self) -> str:
        digest = hashlib.sha256()
        for file in self.files:
            digest.update(f"{self._partitions(file, self.first)}{checksum(file)}".encode())
        return digest.hexdigest()
