"""A column of categories: codes from 1 in the order of `levels`; 0 is missing or unseen."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def recode(values: pd.Series, levels: list[str], unseen: int) -> NDArray[np.int32]:
    """Each cell's position in `levels`, from 1; 0 for a gap, and `unseen` for another level."""
    code_of = dict(zip(levels, range(1, len(levels) + 1), strict=True))
    found = [code_of.get(level, unseen) for level in values.array.categories.tolist()]
    return np.array([*found, 0], np.int32).take(values.array.codes)  # pandas codes a gap as -1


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

    def codes(self, values: pd.Series) -> NDArray[np.int32]:
        return recode(values, self.levels, unseen=0)

    def encode(self, values: pd.Series, linear: bool) -> Iterator[NDArray[np.generic]]:
        yield self.codes(values)
