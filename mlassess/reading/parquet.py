"""Parquet files, and the cells of Arrow's types."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from mlassess.config.dataset import Reading
from mlassess.errors import UserError
from mlassess.reading.cells import Cells
from mlassess.reading.files import File
from mlassess.reading.header import Names, check_width
from mlassess.reading.source import Block, Source

BLOCK_ROWS = 2**16
_BLOCK_CELLS = 2**22
_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def open_parquet(file: File, reading: Reading) -> Source:
    """The file's columns, then a named pandas index that is stored only as a range."""
    with _open(file) as parquet:
        written = parquet.schema_arrow.names
        total = parquet.metadata.num_rows
        ranges = _named_ranges(parquet.schema_arrow, total)
    check_width(file.name, len(written))
    # pandas stores a nameless index under such a name.
    names = ["" if name.startswith("__index_level_") else name.strip() for name in written]
    names += ranges

    def read() -> Iterator[Block]:
        done = 0
        with _open(file) as parquet:
            batches = parquet.iter_batches(block_rows(len(names)), use_threads=pa.cpu_count() > 1)
            for batch in batches:
                positions = np.arange(done, done + len(batch))
                done += len(batch)
                index = [pa.array(ids.start + ids.step * positions) for ids in ranges.values()]
                columns = [arrow_cells(array) for array in (*batch.columns, *index)]
                yield Block(columns, positions + 1, done / max(total, 1))

    return Source(Names(file.name, names), read, reading.skip_rows)


def block_rows(width: int) -> int:
    """How many rows of a table this wide go into one block."""
    return min(BLOCK_ROWS, _BLOCK_CELLS // max(width, 1))


@contextmanager
def _open(file: File) -> Iterator[pyarrow.parquet.ParquetFile]:
    # Arrow takes pandas' periods and intervals for plain integers until it has converted one.
    pa.array(pd.PeriodIndex([], freq="D").array)
    try:
        with pyarrow.parquet.ParquetFile(
            file.copy() if file.copy else file.path,
            pre_buffer=False,
            buffer_size=2**16,
            coerce_int96_timestamp_unit="us",  # in nanoseconds, Spark's 9999-12-31 wraps round
        ) as parquet:
            yield parquet
    except (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError) as error:
        raise UserError(
            f"{file.name} cannot be read as Parquet ({error}). Save it again."
        ) from None


def _named_ranges(schema: pa.Schema, rows: int) -> dict[str, range]:
    """pandas saves an index of evenly spaced integers as its start, stop and step alone."""
    ranges = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and index.get("name") is not None:
            name = str(index["name"]).strip()
            ids = range(index["start"], index["stop"], index["step"])
            # The note outlives a filter applied in Arrow, and then describes other rows.
            if len(ids) == rows and name not in schema.names:
                ranges[name] = ids
    return ranges


def arrow_cells(array: pa.Array) -> Cells:
    """A period becomes the date of its start, and a duration its seconds."""
    if pa.types.is_dictionary(array.type):
        array = without_views(array.dictionary).take(array.indices)
    array = without_views(array)
    if isinstance(array, pa.ExtensionArray):
        array = _without_extension(array)
    kind = array.type
    if kind in (pa.string(), pa.large_string(), pa.null()):
        array.validate(full=True)
        return Cells.of(array.cast(pa.string()).fill_null("").dictionary_encode())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        try:
            pc.min_max(array).as_py()
        except (OverflowError, ValueError):  # a database's "infinity"; as text, it can be named
            return Cells.of(array.cast(pa.string()))
    if pa.types.is_float16(kind):
        return Cells(array.cast(pa.float32()))
    if pa.types.is_duration(kind):
        ticks = array.cast(pa.int64()).cast(pa.float64(), safe=False)
        return Cells(pc.divide(ticks, _TICKS_PER_SECOND[kind.unit]))
    return Cells(array)


def without_views(array: pa.Array) -> pa.Array:
    """Arrow cannot take rows from its view types."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return array.cast(plain[array.type]) if array.type in plain else array


def _without_extension(array: pa.ExtensionArray) -> pa.Array:
    name = array.type.extension_name
    if name == "pandas.period":
        return pa.array(array.to_pandas().dt.start_time)
    if name == "pandas.interval":
        closed = array.type.closed
        values = [ends and _interval(ends, closed) for ends in array.storage.tolist()]
    else:
        values = array.tolist()
    return pa.array(["" if value is None else str(value) for value in values], pa.string())


def _interval(ends: dict[str, object], closed: str) -> str:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{ends['left']}, {ends['right']}{closing}"
