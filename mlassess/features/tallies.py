"""Sequences, such as bases or the answers to a survey: how often each level occurs in a stretch."""

from dataclasses import dataclass
from itertools import groupby
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mlassess.array_types import Floats
from mlassess.features.arrays import Arrays
from mlassess.features.categories import count_levels
from mlassess.features.cells import CategoryKey

_SHORTEST, _STRETCHES = 12, 4  # the columns of a sequence, and the parts that it is cut into
_MOST_LEVELS = 24
_LEAST_SHARE = 0.01  # a rarer level does not set a column apart from its neighbours


@dataclass(frozen=True)
class Tallies:
    """One column for each level, which counts the keys that have it."""

    keys: Annotated[list[CategoryKey], Field(min_length=1)]
    kind: Literal["tallies"] = "tallies"

    def __post_init__(self) -> None:
        if any(key.levels != self.keys[0].levels for key in self.keys):
            raise ValueError("its columns need the same levels")

    @property
    def columns(self) -> list[str]:
        return [key.column for key in self.keys]

    @property
    def width(self) -> int:
        return len(self.keys[0].levels)

    def transform(self, table: Arrays) -> Floats:
        tallies, rows = np.zeros((len(table), self.width + 2)), np.arange(len(table))
        for key in self.keys:
            tallies[rows, key.codes(table)] += 1
        return tallies[:, 1:-1]  # without missing and unlisted levels


def find_tallies(table: Arrays, categories: list[str]) -> list[Tallies]:
    """For each stretch of each long run of `categories` that have the same few levels."""

    def usual_levels(name: str) -> list[str]:
        counts = count_levels(table[name])
        return sorted(level for level in counts if counts[level] >= _LEAST_SHARE * len(table))

    found = []
    for levels, run in groupby(categories, usual_levels):
        names = list(run)
        if len(names) >= _SHORTEST and 1 < len(levels) <= _MOST_LEVELS:
            for stretch in np.array_split(np.arange(len(names)), _STRETCHES):
                found.append(Tallies([CategoryKey(names[at], levels) for at in stretch]))
    return found
