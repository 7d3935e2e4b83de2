"""A column as the file holds it, before it is given a type, and where each of its cells is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlassess.array_types import Array, Hashes, Integers, Mask
from mlassess.errors import UserError, listing, quote

_GLANCE = 200
_TICKS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def mask(flags: pa.Array) -> Mask:
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def matches(text: pa.Array, pattern: str) -> Mask:
    """Which values match the whole of a regular expression."""
    return mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def among(text: pa.Array, words: Sequence[str]) -> Mask:
    return mask(pc.is_in(text, pa.array(words, text.type)))


def groups(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Each named group of a regular expression, with "" where it or the whole does not match."""
    found = pc.extract_regex(text, pattern)
    return {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}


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
    codes: Array | None = None  # None: one value for each row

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
        count = len(merged.values)
        renumbered = merged.spread(np.arange(count, dtype=np.min_scalar_type(count)))
        codes, start = [], 0
        for part in parts:
            codes.append(part.spread(renumbered[start : start + len(part.values)]))
            start += len(part.values)
        return cls(merged.values, np.concatenate(codes))

    def __len__(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    @property
    def is_text(self) -> bool:
        return self.values.type in (pa.string(), pa.large_string())

    def spread(self, per_value: Array) -> Array:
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

    def sizes(self) -> Integers:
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

    def take(self, rows: Integers) -> "Cells":
        if self.codes is None:
            return Cells(self.values.take(rows))
        codes = self.codes[rows]
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        if used.all():
            return Cells(self.values, codes)
        return Cells(self.values.filter(used), (used.cumsum() - 1).astype(codes.dtype)[codes])

    def distinct(self) -> Self:
        """The same cells, with each value listed once."""
        encoded = pc.dictionary_encode(self.values, null_encoding="encode")
        if len(encoded.dictionary) == len(self.values):
            return self
        return replace(self, values=encoded.dictionary, codes=self.spread(_narrow_codes(encoded)))

    def blank(self, chosen: Mask) -> Self:
        """The same text cells, with the chosen values emptied."""
        return replace(self, values=pc.if_else(chosen, "", self.values)) if chosen.any() else self

    def hashes(self) -> Hashes:
        """(rows,), whatever the width of the integers or the unit of the times."""
        kind = self.values.type
        is_plain = pa.types.is_primitive(kind) and not pa.types.is_integer(kind)
        cells = self if is_plain else self.as_text()
        values = cells.values
        if pa.types.is_timestamp(kind):
            values = values.cast(pa.timestamp("us"), safe=False)
        return cells.spread(pd.util.hash_array(values.to_numpy(zero_copy_only=False)))

    def as_text(self) -> Self:
        if self.is_text:
            return self
        kind = self.values.type
        if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            return replace(self, values=self.values.cast(pa.string()).fill_null(""))
        cells = self if pa.types.is_nested(kind) else self.distinct()
        values = cells.values
        if pa.types.is_float32(kind):  # by its shortest spelling, so that 0.1 stays 0.1
            values = values.cast(pa.string()).cast(pa.float64())
        return replace(cells, values=pa.array(map(spell, values.to_pylist()), pa.string()))


def _narrow_codes(array: pa.DictionaryArray) -> Array:
    return np.asarray(array.indices.to_numpy().astype(np.min_scalar_type(len(array.dictionary))))


def spell(value: object) -> str:
    """A typed cell as a text file would hold it."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


@dataclass(frozen=True)
class Places:
    """Where each row is in its file, numbered as a spreadsheet would show it."""

    numbers: Integers
    files: tuple[tuple[int, str], ...]  # each file's first position in `numbers`, and its name
    noun: str = "row"
    shuffled: bool = False  # the rows had no order of their own, so their positions mean nothing

    def __call__(self, position: int) -> str:
        name = next(name for start, name in reversed(self.files) if start <= position)
        return f"{name}, {self.noun} {self.numbers[position]}"

    def sizes(self) -> dict[str, int]:
        """How many of the rows each file has."""
        starts, names = zip(*self.files, strict=True)
        return dict(zip(names, np.diff([*starts, len(self.numbers)]).tolist(), strict=True))

    def take(self, rows: Integers) -> "Places":
        """The places of some rows, given in rising order."""
        files = tuple((int(np.searchsorted(rows, start)), name) for start, name in self.files)
        return replace(self, numbers=self.numbers[rows], files=files)


@dataclass(frozen=True, kw_only=True)
class Column(Cells):
    """Cells that know where they are, for messages."""

    name: str
    places: Places
    index: int  # in the file; past its last column for one that was computed

    @property
    def where(self) -> str:
        return f"{self.places.files[0][1]}, column {quote(self.name)}"

    def refuse(self, chosen: Mask, complaint: str) -> "UnreadableCells":
        """An error at the first row that holds one of the chosen values."""
        return self.refuse_rows(self.spread(chosen), complaint)

    def refuse_rows(self, wrong: Mask, complaint: str) -> "UnreadableCells":
        """The same for (rows,). Without those rows, the rest might be read."""
        error = UnreadableCells(str(self.refuse_row(int(wrong.argmax()), complaint)))
        error.column, error.wrong, error.complaint = self, wrong, complaint
        return error

    def refuse_row(self, row: int, complaint: str) -> UserError:
        """For a fault of the column as a whole, which shows in this row."""
        value = self.at(row)
        shown = quote(value) if value else "an empty cell"
        return UserError(f"{self.places(row)}, column {quote(self.name)}: {shown} {complaint}")

    def stray_remedy(self, strays: Mask) -> str:
        """Sentences on what to do about values that are not of the column's type."""
        words, rows = self.values.filter(strays).unique(), self.count(strays)
        count = f"{rows:,} rows have such cells: {listing(words.to_pylist(), 5)}. " * (rows > 1)
        row = self.places.numbers[self.first(strays)]
        return (
            f"{count}To read all such cells as missing, list the column in dataset.coerce; for "
            "one value, use dataset.na_values. If the row is not data (units, say), list "
            f"{row} in dataset.skip_rows."
        )

    def cite(self, chosen: Mask) -> str:
        row = self.first(chosen)
        return f"{quote(self.at(row))} in row {self.places.numbers[row]}"


class UnreadableCells(UserError):
    column: Column
    wrong: Mask  # (rows,)
    complaint: str

    def reasons(self) -> dict[int, str]:
        """By position, without the remedies."""
        column, problem = self.column, self.complaint.partition(". ")[0].rstrip(".")
        return {
            row: f"Column {quote(column.name)}: {quote(column.at(row))} {problem}."
            for row in np.flatnonzero(self.wrong).tolist()
        }


def arrow_cells(array: pa.Array) -> Cells:
    """A period becomes the date of its start, and a duration its seconds."""
    if pa.types.is_dictionary(array.type):
        array = without_views(array.dictionary).take(array.indices)
    array = without_views(array)
    if isinstance(array, pa.ExtensionArray):
        array = _without_extension(array)
    kind = array.type
    if kind in (pa.string(), pa.large_string(), pa.null()):
        array.validate(full=True)
        return Cells.of(array.cast(pa.string()).fill_null("").dictionary_encode())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        try:
            pc.min_max(array).as_py()
        except (OverflowError, ValueError):  # a database's "infinity"; as text, it can be named
            return Cells.of(array.cast(pa.string()))
    if pa.types.is_float16(kind):
        return Cells(array.cast(pa.float32()))
    if pa.types.is_duration(kind):
        ticks = array.cast(pa.int64()).cast(pa.float64(), safe=False)
        return Cells(pc.divide(ticks, _TICKS_PER_SECOND[kind.unit]))
    return Cells(array)


def without_views(array: pa.Array) -> pa.Array:
    """Arrow cannot take rows from its view types."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return array.cast(plain[array.type]) if array.type in plain else array


def _without_extension(array: pa.ExtensionArray) -> pa.Array:
    name = array.type.extension_name
    if name == "pandas.period":
        return pa.array(array.to_pandas().dt.start_time)
    if name == "pandas.interval":
        closed = array.type.closed
        values = [ends and _interval(ends, closed) for ends in array.storage.tolist()]
    else:
        values = array.tolist()
    return pa.array(["" if value is None else str(value) for value in values], pa.string())


def _interval(ends: dict[str, object], closed: str) -> str:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{ends['left']}, {ends['right']}{closing}"
