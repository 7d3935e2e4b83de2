"""The main table or another, with the keys and times that a join goes by."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Floats
from mlassess.config.dataset import Reading
from mlassess.datasets.layout import Layout
from mlassess.datasets.trained_reader import TrainedReader
from mlassess.reading.cells import Column
from mlassess.reading.columns import ColumnReader, Typed
from mlassess.reading.dates import looks_like_dates
from mlassess.reading.sheet import Sheet
from mlassess.reading.tables import open_table
from mlassess.reading.totals import check_totals_word

NEARLY_ALL = 0.9


class TypedSheet:
    """A table's rows, and how to read the columns that a join needs."""

    def __init__(self, sheet: Sheet, reader: ColumnReader, layout: Layout | None = None) -> None:
        self.sheet, self.reader, self.names = sheet, reader, sheet.source.names
        self._kinds = layout.kinds if layout else {}
        self.time = cache(self._time)

    @classmethod
    def open(
        cls, path: str, reading: Reading, wanted: list[str], layout: Layout | None = None
    ) -> "TypedSheet":
        source = open_table(path, reading, wanted)
        sheet = Sheet.read(source, reading)
        check_totals_word(sheet, reading.totals_row)
        reader = TrainedReader(source, reading, layout) if layout else ColumnReader(source, reading)
        return cls(sheet, reader, layout)

    def column(self, name: str, key: str = "dataset.join") -> Column:
        return self.sheet.column(self.names.find(name, key), name)

    def key(self, name: str) -> Column:
        return self.reader.numbers.na.blank(self.column(name, "a join's key"))

    def _time(self, name: str) -> Typed:
        is_known = name in self._kinds and self._kinds[name].kind == "date"
        if is_known and isinstance(self.reader, TrainedReader):
            return self.reader.as_in_training(self.column(name))
        read = self.reader.date if self.holds_dates(name) else self.reader.time
        return read(self.column(name))

    def holds_dates(self, name: str) -> bool:
        column = self.column(name)
        return looks_like_dates(column, self.reader.date_format(column))

    def complete_dates(self) -> list[str]:
        """The columns that could say when each row arose. An outcome's date is often missing."""
        dates = filter(self.holds_dates, self.names.named)
        return [one for one in dates if pd.notna(self.time(one).values).mean() >= NEARLY_ALL]


def ticks(values: Any) -> Floats:
    if values.dtype.kind != "M":
        return np.asarray(values)
    return np.asarray((values - np.datetime64(0, "us")) / np.timedelta64(1, "us"))


def as_floats(times: Typed) -> Floats:
    return ticks(times.values if times.utc is None else times.utc)
