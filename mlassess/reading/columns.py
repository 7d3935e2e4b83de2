"""Giving each column its type."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlassess.config.dataset import Reading
from mlassess.errors import UserError, quote
from mlassess.reading.dates import looks_like_dates, read_dates, zone_of
from mlassess.reading.labels import Labels, read_labels, read_ordered
from mlassess.reading.numbers import NumberReader
from mlassess.reading.sheet import Column
from mlassess.reading.source import Source


@dataclass(frozen=True)
class Typed:
    values: Any  # (rows,): float64, datetime64[us] or pd.Categorical
    kind: str  # number, date or category
    details: dict[str, Any] = field(default_factory=dict)  # for reading new rows the same way


class ColumnReader:
    """Types the columns of one file."""

    def __init__(self, source: Source, reading: Reading, decimal: str | None = None) -> None:
        self.numbers = NumberReader(source, reading, decimal)
        form = reading.date_format
        self._shared_format = form if isinstance(form, str) else None
        self._formats = {
            source.names.find(name, "dataset.date_format"): own
            for name, own in (form.items() if isinstance(form, dict) else ())
        }

    def date_format(self, column: Column) -> str | None:
        return self._formats.get(column.index, self._shared_format)

    def infer(self, column: Column) -> Typed:
        """Numbers, dates or else categories, as the values show."""
        kind = column.cells.values.type
        if pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()):
            raise UserError(
                f"{column.places.files[0][1]}, column {quote(column.name)} holds {kind}, not "
                "numbers, dates or text. List it in dataset.drop."
            )
        if column.index in self._formats:
            return self.date(column)
        if (values := self.numbers.try_read(column)) is not None:
            return Typed(values, "number", {"empty": True} if np.isnan(values).all() else {})
        if looks_like_dates(self.without_na(column), self._shared_format):
            return self.date(column)
        return self.category(column)

    def lenient(self, column: Column) -> Typed:
        """For a column that no model sees: whatever is unclear stays text."""
        try:
            return self.infer(column)
        except UserError:
            return self.category(column)

    def time(self, column: Column) -> Typed:
        """Dates, or numbers such as years."""
        form = self.date_format(column)
        text = column.holding(self.without_na(column).cells.as_text()) if form else column
        if not (form and looks_like_dates(text, form)):
            values = self.numbers.try_read(column)
            if values is not None:
                return Typed(values, "number")
        return self.date(column)

    def date(self, column: Column) -> Typed:
        dates = read_dates(self.without_na(column), self.date_format(column))
        details = {"format": dates.format, "zone": zone_of(column.cells)}
        return Typed(dates.times, "date", {key: value for key, value in details.items() if value})

    def category(self, column: Column) -> Typed:
        return _category(read_labels(column, self.numbers))

    def ordered(self, column: Column, levels: Sequence[str]) -> Typed:
        return _category(read_ordered(column, self.numbers, levels))

    def without_na(self, column: Column) -> Column:
        return column.holding(self.numbers.without_na(column.cells))


def _category(labels: Labels) -> Typed:
    details = {"spellings": labels.spellings} if labels.spellings else {}
    return Typed(labels.categorical(), "category", details)


def id_text(column: Column) -> pd.Series:
    """(rows,) of text, exactly as written."""
    cells = column.cells.as_text()
    text = cells.values if cells.codes is None else cells.values.take(cells.codes)
    return pd.Series(pd.arrays.ArrowStringArray(text.cast(pa.large_string())), name=column.name)


def unique_ids(column: Column, remedy: str) -> pd.Series:
    column = column.holding(column.cells.as_text())
    if column.cells.count(empty := column.cells.empty()):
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
