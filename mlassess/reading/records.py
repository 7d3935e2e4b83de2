"""Rows of Python values, as a database or a JSON parser gives them."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from mlassess.reading.cells import Cells, arrow_cells, spell
from mlassess.reading.files import Opener, Spool
from mlassess.reading.sheet import Block, MalformedRows

BATCH_VALUES = 2**18
_TYPED = {bool, bytes, date, timedelta, int, float, str}  # Arrow has a type for each


class Records:
    """Batches on disk. A column's type is known only after the last, and holds for all of them."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._batches: list[tuple[Opener, int, MalformedRows | None]] = []
        self._types: dict[int, set[pa.DataType]] = defaultdict(set)
        self.n_rows = 0

    def add(
        self, columns: Sequence[Sequence[Any]], count: int, malformed: MalformedRows | None = None
    ) -> None:
        """`count` rows. A later batch may have further columns, which are missing in this one."""
        arrays = list(map(_array, columns))
        for index, array in enumerate(arrays):
            self._types[index] |= {array.type} - {pa.null()}
        batch, saved = pa.record_batch(arrays, [""] * len(arrays)), io.BytesIO()
        with pa.ipc.new_stream(saved, batch.schema) as writer:
            writer.write_batch(batch)
        saved.seek(0)
        self._batches.append((self._spool.add(saved), count, malformed))
        self.n_rows += count

    @property
    def types(self) -> list[pa.DataType]:
        return [_common_type(types) for types in self._types.values()]

    def read(self) -> Iterator[Block]:
        done, types = 0, self.types
        for opener, count, malformed in self._batches:
            with opener() as stream:
                arrays = pa.ipc.open_stream(stream.read()).read_next_batch().columns
            arrays += [pa.nulls(count)] * (len(types) - len(arrays))
            columns = list(map(_cells, arrays, types))
            numbers = np.arange(done, done + count) + 1
            done += count
            yield Block(columns, numbers, done / self.n_rows, malformed=malformed)


def _array(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if Decimal in kinds:
        return _array([None if value is None else _number(value) for value in values])
    if kinds == {datetime}:
        array = pa.array(values)
        return array.cast(pa.timestamp("us", array.type.tz and "UTC"))
    if kinds <= {int, float} or (len(kinds) == 1 and kinds <= _TYPED):
        with suppress(OverflowError, pa.ArrowInvalid):  # very long integers keep their digits
            return pa.array(values)
    return pa.array(map(_text, values), pa.string())


def _number(value: Decimal) -> int | float:
    return int(value) if value.is_finite() and value == int(value) else float(value)


def _text(value: object) -> str:
    if isinstance(value, Mapping | list):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    return spell(value)


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    if types == {pa.int64(), pa.float64()}:
        return pa.float64()
    return next(iter(types)) if len(types) == 1 else pa.string()


def _cells(array: pa.Array, kind: pa.DataType) -> Cells:
    if kind == pa.string():
        return arrow_cells(array).as_text()
    return arrow_cells(array.cast(kind, safe=False))
