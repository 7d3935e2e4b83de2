"""Dates written as one number: 20240131, Unix time, or a spreadsheet's serial number."""

import re
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from mlassess.array_types import Array, Floats, Times

UNIX, SERIAL = "unix", "serial"
_STEPS = {  # the formats of packed digits, and what the last digit counts
    "%Y%m": timedelta(days=31),
    "%Y%m%d": timedelta(days=1),
    "%Y%m%d%H": timedelta(hours=1),
    "%Y%m%d%H%M": timedelta(minutes=1),
    "%Y%m%d%H%M%S": timedelta(seconds=1),
}
NUMBER_FORMATS = (*_STEPS, UNIX, SERIAL)

NO_DATE = np.datetime64("NaT", "us")
_UNIX_SECONDS = (4.7e8, 2.3e9)  # 1985 to 2042
_SERIAL_DAYS = (25_569, 54_789)  # 1970 to 2050, for the middle one of a column
_SERIAL_START = np.datetime64("1899-12-30", "us")
# Patterns for a name's lower-case words, joined by spaces. Salaries are as large as serial dates,
# so those need a name that says nothing else.
_DAY_NAME = re.compile(
    r"(?!.*(to |candi|man)date$).*(date|datum|datetime|stamp| at| on)|(date|fecha)( .*)?|day|month"
)
_TIME_NAME = re.compile(
    r"(.* )?((unix|event|start|end)?time|.*stamp|ts?|dt|epoch|unix|utc|when|date|day|month|period"
    r"|ym|yyyymm|yearmonth|created|updated|modified|published|posted|recorded)( .*)?"
)
_OTHER_NAME = re.compile(
    r"(.* )?(id|key|no|nr|num|number|code|zip|phone|account|amount|price|cost|value|revenue|sales"
    r"|total|cap|usd|eur|count|size|bytes|population|duration|elapsed)"
)
_FEWEST_TO_SHOW = 20
_NEARLY_ALL = 0.95


def number_format(name: str, values: Floats, declared: bool = False) -> str | None:
    """Which of NUMBER_FORMATS a column of (rows,) numbers holds dates in, if it does.

    `declared`: it is known to tell the time. Otherwise any large amount would pass for Unix time,
    so the name must suggest it, or the values must run in order or fall on whole minutes.
    """
    if not np.fmax.reduce(values) >= _SERIAL_DAYS[0]:
        return None
    present = values[~np.isnan(values)]
    some = np.unique(present[:: len(present) // 1000 + 1])
    some = some[some != 0]  # a common way to write no date, which reading will ask about
    if not len(some):
        return None
    words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    dated, other = _DAY_NAME.fullmatch(words), _OTHER_NAME.fullmatch(words)
    timed = declared or dated or (not other and _TIME_NAME.fullmatch(words))

    def fits(form: str) -> bool:
        return bool(np.mean(~np.isnat(from_numbers(some, form))) >= _NEARLY_ALL)

    for form in _STEPS:
        # One in 25 numbers of the right size is a day by chance, and one in 8 a month.
        if (timed or (form != "%Y%m" and len(some) >= 3 and not other)) and fits(form):
            return form
    if dated and not other and _SERIAL_DAYS[0] <= np.median(some) <= _SERIAL_DAYS[1]:
        return SERIAL
    seconds = some / _ticks_per_second(some)
    recent = np.mean((seconds >= _UNIX_SECONDS[0]) & (seconds <= _UNIX_SECONDS[1]))
    if recent < _NEARLY_ALL or (other and not timed):
        return None
    shown = len(some) >= _FEWEST_TO_SHOW and np.ptp(seconds) > 86_400
    shown = shown and ((seconds % 60 == 0).all() or (np.diff(present) >= 0).all())
    return UNIX if timed or shown else None


def from_numbers(values: Floats, form: str) -> Times:
    """(values,): NaT where a number is no date in this one of NUMBER_FORMATS."""
    if form == UNIX:
        valid = (np.abs(values) < 2**63) & (values != 0)
        micros = np.where(valid, values, 0) * (1e6 / _ticks_per_second(values))
        return np.where(valid, np.round(micros).astype("datetime64[us]"), NO_DATE)
    if form == SERIAL:
        valid = (values > 366) & (values < 73_051)  # 1901 to 2099
        seconds = np.round(np.where(valid, values, 0) * 86_400).astype("timedelta64[s]")
        return np.where(valid, _SERIAL_START + seconds, NO_DATE)
    return _unpacked(values, form.count("%"))


def _ticks_per_second(values: Floats) -> Floats:
    """Unix time comes in seconds, or in thousandths, millionths or billionths of them."""
    return np.asarray(1000.0 ** np.searchsorted([1e11, 1e14, 1e17], np.abs(values)))


def _unpacked(values: Floats, n_parts: int) -> Times:
    """Numbers whose digits give the year and then `n_parts - 1` more parts, of two digits each."""
    valid = (values > 0) & (values < 1e14) & (values == np.round(values))
    year = np.where(valid, values, 0).astype(np.int64)
    parts = np.zeros((5, len(values)), np.int64)
    parts[1] = 1  # a month starts on its first day
    for position in reversed(range(n_parts - 1)):
        year, parts[position] = np.divmod(year, 100)
    month, day, hour, minute, second = parts
    valid &= (year >= 1900) & (year <= 2099) | (year == 9999)
    valid &= (hour < 24) & (minute < 60) & (second < 60)
    clock = np.asarray((hour * 60 + minute) * 60 + second, "timedelta64[s]")
    return np.where(valid, midnights(year, month, day) + clock, NO_DATE)


def midnights(year: Array, month: Array, day: Array) -> Times:
    """The start of each day; NaT for one that no calendar has."""
    real: Any = True
    for part, largest in ((year, 9999), (month, 12), (day, 31)):
        real = real & (part >= 1) & (part <= largest) & (part % 1 == 0)
    months = np.where(real, (year - 1970) * 12 + month - 1, 0).astype("datetime64[M]")
    days = months + np.where(real, day - 1, 0).astype("timedelta64[D]")
    return np.where(real & (days.astype(months.dtype) == months), days, NO_DATE)


def step(values: Floats, form: str) -> timedelta:
    """What a difference of 1 between (rows,) numbers in this format is."""
    if form == UNIX:
        ticks = _ticks_per_second(np.fmax.reduce(values, keepdims=True))[0]
        return timedelta(seconds=1 / min(ticks, 1e6))
    return _STEPS.get(form, timedelta(days=1))


def number_as_date(text: str) -> datetime | None:
    """The moment that a config's `20240101` or `1700000000` means in such a column."""
    values = np.array([float(text)])
    form = number_format("date", values)
    moment: datetime | None = from_numbers(values, form)[0].item() if form else None
    return moment


def may_be_serial(name: str, values: Floats) -> bool:
    """Whether numbers that were not taken for a spreadsheet's serial dates could still be."""
    if not _SERIAL_DAYS[0] <= np.fmin.reduce(values) <= np.fmax.reduce(values) <= _SERIAL_DAYS[1]:
        return False
    in_order = len(values) >= 10 and values[0] < values[-1] and (np.diff(values) >= 0).all()
    return bool(in_order or "time" in name.lower())
