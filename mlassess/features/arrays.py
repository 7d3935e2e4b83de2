"""A table as encoders read it. Taking a column from a DataFrame costs more than encoding a row."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from mlassess.array_types import Indices, Mask

T = TypeVar("T")


class Arrays:
    """Columns by name, each (rows,): float64, datetime64 or a `pd.Categorical`.

    What one encoder works out from them is kept for the next, and for a blend's other members.
    """

    def __init__(self, source: pd.DataFrame | Mapping[str, Any], n_rows: int) -> None:
        self._source, self._n_rows = source, n_rows
        self._columns = {} if isinstance(source, pd.DataFrame) else dict(source)
        self._made: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, table: "Tabular") -> "Arrays":
        return table if isinstance(table, Arrays) else cls(table, len(table))

    def __len__(self) -> int:
        return self._n_rows

    def __getitem__(self, name: str) -> Any:
        if name not in self._columns:
            self._columns[name] = _array(self._source[name])
        return self._columns[name]

    @property
    def names(self) -> list[str]:
        return list(self._source)

    def take(self, rows: slice | Indices) -> "Arrays":
        if isinstance(self._source, pd.DataFrame):
            return Arrays.of(self._source.iloc[rows])
        n_rows = len(range(len(self))[rows]) if isinstance(rows, slice) else len(rows)
        return Arrays({name: values[rows] for name, values in self._source.items()}, n_rows)

    def frame(self, names: list[str]) -> pd.DataFrame:
        if isinstance(self._source, pd.DataFrame):
            return self._source[names]
        return pd.DataFrame({name: self[name] for name in names}, copy=False)

    def missing(self, name: str) -> Mask:
        values = self[name]
        is_category = isinstance(values, pd.Categorical)
        missing: Mask = values.codes < 0 if is_category else np.isnan(values)
        return missing

    def cached(self, key: Hashable, make: Callable[["Arrays"], T]) -> T:
        """What `make` gives for this table, made once. It is shared, so never change it."""
        found: T | None = self._made.get(key)
        if found is None:
            found = self._made[key] = make(self)
        return found


Tabular: TypeAlias = pd.DataFrame | Arrays


def _array(column: pd.Series) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array
    return column.to_numpy(None if column.dtype.kind == "M" else np.float64)
