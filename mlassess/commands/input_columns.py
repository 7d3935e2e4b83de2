"""What `predict` copies from its input: which row is which, `--keep` and `--rejects`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlassess.array_types import Integers
from mlassess.datasets.new_rows import NewBatch
from mlassess.reading.header import fold
from mlassess.reading.sheet import Sheet

Columns = dict[str, Any]


def identified(
    predicted: Columns, batch: NewBatch, keep: Sequence[str], typed: bool
) -> pd.DataFrame:
    """The output for a batch. If `typed`, copied columns keep the types that the input gave."""
    assert batch.sheet is not None
    source, has_id = batch.sheet.source, batch.ids is not None
    rows = np.delete(np.arange(len(batch.sheet)), list(batch.rejected))
    lists = ([one] if source.names.every(one) else one.split(",") for one in keep)
    indices = [source.names.find(name, "--keep") for names in lists for name in names]
    if source.unordered and not (has_id or keep):  # a row's number would tell nothing
        indices = list(range(len(source.names.all)))
    columns = dict(predicted)
    copied = _copies(batch.sheet, indices, rows, typed)
    id_name = fold(next(iter(predicted))) if has_id else None
    for name, values in copied.items():
        if fold(name) != id_name:  # the true answers must not pass for the prediction
            _add(columns, {f"input_{name}" if name in predicted else name: values})
    if not has_id:
        _add(columns, _places(batch, rows))
    return pd.DataFrame(columns, copy=False)


def rejects_of(batch: NewBatch) -> pd.DataFrame:
    """The rejected rows as they were written, then where they are and why."""
    assert batch.sheet is not None
    rows = np.array(sorted(batch.rejected), np.int64)
    columns = _copies(batch.sheet, range(len(batch.sheet.parts)), rows, typed=False)
    reasons = pd.array([batch.rejected[row] for row in rows], "string")
    _add(columns, {**_places(batch, rows), "reason": reasons})
    return pd.DataFrame(columns, copy=False)


def _add(columns: Columns, more: Columns) -> None:
    for name, values in more.items():
        while name in columns:
            name += "_"
        columns[name] = values


def _copies(sheet: Sheet, indices: Iterable[int], rows: Integers, typed: bool) -> Columns:
    columns: Columns = {}
    for column in map(sheet.column, dict.fromkeys(indices)):
        cells = column.take(rows)
        cells = cells if typed and pa.types.is_primitive(cells.values.type) else cells.as_text()
        codes = cells.spread(np.arange(len(cells.values)))
        values = cells.values.take(pa.array(codes, mask=cells.spread(cells.empty())))
        _add(columns, {column.name: pd.arrays.ArrowExtensionArray(values)})
    return columns


def _places(batch: NewBatch, rows: Integers) -> Columns:
    """Each row's number among the data rows of its file, from 1; and the file, in a folder."""
    assert batch.sheet is not None
    source, sizes = batch.sheet.source, batch.sheet.places.sizes()
    if source.unordered:
        return {}
    counts = [batch.rows_before.get(name, 0) + np.arange(size) for name, size in sizes.items()]
    numbers = {"row": np.concatenate(counts)[rows] + 1}
    if list(sizes) == [source.names.file]:
        return numbers
    files = np.repeat(np.arange(len(sizes)), list(sizes.values()))
    return {"file": pd.array(list(sizes), "string").take(files[rows]), **numbers}
