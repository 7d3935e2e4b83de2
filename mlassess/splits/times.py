"""A row's time, from one column or from parts such as year, month and day."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Times
from mlassess.splits.hints import words

LEAST_DATED = 0.9  # of the rows
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_UNITS = {
    "year": r"year|yr|yyyy",
    "month": r"month|mnth|mon|mo|mm",
    "quarter": r"quarter|qtr",
    "week": r"week( number| of year)?|wk",
    "day": r"day( ?of ?month)?|dom|dd",
}
_PART_SETS = (("month", "day"), ("week",), ("month",), ("quarter",))


def row_times(columns: pd.DataFrame, names: Sequence[str]) -> Array:
    """(rows,) of dates or numbers, from one column or from parts; NaT or NaN where there is none.

    Parts run year, month, day, hour, minute, second. The second may be a quarter or a week, if
    its name says so, and a date may stand for the first three. Those of no real date give NaT.
    """
    if len(names) == 1:
        column = columns[names[0]]
        return column.to_numpy() if column.dtype.kind == "M" else _part_numbers(column)
    if columns[names[0]].dtype.kind == "M":
        days = columns[names[0]].dt
        parts = [days.year, days.month, days.day, *(columns[name] for name in names[1:4])]
        return _dates(*map(_part_numbers, parts))
    year, second, *rest = (_part_numbers(columns[name]) for name in names)
    if _stem(names[1], "week") is not None:
        new_year = _dates(year, np.ones(len(year)))
        weeks = pd.to_timedelta(7 * (np.where(abs(second) <= 54, second, np.nan) - 1), "D")
        return np.asarray(new_year + weeks.to_numpy("timedelta64[us]"))
    month = 3 * second - 2 if _stem(names[1], "quarter") is not None else second
    return _dates(year, month, *rest)


def _part_numbers(column: pd.Series) -> Floats:
    """Numbers, also where they were read as categories or are the names of months."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return np.asarray(pd.to_numeric(column), np.float64)
    levels = column.cat.categories.astype(str).to_series()
    months = levels.str[:3].str.lower().map({name: n for n, name in enumerate(_MONTHS, 1)})
    numbers = pd.to_numeric(levels.str.lstrip("QqWw"), errors="coerce").fillna(months)
    by_code = np.append(numbers.to_numpy(np.float64), np.nan)  # a missing value's code is -1
    return by_code[np.asarray(column.cat.codes, np.intp)]


def _dates(*parts: Floats) -> Times:
    lowest, highest = (0, 1, 1, 0, 0, 0), (9999, 12, 31, 24, 59, 60)
    real = np.ones(len(parts[0]), bool)
    for part, low, high in zip(parts, lowest, highest, strict=False):
        real &= (part >= low) & (part <= high) & (part == np.floor(part))
    given: list[Any] = [np.where(real, part, 1).astype(np.int64) for part in parts]
    year, month, day, hour, minute, second = given + list(lowest[len(parts) :])
    months = np.asarray(12 * (year - 1970) + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    real &= days.astype("datetime64[M]") == months  # 30 February has run into March
    dates = (days.astype("datetime64[s]") + 3600 * hour + 60 * minute + second).astype("M8[us]")
    return np.where(real, dates, np.datetime64("NaT", "us"))


def _stem(name: str, unit: str) -> str | None:
    """What is left of a name without its unit of time: `sold` of `YrSold`. None if it has none."""
    stem, found = re.subn(rf"\b({_UNITS[unit]})\b", "", words(name), count=1)
    return " ".join(stem.split()) if found else None


def date_parts(columns: pd.DataFrame) -> list[list[str]]:
    """Each set of columns that makes a date."""
    return list(_part_sets(columns)) or list(_unnamed_parts(columns))


def _part_sets(columns: pd.DataFrame) -> Iterator[list[str]]:
    """Each year column with the smaller parts that are named like it."""
    for year in columns:
        stem = _stem(year, "year")
        if stem is None or not are_years(_part_numbers(columns[year])):
            continue
        parts = {unit: name for unit in _UNITS for name in columns if _stem(name, unit) == stem}
        if "day" in parts and not (_part_numbers(columns[parts["day"]]) > 7).any():
            del parts["day"]  # a day of the week
        for units in _PART_SETS:
            if not parts.keys() >= set(units):
                continue
            names = [year, *(parts[unit] for unit in units)]
            times = row_times(columns, names)
            # The year and month of something, with no day, are more often its attributes.
            if "day" in units or not stem or _is_sorted(times[~np.isnat(times)]):
                yield names
                break


def _unnamed_parts(columns: pd.DataFrame) -> Iterator[list[str]]:
    """Three numbers side by side that make real days throughout, whatever they are called."""
    names = list(columns)
    for place, year in enumerate(names):
        if columns[year].dtype.kind != "f" or not are_years(_part_numbers(columns[year])):
            continue
        after, before = names[place + 1 : place + 3], names[max(0, place - 2) : place]
        for pair in (after, before[::-1], before):
            if len(pair) < 2 or any(columns[name].dtype.kind != "f" for name in pair):
                continue
            years, months, days = (_part_numbers(columns[name]) for name in (year, *pair))
            real = ~np.isnat(_dates(years, months, days)) | np.isnan(years + months + days)
            if real.all() and np.fmax.reduce(days) >= 30 and np.fmax.reduce(months) == 12:
                yield [year, *pair]
                break


def are_years(numbers: Floats) -> bool:
    return bool(np.mean((numbers >= 1500) & (numbers < 2200) & (numbers % 1 == 0)) >= LEAST_DATED)


def _is_sorted(times: Array) -> bool:
    return bool((times[1:] >= times[:-1]).all() or (times[1:] <= times[:-1]).all())
