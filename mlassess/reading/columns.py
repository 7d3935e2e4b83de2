"""Giving each column its type."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlassess.array_types import Floats, Times
from mlassess.config.dataset import Reading
from mlassess.errors import UserError, quote
from mlassess.reading import calendars, packed_dates
from mlassess.reading.cells import Cells, Column, glance, matches
from mlassess.reading.dates import ISO_DATE, looks_like_dates, read_dates, stray_dates
from mlassess.reading.irregular import Ends, respelled, shared_unit, why_categories
from mlassess.reading.kinds import CategoryColumn, ColumnKind, DateColumn, NumberColumn, TextColumn
from mlassess.reading.labels import CodedLabels, read_labels, read_ordered, read_text
from mlassess.reading.missing import NaSetting, is_missing
from mlassess.reading.numbers import NumberReader
from mlassess.reading.packed_dates import NUMBER_FORMATS, SERIAL, UNIX
from mlassess.reading.sheet import Source

_LONG_CODE = 10**15  # a float holds 15 digits, and no amount is known to more
_FEWEST_TEXTS = 20
_LONGEST_LOOK = 500
# Letters between spaces or punctuation, but not inside a code, an address or a path. Chinese and
# Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(
    r"[\u3040-\u30ff\u4e00-\u9fff]{2}|(?<![\w@/.:=-])[^\W\d_]{2,}(?![\w@/=]|[.:-]\S*[\d/@])"
)


@dataclass(frozen=True)
class Typed:
    values: Any  # (rows,): float64, datetime64[us] or pd.Categorical
    kind: ColumnKind  # for reading new rows the same way
    utc: Times | None = None  # (rows,), for dates whose values are by a local clock
    step: timedelta | None = None  # for dates written as numbers: what a difference of 1 is
    note: str = ""  # how it was read, if that is not obvious; the column's name is its subject

    @property
    def is_empty(self) -> bool:
        return isinstance(self.kind, NumberColumn) and self.kind.empty


class ColumnReader:
    """Types the columns of one file."""

    def __init__(
        self,
        source: Source,
        reading: Reading,
        learnt_mark: str | None = None,
        learnt_na: NaSetting = (),
    ) -> None:
        self.numbers = NumberReader(source, reading, learnt_mark, learnt_na)
        self._digits_are_codes = source.typed
        form, names = reading.date_format, source.names
        self._shared_format = form if isinstance(form, str) else None
        self._formats = {
            names.find(name, "dataset.date_format"): own
            for name, own in (form.items() if isinstance(form, dict) else ())
        }
        self.any_unit = {names.find(name, "dataset.ignore_units") for name in reading.ignore_units}

    def date_format(self, column: Column) -> str | None:
        return self._formats.get(column.index, self._shared_format)

    def infer(self, column: Column) -> Typed:
        """Dates, numbers, free text or else categories, as the values show."""
        kind = column.values.type
        if pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()):
            raise UserError(
                f"{column.where} holds {kind}, not numbers, dates or text. List it in dataset.drop."
            )
        if column.index in self._formats:
            return self.date(column)
        column = self.numbers.na.blank(column)
        if column.index in self.numbers.coerced:
            return self.date(column) if self._looks_like_dates(column) else self.number(column)
        try:
            values = self.numbers.try_read(column)
        except UserError:
            if shared_unit(column):
                return self.number(column)
            if note := why_categories(column):
                return replace(self.category(column), note=note)
            if typed := self._among_numbers(column):
                return typed
            raise
        if values is not None:
            if form := self._number_format(column, values, declared=False):
                return self._packed_dates(column, values, form)
            is_text = self._digits_are_codes and column.is_text and not np.isnan(values).all()
            if _are_codes(column, values) or (is_text and matches(column.values, r"\d*").all()):
                return self.category(column)
            return self._numbers(column, values)
        if self._looks_like_dates(column):
            return _with_date_note(column, self.date(column))
        with suppress(UserError):
            if typed := self._among_numbers(column):
                return typed
        return self.words(column)

    def _looks_like_dates(self, column: Column) -> bool:
        return looks_like_dates(column, for_text(self._shared_format))

    def _among_numbers(self, column: Column) -> Typed | None:
        """Numbers, if the column would be but for a few bounds or ranges."""
        ends = Ends.of(column)
        if ends is None or not ends.are_few or why_categories(column):
            return None
        return None if self.numbers.try_read(ends.low) is None else self.number(column)

    def identifier(self, column: Column) -> Typed:
        """An id for expressions to use. Codes stay text, so that a run need not list them."""
        text = column.as_text().values
        if matches(text, r"0|[1-9]\d{0,14}").all():
            return self.number(column)
        return self.date(column) if matches(text, ISO_DATE).all() else self.text(column)

    def words(self, column: Column) -> Typed:
        """Free text or categories, as the values show."""
        return self.text(column) if _is_free_text(column) else self.category(column)

    def time(self, column: Column) -> Typed:
        """Dates, or numbers such as years."""
        form = self.date_format(column)
        column = self.numbers.na.blank(column)
        if form in NUMBER_FORMATS or (form and looks_like_dates(column.as_text(), form)):
            return self.date(column)
        values = self.numbers.try_read(column)
        if values is None or self._number_format(column, values, declared=True):
            return self.date(column)
        return self._numbers(column, values)

    def date(self, column: Column) -> Typed:
        """By the local clock, where the dates have offsets from UTC."""
        column, given = self.numbers.na.blank(column), self.date_format(column)
        written = for_text(given)
        if (values := self.bare_numbers(column)) is not None:
            if given in NUMBER_FORMATS:
                return self._packed_dates(column, values, given)
            fits = written and looks_like_dates(column.as_text(), written)
            if not fits and (form := packed_dates.number_format("date", values)):
                return self._packed_dates(column, values, form)
        column = self.coerced_dates(column)
        times, form = read_dates(column, written)
        offsets = calendars.utc_offsets(column)
        zone = calendars.zone_of(offsets)
        utc, utc_months = None, []
        if offsets is not None and zone == "local":
            times, utc = times + offsets, times
            utc_months = calendars.months_on_utc(times, offsets)
        kind = DateColumn(
            name=column.name,
            format=form,
            zone=zone,
            utc_months=utc_months,
            last_year=calendars.last_year_for_new_rows(times),
        )
        return Typed(times, kind, utc, note=self.numbers.notes.get(column.index, ""))

    def coerced_dates(self, column: Column, learnt: str | None = None) -> Column:
        """Without the cells that are no dates, if dataset.coerce lists the column."""
        if column.index not in self.numbers.coerced or not column.is_text:
            return column
        column, forms = column.distinct(), (self.date_format(column), learnt)
        strays = stray_dates(column.values, *map(for_text, forms))
        self.numbers.note_coerced(column, strays)
        return column.blank(strays)

    def bare_numbers(self, column: Column) -> Floats | None:
        """(rows,) if a column that should hold dates has numbers, and nothing around them."""
        if column.is_text:
            some = glance(column.values)
            if not (matches(some, r"-?[\d,' ]+(\.\d+)?([eE]\+?\d+)?") | is_missing(some)).all():
                return None
        values = self.numbers.try_read(column)
        return None if values is None or np.isnan(values).all() else values

    def _number_format(self, column: Column, values: Floats, declared: bool) -> str | None:
        if any(self.numbers.units.get(column.index, ())):
            return None
        return packed_dates.number_format(column.name, values, declared)

    def _packed_dates(self, column: Column, values: Floats, form: str) -> Typed:
        times = read_packed(column, values, form)
        kind = DateColumn(
            name=column.name,
            format=form,
            zone="utc" if form == UNIX else None,
            last_year=calendars.last_year_for_new_rows(times),
        )
        return Typed(times, kind, step=packed_dates.step(values, form))

    def number(self, column: Column, remedy: str = "") -> Typed:
        column = self.numbers.na.blank(column)
        read = partial(self.numbers.read, remedy=remedy)
        if column.index not in self.numbers.coerced:
            with suppress(UserError):  # most columns are spared the search for bounds and ranges
                return self._numbers(column, read(column))
        if unit := shared_unit(column):
            values = self.numbers.read(respelled(column, unit), remedy, [unit])
            kind = NumberColumn(name=column.name, units=[unit], respelled=True)
            note = f"is read as numbers, with all its words taken for one unit, {quote(unit)}."
            return Typed(values, kind, note=note)
        ends = Ends.of(column)
        return self._numbers(column, ends.values(read) if ends else read(column), ends)

    def number_as(self, column: Column, learnt: NumberColumn) -> Typed:
        """Numbers in the unit that they had in training, and bounds and ranges if it had any."""
        if learnt.empty:
            return Typed(np.full(len(column), np.nan), learnt)
        remedy = "The column held numbers in training."
        if learnt.units is None or column.index in self.any_unit:
            read = partial(self.numbers.read, remedy=remedy, units=learnt.units or ())
        else:
            read = partial(self.numbers.read_in_units, remedy=remedy, units=learnt.units)
        column = self.numbers.na.blank(column)
        if learnt.respelled and learnt.units:
            column = respelled(column, learnt.units[0])
        ends = Ends.of(column) if learnt.inexact else None
        return Typed(ends.values(read) if ends else read(column), learnt)

    def _numbers(self, column: Column, values: Floats, ends: Ends | None = None) -> Typed:
        empty = bool(np.isnan(values).all())
        units = self.numbers.units.get(column.index) or [""]
        kind = NumberColumn(name=column.name, empty=empty, units=units, inexact=bool(ends))
        notes = [ends.note(values)] if ends else []
        notes += filter(None, [self.numbers.notes.get(column.index)])
        return Typed(values, kind, note=" It ".join(notes))

    def category(self, column: Column) -> Typed:
        labels = read_labels(column, self.numbers)
        return Typed(labels.categorical(), category_kind(column.name, labels))

    def ordered(self, column: Column, levels: Sequence[str]) -> Typed:
        labels = read_ordered(column, self.numbers, levels)
        kind = CategoryColumn(name=column.name, spellings=labels.spellings)
        return Typed(labels.categorical(), kind)

    def text(self, column: Column) -> Typed:
        return Typed(read_text(column, self.numbers), TextColumn(name=column.name))


def for_text(form: str | None) -> str | None:
    """A date format, unless it is for numbers alone."""
    return None if form in (UNIX, SERIAL) else form


def _with_date_note(column: Column, typed: Typed) -> Typed:
    """Says how dates were read that could pass for codes."""
    row = int(np.isnat(typed.values).argmin())
    if not re.match(r"\d\d?[A-Za-z]{3}\d", written := column.at(row)):
        return typed
    day = typed.values[row].astype("datetime64[D]")
    return replace(typed, note=f"is read as dates: {quote(written)} as {day}.")


def category_kind(name: str, labels: CodedLabels) -> CategoryColumn:
    return CategoryColumn(name=name, levels=labels.levels, spellings=labels.spellings)


def read_packed(column: Column, values: Floats, form: str) -> Times:
    """(rows,) numbers as dates, in one of NUMBER_FORMATS."""
    times = packed_dates.from_numbers(values, form)
    if (wrong := np.isnat(times) & ~np.isnan(values)).any():
        raise column.refuse_rows(
            wrong,
            f"is no date in the column's format, {quote(form)}. If it means missing, list it in "
            "dataset.na_values. To train on the column as it is, list it in dataset.numeric or "
            "dataset.categorical.",
        )
    return times


def _are_codes(cells: Cells, values: Floats) -> bool:
    """Whether numbers would lose what tells them apart: leading zeros, or a 16th digit."""
    text = cells.values
    if cells.is_text and pc.starts_with(text, "0").true_count:
        padded = matches(text, r"0\d{2,}") & ~matches(text, "0+")
        if padded.any() and not matches(text, r".*\d.*\D.*|.*\D.*\d.*").any():
            return True
    if not np.fmax.reduce(values) >= _LONG_CODE or pa.types.is_floating(text.type):
        return False
    digits = cells.as_text().distinct().values
    if matches(digits, r".*\d.*\D.*|.*\D.*\d.*").any():
        return False
    present = values[~np.isnan(values)]
    merged = len(np.unique(present)) < matches(digits, r"\d+").sum() and present.max() >= 2**53
    return bool(merged or present.min() >= _LONG_CODE)


def _is_free_text(cells: Cells) -> bool:
    """Many different values of several words each. Names and addresses, in capitals, need more."""
    if not cells.is_text or len(cells.values) < _FEWEST_TEXTS:
        return False
    some = glance(cells.values)
    if len(some := some.filter(~is_missing(some)).unique()) < _FEWEST_TEXTS:
        some = glance(cells.values.filter(~is_missing(cells.values)).unique())
    words = [word for text in some.to_pylist() for word in _WORD.findall(_letters(text))]
    per_value = len(words) / max(len(some), 1)
    if per_value < 2.5 or (
        per_value < 6 and 2 * sum(word[0].isupper() for word in words) > len(words)
    ):
        return False
    cells = cells.distinct()
    sizes = cells.sizes()[~is_missing(cells.values)]
    # The commonest value may be a way to say nothing, such as "No comment".
    different, filled = len(sizes), int(sizes.sum() - sizes.max() + 1)
    return different >= max(_FEWEST_TEXTS, filled / 5) and different > min(filled / 2, 100)


def _letters(text: str) -> str:
    """The start of a text, with a letter for each combining mark, which Python takes for none."""
    text = text[:_LONGEST_LOOK]
    if text.isascii():
        return text
    return "".join("a" if unicodedata.category(one)[0] == "M" else one for one in text)
