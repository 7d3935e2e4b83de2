"""What every file format gives: column names, then blocks of rows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mlassess.reading.cells import Cells
from mlassess.reading.header import Names

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(frozen=True)
class Block:
    columns: list[Cells]
    numbers: NDArray[np.int64]  # of the rows, as a spreadsheet would show them
    done: float = 1.0  # the share of the file read so far

    def take(self, rows: NDArray[np.int64]) -> "Block":
        if len(rows) == len(self.numbers):
            return self
        return Block([cells.take(rows) for cells in self.columns], self.numbers[rows], self.done)

    def data_rows(self, skipped: Sequence[int]) -> "Block":
        """Without the empty rows and those numbered in `skipped`."""
        empty = np.ones(len(self.numbers), bool)
        for cells in self.columns:
            empty &= cells.spread(cells.empty())
            if not empty.any():
                break
        return self.take(np.flatnonzero(~(empty | np.isin(self.numbers, skipped))))


@dataclass(frozen=True)
class Source:
    names: Names
    read: Callable[[], Iterator[Block]]  # each call starts from the top
    skipped: Sequence[int]
    separator: str | None = None  # of a text file
    header_row: int | None = None
    sheet: str | None = None

    def blocks(self) -> Iterator[Block]:
        """The data rows, in blocks of at least one."""
        for block in self.read():
            rows = block.data_rows(self.skipped)
            if len(rows.numbers):
                yield rows


def in_threads(work: Callable[[In], Out], items: Iterable[In]) -> Iterator[Out]:
    """Like `map`, on Arrow's number of threads, and only a few items ahead of the caller."""
    threads = pa.cpu_count()
    if threads == 1:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Out]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
