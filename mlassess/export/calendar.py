"""The calendar in a graph, where a date is a number of microseconds since 1970."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlassess.array_types import Times
from mlassess.export.graph import DOUBLE, Tensor, take

SECOND, HOUR, DAY = 1e6, 3.6e9, 8.64e10
_CYCLE = 146_097  # days, after which the calendar repeats: 400 years
_MONTH_STARTS = np.arange(4801).astype("M8[M]").astype("M8[D]").astype(np.float64)  # from 1970
_YEAR_STARTS = _MONTH_STARTS[::12]
_SAMPLE_YEARS = 28  # which hold every kind of year


def _twins() -> Any:
    """For each year, the start of a sample year with the same weekdays and weeks."""
    lengths = np.diff(_YEAR_STARTS)
    kinds = list(zip(_YEAR_STARTS[:-1] % 7, lengths, np.roll(lengths, 1), strict=True))
    return _YEAR_STARTS[[kinds.index(kind) for kind in kinds]]


def _place(dates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The whole cycles since 1970, then the whole years, and then the whole days."""
    days = np.floor(np.where(np.abs(dates) < 1e18, dates, 0) / DAY)
    cycles = np.floor(days / _CYCLE)
    days = days - cycles * _CYCLE
    latest = np.floor((days + 2) * (400 / _CYCLE))
    years = latest - (take(_YEAR_STARTS, latest) > days)
    return cycles, years, days - take(_YEAR_STARTS, years)


def year_of(dates: Tensor) -> Tensor:
    cycles, years, _ = _place(dates)
    return np.where(np.isnan(dates), np.nan, 1970 + 400 * cycles + years)


def yearly(dates: Tensor, parts: Callable[[Times], Any]) -> Tensor:
    """Of one line of dates. `parts` gives small whole numbers that recur with the calendar."""
    sample = np.arange(_YEAR_STARTS[_SAMPLE_YEARS]).astype("M8[D]").astype("M8[us]")
    table = np.atleast_2d(np.asarray(parts(sample), np.int16))
    _, years, days = _place(dates)
    places = take(_twins(), years) + days + len(sample) * np.arange(len(table))
    return np.where(np.isnan(dates), np.nan, take(table.ravel(), places).cast(DOUBLE))


def midnight_of(year: Tensor, month: Tensor, day: Tensor) -> Tensor:
    """NaN for a day that no calendar has."""
    real: Any = True
    for part, largest in ((year, 9999), (month, 12), (day, 31)):
        real = real & (part >= 1) & (part <= largest) & (np.floor(part) == part)
    months = np.where(real, (year - 1970) * 12 + month - 1, 0)
    days = take(_MONTH_STARTS, months % 4800) + day - 1
    real = real & (days < take(_MONTH_STARTS, months % 4800 + 1))
    return np.where(real, (months // 4800 * _CYCLE + days) * DAY, np.nan)
