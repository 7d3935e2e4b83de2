"""A last row of totals, which would otherwise be taken for one huge observation."""

import re
from collections.abc import Iterable

import numpy as np

from mlassess.datasets.cells import among
from mlassess.datasets.numbers import Floats
from mlassess.datasets.sheet import Sheet
from mlassess.errors import UserError, quote

_WORD = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)( ?:| \(.*\))?", re.I
)
_REMEDY = "Set dataset.totals_row to true to leave the row out, or to false if it is data."
_FEWEST_ROWS = 4


def check_totals_word(sheet: Sheet) -> None:
    """Refuses a last row that says "Total" in a column where no other row does."""
    for index, parts in enumerate(sheet.parts):
        last = parts[-1]
        if last.is_text and _WORD.fullmatch(word := last.at(len(last) - 1)):
            column = sheet.column(index)
            if column.cells.count(among(column.cells.values, [word])) == 1 < len(sheet):
                raise column.refuse_row(len(sheet) - 1, f"suggests a row of totals. {_REMEDY}")


def check_totals_sum(place: str, columns: Iterable[tuple[str, Floats]]) -> None:
    """Refuses a last row in which a number is the sum of all the numbers above it."""
    for name, values in columns:
        last = values[-1]
        if np.isnan(last) or len(values) <= _FEWEST_ROWS:
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            near = abs(np.nansum(values[:-1]) - last) <= 1e-4 * abs(last)
        # Sums of a few small or cancelling numbers meet the last one by chance.
        above = np.abs(values[:-1])
        if (
            near
            and np.count_nonzero(above > 0) >= _FEWEST_ROWS
            and abs(last) > 2 * np.nanmax(above)
        ):
            raise UserError(
                f"{place}, column {quote(name)}: {last:.15g} is the sum of the rows above, which "
                f"suggests a row of totals. {_REMEDY}"
            )
