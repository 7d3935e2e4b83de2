"""Ids and keys: as they are written, and as they match however a file format spells them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlassess.array_types import Floats, Hashes
from mlassess.reading.cells import Cells, Column, among
from mlassess.reading.missing import MISSING_WORDS

_DAY = r"\d{4}-\d\d-\d\d"
_RESPELLABLE = rf"^(-?\d+\.0+$|{_DAY}[T ]\d)"
# Towards what most CSV files hold, so that few tables are respelled at all.
_RULES = (
    (r"^(-?\d+)\.0+$", r"\1"),
    (rf"^({_DAY})T(\d)", r"\1 \2"),
    (rf"^({_DAY} \d\d:\d\d)($|[Z+-])", r"\1:00\2"),
    (rf"^({_DAY} [\d:]+)(?:\.0+|(\.\d*[1-9])0+)($|[Z+-])", r"\1\2\3"),
    (rf"^({_DAY} [\d:.]+)(Z|\+00|\+0000)$", r"\1+00:00"),
    (rf"^({_DAY}) 00:00:00$", r"\1"),
)
_OTHER_DAY = r"^(\d{1,2}[/.-]\d{1,2}[/.-]\d{4}|\d{4}/\d{1,2}/\d{1,2})$"
_DAY_ORDERS = ("%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y")

_ODD = np.uint64(0x9E3779B97F4A7C15)  # so that the order of a key's parts counts


def id_text(column: Column) -> pd.Series:
    """(rows,) of text, exactly as written."""
    cells = column.as_text()
    text = cells.values if cells.codes is None else cells.values.take(cells.codes)
    return pd.Series(pd.arrays.ArrowStringArray(text.cast(pa.large_string())), name=column.name)


def unique_ids(column: Column, remedy: str) -> pd.Series:
    column = column.as_text()
    if column.count(empty := column.empty()):
        raise column.refuse(empty, f"is no id. Every row needs its own: fill it in, or {remedy}")
    ids = id_text(column)
    if not _rising(pa.array(ids.array)) and (repeated := ids.duplicated().to_numpy()).any():
        row = int(repeated.argmax())
        first = int((ids == ids.iloc[row]).to_numpy().argmax())
        raise column.refuse_row(
            row,
            f"is also the id of row {column.places.numbers[first]}. Every row needs its own: "
            f"remove the repeat, or {remedy}",
        )
    return ids


def _rising(text: pa.Array) -> bool:
    """Whether ids count upwards, as most do, which proves them distinct without hashing them."""
    length = pc.binary_length(text)
    longer, as_long = pc.greater(length[1:], length[:-1]), pc.equal(length[1:], length[:-1])
    later = pc.or_(longer, pc.and_(as_long, pc.greater(text[1:], text[:-1])))
    return bool(pc.all(later).as_py())


def usual_spelling(texts: pa.Array) -> pa.Array:
    """1.0 as 1, and dates as 2024-01-31 or 2024-01-31 09:30:00. Other text stays as it is."""
    if _all_match(texts[:1], _OTHER_DAY) and _all_match(texts, _OTHER_DAY):
        return _year_first(texts)
    if pc.any(pc.match_substring_regex(texts, _RESPELLABLE)).as_py():
        for pattern, replacement in _RULES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def _year_first(texts: pa.Array) -> pa.Array:
    """By the first order of day, month and year that reads them all."""
    for order in _DAY_ORDERS:
        days = pc.strptime(texts, order, "s", error_is_null=True)
        if not days.null_count:
            return days.cast(pa.date32()).cast(texts.type)
    return texts


def key_hashes(parts: Iterable[Cells | Floats], n_rows: int) -> Hashes:
    """(rows,), from columns of cells or of times. As among ids, 7, 7.0 and 007 are equal.

    0 is a missing key, which matches nothing.
    """
    keys = np.ones(n_rows, np.uint64)
    for part in parts:
        if isinstance(part, Cells):
            cells = part.as_text().distinct()
            text = pc.replace_substring_regex(usual_spelling(cells.values), r"^0+(\d)", r"\1")
            hashes = pd.util.hash_array(text.to_numpy(zero_copy_only=False), categorize=False)
            hashes = cells.spread(np.where(among(text, ["", *MISSING_WORDS]), 0, hashes))
        else:
            hashes = np.where(np.isnan(part), 0, pd.util.hash_array(part + 0.5))  # 0 hashes to 0
        missing = (keys == 0) | (hashes == 0)
        keys *= _ODD
        keys += hashes
        keys[missing] = 0
    return keys
