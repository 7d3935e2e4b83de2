"""What reading gives."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Task = Literal["regression", "classification"]
Kind = Literal["number", "label", "id", "time", "category", "auto"]


@dataclass(frozen=True)
class Places:
    """Where each row is in its file, numbered as a spreadsheet would show it."""

    numbers: NDArray[np.int64]
    files: tuple[tuple[int, str], ...]  # each file's first position in `numbers`, and its name
    noun: str = "row"

    def __call__(self, position: int) -> str:
        name = next(name for start, name in reversed(self.files) if start <= position)
        return f"{name}, {self.noun} {self.numbers[position]}"

    def take(self, rows: NDArray[np.int64]) -> "Places":
        """The places of some rows, given in rising order."""
        files = tuple((int(np.searchsorted(rows, start)), name) for start, name in self.files)
        return Places(self.numbers[rows], files, self.noun)


@dataclass(frozen=True)
class Image:
    height: int
    width: int
    full_scale: int


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows that have a target. Every array has one entry for each of them."""

    columns: pd.DataFrame  # all but the target and the id: float64, category or datetime64[us]
    features: list[str]
    target: NDArray[Any]  # float64 values, or int32 codes into `classes`
    classes: list[str]
    ids: "pd.Series | None"
    rows: NDArray[np.int64]  # positions among the file's non-empty data rows
    without_target: int
    sealed: NDArray[np.bool_] | None
    image: Image | None
    source: str
    checksum: str
    warnings: list[str]
    layout: dict[str, Any]  # plain JSON: what `read_new_rows` needs
    places: Places
    weights: NDArray[np.float64] | None = None
    trainable: NDArray[np.bool_] | None = None  # the rows that dataset.train_where lets train
    derived: tuple[str, ...] = ()  # the columns that dataset.derive added

    def place(self, position: int) -> str:
        return self.places(position)


@dataclass(frozen=True, eq=False)
class Batch:
    """Some new rows: the features, typed as in training."""

    columns: pd.DataFrame
    ids: "pd.Series | None"


@dataclass(frozen=True, eq=False)
class Table:
    """Chosen columns of a file."""

    columns: pd.DataFrame
    checksum: str
    places: Places

    def place(self, position: int) -> str:
        return self.places(position)
