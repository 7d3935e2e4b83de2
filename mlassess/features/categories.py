"""A column of categories: codes from 1 in the order of `levels`; 0 is missing or unseen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def number_levels(levels: list[str]) -> dict[str, int]:
    """Each level's position, from 1."""
    return dict(zip(levels, range(1, len(levels) + 1), strict=True))


def recode(values: pd.Series, code_of: dict[str, int], unseen: int) -> NDArray[np.int32]:
    """Each cell's code; 0 for a gap, and `unseen` for a level that has none."""
    cells = values.array
    found = map(code_of.get, np.asarray(cells.categories.array), repeat(unseen))
    codes = np.array([*found, 0], np.int32)  # pandas codes a gap as -1, which is the last place
    return np.asarray(codes.take(cells.codes))


@dataclass(frozen=True)
class Categories:
    column: str
    levels: list[str]
    ordered: bool
    flag: bool  # whether training had gaps; code 0 is the flag itself
    kind: Literal["categories"] = "categories"

    @classmethod
    def fit(cls, column: str, values: pd.Series, order: list[str] | None) -> "Categories":
        known = values.cat.categories
        seen = np.zeros(len(known) + 1, bool)
        seen[values.array.codes] = True  # pandas codes a gap as -1, which is the extra place
        levels = order or sorted(known[seen[:-1]].tolist())
        return cls(column, list(levels), order is not None, bool(seen[-1]))

    @property
    def names(self) -> list[str]:
        return [self.column]

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return number_levels(self.levels)

    def codes(self, values: pd.Series) -> NDArray[np.int32]:
        return recode(values, self._code_of, unseen=0)

    def count_unseen(self, values: pd.Series) -> int:
        """How many cells hold a level that training never had."""
        if all(map(self._code_of.__contains__, np.asarray(values.array.categories.array))):
            return 0
        return int(np.count_nonzero(recode(values, self._code_of, unseen=-1) < 0))

    def encode(self, values: pd.Series, linear: bool) -> Iterator[NDArray[np.generic]]:
        yield self.codes(values)
