"""What every file format gives: column names, then blocks of rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mlassess.reading.cells import Cells, Mask
from mlassess.reading.header import Names


@dataclass(frozen=True)
class Block:
    columns: list[Cells]
    numbers: NDArray[np.int64]  # of the rows, as a spreadsheet would show them
    done: float = 1.0  # the share of the file read so far

    def take(self, rows: NDArray[np.int64]) -> "Block":
        if len(rows) == len(self.numbers):
            return self
        return Block([cells.take(rows) for cells in self.columns], self.numbers[rows], self.done)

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

    def blocks(self, *, keep_empty: bool = False) -> Iterator[Block]:
        """The data rows, in blocks of at least one. A row whose cells are all empty is optional."""
        for block in self.read():
            unwanted = np.isin(block.numbers, self.skipped)
            if not keep_empty:
                unwanted |= block.empty_rows()
            if not unwanted.all():
                yield block.take(np.flatnonzero(~unwanted))
