"""A whole file in memory, not yet typed."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.config.dataset import Reading
from mlassess.errors import UserError, listing, quote
from mlassess.progress import SILENT, Progress
from mlassess.reading.cells import Cells, Mask
from mlassess.reading.database import open_query
from mlassess.reading.delimited import open_delimited
from mlassess.reading.files import File, checksum
from mlassess.reading.json_lines import is_json, open_json_lines
from mlassess.reading.parquet import arrow_cells, block_rows, open_parquet
from mlassess.reading.source import Block, Source
from mlassess.reading.workbook import open_workbook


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


@dataclass(frozen=True)
class Places:
    """Where each row is in its file, numbered as a spreadsheet would show it."""

    numbers: NDArray[np.int64]
    files: tuple[tuple[int, str], ...]  # each file's first position in `numbers`, and its name
    noun: str = "row"
    shuffled: bool = False  # the rows had no order of their own, so their positions mean nothing

    def __call__(self, position: int) -> str:
        name = next(name for start, name in reversed(self.files) if start <= position)
        return f"{name}, {self.noun} {self.numbers[position]}"

    def sizes(self) -> dict[str, int]:
        """How many of the rows each file has."""
        starts, names = zip(*self.files, strict=True)
        return dict(zip(names, np.diff([*starts, len(self.numbers)]).tolist(), strict=True))

    def take(self, rows: NDArray[np.int64]) -> "Places":
        """The places of some rows, given in rising order."""
        files = tuple((int(np.searchsorted(rows, start)), name) for start, name in self.files)
        return replace(self, numbers=self.numbers[rows], files=files)


@dataclass(frozen=True)
class Column:
    """Cells that know where they are, for messages."""

    name: str
    cells: Cells
    places: Places
    index: int  # in the file; past its last column for one that was computed

    @property
    def where(self) -> str:
        return f"{self.places.files[0][1]}, column {quote(self.name)}"

    def holding(self, cells: Cells) -> "Column":
        return Column(self.name, cells, self.places, self.index)

    def refuse(self, chosen: Mask, complaint: str) -> "UnreadableCells":
        """An error at the first row that holds one of the chosen values."""
        return self.refuse_rows(self.cells.spread(chosen), complaint)

    def refuse_rows(self, wrong: Mask, complaint: str) -> "UnreadableCells":
        """The same for (rows,). Without those rows, the rest might be read."""
        error = UnreadableCells(str(self.refuse_row(int(wrong.argmax()), complaint)))
        error.column, error.wrong, error.complaint = self, wrong, complaint
        return error

    def refuse_row(self, row: int, complaint: str) -> UserError:
        """For a fault of the column as a whole, which shows in this row."""
        value = self.cells.at(row)
        shown = quote(value) if value else "an empty cell"
        return UserError(f"{self.places(row)}, column {quote(self.name)}: {shown} {complaint}")

    def stray_remedy(self, strays: Mask) -> str:
        """Sentences on what to do about values that are not of the column's type."""
        words, rows = self.cells.values.filter(strays).unique(), self.cells.count(strays)
        count = f"{rows:,} rows have such cells: {listing(words.to_pylist(), 5)}. " * (rows > 1)
        row = self.places.numbers[self.cells.first(strays)]
        return (
            f"{count}To read all such cells as missing, list the column in dataset.coerce; for "
            "one value, use dataset.na_values. If the row is not data (units, say), list "
            f"{row} in dataset.skip_rows."
        )

    def cite(self, chosen: Mask) -> str:
        row = self.cells.first(chosen)
        return f"{quote(self.cells.at(row))} in row {self.places.numbers[row]}"


class UnreadableCells(UserError):
    column: Column
    wrong: Mask  # (rows,)
    complaint: str

    def reasons(self) -> dict[int, str]:
        """By position, without the remedies."""
        column, problem = self.column, self.complaint.partition(". ")[0].rstrip(".")
        return {
            row: f"Column {quote(column.name)}: {quote(column.cells.at(row))} {problem}."
            for row in np.flatnonzero(self.wrong).tolist()
        }


@dataclass
class Sheet:
    source: Source
    parts: list[list[Cells]]  # for each column, its cells in each block
    places: Places
    rows: NDArray[np.int64] | None = None  # the rows of `parts` that it shows, if not all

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
        shown = cells if self.rows is None else cells.take(self.rows)
        return Column(name, shown, self.places, index)

    def take(self, rows: NDArray[np.int64]) -> "Sheet":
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
