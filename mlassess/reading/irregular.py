"""Columns of numbers with other cells among them: bounds, ranges, codes or words."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlassess.array_types import Floats, Mask
from mlassess.errors import quote
from mlassess.reading.cells import Column, glance, matches
from mlassess.reading.missing import is_missing
from mlassess.reading.numbers import INFINITY
from mlassess.reading.units import Amounts

_SIGN, _NUMBER = r"[$£€¥₹]? ?", r"-?(?:\d+(?:[.,]\d+)*|\.\d+)"
_DASH = "\u2013"
_UNIT = r" ?[^\d+<>=-]{0,16}"
_BOUND = rf"(?P<sign>[<>]=?|[~≈≤≥]) ?(?P<amount>{_SIGN}{_NUMBER}{_UNIT})"
_OR_MORE = rf"(?P<least>{_SIGN}{_NUMBER}%?) ?\+(?P<unit>{_UNIT})"
_RANGE = (
    rf"(?P<money>{_SIGN})(?P<low>{_NUMBER})%? ?(?:-|{_DASH}|to) ?{_SIGN}(?P<high>{_NUMBER})"
    rf"(?P<shared>{_UNIT})"
)
_INEXACT = f"{_BOUND}|{_OR_MORE}|{_RANGE}"
_POSTCODE_NAME = re.compile(r"(?i)zip|post.?(al|code|leit)|plz|\bcep\b|pin.?code")
_CODE = r"[A-Z\d]+([ -][A-Z\d]+){0,2}"
_LETTERED = r"\d+[A-Ea-e]?"  # later letters are more often units: 5g, 12k, 3m
_COUNTED_THINGS = r"\d\d? ?[^\d.,]+"
# Spellings of one unit. Any other two words may be two units, as days and weeks are.
_SYNONYMS = {
    "room": r"bhk|rk|br|bd|bed|bedroom|room",
    "year": r"y|yr|year",
    "month": r"mo|mth|month",
    "hour": r"h|hr|hour",
    "minute": r"min|minute",
    "kg": r"kg|kilo|kilogram",
    "lb": r"lb|pound",
    "sqft": r"sq\.? ?(?:ft|feet)|ft2|ft²",
}
_FEW_VALUES, _MOST_COUNTS = 10, 100
_MOST_ONE_OFFS = 0.2  # of the rows; new rows would have an unknown category about as often


@dataclass(frozen=True)
class Ends:
    """A column in which each bound or range is replaced by a number. Masks are (values,)."""

    written: Column
    low: Column
    high: Column
    inexact: Mask
    side: Floats  # (values,): -1 for `<`, 1 for `>`, else 0

    @classmethod
    def of(cls, column: Column) -> "Ends | None":
        """None if no cell is a bound such as `<1` or `30+`, or a range such as `10 - 20`."""
        if not column.is_text or not matches(column.values, _INEXACT).any():
            return None
        column = column.distinct()
        text = column.values
        inexact, side = matches(text, _INEXACT).copy(), np.zeros(len(text))
        lows, highs = text.to_pylist(), text.to_pylist()
        for index in np.flatnonzero(inexact):
            if ends := _ends(lows[index]):
                lows[index], highs[index], side[index] = ends
            else:
                inexact[index] = False
        low, high = (replace(column, values=pa.array(ends, text.type)) for ends in (lows, highs))
        return cls(column, low, high, inexact, side) if inexact.any() else None

    @property
    def are_few(self) -> bool:
        """Bands such as 18-24 and 65+ are categories, unless most values are exact."""
        exact = ~self.inexact & matches(self.written.values, r".*\d.*")
        return bool(exact.sum() > self.inexact.sum())

    def values(self, read: Callable[[Column], Floats]) -> Floats:
        """(rows,): a range is its middle, and a bound its number.

        `<` and `>` move that by half its last digit, so that they stay apart from it.
        """
        values = (read(self.low) + read(self.high)) / 2
        side = self.written.spread(self.side)
        strict = side != 0
        digits = np.argmax([values[strict].round(n) == values[strict] for n in range(16)], axis=0)
        values[strict] += side[strict] * 0.5 / 10.0**digits
        return values

    def note(self, values: Floats) -> str:
        rows = np.flatnonzero(self.written.spread(self.inexact))
        shown = {self.written.at(row): values[row] for row in rows[:1000]}
        examples = [f"{quote(text)} as {value:.12g}" for text, value in shown.items()]
        return (
            f"is read as numbers, with bounds or ranges in {len(rows):,} of its rows: "
            f"{', '.join(examples[:3])}. If it holds codes, list it in dataset.categorical."
        )


def _ends(text: str) -> tuple[str, str, int] | None:
    """The low and the high end, each with the unit, and which side of them the value is on."""
    found = re.fullmatch(_INEXACT, text)
    if found is None:
        return None
    if found["low"] is None:
        amount = found["amount"] or found["least"] + found["unit"]
        return amount, amount, {"<": -1, ">": 1}.get(found["sign"], 0)
    # 12345-6789 and 106-0032 are codes. Marks are skipped: they may part thousands or decimals.
    low, high = (re.sub(r"[.,](\d{3})\b", r"\1", found[end]) for end in ("low", "high"))
    if re.match(r"0\d", low) or re.match(r"0\d", high):
        return None
    try:
        if float(low.replace(",", ".")) >= float(high.replace(",", ".")):
            return None
    except ValueError:
        return None
    first, second = (found["money"] + found[end] + found["shared"] for end in ("low", "high"))
    return first, second, 0


def shared_unit(column: Column) -> str | None:
    """The unit of which every value of a column has one spelling or another."""
    if not column.is_text:
        return None
    text = column.values.filter(~is_missing(column.values))
    if not len(text) or not matches(text[:1], rf"{_NUMBER} ?\D+2?").all():
        return None
    return next((unit for unit in _SYNONYMS if matches(text, _in_unit(unit)).all()), None)


def respelled(column: Column, unit: str) -> Column:
    """With one spelling of a unit that `shared_unit` gave."""
    column = column.as_text()
    text = pc.replace_substring_regex(column.values, f"^{_in_unit(unit)}$", rf"\1 {unit}")
    return replace(column, values=text)


def _in_unit(unit: str) -> str:
    return rf"({_NUMBER}) ?(?i:{_SYNONYMS.get(unit, re.escape(unit))})[sS]?\.?"


def why_categories(column: Column) -> str | None:
    """A note, if a column that failed as numbers is surely codes, or loses little as categories."""
    if not column.is_text:
        return None
    column = column.distinct()
    text, sizes = column.values, column.sizes()
    amounts = Amounts.of(text)
    others, ends = amounts.words, Ends.of(column)
    if not others.any() or matches(text, INFINITY).any():
        return None
    inexact = np.zeros(len(text), bool) if ends is None else ends.inexact
    filled = ~is_missing(text)
    recur = np.count_nonzero(sizes[filled] == 1) <= _MOST_ONE_OFFS * sizes[filled].sum()
    example = column.cite(others)
    are_lettered = recur and sizes[others].sum() > 1 and matches(text, _LETTERED)[filled].all()
    if are_lettered or _are_postcodes(column, amounts.numbers, others, inexact):
        return f"is read as codes, not numbers, since it has {example}."
    if not recur or inexact[others].all():
        return None
    if amounts.numbers.any():
        # A word in a single row is more likely a row of units, or a slip.
        if max(amounts.numbers.sum(), others.sum()) > _FEW_VALUES or sizes[others].max() < 2:
            return None
        return (
            f"is read as categories, since it has few different numbers, and {example}. To read "
            "such cells as missing, list it in dataset.coerce."
        )
    if len(text) <= _MOST_COUNTS and matches(text, _COUNTED_THINGS)[others].all():
        return (
            f"is read as categories, since the words after its numbers differ, as in {example}. "
            'If they mean the same, dataset.derive can take the number: number(part(x, " ", 1)).'
        )
    return None


def _are_postcodes(column: Column, numbers: Mask, others: Mask, inexact: Mask) -> bool:
    """Whether they are bare digits of about one length, and more than a few codes with digits."""
    text = column.values
    is_code = matches(text, _CODE) & matches(text, r".*\d.*") & ~matches(text, r"\d+[KMB]")
    if not numbers.any() or not matches(text, r"\d+( \d+)?")[numbers].all():
        return False
    if _POSTCODE_NAME.search(column.name):
        return bool(is_code[others].any())
    if inexact[others].all() or not is_code[others].all():
        return False
    lengths = pc.binary_length(glance(text.filter(numbers))).to_numpy()
    counts = np.bincount(lengths)
    alike = counts.argmax() >= 4 and counts.max() >= 0.6 * len(lengths)
    return bool(alike and column.count(others) >= max(3, 0.01 * len(column)))
