"""Rows sorted into cells by one column or by several, and each cell's indicator or mean target."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mlassess.array_types import Array, Codes, Floats
from mlassess.features.arrays import Arrays
from mlassess.features.assembly import OneHot
from mlassess.features.categories import Coder, count_levels
from mlassess.features.quantities import Quantity
from mlassess.features.target import FOLDS, Responses

_MOST_CELLS = 20_000
_MOST_LISTED = 4096  # combinations, up to which a lookup table replaces a search
_PRIOR_ROWS = (2.0, 100.0)  # the bounds on how many rows the overall mean counts as in a cell


@dataclass(frozen=True)
class CategoryKey:
    """A column of categories. Code 0 is missing, and the last code a level that is not listed."""

    column: str
    levels: list[str]
    kind: Literal["labels"] = "labels"

    @classmethod
    def fit(cls, column: str, table: Arrays) -> "CategoryKey":
        counts = count_levels(table[column])
        return cls(column, sorted(counts, key=lambda level: (-counts[level], level))[:_MOST_CELLS])

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @cached_property
    def _packed(self) -> str:
        """The levels in a form that can be hashed, so that equal keys share their work."""
        return repr(self.levels)

    @cached_property
    def _coder(self) -> Coder:
        return Coder(self.levels, unseen=len(self.levels) + 1)

    def codes(self, table: Arrays) -> Codes:
        return table.cached((self.column, self._packed), lambda _: self._coder(table[self.column]))


@dataclass(frozen=True)
class NumberKey:
    """A quantity whose values are taken as categories, and coded as a `CategoryKey` codes them."""

    quantity: Quantity
    levels: list[float]  # in order
    kind: Literal["points"] = "points"

    @classmethod
    def fit(cls, quantity: Quantity, table: Arrays) -> "NumberKey":
        values = quantity.values(table)
        return cls(quantity, np.unique(values[~np.isnan(values)]).tolist())

    @property
    def columns(self) -> list[str]:
        return list(self.quantity.columns)

    @cached_property
    def _packed(self) -> bytes:
        return np.array(self.levels, np.float64).tobytes()

    def codes(self, table: Arrays) -> Codes:
        return table.cached((self.quantity, self._packed), self._compute)

    def _compute(self, table: Arrays) -> Codes:
        values = self.quantity.values(table)
        codes = _positions(np.frombuffer(self._packed), values) + 1
        return np.where(np.isnan(values), 0, codes)


Key = Annotated[CategoryKey | NumberKey, Field(discriminator="kind")]


def _positions(known: Array, values: Array) -> Codes:
    """Where each value stands in the sorted `known`, or len(known) if it is not there."""
    if not len(known):
        return np.zeros(len(values), np.intp)
    at = known.searchsorted(values)
    return np.where(known.take(at, mode="clip") == values, at, len(known))


@dataclass(frozen=True)
class CellIndex:
    """The cells of some keys: the combinations of their codes that enough training rows had."""

    keys: Annotated[list[Key], Field(min_length=1)]
    kept: list[int]  # each combination as one number, in order

    @classmethod
    def fit(
        cls, keys: list[Key], table: Arrays, fewest_rows: int, most: int = _MOST_CELLS
    ) -> "CellIndex":
        found, counts = np.unique(cls(keys, []).combined(table), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:most]
        return cls(keys, np.sort(found[commonest[counts[commonest] >= fewest_rows]]).tolist())

    @property
    def columns(self) -> list[str]:
        return [name for key in self.keys for name in key.columns]

    def combined(self, table: Arrays) -> Codes:
        numbers = self.keys[0].codes(table)
        for key in self.keys[1:]:
            numbers = numbers * (len(key.levels) + 2) + key.codes(table)
        return numbers

    def codes(self, table: Arrays) -> Codes:
        """(rows,) of positions in `kept`; len(kept) for a row in none of them."""
        return self._locate(self.combined(table))

    @cached_property
    def _locate(self) -> Callable[[Codes], Codes]:
        search = partial(_positions, np.array(self.kept))
        n_combinations = math.prod(len(key.levels) + 2 for key in self.keys)
        return search(np.arange(n_combinations)).take if n_combinations <= _MOST_LISTED else search


@dataclass(frozen=True)
class Indicators:
    """One column for each cell, which holds `size` in that cell's rows."""

    cells: CellIndex
    size: float
    kind: Literal["indicators"] = "indicators"

    @property
    def columns(self) -> list[str]:
        return self.cells.columns

    @property
    def width(self) -> int:
        return len(self.cells.kept)

    def transform(self, table: Arrays) -> OneHot:
        return OneHot(self.cells.codes(table), self.width, self.size)


@dataclass(frozen=True)
class TargetMeans:
    """Each cell's mean responses, shrunk towards the overall mean of 0 the fewer its rows are."""

    cells: CellIndex
    means: list[list[float]]  # (responses, cells), and perhaps a last line of counts
    kind: Literal["target_means"] = "target_means"

    def __post_init__(self) -> None:
        if {len(one) for one in self.means} != {len(self.cells.kept)}:
            raise ValueError("it needs one mean for each cell")

    @classmethod
    def fit_transform(
        cls,
        keys: list[Key],
        table: Arrays,
        responses: Responses,
        size: float = 1.0,
        counted: bool = False,
    ) -> tuple["TargetMeans", Floats]:
        """With the training rows' own encoding (rows, responses), which no row's target enters.

        If `counted`, one more column says how many rows a mean rests on.
        """
        cells = CellIndex.fit(keys, table, fewest_rows=1)
        codes, n_cells = cells.codes(table), len(cells.kept) + 1
        slots = codes * FOLDS + responses.folds

        def totals(values: Floats) -> Floats:
            """(cells, folds)"""
            found = np.bincount(slots, values, n_cells * FOLDS).reshape(n_cells, FOLDS)
            found[-1] = 0  # rows in no cell get the overall mean
            return np.asarray(found, np.float64)

        counts = totals(responses.weights)
        sums = np.stack([totals(one * responses.weights) for one in responses.values.T])
        all_counts, all_sums = counts.sum(axis=1), sums.sum(axis=2)
        prior = _prior_rows(all_counts, all_sums)
        means = size * all_sums / (all_counts + prior)
        others = size * (all_sums[:, :, None] - sums) / (all_counts[:, None] - counts + prior)
        if counted:
            means = np.vstack([means, all_counts])
            others = np.vstack([others, [all_counts[:, None] - counts]])
        encoder = cls(cells, means[:, :-1].round(5).tolist())
        return encoder, others[:, codes, responses.folds].T

    @property
    def columns(self) -> list[str]:
        return self.cells.columns

    @property
    def width(self) -> int:
        return len(self.means)

    def transform(self, table: Arrays) -> Floats:
        return self._by_code.take(self.cells.codes(table), axis=0)

    @cached_property
    def _by_code(self) -> Floats:
        """(cells + 1, responses)"""
        return np.array([[*one, 0.0] for one in self.means]).T


def _prior_rows(counts: Floats, sums: Floats) -> float:
    """The variance within cells over that between them, estimated as in an analysis of variance.

    `counts` is (cells,) and `sums` (responses, cells), of responses whose variance is 1.
    """
    held = counts > 0
    explained = (sums[:, held] ** 2 / counts[held]).sum(axis=1).mean()
    between = (explained - held.sum()) / max(counts.sum() - held.sum(), 1.0)
    return float(np.clip(1 / max(between, 1e-9) - 1, *_PRIOR_ROWS))
