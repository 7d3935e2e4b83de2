"""What stands around a number in a cell, and whether that makes it a quantity or a code."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlassess.array_types import Floats, Mask
from mlassess.reading.cells import Cells, Column, among, groups, mask, matches
from mlassess.reading.missing import is_missing

FEWEST_MEASURES = 10  # fewer different values do well enough as categories
DURATION = "duration"  # the unit of what `seconds` reads

# Spelled out, since Arrow compiles a pattern for each call, which takes long for \pL and \p{Sc}.
_LETTER = r"[A-Za-z\x{aa}-\x{dff}\x{e01}-\x{e3e}\x{2100}-\x{214f}\x{3040}-\x{d7ff}]"
MONEY = r"[$¢-¥฿\x{20a0}-\x{20cf}\x{ffe0}-\x{ffe6}]"
_PARTS = (
    rf"^(?P<open>[-+(]?) *(?P<before>[<>~≈≤≥]=?|[A-Z]*{MONEY}|{_LETTER}+\.?)? *"
    r"(?P<sign>[-+(]?) *(?P<number>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][+-]?\d+)?)"
    r"(?:[.,]-?-?|(?P<minus>-(?: |$)))?(?P<space> *)"
    rf"(?P<after>(?:{_LETTER}|{MONEY}|[%‰\"'/])[^\d()]*[23]?)?(?P<close>\)?)$"
)
_LONGEST_UNIT = 16
_SIGN = rf"%|[A-Z]*{MONEY}"  # these make an amount of any number, however few there are
# A word before a whole number makes a code (Store 12, A1), unless it names money.
_CURRENCY = (
    r"(?i)(usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|nzd|inr|brl|mxn|rub|krw|sek|nok|dkk|pln|czk|huf|try"
    r"|zar|aed|sar|sgd|hkd|idr|myr|thb|php|vnd|pkr|ngn|kes|egp|ils|rs|rp|rm|kr|fr|zł)\.?"
)
_CLOCK = (
    r"(?i)^(?P<hours>\d{1,4}):(?P<minutes>[0-5]\d(?:\.\d+)?)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?$"
)
# 2h 50m, 5' 11" and 25 3/4
_SEVERAL_MEASURES = r"(\d+(\.\d+)? ?[A-Za-z°'\"]+\.?,? ?){2,}|\d+ \d\d?/\d\d?"
_WORDED_DURATION = r"(\d+(\.\d+)? ?[a-z]+,? ?)+|-?\d+ days?,? \+?[\d:.]+|P(\d+D)?T[\dHMS.]+"
_FRAMED = r"^(?P<before>\[?)-?\d+(?:[.,]\d+)*(?P<after>\]| .*|/(?:5|10+))$"
_SPACES = " \u00a0\u202f\u2009"
_APOSTROPHES = "'\u2019"
_FEWEST_MIXED = 20
_MOST_SHAPES = 6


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


@dataclass(frozen=True)
class Amounts:
    """A column's values, each taken apart into a number and its unit. Every array is (values,)."""

    bare: pa.Array  # text, with a sign and its marks; "" where there is not just one number
    units: pa.Array  # text; "" where there is none
    fits: dict[str, Mask]  # a number, if this is the decimal mark
    worded: Mask  # has words beside the number, which are not known to be the column's unit
    coded: Mask  # written as codes are: A1, Store 12, 310G
    missing: Mask

    @classmethod
    def of(cls, values: pa.Array, thousands: str | None = None) -> "Amounts":
        """Reads `$1,200`, `12 kg` and `12%`, and `(4.00)` and `4.00-` as negative."""
        text = values.cast(pa.string())
        for pattern, plain in (("[\u00a0\u2009\u202f]", " "), ("\u2019", "'"), ("\u2212", "-")):
            text = pc.replace_substring_regex(text, pattern, plain)
        found = groups(text, _PARTS)

        def joined(*names: str) -> pa.Array:
            return pc.binary_join_element_wise(*(found[name] for name in names), "")

        signs = pc.utf8_rtrim_whitespace(joined("open", "sign", "minus", "close"))
        negative = among(signs, ["-", "()"])
        well_signed = negative | among(signs, ["", "+"])
        # 1 year and 2 years have one unit.
        units = pc.replace_substring_regex(joined("before", "after"), r"(\w[a-z])s$", r"\1")
        brief = mask(pc.less_equal(pc.utf8_length(units), _LONGEST_UNIT))
        digits = pc.if_else(well_signed & brief, found["number"], "")
        bare = pc.binary_join_element_wise(pc.if_else(negative, "-", ""), digits, "")

        whole = ~matches(digits, r".*[.,' ].*")
        named = matches(found["before"], rf"{_LETTER}+\.?") & ~matches(found["before"], _CURRENCY)
        lettered = among(found["space"], [""]) & matches(found["after"], r"[A-Z].*")
        coded = (named | lettered) & whole

        fits = {}
        for mark in ".,":
            pattern = number_pattern(mark, None if thousands == mark else thousands)
            fits[mark] = matches(bare, pattern)
        bare, units = (pc.if_else(fits["."] | fits[","], part, "") for part in (bare, units))
        return cls(bare, units, fits, ~matches(units, f"{_SIGN}|"), coded, is_missing(values))

    def in_units(self, units: Collection[str]) -> "Amounts":
        """The same values, where these words are units too."""
        return replace(self, worded=self.worded & ~among(self.units, list(units)))

    def without_words(self) -> "Amounts":
        """The same values, where all that are no numbers are missing."""
        return replace(self, bare=pc.if_else(self.numbers, self.bare, ""), missing=~self.numbers)

    @property
    def numbers(self) -> Mask:
        return (self.fits["."] | self.fits[","]) & ~self.worded

    @property
    def words(self) -> Mask:
        return ~(self.numbers | self.missing)

    def needs(self, mark: str) -> Mask:
        """The values that are numbers with this decimal mark only."""
        return self.numbers & ~self.fits["," if mark == "." else "."]


def common_unit(column: Column, amounts: Amounts) -> str | None:
    """The unit in words that most rows share, if it makes the column one of quantities.

    `column` lists each value once, and `amounts` are its values.
    """
    worded = amounts.worded
    if np.count_nonzero(worded) < FEWEST_MEASURES:
        return None
    sizes = column.sizes()
    rows_by_unit = pd.Series(sizes[worded]).groupby(amounts.units.filter(worded).to_numpy(False))
    unit = str(rows_by_unit.sum().idxmax())
    sharing = among(amounts.units, [unit])
    if sharing.sum() < FEWEST_MEASURES or 2 * sizes[sharing].sum() <= sizes[~amounts.missing].sum():
        return None
    # 310G beside 310J is a code, but a column of nothing but 12V and 24V is not.
    trailing = matches(column.values, r"[\d.-].*")[sharing].all()
    alone = (sharing == worded).all()
    is_code = 2 * amounts.coded[sharing].sum() > sharing.sum() and not (trailing and alone)
    return None if is_code else unit


def check_mixed_units(column: Column, amounts: Amounts) -> None:
    """Refuses many different measures in several units, such as 900 g and 1.2 kg, or 5' 11".

    As categories they would lose their order. `column` lists each value once.
    """
    text = column.values
    single = ~among(amounts.bare, [""])
    # A letter straight before the digits, as in E11.9, starts a code.
    measures = single & ~amounts.coded & ~matches(text, r"[A-Za-z]{1,2}\d.*")
    measures |= matches(text, rf"{MONEY}?\d+[KMB]") & ~matches(text, r"\d+[AC-J]").any()
    measures |= matches(text, _SEVERAL_MEASURES) & matches(text, r"[^A-Z]*|.* .*")
    measures |= _in_one_frame(column)
    with_unit = measures & ~(single & among(amounts.units, [""]))
    if np.count_nonzero(measures) < _FEWEST_MIXED or not with_unit.any():
        return
    shapes = pc.replace_substring_regex(text.filter(measures), r"-?[\d.,]+ ?", "#")
    sizes = column.sizes()
    rows_by_shape = pd.Series(sizes[measures]).groupby(shapes.to_numpy(False)).sum()
    if rows_by_shape.nlargest(_MOST_SHAPES).sum() >= 0.8 * sizes[~amounts.missing].sum():
        raise column.refuse(
            with_unit,
            "looks like a quantity, but the column's values are not each one number in the same "
            "unit. Write them so. If the column holds codes, list it in dataset.categorical.",
        )


def _in_one_frame(cells: Cells) -> Mask:
    """(values,): which differ in one number alone, such as `4.5 out of 5`, `7/10` and `[12.5]`.

    Codes are spared: they start with a word, or join their parts with a dash or a letter.
    """
    found = groups(cells.values.cast(pa.string()), _FRAMED)
    frames = pc.binary_join_element_wise(found["before"], found["after"], "#")
    rows_by_frame = pd.Series(cells.sizes()).groupby(frames.to_numpy(False)).sum()
    rows_by_frame = rows_by_frame.drop("#", errors="ignore")
    return among(frames, list(rows_by_frame.nlargest(1).index))


def may_be_durations(text: pa.Array) -> bool:
    """Whether most values are times such as `3:45` or `2h 50m`, and not just `50m`."""
    text = text.filter(~is_missing(text))
    timed = matches(text, f"{_WORDED_DURATION}|{_CLOCK}")
    several = matches(text, r".*\d[^\d.]+\d.*")
    return bool(2 * timed.sum() > len(text) and (timed & several).any())


def seconds(column: Column) -> Floats:
    """(values,): durations and times of day in seconds; NaN where a value is neither."""
    text = column.values.cast(pa.string())
    clock = groups(text, _CLOCK)
    is_clock = ~among(clock["hours"], [""])
    has_seconds = ~among(clock["seconds"], [""])
    if has_seconds.any() and (is_clock & ~has_seconds).any():
        raise column.refuse(
            is_clock & ~has_seconds,
            f"could be hours and minutes or, beside {column.cite(has_seconds)}, minutes and "
            "seconds. Write all the times with three parts.",
        )
    hours, minutes, rest = (
        pc.utf8_lpad(clock[name], 1, "0").cast(pa.float64()).to_numpy()
        for name in ("hours", "minutes", "seconds")
    )
    afternoon = among(clock["half"], ["p", "P"])
    hours = np.where(among(clock["half"], [""]), hours, hours % 12 + 12 * afternoon)
    worded = pc.if_else(matches(text, _WORDED_DURATION), text, None).to_pandas()
    durations = pd.to_timedelta(worded, errors="coerce").dt.total_seconds().to_numpy()
    return np.asarray(np.where(is_clock, 3600 * hours + 60 * minutes + rest, durations))
