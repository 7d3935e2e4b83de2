"""The columns of `dataset.derive`: what each one uses, and computing it."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlassess import limits
from mlassess.datasets.expressions.parser import Expression, parse
from mlassess.errors import UserError
from mlassess.reading.cells import Cells
from mlassess.reading.header import Names, fold


def inputs_of(expression: Expression, columns: Mapping[str, Any], n_rows: int) -> pd.DataFrame:
    """The columns that an expression uses, under the names that it gives them."""
    held = list(columns)
    names = Names("the table", held)
    used = {name: columns[held[names.find(name)]] for name in expression.columns}
    return pd.DataFrame(used, index=pd.RangeIndex(n_rows), copy=False)


class Formulas:
    """Expressions by the name of the column that each makes. One may use those before it."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.expressions = {
            name: parse(text, f"dataset.derive.{name}") for name, text in texts.items()
        }
        pieces: dict[str, int] = {}
        for name, expression in self.expressions.items():
            pieces[fold(name)] = count = max(expression.pieces(pieces), 1)
            if count > limits.EXPRESSION_PIECES:
                raise UserError(
                    f"{expression.key} would join {count:,} cells into one text, past the limit "
                    f"of {limits.EXPRESSION_PIECES:,}. Join fewer columns."
                )

    def needed_for(self, wanted: Collection[str], available: list[str]) -> set[str]:
        """`wanted`, with each of the `available` columns that they are computed from."""
        names, needed = Names("the table", available), set(wanted)
        for name, expression in reversed(self.expressions.items()):
            if name in needed:
                needed.update(available[names.find(used)] for used in expression.columns)
        return needed

    def compute(self, name: str, columns: Mapping[str, Any], n_rows: int) -> Cells:
        """One derived column, from the typed columns of the file and the earlier derived ones."""
        expression = self.expressions[name]
        values = expression.evaluate(inputs_of(expression, columns, n_rows))
        if isinstance(values.dtype, pd.CategoricalDtype):
            earlier = [columns[other] for other in self.expressions if other in columns]
            if sum(map(_characters, [values.array, *earlier])) > limits.EXPRESSION_TEXT:
                raise UserError(
                    f"{expression.key} takes the derived columns past the limit of "
                    f"{limits.EXPRESSION_TEXT:,} characters of text. Shorten them, with left(...)."
                )
            return as_cells(values.array)
        return as_cells(values.to_numpy())


def as_cells(values: Any) -> Cells:
    """A computed column as a file might hold it. Each text is held once."""
    if not isinstance(values, pd.Categorical):
        return Cells(pa.array(values, from_pandas=True))
    values = values.remove_unused_categories()
    text = pa.array([*values.categories, ""], pa.string())
    codes = values.codes.astype(np.int32) % len(text)
    return Cells.of(pa.DictionaryArray.from_arrays(codes, text))


def _characters(column: Any) -> int:
    if not isinstance(column, pd.Categorical):
        return 0
    return int(column.categories.str.len().to_numpy().sum())
