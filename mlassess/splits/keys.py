"""Numbers that stand for rows, whatever their place in the file and whatever its format.

Saved runs and stable splits depend on these numbers, so they are plain arithmetic that no library's
upgrade can change. `as_written` gives those of run format 2, in which the spelling of an id or a
date and the last digits of a long number counted. For any other value the two are the same.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlassess.array_types import Floats, Hashes
from mlassess.datasets.dataset import Dataset
from mlassess.reading.header import fold
from mlassess.reading.keys import usual_spelling

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_TEXTS_AT_ONCE = 4096
# Up to 15 digits, which a float tells apart.
_NUMBER = r"^-?(\d{1,15}(\.\d*)?|\.\d+)(e[-+]?\d{1,2})?$"
_DIGITS = 10  # significant ones; spreadsheets keep 15, and parsers differ in the 16th
_POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(309)])
_ROUNDS_UP_FROM = 0.5 + 2**0.5 / 100  # not a half, where numbers with one more digit would lie


def row_keys(data: Dataset, as_written: bool = False) -> Hashes:
    """(rows,), all different, and the same for a row after the table has grown or been reordered.

    A row is known by its id. Without one it is known by the file's columns and its target, and
    exact copies are numbered.
    """
    if data.ids is not None:
        return numbered(id_keys(data.ids, as_written))
    return numbered(content_hashes(file_columns(data), target_values(data), as_written))


def numbered(hashes: Hashes) -> Hashes:
    """All different: the nth copy of a hash equals its nth copy in any other array."""
    repeated = np.flatnonzero(pd.Series(hashes).duplicated())
    copies = pd.Series(hashes[repeated])
    copy_number = copies.groupby(copies, sort=False).cumcount().to_numpy(np.uint64) + np.uint64(1)
    distinct = hashes.copy()
    distinct[repeated] = mix(hashes[repeated] + copy_number * _GOLDEN)
    return distinct


def id_keys(ids: pd.Series, as_written: bool = False) -> Hashes:
    """(rows,), for ids as text."""
    texts = pa.array(ids.array)
    return mix(_text_hashes(texts if as_written else usual_spelling(texts)))


def file_columns(data: Dataset) -> pd.DataFrame:
    """The columns as the file has them, whatever a config drops or derives."""
    return data.columns.drop(columns=list(data.derived)) if data.derived else data.columns


def target_values(data: Dataset) -> pd.Series:
    """The target as numbers or as class names, since a class's code depends on the other rows."""
    if data.classes:
        return pd.Series(pd.Categorical.from_codes(data.target, data.classes))
    return pd.Series(data.target)


def content_hashes(columns: pd.DataFrame, target: Any = None, as_written: bool = False) -> Hashes:
    """(rows,), equal for rows that hold equal values under the same column names.

    The order of the columns does not count, nor do letter case, empty cells, or whether 5 was read
    as a number or as text. `target` is (rows,) of numbers or class names, never class codes.
    """
    total = np.zeros(len(columns), np.uint64)
    names = [fold(str(name)) for name in columns]
    salts = mix(_text_hashes(pa.array(names, pa.string())))
    for salt, (_, column) in zip(salts, columns.items(), strict=True):
        total += _cell_hashes(column, salt, as_written)
    if target is not None:
        total += _cell_hashes(pd.Series(target), _GOLDEN, as_written)
    return mix(total)


def _cell_hashes(column: pd.Series, salt: np.uint64, as_written: bool) -> Hashes:
    """(rows,), equal where the values are, and 0 for a missing one."""
    if column.dtype.kind == "M":
        bits = column.to_numpy("datetime64[us]").view(np.uint64)
    elif column.dtype.kind in "fiub":
        bits = _number_bits(column.to_numpy(np.float64), as_written)
    else:
        coded = column.astype("category").cat
        levels = mix(_level_bits(coded.categories, as_written) ^ salt)
        by_code = np.append(levels, np.uint64(0))  # a missing value's code is -1
        return by_code[np.asarray(coded.codes, np.intp)]
    hashes = mix(bits ^ salt)
    hashes[column.isna().to_numpy()] = 0
    return hashes


def mix(values: Hashes) -> Hashes:
    """SplitMix64's last step: a one-to-one map whose results look random."""
    mixed = values ^ (values >> np.uint64(30))
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(27)
    mixed *= np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def _number_bits(values: Floats, as_written: bool) -> Hashes:
    values = values + 0.0  # a copy, in which -0.0 is 0.0
    if not as_written:
        fractions = np.flatnonzero(np.floor(values) < values)
        values[fractions] = _rounded(values[fractions])
    return values.view(np.uint64)


def _rounded(values: Floats) -> Floats:
    """To `_DIGITS` digits, or to a whole number if that is finer. Shorter ones keep every bit."""
    sizes = np.abs(values)
    decimals = _DIGITS - 1 - np.floor(np.log10(sizes)).astype(np.intp)
    scale = _POWERS_OF_TEN.take(decimals, mode="clip")
    digits = np.floor(sizes * scale + (1 - _ROUNDS_UP_FROM))
    return np.asarray(np.copysign(digits / scale, values))


def _level_bits(levels: pd.Index, as_written: bool) -> Hashes:
    texts = pc.utf8_trim_whitespace(pa.array(levels.astype(str), pa.large_string()))
    texts = pc.utf8_lower(texts if as_written else usual_spelling(texts))
    bits = _text_hashes(texts)
    numeric = pc.match_substring_regex(texts, _NUMBER)
    numbers = texts.filter(numeric).cast(pa.float64())
    bits[np.asarray(numeric, bool)] = _number_bits(np.asarray(numbers), as_written)
    return bits


def _text_hashes(texts: pa.Array | pa.ChunkedArray) -> Hashes:
    """For each text, the sum of its bytes, each times a random number that its position picks."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    texts = texts.cast(pa.large_string())
    hashes = np.zeros(len(texts), np.uint64)
    if not len(texts):
        return hashes
    _, offset_buffer, byte_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    content = np.frombuffer(byte_buffer or b"", np.uint8)
    weights = mix(np.arange(1, np.diff(offsets).max() + 1, dtype=np.uint64) * _GOLDEN)
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        edges = offsets[first : first + _TEXTS_AT_ONCE + 1]
        positions = np.arange(edges[0], edges[-1]) - np.repeat(edges[:-1], np.diff(edges))
        terms = (content[edges[0] : edges[-1]] + np.uint64(1)) * weights[positions]
        running = np.append(np.uint64(0), np.cumsum(terms))
        hashes[first : first + _TEXTS_AT_ONCE] = np.diff(running[edges - edges[0]])
    return hashes
