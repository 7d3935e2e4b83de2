"""Warnings for columns that can be read as they are, but may have been meant otherwise."""

import re

import numpy as np

from mlassess.errors import quote
from mlassess.reading.cells import Floats
from mlassess.reading.columns import Typed
from mlassess.reading.labels import case_warning

_DATE_NAME = re.compile(r"date|datum|time|day|[_ ](at|on)$", re.IGNORECASE)
_SERIAL_DAYS = (18_264, 54_789)  # 1950 to 2050
_PACKED_DAYS = (1900_01_01, 2099_12_31)
_YEAR, _MONTH = r"(19|20)\d\d", r"(0?[1-9]|1[0-2])"
_A_MONTH = re.compile(
    rf"{_YEAR}[-/]{_MONTH}|{_MONTH}[-/]{_YEAR}"
    rf"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]({_YEAR}|\d\d)",
    re.IGNORECASE,
)


def doubts(name: str, column: Typed, declared: bool) -> list[str]:
    """`declared`: the config says what the column is, so its type is in no doubt."""
    kind = column.kind.kind
    if kind == "category":
        levels = column.values.categories.tolist()
        if not declared and len(levels) > 1 and all(map(_A_MONTH.fullmatch, levels)):
            return [_may_be_dates(name, "categories", levels[0])]
        return case_warning(name, levels)
    if kind == "number" and _like_serial_dates(name, column.values):
        return [
            f"Column {quote(name)} is read as numbers. If they are a spreadsheet's serial numbers "
            "for dates, format the column as dates and save the file again."
        ]
    if kind == "number" and not declared and _like_packed_dates(column.values):
        return [_may_be_dates(name, "numbers", f"{np.nanmin(column.values):.0f}")]
    return []


def _may_be_dates(name: str, kind: str, example: str) -> str:
    return (
        f"Column {quote(name)} is read as {kind}. If {quote(example)} is a date, list the column "
        "in dataset.dates, and consider a time split; if it is a code, in dataset.categorical."
    )


def _within(values: Floats, bounds: tuple[int, int]) -> bool:
    return bool(bounds[0] <= np.fmin.reduce(values) and np.fmax.reduce(values) <= bounds[1])


def _like_serial_dates(name: str, values: Floats) -> bool:
    if not _within(values, _SERIAL_DAYS):
        return False
    in_order = len(values) >= 10 and values[0] < values[-1] and (np.diff(values) >= 0).all()
    return bool(_DATE_NAME.search(name) or in_order)


def _like_packed_dates(values: Floats) -> bool:
    """Such as 20240131."""
    if not _within(values, _PACKED_DAYS):
        return False
    month, day = np.divmod(values[~np.isnan(values)] % 10_000, 100)
    return bool(np.isin(month, range(1, 13)).all() and np.isin(day, range(1, 32)).all())
