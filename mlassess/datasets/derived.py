"""The columns of `dataset.derive`: what each one uses, and computing it."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from mlassess.reading.cells import Cells
from mlassess.reading.header import Names

if TYPE_CHECKING:
    from mlassess.datasets.expressions import Expression


def parse_expression(text: str, key: str) -> "Expression":
    from mlassess.datasets.expressions import parse  # most configs have none

    return parse(text, key)


def inputs_of(expression: "Expression", columns: Mapping[str, Any], n_rows: int) -> pd.DataFrame:
    """The columns that an expression uses, under the names that it gives them."""
    held = list(columns)
    names = Names("the table", held)
    used = {name: columns[held[names.find(name)]] for name in expression.columns}
    return pd.DataFrame(used, index=pd.RangeIndex(n_rows), copy=False)


class Formulas:
    """Expressions by the name of the column that each makes. One may use those before it."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.expressions = {
            name: parse_expression(text, f"dataset.derive.{name}") for name, text in texts.items()
        }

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
            text = pa.array(values.to_numpy(object), pa.string(), from_pandas=True)
            return Cells.of(text.fill_null("").dictionary_encode())
        return Cells(pa.array(values.to_numpy(), from_pandas=True))
