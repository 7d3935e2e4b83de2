"""The columns of a small DataFrame that are already as training had them.

The reader works through Arrow, whose fixed cost for a column is more than a model's for a row.
It still gets every column that holds anything but plain numbers or known categories.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from mlassess.config.dataset import Reading
from mlassess.datasets.layout import Layout
from mlassess.reading.kinds import CategoryColumn, ColumnKind, NumberColumn

MOST_CELLS = 20_000  # beyond this, Arrow is the faster
_EXACT = 2**53  # up to this, every whole number is a float
_PLAIN = re.compile(r"-?\d{1,15}(\.\d\d?)?", re.ASCII)  # no locale takes this for another number
_DEFAULT_READING = Reading()


def take_ready(
    frame: pd.DataFrame, layout: Layout, overrides: Reading
) -> tuple[dict[str, Any], pd.DataFrame | None]:
    """The ready columns' values by name, each (rows,), and the rest of the frame if it matters."""
    is_plain = overrides == _DEFAULT_READING and not layout.na_values and not layout.image
    if not is_plain or frame.size > MOST_CELLS or not frame.columns.is_unique:
        return {}, frame
    ready, rest = {}, []
    for position, (name, column) in enumerate(frame.items()):
        is_read = name in layout.kinds and name not in layout.derive and name != layout.id
        values = _values(column, layout.kinds[name], layout.decimal) if is_read else None
        if values is None or (name == layout.exposure and not (values >= 0).all()):
            rest.append(position)
        else:
            ready[name] = values
    may_hold_ids = layout.id and (rest or any(frame.index.names))
    # Other columns can show that a row is totals or a footnote, but only beside further rows.
    if len(ready) == len(layout.kinds) and len(frame) == 1 and not may_hold_ids:
        return ready, None
    return ready, frame.take(rest, axis=1)


def _values(column: pd.Series, kind: ColumnKind, decimal: str | None) -> Any:
    if isinstance(kind, CategoryColumn):
        return _categories(list(column), kind)
    if isinstance(kind, NumberColumn) and not kind.empty and "" in (kind.units or [""]):
        # A float32 is read by its shortest spelling, so that 0.1 stays 0.1.
        is_wide = column.dtype.kind == "O" or column.dtype in (np.float64, np.int64)
        is_plain = is_wide and not isinstance(column.dtype, pd.CategoricalDtype)
        return _numbers(list(column), decimal) if is_plain else None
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


def _numbers(cells: list[Any], decimal: str | None) -> Any:
    for cell in cells:
        if isinstance(cell, str):
            is_plain = decimal != "," and bool(_PLAIN.fullmatch(cell))
        else:
            is_plain = type(cell) in (int, float) and abs(cell) <= _EXACT
        if not is_plain and not _is_null(cell):
            return None
    return np.array([np.nan if cell is None else float(cell) for cell in cells])


def _is_null(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell)
