"""A column of categories: codes from 1 in the order of `levels`; 0 is missing or unseen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Literal

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Codes


class Coder:
    """Gives each cell its level's position from 1, 0 if it is missing, or else `unseen`."""

    def __init__(self, levels: list[str], unseen: int) -> None:
        self._code_of = dict(zip(levels, range(1, len(levels) + 1), strict=True))
        self._unseen = unseen
        # Folds and batches share their categories, so the latest translation usually serves.
        self._latest: tuple[object, Codes] = None, np.zeros(0, np.intp)

    def __call__(self, cells: pd.Categorical) -> Codes:
        dtype, translation = self._latest
        if cells.dtype is not dtype:
            found = map(self._code_of.get, cells.categories.tolist(), repeat(self._unseen))
            translation = np.array([*found, 0])  # pandas codes a missing cell as -1, the last place
            self._latest = cells.dtype, translation
        codes: Codes = translation.take(cells.codes)
        return codes


def count_levels(cells: pd.Categorical) -> dict[str, int]:
    """The number of rows of each level that has any."""
    counts = np.bincount(cells.codes + np.intp(1), minlength=1)[1:].tolist()
    levels = cells.categories.tolist()
    return {level: count for level, count in zip(levels, counts, strict=False) if count}


@dataclass(frozen=True)
class Categories:
    column: str
    levels: list[str]
    ordered: bool
    flag: bool  # whether training had missing values; code 0 is the flag itself
    kind: Literal["categories"] = "categories"

    @classmethod
    def fit(cls, column: str, cells: pd.Categorical, order: list[str] | None) -> "Categories":
        levels = order or sorted(count_levels(cells))
        return cls(column, list(levels), order is not None, bool((cells.codes < 0).any()))

    @property
    def names(self) -> list[str]:
        return [self.column]

    @cached_property
    def codes(self) -> Coder:
        return Coder(self.levels, unseen=0)

    def encode(self, cells: pd.Categorical, linear: bool) -> Iterator[Array]:
        yield self.codes(cells)
