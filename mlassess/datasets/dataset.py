"""What reading gives."""

from dataclasses import dataclass, field
from datetime import timedelta

import pandas as pd

from mlassess.array_types import Array, Floats, Integers, Mask, Times
from mlassess.datasets.layout import Image, Layout
from mlassess.reading.cells import Places
from mlassess.record import JoinedTable


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that have a target. Every array has one entry for each of them."""

    columns: pd.DataFrame  # all but the target and the id: float64, category or datetime64[us]
    features: list[str]
    target: Array  # float64 values, or int32 codes into `classes`
    classes: list[str]
    ids: "pd.Series | None"
    rows: Integers  # positions among the file's non-empty data rows
    without_target: int
    sealed: Mask | None
    image: Image | None
    source: str
    checksum: str
    warnings: list[str]
    layout: Layout
    places: Places
    weights: Floats | None = None
    trainable: Mask | None = None  # the rows that dataset.train_where lets train
    derived: tuple[str, ...] = ()  # the columns that are there for dataset.derive or dataset.join
    joins: list[JoinedTable] = field(default_factory=list)
    text: tuple[str, ...] = ()  # the features that are free text, each cell a category
    # For dates with offsets from UTC, whose `columns` show the local clock: the times in UTC.
    instants: dict[str, Times] = field(default_factory=dict)
    # For dates written as numbers, such as 20240131 or Unix time: what a difference of 1 is.
    number_steps: dict[str, timedelta] = field(default_factory=dict)

    def moments(self, name: str) -> Array:
        """(rows,): a column as it orders the rows in time, whatever zones it was written in."""
        return self.instants[name] if name in self.instants else self.columns[name].to_numpy()

    def place(self, position: int) -> str:
        return self.places(position)
