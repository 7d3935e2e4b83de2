"""Rows sorted into cells by one column or by a pair, and each cell's indicator or mean target."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from mlassess.features.categories import number_levels, recode
from mlassess.features.numbers import Values
from mlassess.features.quantities import Quantity
from mlassess.features.responses import FOLDS, Responses

Codes = NDArray[np.intp]

_MOST_CELLS = 20_000
_CROSSED = 12  # the columns among which pairs are sought
_PRIOR_ROWS = (2.0, 100.0)  # the bounds on how many rows the overall mean counts as in a cell
_LEAST_GAIN = 10.0  # in units of what a pair would explain by chance


@dataclass(frozen=True)
class Labels:
    """A column of categories. Code 0 is a gap, and the last code a level that is not listed."""

    column: str
    levels: list[str]
    kind: Literal["labels"] = "labels"

    @classmethod
    def fit(cls, column: str, table: pd.DataFrame) -> "Labels":
        cells = table[column].array
        counts = pd.Series(cells.codes[cells.codes >= 0]).value_counts(sort=False)
        names = cells.categories.take(counts.index).tolist()
        commonest = sorted(zip(-counts.to_numpy(), names, strict=True))[:_MOST_CELLS]
        return cls(column, [name for _, name in commonest])

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @cached_property
    def _code_of(self) -> dict[str, int]:
        return number_levels(self.levels)

    def codes(self, table: pd.DataFrame) -> Codes:
        return recode(table[self.column], self._code_of, len(self.levels) + 1).astype(np.intp)


@dataclass(frozen=True)
class Points:
    """A quantity whose values are taken as categories. Its codes are as those of `Labels`."""

    quantity: Quantity
    levels: list[float]  # in order
    kind: Literal["points"] = "points"

    @classmethod
    def fit(cls, quantity: Quantity, table: pd.DataFrame) -> "Points":
        values = quantity.values(table)
        return cls(quantity, np.unique(values[~np.isnan(values)]).tolist())

    @property
    def columns(self) -> list[str]:
        return list(self.quantity.columns)

    def codes(self, table: pd.DataFrame) -> Codes:
        values = self.quantity.values(table)
        codes = _positions(np.array(self.levels), values) + 1
        return np.where(np.isnan(values), 0, codes)


Key = Annotated[Labels | Points, Field(discriminator="kind")]


def _positions(known: NDArray[Any], values: NDArray[Any]) -> Codes:
    """Where each value stands in the sorted `known`, or len(known) if it is not there."""
    if not len(known):
        return np.zeros(len(values), np.intp)
    at = np.minimum(np.searchsorted(known, values), len(known) - 1)
    return np.where(known[at] == values, at, len(known))


@dataclass(frozen=True)
class Cells:
    """The combinations of some keys' codes that enough training rows had."""

    keys: list[Key]
    kept: list[int]  # each combination as one number, in order

    @classmethod
    def fit(
        cls, keys: list[Key], table: pd.DataFrame, fewest_rows: int, most: int = _MOST_CELLS
    ) -> "Cells":
        found, counts = np.unique(cls(keys, []).combined(table), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:most]
        return cls(keys, np.sort(found[commonest[counts[commonest] >= fewest_rows]]).tolist())

    @property
    def columns(self) -> list[str]:
        return [name for key in self.keys for name in key.columns]

    def combined(self, table: pd.DataFrame) -> Codes:
        numbers = np.zeros(len(table), np.intp)
        for key in self.keys:
            numbers = numbers * (len(key.levels) + 2) + key.codes(table)
        return numbers

    def codes(self, table: pd.DataFrame) -> Codes:
        """(rows,) of positions in `kept`; len(kept) for a row in none of them."""
        return _positions(np.array(self.kept), self.combined(table))


@dataclass(frozen=True)
class Indicators:
    """One column for each cell, which holds `size` in that cell's rows."""

    cells: Cells
    size: float
    kind: Literal["indicators"] = "indicators"

    @property
    def columns(self) -> list[str]:
        return self.cells.columns

    @property
    def width(self) -> int:
        return len(self.cells.kept)

    def transform(self, table: pd.DataFrame) -> Any:
        from scipy import sparse

        codes = self.cells.codes(table)
        inside = codes < self.width
        starts = np.append(0, np.cumsum(inside))
        entries = np.full(starts[-1], self.size), codes[inside], starts
        return sparse.csr_matrix(entries, (len(table), self.width))


@dataclass(frozen=True)
class TargetMeans:
    """Each cell's mean responses, drawn towards the overall mean of 0 the fewer its rows are."""

    cells: Cells
    means: list[list[float]]  # (responses, cells)
    kind: Literal["target_means"] = "target_means"

    def __post_init__(self) -> None:
        if {len(one) for one in self.means} != {len(self.cells.kept)}:
            raise ValueError("it needs one mean for each cell")

    @classmethod
    def fit_transform(
        cls, keys: list[Key], table: pd.DataFrame, responses: Responses, size: float = 1.0
    ) -> tuple["TargetMeans", Values]:
        """With the training rows' own encoding (rows, responses), which no row's target enters."""
        cells = Cells.fit(keys, table, fewest_rows=1)
        codes, n_cells = cells.codes(table), len(cells.kept) + 1
        slots = codes * FOLDS + responses.folds

        def totals(values: Values) -> Values:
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
        encoder = cls(cells, means[:, :-1].round(5).tolist())
        return encoder, others[:, codes, responses.folds].T

    @property
    def columns(self) -> list[str]:
        return self.cells.columns

    @property
    def width(self) -> int:
        return len(self.means)

    def transform(self, table: pd.DataFrame) -> Values:
        means = np.array([[*one, 0.0] for one in self.means])
        return means[:, self.cells.codes(table)].T


def _prior_rows(counts: Values, sums: Values) -> float:
    """The variance within cells over that between them, estimated as in an analysis of variance.

    `counts` is (cells,) and `sums` (responses, cells), of responses whose variance is 1.
    """
    held = counts > 0
    explained = (sums[:, held] ** 2 / counts[held]).sum(axis=1).mean()
    between = (explained - held.sum()) / max(counts.sum() - held.sum(), 1.0)
    return float(np.clip(1 / max(between, 1e-9) - 1, *_PRIOR_ROWS))


def most_telling(keys: list[Key], table: pd.DataFrame, responses: Responses) -> list[Key]:
    """The keys, from the one whose cells best predict the responses to the worst."""
    gains = [_gain(key.codes(table), responses.values, responses.weights) for key in keys]
    return [keys[at] for at in np.argsort(np.negative(gains), kind="stable")]


def find_crosses(
    keys: list[Key], table: pd.DataFrame, responses: Responses, count: int
) -> list[list[Key]]:
    """Up to `count` pairs whose cells predict what the sum of the keys' own effects leaves."""
    keys = most_telling(keys, table, responses)[:_CROSSED]
    codes = [key.codes(table) for key in keys]
    residuals, weights = responses.values.copy(), responses.weights
    for own in codes * 2:
        counts = np.bincount(own, weights) + 10
        for residual in residuals.T:
            residual -= (np.bincount(own, residual * weights) / counts)[own]

    chance = np.average(residuals**2, axis=0, weights=weights).sum()
    gains = {}
    for first, second in combinations(range(len(keys)), 2):
        both, _ = pd.factorize(codes[first] * (codes[second].max() + 1) + codes[second])
        gains[first, second] = _gain(both, residuals, weights)
    best = sorted(gains, key=lambda pair: -gains[pair])[:count]
    return [[keys[at] for at in pair] for pair in best if gains[pair] > _LEAST_GAIN * chance]


def recurs(guesses: Values, values: Values) -> bool:
    """Whether `guesses`, made from other rows, explain far more of `values` than chance would.

    Both are (rows, responses), and `values` have a mean square of 1.
    """
    agreement = (guesses * values).sum()
    return bool(agreement > 0 and agreement**2 > _LEAST_GAIN * (guesses**2).sum())


def _gain(codes: Codes, values: Values, weights: Values) -> float:
    """The sum of squares of `values` (rows, any) that the other rows of each row's cell explain."""
    others = np.bincount(codes, weights)[codes] - weights + 5
    gain = 0.0
    for weighted in values.T * weights:
        guesses = (np.bincount(codes, weighted)[codes] - weighted) / others
        gain += max(0.0, guesses @ weighted) ** 2 / (guesses**2 @ weights + 1e-12)
    return gain
