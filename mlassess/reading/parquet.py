"""Parquet files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from mlassess.config.dataset import Reading
from mlassess.errors import UserError
from mlassess.reading.cells import arrow_cells
from mlassess.reading.files import File
from mlassess.reading.header import Names, check_width
from mlassess.reading.sheet import Block, Source, block_rows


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
