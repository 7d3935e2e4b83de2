"""A last row of totals, which would otherwise be taken for one huge observation."""

import re
from collections.abc import Iterable

import numpy as np

from mlassess.datasets.cells import among
from mlassess.datasets.dataset import Places
from mlassess.datasets.numbers import Floats
from mlassess.datasets.sheet import Sheet
from mlassess.errors import UserError, quote

_WORD = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)( ?:| \(.*\))?", re.I
)
_FEWEST_ROWS = 4


def check_totals_word(sheet: Sheet, setting: bool | None) -> None:
    """Refuses a last row that says "Total" in a column where no other row does."""
    if setting is False:
        return
    for index, parts in enumerate(sheet.parts):
        last = parts[-1]
        if last.is_text and _WORD.fullmatch(word := last.at(len(last) - 1)):
            column = sheet.column(index)
            if column.cells.count(among(column.cells.values, [word])) == 1 < len(sheet):
                raise column.refuse_row(len(sheet) - 1, _complaint(sheet.places, not setting))


def check_totals_sum(
    sheet: Sheet, places: Places, columns: Iterable[tuple[str, Floats]], setting: bool | None
) -> None:
    """Refuses a last row in which a number is the sum of all the numbers above it.

    `places` are those of the rows in `columns`, which may be fewer than the sheet's.
    """
    if setting is False:
        return
    ends_file = not setting and places.numbers[-1] == sheet.places.numbers[-1]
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
                f"{places(len(values) - 1)}, column {quote(name)}: {last:.15g} is the sum of the "
                f"rows above, which {_complaint(places, ends_file)}"
            )


def _complaint(places: Places, ends_file: bool) -> str:
    leave = "Set dataset.totals_row to true"
    if not ends_file:
        leave = f"List {places.numbers[-1]} in dataset.skip_rows"
    return (
        f"suggests a row of totals. {leave} to leave it out, or set dataset.totals_row to false "
        "if it is data."
    )
