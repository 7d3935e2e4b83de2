"""A table's rows before they are typed: in blocks from a `Source`, or at once in a `Sheet`."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mlassess.array_types import Hashes, Integers, Mask
from mlassess.config.dataset import Reading
from mlassess.errors import UserError
from mlassess.progress import SILENT, Progress
from mlassess.reading.cells import Cells, Column, Places, arrow_cells
from mlassess.reading.header import Names

BLOCK_ROWS = 2**16
_BLOCK_CELLS = 2**22


def block_rows(width: int) -> int:
    """How many rows of a table this wide go into one block."""
    return min(BLOCK_ROWS, _BLOCK_CELLS // max(width, 1))


class MalformedRows(NamedTuple):
    """Rows that cannot be split into the table's cells."""

    refusal: str
    reasons: dict[int, str]  # by the row's number


@dataclass(frozen=True)
class Block:
    columns: list[Cells]
    numbers: Integers  # of the rows, as a spreadsheet would show them
    done: float = 1.0  # the share of the file read so far
    file: str | None = None  # if the table has several
    malformed: MalformedRows | None = None  # their cells are empty

    def take(self, rows: Integers) -> "Block":
        if len(rows) == len(self.numbers):
            return self
        columns = [cells.take(rows) for cells in self.columns]
        return replace(self, columns=columns, numbers=self.numbers[rows])

    def hashes(self) -> Hashes:
        """(rows,), each of its row's values alone."""
        hashes = np.zeros(len(self.numbers), np.uint64)
        for cells in self.columns:
            cells = cells.as_text() if pa.types.is_boolean(cells.values.type) else cells
            hashes = pd.util.hash_array(3 * hashes + cells.hashes())
        return hashes

    def empty_rows(self) -> Mask:
        empty = np.ones(len(self.numbers), bool)
        for cells in self.columns:
            empty &= cells.spread(cells.empty())
            if not empty.any():
                break
        return empty


@dataclass(frozen=True)
class Source:
    """What every file format gives: column names, then blocks of rows."""

    names: Names
    read: Callable[[], Iterator[Block]]  # each call starts from the top
    skipped: Sequence[int]
    separator: str | None = None  # of a text file
    sheet: str | None = None
    digest: Callable[[], str] | None = None  # of its bytes
    unordered: bool = False  # its rows may come in another order each time
    typed: bool = False  # its owner chose each column's type, so digits in text are codes
    lenient: bool = False  # malformed rows are given, and not refused

    def checksum(self) -> str:
        """SHA-256 of its bytes if it has any, and else of its rows, whatever their order."""
        if self.digest:
            return self.digest()
        hashes = np.sort(np.concatenate([block.hashes() for block in self.blocks()]))
        return hashlib.sha256(json.dumps(self.names.all).encode() + hashes.tobytes()).hexdigest()

    def blocks(self, *, keep_empty: bool = False) -> Iterator[Block]:
        """The data rows, in blocks of at least one. A row whose cells are all empty is optional."""
        for block in self.read():
            if block.malformed and not self.lenient:
                raise UserError(block.malformed.refusal)
            unwanted = np.isin(block.numbers, self.skipped)
            if not keep_empty:
                unwanted |= block.empty_rows()
            if not unwanted.all():
                yield block.take(np.flatnonzero(~unwanted))


@dataclass
class Sheet:
    """Rows in memory: all of a source's, or a batch."""

    source: Source
    parts: list[list[Cells]]  # for each column, its cells in each block
    places: Places
    rows: Integers | None = None  # the rows of `parts` that it shows, if not all

    @classmethod
    def read(cls, source: Source, reading: Reading, progress: Progress = SILENT) -> "Sheet":
        blocks, label = [], f"Reading {source.names.file}"
        try:
            for block in source.blocks():
                blocks.append(block)
                progress.update(label, min(int(100 * block.done), 99), 100)
        finally:
            progress.update(label, 100, 100)
        if reading.totals_row:
            blocks = without_totals(blocks)
        if not blocks:
            raise no_rows(source)
        sheet = cls.of(source, blocks)
        return sheet._shuffled(blocks) if source.unordered else sheet

    @classmethod
    def of(cls, source: Source, blocks: Sequence[Block]) -> "Sheet":
        parts = [list(cells) for cells in zip(*(block.columns for block in blocks), strict=True)]
        numbers = np.concatenate([block.numbers for block in blocks])
        starts, position = dict[str, int](), 0
        for block in blocks:
            starts.setdefault(block.file or source.names.file, position)
            position += len(block.numbers)
        files = tuple((start, name) for name, start in starts.items())
        return cls(source, parts, Places(numbers, files))

    def _shuffled(self, blocks: Sequence[Block]) -> "Sheet":
        """In an order that looks random, and is the same in whatever order the rows came."""
        hashes = np.concatenate([block.hashes() for block in blocks])
        copies = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(np.uint64)
        order = np.argsort(pd.util.hash_array(hashes + copies))  # copies must not lie together
        stretches = np.array_split(order, len(order) // block_rows(len(self.parts)) + 1)
        parts = []
        for cells in map(Cells.join, self.parts):
            codes = cells.spread(np.arange(len(cells.values)))
            parts.append([arrow_cells(cells.values.take(codes[rows])) for rows in stretches])
        places = replace(self.places, numbers=self.places.numbers[order], shuffled=True)
        return Sheet(self.source, parts, places)

    def __len__(self) -> int:
        return len(self.places.numbers)

    def column(self, index: int, name: str | None = None) -> Column:
        name = self.source.names.all[index] if name is None else name
        cells = Cells.join(self.parts[index])
        return self.placed(cells if self.rows is None else cells.take(self.rows), name, index)

    def placed(self, cells: Cells, name: str, index: int) -> Column:
        """Cells for these rows, whether read or computed, as a column."""
        return Column(cells.values, cells.codes, name=name, places=self.places, index=index)

    def take(self, rows: Integers) -> "Sheet":
        """A view of some rows of a whole sheet, given in rising order."""
        if len(rows) == len(self):
            return self
        return Sheet(self.source, self.parts, self.places.take(rows), rows)

    def release(self, indices: Iterable[int]) -> None:
        """Frees columns that have been typed."""
        for index in indices:
            self.parts[index] = []


def without_totals(blocks: list[Block]) -> list[Block]:
    """Without the last row that is not empty, and those after it."""
    for count in range(len(blocks), 0, -1):
        last = blocks[count - 1]
        if len(filled := np.flatnonzero(~last.empty_rows())):
            above = [last.take(np.arange(filled[-1]))] if filled[-1] else []
            return blocks[: count - 1] + above
    return []


def no_rows(source: Source) -> UserError:
    return UserError(f"{source.names.file} has no rows below its column names.")
