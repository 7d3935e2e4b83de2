"""Cells that mean "no value"."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from mlassess.array_types import Mask
from mlassess.reading.cells import Column, among, mask
from mlassess.reading.header import Names

NaSetting = Sequence[str] | Mapping[str, Sequence[str]]  # for all columns, or by column

# Missing in any column, and then those that are missing only among numbers or dates.
MISSING_WORDS = (
    *("NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "\\N", "?", "#N/A"),
    *("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
_MISSING_NUMBERS = pa.array(
    sorted({"", "none", "n.a.", "-", "--", "\u2013", "\u2014", ".", *map(str.lower, MISSING_WORDS)})
)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d{1,2}|\.\d+)?(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)


def is_missing(text: pa.Array) -> Mask:
    """Which values mean "missing" among numbers or dates."""
    return mask(pc.is_in(pc.ascii_lower(text), _MISSING_NUMBERS.cast(text.type)))


class NaValues:
    """What `dataset.na_values` makes missing in each column of one file."""

    def __init__(self, names: Names, given: NaSetting, inherited: NaSetting = ()) -> None:
        """`inherited` is training's setting, which may name columns that this file lacks."""
        self._words: dict[int, list[str]] = defaultdict(list)
        for setting in (inherited, given):
            if not isinstance(setting, Mapping):
                self._add(range(len(names.all)), setting)
                continue
            for name, words in setting.items():
                if name not in inherited:
                    names.find(name, "dataset.na_values")
                self._add(names.every(name), words)

    def _add(self, indices: Sequence[int], words: Sequence[str]) -> None:
        for index in indices if words else ():
            self._words[index] += map(str.strip, words)

    def words(self, index: int) -> list[str]:
        return self._words.get(index, [])

    def numbers(self, index: int) -> list[float]:
        """Those that are numbers, which match however they are written."""
        return [
            float(word.replace(",", ".")) for word in self.words(index) if _NUMBER.fullmatch(word)
        ]

    def blank(self, column: Column) -> Column:
        """The column with the listed text emptied."""
        words = self.words(column.index)
        return column.blank(among(column.values, words)) if words and column.is_text else column
