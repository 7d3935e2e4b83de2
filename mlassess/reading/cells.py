"""A column as the file holds it, before it is given a type."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

_GLANCE = 200


def mask(flags: pa.Array) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def matches(text: pa.Array, pattern: str) -> Mask:
    """Which values match the whole of a regular expression."""
    return mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def among(text: pa.Array, words: Sequence[str]) -> Mask:
    return mask(pc.is_in(text, pa.array(words, text.type)))


def glance(text: pa.Array) -> pa.Array:
    """A few values from all over a column, to spare a close look at one that is not of a kind."""
    return text.take(np.arange(0, len(text), len(text) // _GLANCE + 1))


@dataclass(frozen=True)
class Cells:
    """Row i holds `values[codes[i]]`, so that work on a value is not repeated for each row.

    Text is trimmed, and "" where a cell is empty. Values of the other types, which Parquet files
    and workbooks have, are null there. A value may be listed twice; all but "" are in a row.
    """

    values: pa.Array
    codes: NDArray[Any] | None = None  # None: one value for each row

    @classmethod
    def of(cls, array: pa.Array) -> "Cells":
        codes = None
        if pa.types.is_dictionary(array.type):
            array, codes = array.dictionary, _narrow_codes(array)
        if pa.types.is_string(array.type):
            array = pc.utf8_trim_whitespace(array.fill_null("") if array.null_count else array)
        return cls(array, codes)

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        if len(parts) == 1:
            return parts[0]
        if len({part.values.type for part in parts}) > 1:
            parts = [part.as_text() for part in parts]
        arrays = [part.values for part in parts]
        if parts[0].is_text and sum(array.nbytes for array in arrays) >= 2**31:
            arrays = [array.cast(pa.large_string()) for array in arrays]
        values = pa.concat_arrays(arrays)
        if all(part.codes is None for part in parts):
            return cls(values)
        merged = cls(values).distinct()
        renumbered, codes, start = merged.spread(_counting(len(merged.values))), [], 0
        for part in parts:
            codes.append(part.spread(renumbered[start : start + len(part.values)]))
            start += len(part.values)
        return cls(merged.values, np.concatenate(codes))

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def is_text(self) -> bool:
        return self.values.type in (pa.string(), pa.large_string())

    def spread(self, per_value: NDArray[Any]) -> NDArray[Any]:
        """(values,) to (rows,)."""
        if self.codes is None:
            return per_value
        if self.codes.itemsize == per_value.itemsize == 1:  # several times faster than `take`
            table = per_value.tobytes().ljust(256, b"\0")
            return np.frombuffer(bytearray(self.codes.data).translate(table), per_value.dtype)
        return per_value.take(self.codes)

    def empty(self) -> Mask:
        """(values,): which are no value at all."""
        if self.is_text and len(self.values):
            width = np.int32 if self.values.type == pa.string() else np.int64
            starts = np.frombuffer(self.values.buffers()[1], width)[self.values.offset :]
            return np.asarray(starts[: len(self.values)] == starts[1 : len(self.values) + 1])
        return mask(self.values.is_null(nan_is_null=True))

    def count(self, chosen: Mask) -> int:
        """How many rows hold one of the chosen values."""
        return int(np.count_nonzero(self.spread(chosen)))

    def sizes(self) -> NDArray[np.int64]:
        """(values,): how many rows hold each value."""
        if self.codes is None:
            return np.ones(len(self.values), np.int64)
        return np.bincount(self.codes, minlength=len(self.values))

    def first(self, chosen: Mask) -> int:
        """The first row that holds one of the chosen values."""
        return int(self.spread(chosen).argmax())

    def at(self, row: int) -> str:
        value = self.values[row if self.codes is None else int(self.codes[row])].as_py()
        return "" if value is None else str(value)

    def take(self, rows: NDArray[np.int64]) -> "Cells":
        if self.codes is None:
            return Cells(self.values.take(rows))
        codes = self.codes[rows]
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        if used.all():
            return Cells(self.values, codes)
        return Cells(self.values.filter(used), (used.cumsum() - 1).astype(codes.dtype)[codes])

    def distinct(self) -> "Cells":
        """The same cells, with each value listed once."""
        encoded = pc.dictionary_encode(self.values, null_encoding="encode")
        if len(encoded.dictionary) == len(self.values):
            return self
        return Cells(encoded.dictionary, self.spread(_narrow_codes(encoded)))

    def blank(self, chosen: Mask) -> "Cells":
        """The same text cells, with the chosen values emptied."""
        return Cells(pc.if_else(chosen, "", self.values), self.codes) if chosen.any() else self

    def hashes(self) -> NDArray[np.uint64]:
        """(rows,), whatever the width of the integers or the unit of the times."""
        kind = self.values.type
        is_plain = pa.types.is_primitive(kind) and not pa.types.is_integer(kind)
        cells = self if is_plain else self.as_text()
        values = cells.values
        if pa.types.is_timestamp(kind):
            values = values.cast(pa.timestamp("us"), safe=False)
        return cells.spread(pd.util.hash_array(values.to_numpy(zero_copy_only=False)))

    def as_text(self) -> "Cells":
        if self.is_text:
            return self
        kind = self.values.type
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return Cells(self.values.cast(pa.string()).fill_null(""), self.codes)
        cells = self if pa.types.is_nested(kind) else self.distinct()
        values = cells.values
        if pa.types.is_float32(kind):  # by its shortest spelling, so that 0.1 stays 0.1
            values = values.cast(pa.string()).cast(pa.float64())
        return Cells(pa.array(map(spell, values.to_pylist()), pa.string()), cells.codes)


def _narrow_codes(array: pa.DictionaryArray) -> NDArray[Any]:
    return np.asarray(array.indices.to_numpy().astype(np.min_scalar_type(len(array.dictionary))))


def _counting(count: int) -> NDArray[Any]:
    return np.arange(count, dtype=np.min_scalar_type(count))


def spell(value: object) -> str:
    """A typed cell as a text file would hold it."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()
