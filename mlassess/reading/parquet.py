"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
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


def open_parquet(file: File, reading: Reading) -> Source:
    with _open(file) as parquet:
        written = parquet.schema_arrow.names
    check_width(file.name, len(written))
    # pandas stores a nameless index under such a name.
    names = ["" if name.startswith("__index_level_") else name.strip() for name in written]

    def read() -> Iterator[Block]:
        size, done = min(BLOCK_ROWS, _BLOCK_CELLS // max(len(names), 1)), 0
        with _open(file) as parquet:
            for batch in parquet.iter_batches(size, use_threads=pa.cpu_count() > 1):
                numbers = np.arange(done, done + len(batch)) + 1
                done += len(batch)
                columns = [_cells(array) for array in batch.columns]
                yield Block(columns, numbers, done / max(parquet.metadata.num_rows, 1))

    return Source(Names(file.name, names), read, reading.skip_rows)


@contextmanager
def _open(file: File) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with pyarrow.parquet.ParquetFile(file.path, pre_buffer=False, buffer_size=2**16) as parquet:
            yield parquet
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise UserError(
            f"{file.name} cannot be read as Parquet ({error}). Save it again."
        ) from None


def _cells(array: pa.Array) -> Cells:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if isinstance(array, pa.ExtensionArray):
        return Cells.of(pa.array(["" if value is None else str(value) for value in array.tolist()]))
    if array.type in (pa.string(), pa.large_string(), pa.string_view(), pa.null()):
        array.validate(full=True)
        return Cells.of(array.cast(pa.string()).fill_null("").dictionary_encode())
    if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
        try:
            pc.min_max(array).as_py()
        except (OverflowError, ValueError):  # a database's "infinity"; as text, it can be named
            return Cells.of(array.cast(pa.string()))
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    if pa.types.is_duration(array.type):
        return Cells(pa.array(array.to_pandas().dt.total_seconds()))
    return Cells(array)
