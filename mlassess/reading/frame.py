"""A pandas DataFrame, read by the same rules as a file."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from mlassess.config.dataset import Reading
from mlassess.errors import UserError, quote
from mlassess.reading.cells import arrow_cells, without_views
from mlassess.reading.header import Names, check_width
from mlassess.reading.sheet import Block, Source, block_rows
from mlassess.reading.workbook import mixed_values

FRAME_NAME = "the DataFrame"  # where a message would name the file
# Objects of one such kind convert to Arrow without loss.
_UNIFORM = {"empty", "string", "bytes", "boolean", "integer", "floating", "decimal"}


def open_frame(frame: pd.DataFrame, reading: Reading) -> Source:
    """The frame's columns, then the levels of its index that have a name or hold dates.

    Rows are numbered by position, from 1, as in a Parquet file. None is left out here.
    """
    check_width(FRAME_NAME, frame.shape[1])
    names, arrays = [], []
    for name, column in _columns(frame):
        names.append(name)
        try:
            arrays.append(_to_arrow(column, reading.decimal or "."))
        except (pa.ArrowException, UnicodeError) as error:
            raise UserError(
                f"{FRAME_NAME}, column {quote(name)} cannot be read ({error}). Convert it to "
                "numbers, dates or text, or drop it."
            ) from None
    total, size = len(frame), block_rows(len(names))

    def read() -> Iterator[Block]:
        for start in range(0, total, size):
            stop = min(start + size, total)
            columns = [arrow_cells(_rows(array, start, stop)) for array in arrays]
            yield Block(columns, np.arange(start, stop) + 1, stop / total)

    digest = partial(frame_checksum, frame)
    return Source(Names(FRAME_NAME, names), read, reading.skip_rows, digest=digest)


def frame_checksum(frame: pd.DataFrame) -> str:
    """SHA-256 of the names and values that `open_frame` reads, however pandas stores them."""
    source = open_frame(frame, Reading())
    digest = hashlib.sha256(json.dumps(source.names.all).encode())
    for block in source.read():
        for cells in block.columns:
            if pa.types.is_timestamp(cells.values.type):
                digest.update(str(cells.values.type.tz).encode())
            digest.update(cells.hashes().tobytes())
    return digest.hexdigest()


def _columns(frame: pd.DataFrame) -> Iterator[tuple[str, "pd.Series | pd.Index"]]:
    names = [_name(label) for label in frame.columns]
    yield from zip(names, (column for _, column in frame.items()), strict=True)
    for level, label in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if label is not None and _name(label) not in names:
            yield _name(label), index
        elif label is None and isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            yield "", index


def _name(label: object) -> str:
    """As pandas would write it to Parquet."""
    if isinstance(label, tuple):
        return str(tuple(map(str, label)))
    return "" if label is None else str(label).strip()


def _to_arrow(column: "pd.Series | pd.Index", decimal: str) -> "pa.Array | pa.ChunkedArray":
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = column.array.codes
        levels = without_views(_to_arrow(dtype.categories, decimal))
        return levels.take(pa.array(codes, mask=codes < 0))
    if isinstance(dtype, pd.SparseDtype):
        return _to_arrow(pd.Series(column.to_numpy()), decimal)
    if dtype != np.dtype(object):
        return pa.array(column, from_pandas=True)
    values = column.to_numpy(object, na_value=None)
    kind = pd.api.types.infer_dtype(values)
    nested = kind == "mixed" and any(map(pd.api.types.is_list_like, values))
    if kind in _UNIFORM or nested:
        try:
            return pa.array(values)
        except OverflowError:  # integers past 64 bits keep their digits as text
            return pa.array([None if value is None else str(value) for value in values])
    cells = [value.item() if isinstance(value, np.number) else value for value in values]
    return mixed_values(cells, decimal)


def _rows(array: "pa.Array | pa.ChunkedArray", start: int, stop: int) -> pa.Array:
    rows = array[start:stop]
    return rows.combine_chunks() if isinstance(rows, pa.ChunkedArray) else rows
