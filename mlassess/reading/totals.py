"""Rows of totals, which would otherwise be taken for huge observations."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlassess.array_types import Floats
from mlassess.errors import UserError, quote
from mlassess.reading.cells import Places, among, matches
from mlassess.reading.sheet import Sheet

_WORD = re.compile(
    r"(grand |overall |sub-?)?(total|totale|totaal|sum|summe|gesamt|average|avg|mean|median)s?"
    r"( ?[:.]| \(.*\))?",
    re.I,
)
_NO_LETTER = r"[^a-z\x{c0}-\x{24f}]"  # \PL takes milliseconds to compile, for every column
_SUBTOTAL = (
    rf"(?i)(.*{_NO_LETTER})?(sub)?(totals?|totale|totaal|sum|(zwischen)?summe|gesamt)"
    rf"({_NO_LETTER}.*)?"
)
_FEWEST_ROWS = 4
_MOST_NAMED = 20
_UNLIKELY = 1e-5


def check_totals_word(sheet: Sheet, setting: bool | None) -> None:
    """Refuses a last row that says "Total" in a column where no other row does."""
    if setting is False:
        return
    for index, parts in enumerate(sheet.parts):
        last = parts[-1]
        if last.is_text and _WORD.fullmatch(word := last.at(len(last) - 1)):
            column = sheet.column(index)
            if column.count(among(column.values, [word])) == 1 < len(sheet):
                raise column.refuse_row(len(sheet) - 1, _complaint(sheet.places, not setting))


def check_totals_sum(
    sheet: Sheet, places: Places, columns: Sequence[tuple[str, Floats]], setting: bool | None
) -> None:
    """Refuses a last row that holds a column's sum, or every column's mean.

    `places` are those of the rows in `columns`, which may be fewer than the sheet's.
    """
    if setting is False:
        return
    ends_file = not setting and places.numbers[-1] == sheet.places.numbers[-1]
    for name, values in columns:
        if _is_unlikely_sum(values[-1], values[:-1]):
            raise UserError(
                f"{places(len(values) - 1)}, column {quote(name)}: {values[-1]:.15g} is the sum of "
                f"the rows above, which {_complaint(places, ends_file)}"
            )
    if _ends_in_means([values for _, values in columns]):
        raise UserError(
            f"{places(len(places.numbers) - 1)}: each number is the mean of the rows above, which "
            + _complaint(places, ends_file)
        )


def check_subtotals(
    places: Places, columns: Iterable[Any], amounts: Sequence[tuple[str, Floats]]
) -> None:
    """Refuses a first row that sums the others, and rows named as totals that sum their group."""
    for name, values in amounts:
        if _is_unlikely_sum(values[0], values[1:]):
            raise _refusal(places, [0], name, values[0], "below")
    for rows in _named_as_totals(columns):
        first = rows[0]
        groups = {"above": slice(first), "below": slice(first + 1, (*rows, None)[1])}
        for name, values in amounts:
            for side, group in groups.items():
                if _is_sum(values[first], values[group], fewest=2):
                    raise _refusal(places, rows, name, values[first], side)


def _named_as_totals(columns: Iterable[Any]) -> Iterator[list[int]]:
    for column in columns:
        if isinstance(column, pd.Categorical):
            named = matches(pa.array(column.categories, pa.large_string()), _SUBTOTAL)
            if named.any() and not named.all():
                yield np.flatnonzero(np.isin(column.codes, np.flatnonzero(named))).tolist()


def _is_sum(total: float, parts: Floats, fewest: int) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        near = total and abs(np.nansum(parts) - total) <= 1e-4 * abs(total)
    return bool(near and np.count_nonzero(np.abs(parts) > 0) >= fewest)


def _is_unlikely_sum(total: float, parts: Floats) -> bool:
    """Sums of a few small or cancelling numbers meet another by chance."""
    return _is_sum(total, parts, _FEWEST_ROWS) and bool(abs(total) > 2 * np.nanmax(np.abs(parts)))


def _ends_in_means(columns: Iterable[Floats]) -> bool:
    """Whether the last row's numbers are all rounded means, with too many digits for chance."""
    chance = 1.0
    for values in columns:
        last, above = float(values[-1]), values[:-1][~np.isnan(values[:-1])]
        if np.isnan(last) or len(above) < _FEWEST_ROWS:
            continue
        decimals = len(np.format_float_positional(last).partition(".")[2])
        rounding = max(0.5 * 10.0**-decimals, 1e-9 * abs(last))
        with np.errstate(over="ignore", invalid="ignore"):
            mean, spread = float(above.mean()), float(above.std())
        if not abs(mean - last) <= 1.001 * rounding:
            return False
        # A value that other rows hold too proves nothing: it may have been imputed.
        if spread > rounding and last not in above:
            chance *= rounding / spread
    return chance < _UNLIKELY


def _refusal(places: Places, rows: list[int], name: str, total: float, side: str) -> UserError:
    numbers = ", ".join(map(str, places.numbers[rows[:_MOST_NAMED]]))
    more = f" and {len(rows) - _MOST_NAMED:,} more like them" * (len(rows) > _MOST_NAMED)
    return UserError(
        f"{places(rows[0])}, column {quote(name)}: {total:.15g} is the sum of the rows {side}, "
        f"which suggests totals. List {numbers}{more} in dataset.skip_rows, or set "
        "dataset.totals_row to false if they are data."
    )


def _complaint(places: Places, ends_file: bool) -> str:
    leave = "Set dataset.totals_row to true"
    if not ends_file:
        leave = f"List {places.numbers[-1]} in dataset.skip_rows"
    return (
        f"suggests a row of totals. {leave} to leave it out, or set dataset.totals_row to false "
        "if it is data."
    )
