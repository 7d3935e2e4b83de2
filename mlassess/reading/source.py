"""What every file format gives: column names, then blocks of rows."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from mlassess.errors import UserError
from mlassess.reading.cells import Cells, Mask
from mlassess.reading.header import Names


class MalformedRows(UserError):
    """Rows that cannot be split into the table's cells."""

    reasons: dict[int, str]  # by the row's number

    @classmethod
    def of(cls, message: str, reasons: dict[int, str]) -> "MalformedRows":
        error = cls(message)
        error.reasons = reasons
        return error


@dataclass(frozen=True)
class Block:
    columns: list[Cells]
    numbers: NDArray[np.int64]  # of the rows, as a spreadsheet would show them
    done: float = 1.0  # the share of the file read so far
    file: str | None = None  # if the table has several
    malformed: MalformedRows | None = None  # their cells are empty

    def take(self, rows: NDArray[np.int64]) -> "Block":
        if len(rows) == len(self.numbers):
            return self
        columns = [cells.take(rows) for cells in self.columns]
        return replace(self, columns=columns, numbers=self.numbers[rows])

    def hashes(self) -> NDArray[np.uint64]:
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
                raise block.malformed
            unwanted = np.isin(block.numbers, self.skipped)
            if not keep_empty:
                unwanted |= block.empty_rows()
            if not unwanted.all():
                yield block.take(np.flatnonzero(~unwanted))
