"""The columns of a small DataFrame that are already as training had them.

The reader works through Arrow, whose fixed cost for a column is more than a model's for a row.
It still gets every column that holds anything but plain numbers or known categories.
"""

from typing import Any

import numpy as np
import pandas as pd

from mlassess.config.dataset import Reading
from mlassess.datasets.layout import Layout
from mlassess.reading.kinds import CategoryColumn, ColumnKind, NumberColumn

MOST_CELLS = 20_000  # beyond this, Arrow is the faster
_EXACT = 2**53  # up to this, every whole number is a float
_DEFAULT_READING = Reading()


def take_ready(
    frame: pd.DataFrame, layout: Layout, overrides: Reading
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The ready columns' values by name, each (rows,), and the rest of the frame."""
    is_plain = overrides == _DEFAULT_READING and not layout.na_values and not layout.image
    if not is_plain or frame.size > MOST_CELLS or not frame.columns.is_unique:
        return {}, frame
    ready, rest = {}, []
    for position, (name, column) in enumerate(frame.items()):
        is_read = name in layout.kinds and name not in layout.derive and name != layout.id
        values = _values(column, layout.kinds[name]) if is_read else None
        if values is None:
            rest.append(position)
        else:
            ready[name] = values
    return ready, frame.take(rest, axis=1)


def _values(column: pd.Series, kind: ColumnKind) -> Any:
    if isinstance(kind, CategoryColumn):
        return _categories(column.tolist(), kind)
    if isinstance(kind, NumberColumn) and not kind.empty and "" in (kind.units or [""]):
        # A float32 is read by its shortest spelling, so that 0.1 stays 0.1.
        is_wide = column.dtype in (np.float64, np.int64, object)
        return _numbers(column.tolist()) if is_wide else None
    return None


def _categories(cells: list[Any], kind: CategoryColumn) -> pd.Categorical | None:
    known, codes = kind.known, []
    for cell in cells:
        if isinstance(cell, str) and cell in known.codes:
            codes.append(known.codes[cell])
        elif _is_null(cell):
            codes.append(-1)
        else:
            return None
    return pd.Categorical.from_codes(np.array(codes, np.int32), dtype=known.dtype, validate=False)


def _numbers(cells: list[Any]) -> Any:
    for cell in cells:
        if not (type(cell) in (int, float) and abs(cell) <= _EXACT) and not _is_null(cell):
            return None
    return np.array(cells, np.float64)


def _is_null(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell)
