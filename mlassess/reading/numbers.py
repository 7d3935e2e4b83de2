"""Text to numbers, whichever way the decimals and thousands are marked."""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlassess.array_types import Floats, Mask
from mlassess.config.dataset import Reading
from mlassess.errors import UserError, quote
from mlassess.reading.cells import Cells, Column, among, glance, matches
from mlassess.reading.missing import MISSING_WORDS, NaSetting, NaValues, is_missing
from mlassess.reading.sheet import Source
from mlassess.reading.units import (
    DURATION,
    FEWEST_MEASURES,
    MONEY,
    Amounts,
    check_mixed_units,
    common_unit,
    may_be_durations,
    seconds,
)

INFINITY = "[+-]?(?i:inf|infinity|∞)"
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_WITHOUT_WORDS = r"[^A-Za-z]*\d([eE]?[^A-Za-z]*)"
_MOMENT = (  # an ISO date, or any date with a time of day
    r"\d{4}-\d\d-\d\d([T ].*)?|\d{8}T\d{4}.*|\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}[T ,]+\d\d?:\d\d.*"
)
_GLANCE = 8
_AS_CODES = "list it in dataset.categorical."
_INFINITE = "is infinite. To read it as missing, list it in dataset.na_values."


class NumberReader:
    """Reads the numbers of one file, whose other columns may tell what `1,234` is."""

    def __init__(
        self,
        source: Source,
        reading: Reading,
        learnt_mark: str | None = None,
        learnt_na: NaSetting = (),
    ) -> None:
        if reading.decimal and reading.decimal == reading.thousands:
            raise UserError("dataset.decimal and dataset.thousands are the same. Change one.")
        self._source, self._learnt_mark, self._thousands = source, learnt_mark, reading.thousands
        self.given = reading.decimal or {",": ".", ".": ","}.get(reading.thousands or "")
        self.na = NaValues(source.names, reading.na_values, learnt_na)
        self.coerced = {index for name in reading.coerce for index in source.names.every(name)}
        self.notes: dict[int, str] = {}  # on what was not obvious, by index
        self.seen: set[str] = set()  # the decimal marks of the columns read so far
        self.units: dict[int, list[str]] = {}  # of those that had any, by index; "" is none

    @property
    def mark(self) -> str | None:
        """The file's decimal mark: as given, as its columns of numbers show, or as in training."""
        if self.given:
            return self.given
        if not self._shown_mark:
            return self._learnt_mark
        return self._shown_mark if len(self._shown_mark) == 1 else None

    @cached_property
    def _shown_mark(self) -> str:
        """The decimal marks in the first block of the file that shows any."""
        for block in self._source.blocks():
            shown = set()
            for index, cells in enumerate(block.columns):
                if cells.is_text and matches(cells.values, r"[^A-Za-z]*[.,][^A-Za-z]*").any():
                    listed = among(cells.values, self.na.words(index))
                    amounts = Amounts.of(cells.blank(listed).values, self._thousands)
                    if 10 * cells.count(amounts.words) <= cells.count(amounts.numbers):
                        shown |= {mark for mark in ".," if amounts.needs(mark).any()}
            if shown:
                return "".join(shown)
        return ""

    def try_read(self, column: Column) -> Floats | None:
        """(rows,) if the column is one of numbers, with or without a unit; else None.

        Refuses one in which a few words stray among the numbers, or the units differ.
        """
        column = self.na.blank(column)
        if not column.is_text:
            return self.read(column) if _is_numeric(column.values.type) else None
        if (plain := self._plain(column)) is not None:
            return self._finish(column, plain)
        if not _may_hold_numbers(column.values):
            return np.full(len(column), np.nan) if _all_missing(column) else None
        column = column.distinct()
        remedy = f"If the column holds codes, {_AS_CODES}"
        if may_be_durations(glance(column.values)):
            timed = ~np.isnan(seconds(column))
            words = ~timed & ~is_missing(column.values)
            if timed.sum() >= FEWEST_MEASURES and _mostly_numbers(column, timed, words):
                return self._durations(column, remedy)
        amounts = self._amounts(column)
        if amounts.words.any() and not _mostly_numbers(column, amounts.numbers, amounts.words):
            check_mixed_units(column, amounts)
            return None
        return self._convert(column, amounts, remedy)

    def read(self, column: Column, remedy: str = "", units: Collection[str] = ()) -> Floats:
        """(rows,) for a column that has to be numbers. `remedy` is said if it is not.

        `units` are known to be units here, however few values have them.
        """
        column = self.na.blank(column)
        if _is_numeric(column.values.type):
            exact = column.values.cast(pa.string()) if _is_rounded(column) else column.values
            values = exact.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            return self._finish(column, values)
        column = column.as_text()
        if (plain := self._plain(column)) is not None:
            return self._finish(column, plain)
        column = column.distinct()
        # Strays among the plain numbers of training must not pass for a column of durations.
        is_open = column.index in self.coerced and not units
        if DURATION in units or (is_open and may_be_durations(glance(column.values))):
            return self._durations(column, remedy)
        return self._convert(column, self._amounts(column).in_units(units), remedy, units)

    def note_coerced(self, column: Column, strays: Mask) -> None:
        if rows := column.count(strays):
            self.notes[column.index] = (
                f"has stray cells in {rows:,} of its rows, such as {column.cite(strays)}. They "
                "are read as missing, as dataset.coerce says."
            )

    def read_in_units(self, column: Column, units: Collection[str], remedy: str) -> Floats:
        """Like `read`, for new rows: refuses a number in a unit that training did not have."""
        self.units.pop(column.index, None)
        values = self.read(column, remedy, units)
        found = self.units.get(column.index, [""])
        odd = [unit for unit in found if unit not in units]
        if not odd:
            return values
        wrong = ~np.isnan(values)
        if column.is_text:
            wrong &= column.spread(among(Amounts.of(column.values, self._thousands).units, odd[:1]))
        if not wrong.any():
            return values
        learnt = max(units)
        had = {"": "had none", DURATION: "were durations"}.get(learnt, f"were in {quote(learnt)}")
        has = f"is in {quote(odd[0])}" if odd[0] else "has no unit"
        example = " (12% is 0.12)" if "%" in (learnt, odd[0]) else ""
        raise column.refuse_rows(
            wrong,
            f"{has}, and the training rows {had}. Write the numbers as they were then. If they "
            f"are on the same scale{example}, list the column in dataset.ignore_units.",
        )

    def _amounts(self, column: Column) -> Amounts:
        amounts = Amounts.of(column.values, self._thousands)
        unit = common_unit(column, amounts)
        return amounts.in_units([unit]) if unit else amounts

    def _durations(self, column: Column, remedy: str) -> Floats:
        values = seconds(column)
        words = np.isnan(values) & ~is_missing(column.values)
        if column.index in self.coerced:
            self.note_coerced(column, words)
        elif words.any():
            raise _stray(column, words, remedy)
        self.units[column.index] = [DURATION]
        return column.spread(values)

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

    def _convert(
        self, column: Column, amounts: Amounts, remedy: str, known: Collection[str] = ()
    ) -> Floats:
        if column.index in self.coerced:
            self.note_coerced(column, amounts.words)
            amounts = amounts.without_words()
        if amounts.words.any():
            raise _stray(column, amounts.words, remedy)
        mark = self._column_mark(column, amounts)
        self.units[column.index] = units = _one_unit(column, amounts, known)
        digits = pc.if_else(amounts.missing, None, amounts.bare)
        digits = pc.replace_substring_regex(digits, rf"[^\deE+\-{mark}]", "")
        divisors = np.ones(len(digits))
        if "%" in units:
            # Moving the point in the text gives the very number that 0.123 would be.
            digits = pc.replace_substring_regex(digits, "^([^eE]+)$", r"\1e-2")
            divisors = np.where(matches(amounts.bare, ".*[eE].*"), 100, 1)
        values = pc.replace_substring(digits, ",", ".").cast(pa.float64())
        return self._finish(column, values.to_numpy(zero_copy_only=False) / divisors)

    def _column_mark(self, column: Column, amounts: Amounts) -> str:
        """The column's decimal mark: as given, as its own values show, or else the file's."""
        point, comma = amounts.needs("."), amounts.needs(",")
        if self.given:
            if (wrong := comma if self.given == "." else point).any():
                raise column.refuse(
                    wrong,
                    f"is not a number with {self.given!r} as the decimal mark. "
                    "Check dataset.decimal and dataset.thousands.",
                )
            return self.given
        if point.any() and comma.any():
            rare, usual = sorted((point, comma), key=column.count)
            raise column.refuse(
                rare,
                f"has another decimal mark than {column.cite(usual)}. Write them one way. "
                f"If the column holds codes, {_AS_CODES}",
            )
        mark = "." if point.any() else "," if comma.any() else None
        if mark is None:
            unsure = matches(amounts.bare, _EITHER_WAY)
            if not unsure.any():
                return "."
            mark = self._settle_mark(column, amounts, unsure)
        self.seen.add(mark)
        return mark

    def _settle_mark(self, column: Column, amounts: Amounts, unsure: Mask) -> str:
        """The decimal mark of a column whose only marked values are like 1,234 or 1.234."""
        has_comma = matches(amounts.bare, ".*,.*")
        mark = self.mark
        if mark is None and self.point_is_usual and not has_comma.any():
            return "."
        if mark == "," and not self._shown_mark and (unsure & ~has_comma).any():
            # Training had decimal commas, but a script may have written these rows.
            mark, unsure = None, unsure & ~has_comma
        # Dollars and pounds have no decimal comma, whatever the other columns have.
        are_dollars = (has_comma & matches(amounts.units, "(US)?[$£¥₹]"))[unsure].all()
        if are_dollars and mark != "." and self._learnt_mark != ",":
            mark = "."
        elif mark:
            return mark
        elif _parts_thousands(amounts.bare, unsure) and len(set(has_comma[unsure])) == 1:
            mark = "." if has_comma[unsure].all() else ","
        else:
            raise column.refuse_row(
                column.first(unsure),
                "could have a decimal mark or a thousands mark, and nothing in the file tells "
                "which. Set dataset.decimal to '.' or ','.",
            )
        self.notes[column.index] = (
            f"is read with a mark between thousands, as in {column.cite(unsure)}. If that is a "
            "decimal mark, set dataset.decimal to it."
        )
        return mark

    @property
    def point_is_usual(self) -> bool:
        """Where commas part the fields, 1.234 is not a thousand and more."""
        return self._source.separator in (",", None) or len(self._source.names.all) == 1

    def _finish(self, column: Column, values: Floats) -> Floats:
        """From (values,) to (rows,), without the numbers that mean missing."""
        if codes := self.na.numbers(column.index):
            values = np.where(np.isin(values, codes), np.nan, values)
        if (infinite := np.isinf(values)).any():
            if column.index not in self.coerced:
                raise column.refuse(infinite, _INFINITE)
            self.note_coerced(column, infinite)
            values = np.where(infinite, np.nan, values)
        return column.spread(values)


def _parts_thousands(text: pa.Array, unsure: Mask) -> bool:
    """A program that wrote 850 with no decimals would not write 1.23 as 1,230."""
    hundreds = np.count_nonzero(matches(text, r"[1-9]\d\d"))
    padded = matches(text.filter(unsure), ".*0")
    return bool(hundreds >= 3 and len(padded) >= FEWEST_MEASURES and padded.any())


def _is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind))


def _is_rounded(cells: Cells) -> bool:
    """Whether the plain cast would miss the number that a text file gives, by a last digit."""
    return bool(pa.types.is_decimal(cells.values.type) or pa.types.is_float32(cells.values.type))


def _may_hold_numbers(text: pa.Array) -> bool:
    """A quick test that spares most text a closer look."""
    some = glance(text)
    dated = matches(some, _MOMENT)
    if dated.any() and (dated | is_missing(some)).all():
        return False
    if matches(text, _WITHOUT_WORDS).any():
        return True
    with_digits = some.filter(matches(some, r".*\d.*"))
    if 3 * len(with_digits) <= len(some):
        return False
    measures = ~Amounts.of(with_digits).coded | matches(with_digits, r"\d.*")
    return bool(3 * measures.sum() > len(some))


def _all_missing(cells: Cells) -> bool:
    """Not "None" or "-", which may be all that a column of categories says."""
    return bool(among(cells.values, ["", *MISSING_WORDS]).all())


def _mostly_numbers(cells: Cells, numbers: Mask, words: Mask) -> bool:
    """Tells numbers with stray words from codes such as 310, 310G, D6 and 580."""
    number_rows, word_rows = cells.count(numbers), cells.count(words)
    kinds_of_number, kinds_of_word = int(numbers.sum()), int(words.sum())
    if number_rows >= 9 * word_rows:
        return True
    if kinds_of_word <= 3 and number_rows > word_rows:
        return True
    return kinds_of_number >= 20 and kinds_of_number >= 5 * kinds_of_word


def _stray(column: Column, words: Mask, remedy: str) -> UserError:
    if re.fullmatch(INFINITY, column.at(column.first(words))):
        return column.refuse(words & matches(column.values, INFINITY), _INFINITE)
    return column.refuse(words, f"is not a number. {column.stray_remedy(words)} {remedy}".strip())


def _one_unit(column: Column, amounts: Amounts, known: Collection[str]) -> list[str]:
    """The column's unit, and "" if a number has none, which only a sum of money may.

    Of several, one that is `known` from training is the right one.
    """
    units, numbers = amounts.units, amounts.numbers
    found: list[str] = units.filter(numbers).unique().to_pylist()
    first = next(filter(None, [unit for unit in found if unit in known] or found), "")
    is_money = first and matches(pa.array([first]), f".*{MONEY}").all()
    odd = numbers & ~among(units, [first, ""] if is_money else [first])
    if odd.any():
        raise column.refuse(
            odd,
            f"is in another unit than {column.cite(among(units, [first]))}. Use one unit. "
            f"If the column holds codes, {_AS_CODES}",
        )
    return sorted(found)
