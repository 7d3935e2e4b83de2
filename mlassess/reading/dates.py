"""Text to dates, without ever guessing whether the day or the month comes first."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlassess.array_types import Integers, Mask, Times
from mlassess.errors import UserError, quote
from mlassess.reading.calendars import (
    OFFSET,
    guess_last_year,
    in_century,
    offset_minutes,
    whole_numbers,
)
from mlassess.reading.cells import Cells, Column, among, glance, groups, mask, matches
from mlassess.reading.missing import is_missing
from mlassess.reading.packed_dates import NO_DATE, midnights

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SHORT_MONTH = "|".join(_MONTHS)
_MONTH = f"(?:{_SHORT_MONTH})[a-z]*"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d))(?:[:.](?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<utc>z|utc|gmt)?"
    f"(?:{OFFSET})?"
)
_DATE = (
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/. ]|\. )"
    rf"(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )"
    rf"(?P<c>\d{{4}}|\d\d?)(?:(?:t|,? +){_CLOCK})?"
)
_YEAR, _MONTH_NUMBER = r"(1[89]\d\d|2[01]\d\d|9999)", r"(0?[1-9]|1[0-2])"
# Short forms, and how each is written in full. A month or a quarter is its first day.
_SHORT_FORMS = {
    rf"{_YEAR}(\d\d)(\d\d)[T _](\d\d):?(\d\d):?(\d\d)(.*)": r"\1-\2-\3T\4:\5:\6\7",
    rf"{_YEAR}(\d\d)(\d\d)[T _](\d\d):?(\d\d)(Z|[+-].*|)": r"\1-\2-\3T\4:\5\6",
    rf"{_YEAR}(\d\d)(\d\d)": r"\1-\2-\3",
    rf"(\d\d?)((?i:{_SHORT_MONTH}))(\d\d|\d{{4}})": r"\1 \2 \3",  # as SAS writes them
    rf"(\d\d?)((?i:{_SHORT_MONTH}))(\d\d|\d{{4}})[: ](\d\d?:.*)": r"\1 \2 \3 \4",
    rf"{_YEAR}[年년] ?(\d\d?)[月월] ?(\d\d?)[日일](.*)": r"\1-\2-\3\4",
    rf"{_YEAR}(?:[-/]|-?M){_MONTH_NUMBER}": r"\1-\2-01",
    rf"{_MONTH_NUMBER}[-/]{_YEAR}": r"\2-\1-01",
    rf"((?i:{_MONTH}))[- ]?{_YEAR}": r"1 \1 \2",
    rf"{_YEAR}[- ]((?i:{_MONTH}))": r"1 \2 \1",
    **{rf"{_YEAR}[-/ ]?[Qq]{n + 1}": rf"\1-{3 * n + 1}-01" for n in range(4)},
    **{rf"[Qq]{n + 1}[-/ ]?{_YEAR}": rf"\1-{3 * n + 1}-01" for n in range(4)},
}
_ISO_WEEK = rf"{_YEAR}-?W[0-5]\d(-?[1-7])?"
_ANY_SHORT_FORM = "|".join([*_SHORT_FORMS, _ISO_WEEK])
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?:Z|[+-]\d\d:?\d\d)?)?"
# Forms such as 31 Okt 2024 and Jan-15, which need a format but must not pass for categories.
_SURELY_DATES = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})[T, ]+\d\d?(:\d\d.{0,30}| ?[AaPp][Mm])"
    r"|[0-3]?\d\.?[- ]?[A-Za-z\xc0-\xff]{3,10}\.?[- ]?(19|20)\d\d([ :]\d\d?:.{0,30})?"
    rf"|(?i:{_MONTH})-\d\d"
)
_ORDERS = ("ymd", "dmy", "mdy")
_ORDER_WORDS = {"y": "the year", "m": "the month", "d": "the day"}


def is_typed_date(cells: Cells) -> bool:
    return bool(pa.types.is_timestamp(cells.values.type) or pa.types.is_date(cells.values.type))


def looks_like_dates(column: Column, given: str | None) -> bool:
    """Whether most values are dates, by a glance at some from all over the column."""
    if not column.is_text:
        return is_typed_date(column)
    text = glance(column.values.filter(~column.empty()))
    text = text.filter(~is_missing(text))
    if not matches(text, r".*\d.*").any():
        return False
    if matches(text, _ANY_SHORT_FORM).mean() >= 0.9:
        return not _are_seasons(text)
    if given and 2 * np.count_nonzero(~np.isnat(_by_format(text, given))) > len(text):
        return True
    if 2 * np.count_nonzero(matches(text, _SURELY_DATES)) > len(text):
        return True
    if 2 * np.count_nonzero(matches(text, r".*\d.*[-/. ].*\d.*")) <= len(text):
        return False
    fields = _Fields(text)
    valid = max(np.count_nonzero(~np.isnat(fields.times(order))) for order in _ORDERS)
    if 2 * np.count_nonzero(fields.full_year) > len(text):
        return bool(4 * valid > len(text))
    return bool(valid >= 0.9 * len(text))  # 18.00.00 and 1.10.12 are seldom dates throughout


def _are_seasons(text: pa.Array) -> bool:
    """Such as 2010-11 and 2011-12, which only look like months."""
    years = [re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", value) for value in text.to_pylist()]
    return all(found and int(found[1]) + 1 == int(found[2]) for found in years)


def _in_full(text: pa.Array) -> pa.Array:
    if matches(text, _ANY_SHORT_FORM).any():
        for short, full in _SHORT_FORMS.items():
            text = pc.replace_substring_regex(text, f"^{short}$", full)
    if (weeks := matches(text, _ISO_WEEK)).any():
        days = pa.array(map(_day_of_week, text.filter(weeks).to_pylist()), text.type)
        text = pc.replace_with_mask(text, pa.array(weeks), days)
    return text


def _day_of_week(week: str) -> str:
    """The Monday of 2024-W05, as 2024-01-29. A week that does not exist stays as it is."""
    try:
        return date.fromisoformat(week).isoformat()
    except ValueError:
        return week


def stray_dates(text: pa.Array, given: str | None, learnt: str | None) -> Mask:
    """Which values are neither missing nor a date in any way that `read_dates` would try."""
    fields = _Fields(_in_full(text))
    readings = list(_readings(fields, given).values())
    if form := given or learnt:
        readings.append(_by_format(text, form))
    return np.asarray(np.isnat(readings).all(axis=0) & ~is_missing(text))


def read_dates(
    column: Column,
    given: str | None = None,
    learnt: str | None = None,
    elsewhere: Iterable[Cells] = (),
    last_year: int | None = None,
) -> tuple[Times, str | None]:
    """The times (rows,), in UTC if they had offsets, and their format, unless no other could fit.

    `given` is the user's format, and `last_year` the latest that two digits can mean. Where the
    cells fit two orders, `elsewhere` (the column's cells in the whole file) and then `learnt` (the
    format in training) may settle it.
    """
    if is_typed_date(column):
        stamps = column.values.cast(pa.timestamp("us"), safe=False)
        return column.spread(stamps.to_numpy(zero_copy_only=False)), None
    column = column.as_text()
    column = column.blank(is_missing(column.values))
    year_day_month = given is not None and _order(given) == "ydm"
    if not year_day_month and (iso := _iso(column)) is not None:
        return column.spread(iso), None

    column = column.distinct()
    text, present = column.values, ~column.empty()
    fields = _Fields(_in_full(text))
    shaped = fields.shaped[present].all()
    form = given or (None if shaped else learnt)
    if shaped and form and _order(form) in _ORDERS and re.fullmatch(r"(%[dmYy]\W?)+", form):
        form = None  # it only gives the order, and the fields are much quicker than strptime
    if form and not np.isnat((times := _by_format(text, form))[present]).any():
        short = present & ("%y" in form)
    else:
        times, form = _by_fields(column, fields, given, learnt, elsewhere)
        short = present & ~fields.full_year
    if short.any():
        times = in_century(times, short, last_year or guess_last_year(column.name, times[short]))
    return column.spread(times), form


def _by_fields(
    column: Column,
    fields: "_Fields",
    given: str | None,
    learnt: str | None,
    elsewhere: Iterable[Cells],
) -> tuple[Times, str | None]:
    """(values,) in the one order of year, month and day that fits, and the format it shows."""
    present = ~column.empty()
    readings = _readings(fields, given)
    fitting = _fitting(readings, present)
    if not fitting:
        raise _misfit(column, readings, given)
    _check_offsets(column, fields.zoned, present)
    differing = _differing(readings, fitting)
    if differing.any():
        fitting = _narrow(fitting, elsewhere)
        # Dates written with other marks than in training may be in another order too.
        trained = (learnt or "").replace("%-", "%")
        fitting = [order for order in fitting if fields.format(order) in trained] or fitting
        if _differing(readings, fitting).any():
            firsts = " or ".join(_ORDER_WORDS[order[0]] for order in fitting)
            forms = " or ".join(quote(fields.format(order)) for order in fitting)
            raise column.refuse_row(
                column.first(differing),
                "can be read as more than one date, and no row tells which comes first, "
                f"{firsts}. Set dataset.date_format to {forms}.",
            )
    proven = len(fitting) == 1 and not (fitting == ["ymd"] and fields.full_year.any())
    form = fields.format(fitting[0]) if proven and not fields.named.any() else None
    return readings[fitting[0]], form


def _readings(fields: "_Fields", given: str | None) -> dict[str, Times]:
    orders = [order for order in _ORDERS if not given or fields.allows(order, _order(given))]
    return {order: fields.times(order) for order in orders}


def _order(form: str) -> str:
    letters = {"Y": "y", "y": "y", "m": "m", "b": "m", "B": "m", "d": "d"}
    return "".join(letters.get(code, "") for code in re.findall("%-?(.)", form))


def _iso(cells: Cells) -> Times | None:
    """The fast way, for dates as programs write them."""
    text = pc.if_else(cells.empty(), None, cells.values)
    if matches(glance(text.drop_null()), ISO_DATE).all():
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                text.drop_null()[:1].cast(pa.timestamp("us", zone))
                return np.asarray(text.cast(pa.timestamp("us", zone)).to_numpy(False))
    return None


def _by_format(text: pa.Array, form: str) -> Times:
    # pandas would read "now" and "today" as this moment, whatever the format.
    values = pc.if_else(matches(text, r".*\d.*"), text, None).to_pandas()
    try:
        if "%" not in form:
            raise ValueError("it has no % codes")
        times = pd.to_datetime(values, format=form.replace("%-", "%"), errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UserError(
            f"dataset.date_format: {quote(form)} is no date format ({error}). "
            "Write one such as '%d/%m/%Y'."
        ) from None
    return np.asarray(times.dt.tz_localize(None).to_numpy().astype("datetime64[us]"))


def _fitting(readings: dict[str, Times], present: Mask) -> list[str]:
    return [order for order, times in readings.items() if not np.isnat(times[present]).any()]


def _differing(readings: dict[str, Times], orders: list[str]) -> Mask:
    first = readings[orders[0]].view(np.int64)
    return np.asarray(np.any([readings[order].view(np.int64) != first for order in orders], 0))


def _narrow(orders: list[str], elsewhere: Iterable[Cells]) -> list[str]:
    for cells in elsewhere:
        fields = _Fields(cells.as_text().distinct().values)
        fitting = _fitting({order: fields.times(order) for order in orders}, fields.shaped)
        orders = fitting or orders
        if len(orders) == 1:
            break
    return orders


def _misfit(column: Column, readings: dict[str, Times], given: str | None) -> UserError:
    present = ~column.empty()
    valid = [~np.isnat(times) for times in readings.values()]
    if given:
        valid.append(~np.isnat(_by_format(column.values, given)))
    best = max(valid, key=column.count)
    if given:
        complaint = f"does not fit dataset.date_format, {quote(given)}."
    elif (other := np.any(valid, axis=0) & ~best).any():
        only = best & (np.sum(valid, axis=0) == 1)
        return column.refuse(
            other,
            f"is written another way than {column.cite(only if only.any() else best)}. One format "
            "must hold for the whole column (dataset.date_format): rewrite the odd dates.",
        )
    elif matches(column.values, r"\d{5}([.,]\d+)?")[present].all():
        return column.refuse(
            present,
            "is not a date. If it is a spreadsheet's serial number, set dataset.date_format to "
            "'serial', or format the column as dates and save the file again.",
        )
    else:
        complaint = "is not a date in a known format. Give the format in dataset.date_format."
    return column.refuse(
        present & ~best,
        f"{complaint} {column.stray_remedy(present & ~best)} To train on the column as codes, "
        "list it in dataset.categorical.",
    )


def _check_offsets(column: Column, zoned: Mask, present: Mask) -> None:
    if zoned.any() and (present & ~zoned).any():
        raise column.refuse(
            present & ~zoned,
            f"has no time zone, unlike {column.cite(zoned)}. Give all of them one, or none.",
        )


class _Fields:
    """The three parts of each date, in the order written, and its time of day."""

    def __init__(self, text: pa.Array) -> None:
        self._text = text
        spaced = pc.replace_substring_regex(text, "[\u00a0\u202f]", " ")
        found = groups(spaced, f"^{_DATE}$")
        self.shaped = ~among(found["a"], [""])
        self._parts = [_part(found[name]) for name in "abc"]
        self.full_year = np.any([digits == 4 for _, digits in self._parts], axis=0)
        self.named = self.shaped & np.any([digits == 0 for _, digits in self._parts], axis=0)
        self.zoned = ~(among(found["utc"], [""]) & among(found["sign"], [""]))
        self._clock, self._clock_valid = _time_of_day(found)

    def allows(self, order: str, given: str) -> bool:
        """A given order binds, except for dates that name their month or start with the year."""
        plain = self.named | (self._parts[0][1] == 4) & (given != "ydm")
        return order == given or bool(plain[self.shaped].all())

    def times(self, order: str) -> Times:
        """(values,), NaT where a value is no date in this order."""
        (year, year_digits), (month, month_digits), (day, day_digits) = (
            self._parts[order.index(letter)] for letter in "ymd"
        )
        valid = self.shaped & self._clock_valid & np.isin(day_digits, (1, 2)) & (month_digits < 3)
        # 31-Jan-24 is how spreadsheets write 2024; nobody means the year 31 by it.
        valid &= (year_digits == 4) | (year_digits == 2) & ~(self.named & (order == "ymd"))
        year = np.where(year_digits == 2, year + np.where(year < 69, 2000, 1900), year)
        return np.where(valid, midnights(year, month, day) + self._clock, NO_DATE)

    def format(self, order: str) -> str:
        """The strptime format of the date itself, for messages and for the run's record."""
        example = self._text[int(self.shaped.argmax())].as_py()
        mark = next((character for character in example if character in "-/."), " ")
        codes = {"y": "%Y" if self.full_year.any() else "%y", "m": "%m", "d": "%d"}
        return mark.join(codes[letter] for letter in order)


def _part(text: pa.Array) -> tuple[Integers, Integers]:
    """The numbers, and how many digits each has: none for a month's name."""
    numeric = mask(pc.ascii_is_decimal(text))
    start = pc.ascii_lower(pc.utf8_slice_codeunits(text, 0, 3))
    month = pc.index_in(start, pa.array(_MONTHS, text.type)).fill_null(-1).to_numpy() + 1
    number = pc.if_else(numeric, text, "0").cast(pa.int64()).to_numpy()
    return np.where(numeric, number, month), pc.binary_length(text).to_numpy() * numeric


def _time_of_day(found: dict[str, pa.Array]) -> tuple[NDArray[np.timedelta64], Mask]:
    """From the groups of _CLOCK: the time since midnight in UTC, and whether a clock has it."""
    hour, minute, second = (whole_numbers(found[name]) for name in ("hour", "minute", "second"))
    half = pc.ascii_lower(pc.utf8_slice_codeunits(found["half"], 0, 1))
    twelve = ~among(half, [""])
    valid = (hour <= np.where(twelve, 12, 23)) | (hour == 24) & ~twelve & (minute + second == 0)
    hour = np.where(twelve, hour % 12 + 12 * among(half, ["p"]), hour)
    part = pc.utf8_rpad(pc.utf8_slice_codeunits(found["part"], 0, 6), 6, "0")
    micros = ((hour * 60 + minute - offset_minutes(found)) * 60 + second) * 10**6
    micros += whole_numbers(part)
    return micros.astype("timedelta64[us]"), valid & (minute < 60) & (second < 61)
