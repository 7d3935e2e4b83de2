"""Text to numbers, whichever way the decimals and thousands are marked."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mlassess.config.dataset import Reading
from mlassess.errors import UserError, quote
from mlassess.reading.cells import Cells, Mask, among, mask, matches
from mlassess.reading.sheet import Column
from mlassess.reading.source import Source

Floats = NDArray[np.float64]

# Missing in any column, and then those that are missing only among numbers or dates.
GAPS = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "\\N", "?", "#N/A"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
_NUMBER_GAPS = pa.array(
    sorted({"", "none", "n.a.", "-", "--", "\u2013", "\u2014", ".", *map(str.lower, GAPS)})
)

_SPACES = " \u00a0\u202f\u2009"
_APOSTROPHES = "'\u2019"
_CURRENCY = "[$€£¥₹₩₽₺]"
_INFINITY = "[+-]?(?i:inf|infinity|∞)"
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_GLANCE = 8
_FEWEST_MEASURES = 10


def number_pattern(decimal: str, thousands: str | None = None) -> str:
    other = "," if decimal == "." else "."
    groups = {None: other + _SPACES + _APOSTROPHES, " ": _SPACES, "'": _APOSTROPHES}.get(
        thousands, thousands
    )
    whole = r"\d+"
    if groups:
        whole += rf"|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+"
    if groups and "," in groups:
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # lakhs and crores
    return rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"


def gaps(text: pa.Array) -> Mask:
    """Which values mean "missing" among numbers or dates."""
    return mask(pc.is_in(pc.ascii_lower(text), _NUMBER_GAPS.cast(text.type)))


def _undress(text: pa.Array) -> pa.Array:
    """Without what a spreadsheet's number formats add, but for the two marks."""
    space = f"[{_SPACES}]*"
    for pattern, replacement in (
        ("^\u2212", "-"),
        (f"^([-+(]?){space}{_CURRENCY}{space}|{space}(?:{_CURRENCY}|%)(\\)?)$", r"\1\2"),
        (r"^\((.*[.,].*|\d+)\)$", r"-\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


@dataclass(frozen=True)
class Candidates:
    """What each of a column's values could be. Every array is (values,)."""

    bare: pa.Array
    missing: Mask
    fits: dict[str, Mask]  # a number, if this is the decimal mark

    @classmethod
    def of(cls, text: pa.Array, thousands: str | None = None) -> "Candidates":
        dressed = pc.any(pc.match_substring_regex(text, f"[\u2212(%]|{_CURRENCY}")).as_py()
        bare = _undress(text) if dressed else text
        fits = {
            mark: matches(bare, number_pattern(mark, None if thousands == mark else thousands))
            for mark in ".,"
        }
        return cls(bare, gaps(text), fits)

    @property
    def numbers(self) -> Mask:
        return self.fits["."] | self.fits[","]

    @property
    def words(self) -> Mask:
        return ~(self.numbers | self.missing)

    def needs(self, mark: str) -> Mask:
        """The values that are numbers with this decimal mark only."""
        return self.fits[mark] & ~self.fits["," if mark == "." else "."]


class NumberReader:
    """Reads the numbers of one file, whose other columns may tell what `1,234` is."""

    def __init__(self, source: Source, reading: Reading, learnt: str | None = None) -> None:
        if reading.decimal and reading.decimal == reading.thousands:
            raise UserError("dataset.decimal and dataset.thousands are the same. Change one.")
        self._source, self._learnt, self._thousands = source, learnt, reading.thousands
        self.given = reading.decimal or {",": ".", ".": ","}.get(reading.thousands or "")
        self.seen: set[str] = set()
        self.na_values = [value.strip() for value in reading.na_values]
        self._na_numbers = [
            float(value.replace(",", "."))
            for value in self.na_values
            if re.fullmatch(r"[+-]?\d+([.,]\d{1,2}|\.\d+)?([eE][+-]?\d+)?", value)
        ]

    @cached_property
    def mark(self) -> str | None:
        """The file's decimal mark: as given, as its columns of numbers show, or as in training."""
        if self.given:
            return self.given
        for block in self._source.blocks():
            shown = set()
            for cells in block.columns:
                if cells.is_text and mask(pc.match_substring_regex(cells.values, "[.,]")).any():
                    could_be = Candidates.of(self.without_na(cells).values, self._thousands)
                    if 10 * cells.count(could_be.words) <= cells.count(could_be.numbers):
                        shown |= {mark for mark in ".," if could_be.needs(mark).any()}
            if shown:
                return shown.pop() if len(shown) == 1 else None
        return self._learnt

    def without_na(self, cells: Cells) -> Cells:
        if cells.is_text and self.na_values:
            return cells.blank(among(cells.values, self.na_values))
        return cells

    def try_read(self, column: Column) -> Floats | None:
        """(rows,) if the column is one of numbers; refused if a few words stray among them."""
        cells = self.without_na(column.cells)
        if not cells.is_text:
            return self.read(column) if _is_numeric(cells.values.type) else None
        if (plain := self._plain(cells)) is not None:
            return self._finish(column, plain)
        _check_units(column.holding(cells))
        if not matches(cells.values, r"[^A-Za-z]*\d([eE]?[^A-Za-z]*)").any():
            return np.full(len(cells), np.nan) if _all_gaps(cells) else None
        column = column.holding(cells.distinct())
        could_be = Candidates.of(column.cells.values, self._thousands)
        if could_be.words.any() and not _mostly_numbers(column.cells, could_be):
            return None
        return self._convert(column, could_be, "If the column holds codes, " + _AS_CODES)

    def read(self, column: Column, remedy: str = "") -> Floats:
        """(rows,) for a column that has to be numbers. `remedy` is said if it is not."""
        cells = self.without_na(column.cells)
        if _is_numeric(cells.values.type):
            exact = cells.values.cast(pa.string()) if _is_rounded(cells) else cells.values
            values = exact.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            return self._finish(column, values)
        column = column.holding(cells.as_text())
        if (plain := self._plain(column.cells)) is not None:
            return self._finish(column, plain)
        column = column.holding(column.cells.distinct())
        return self._convert(column, Candidates.of(column.cells.values, self._thousands), remedy)

    def _plain(self, cells: Cells) -> Floats | None:
        """The fast way, for numbers as programs write them: (values,), or None."""
        text, empty = cells.values, cells.empty()
        glance: list[str] = text[:_GLANCE].to_pylist()
        try:
            sum(float(value) for value in glance if value)  # a failing cast is slow
            present = pc.if_else(empty, None, text) if empty.any() else text
            values: Floats = present.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except ValueError:
            return None
        if not any("." in value and not re.fullmatch(_EITHER_WAY, value) for value in glance):
            dots = pc.match_substring(text, ".")
            if not dots.true_count:
                return values
            if not self.given and matches(text.filter(dots), _EITHER_WAY).all():
                return None
        if self.given == ",":
            return None
        self.seen.add(".")
        return values

    def _convert(self, column: Column, could_be: Candidates, remedy: str) -> Floats:
        if could_be.words.any():
            raise _stray(column, could_be, remedy)
        mark = self._column_mark(column, could_be)
        digits = pc.if_else(could_be.missing, None, could_be.bare)
        digits = pc.replace_substring_regex(digits, rf"[^\deE+\-{mark}]", "")
        if (percent := _percentages(column, could_be)).any():
            # Moving the point in the text gives the very number that 0.123 would be.
            digits = pc.replace_substring_regex(digits, "^([^eE]+)$", r"\1e-2")
        values = pc.replace_substring(digits, ",", ".").cast(pa.float64())
        scaled = np.where(percent & matches(could_be.bare, ".*[eE].*"), 100, 1)
        return self._finish(column, values.to_numpy(zero_copy_only=False) / scaled)

    def _column_mark(self, column: Column, could_be: Candidates) -> str:
        point, comma = could_be.needs("."), could_be.needs(",")
        if self.given:
            if (wrong := comma if self.given == "." else point).any():
                raise column.refuse(
                    wrong,
                    f"is not a number with {self.given!r} as the decimal mark. "
                    "Check dataset.decimal and dataset.thousands.",
                )
            return self.given
        if point.any() and comma.any():
            rare, usual = sorted((point, comma), key=column.cells.count)
            raise column.refuse(
                rare,
                f"has another decimal mark than {column.cite(usual)}. Write them one way. "
                f"If the column holds codes, {_AS_CODES}",
            )
        mark = "." if point.any() else "," if comma.any() else None
        if mark is None:
            unsure = matches(could_be.bare, _EITHER_WAY)
            if not unsure.any():
                return "."
            mark = self.mark
            if mark is None and self.point_is_usual and not matches(could_be.bare, ".*,.*").any():
                return "."
            if mark is None:
                raise column.refuse(
                    unsure,
                    "could have a decimal mark or a thousands mark, and nothing in the file tells "
                    "which. Set dataset.decimal to '.' or ','.",
                )
        self.seen.add(mark)
        return mark

    @property
    def point_is_usual(self) -> bool:
        """Where commas part the fields, 1.234 is not a thousand and more."""
        return self._source.separator in (",", None) or len(self._source.names.all) == 1

    def _finish(self, column: Column, values: Floats) -> Floats:
        if self._na_numbers:
            values = np.where(np.isin(values, self._na_numbers), np.nan, values)
        if (infinite := np.isinf(values)).any():
            if column.cells.is_text or not _spelled(self.na_values, values[infinite]):
                raise column.refuse(infinite, _INFINITE)
            values = np.where(infinite, np.nan, values)
        return column.cells.spread(values)


_AS_CODES = "list it in dataset.categorical."
_INFINITE = "is infinite. To read it as missing, list it in dataset.na_values."


def _spelled(na_values: Sequence[str], infinities: Floats) -> bool:
    listed = []
    for value in na_values:
        with suppress(ValueError):
            listed.append(float(value))
    return bool(np.isin(infinities, listed).all())


def _is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def _is_rounded(cells: Cells) -> bool:
    """Whether the plain cast would miss the number that a text file gives, by a last digit."""
    return bool(pa.types.is_decimal(cells.values.type) or pa.types.is_float32(cells.values.type))


def _check_units(column: Column) -> None:
    """Refuses "12 kg", "7.5 kg" and so on, which as categories would lose their order."""
    text = column.cells.values
    if len(text) < _FEWEST_MEASURES:
        return
    first = next((value for value in text[:_GLANCE].to_pylist() if value not in ("", *GAPS)), "")
    found = re.fullmatch(r"-?[\d.,]+ ?([^\W\d]|°)[^\d]{0,11}", first)
    if found:
        unit = first[found.start(1) :]
        measures = mask(pc.ends_with(text, unit)) & matches(text, r"-?[\d.,]+\D*")
        if (measures | gaps(text)).all() and len(
            text.filter(measures).unique()
        ) >= _FEWEST_MEASURES:
            raise column.refuse(
                measures,
                f"is a number with a unit. Take {quote(unit)} out of the cells. "
                f"If the column holds codes, {_AS_CODES}",
            )


def _all_gaps(cells: Cells) -> bool:
    """Not "None" or "-", which may be all that a column of categories says."""
    return bool(among(cells.values, ["", *GAPS]).all())


def _mostly_numbers(cells: Cells, could_be: Candidates) -> bool:
    """Tells numbers with stray words from codes such as 310, 310G, D6 and 580."""
    numbers, words = cells.count(could_be.numbers), cells.count(could_be.words)
    kinds_of_number, kinds_of_word = int(could_be.numbers.sum()), int(could_be.words.sum())
    if numbers >= 9 * words:
        return True
    if kinds_of_word <= 3 and numbers > words:
        return True
    return kinds_of_number >= 20 and kinds_of_number >= 5 * kinds_of_word


def _stray(column: Column, could_be: Candidates, remedy: str) -> UserError:
    row = column.cells.first(could_be.words)
    if re.fullmatch(_INFINITY, column.cells.at(row)):
        return column.refuse_row(row, _INFINITE)
    complaint = (
        "is not a number. If it means missing, list it in dataset.na_values. If the row is not "
        f"data (units, say), list {column.places.numbers[row]} in dataset.skip_rows."
    )
    return column.refuse_row(row, f"{complaint} {remedy}".strip())


def _percentages(column: Column, could_be: Candidates) -> Mask:
    """Which values end in %. Refuses a mix of units."""
    text = column.cells.values
    if could_be.bare is text:
        return np.zeros(len(text), bool)
    units = pc.replace_substring_regex(text, f"[^%{_CURRENCY[1:]}", "")
    first = units.filter(could_be.numbers & ~among(units, [""]))[:1].to_pylist()
    odd = could_be.numbers & ~among(units, first if first == ["%"] else [*first, ""])
    if odd.any():
        raise column.refuse(
            odd, f"is in another unit than {column.cite(among(units, first))}. Use one unit."
        )
    return among(units, ["%"])
