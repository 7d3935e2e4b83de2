"""The rows that a tree learns from. A row drawn three times is one row of weight 3."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array


class TreeSample(NamedTuple):
    """Three parallel arrays. The grower reorders them so that each node is one slice."""

    rows: Array  # uint32, ascending within a node
    weights: Array  # float64, above 0
    targets: Array  # float64: the value, or the class


class Sampler:
    """Draws each tree's sample. On average, a row's weight in it is in line with `sample_weight`.

    Without a bootstrap (`n_draws` is None) every tree gets every row that has any weight.

    With one, a light row is drawn less often: a small weight in the sums would not keep it from
    getting a leaf to itself. But a heavy row drawn more often would never be out of bag. So no row
    is expected more often than once, or than in an unweighted draw, and what that takes from a
    heavy row's draws is added to the weight of each.
    """

    def __init__(self, y: Array, sample_weight: Array | None, n_draws: int | None) -> None:
        self.y = y
        self.n_draws = n_draws
        self.odds: Array | None = None  # of being drawn; None if equal
        self.weights = sample_weight  # of one draw of each row; None if equal
        if sample_weight is not None and n_draws is not None:
            expected = sample_weight * (n_draws / sample_weight.sum())
            most = max(1.0, n_draws / len(y))
            capped = np.minimum(expected, most)
            self.n_draws = max(1, round(capped.sum()))
            self.odds = capped / capped.sum()
            self.weights = np.maximum(expected / most, 1.0)

    def draw(self, rng: np.random.Generator) -> TreeSample:
        if self.n_draws is not None:
            rows, counts = self._bootstrap(rng, self.n_draws)
        else:
            rows = np.arange(len(self.y)) if self.weights is None else np.flatnonzero(self.weights)
            counts = np.ones(len(rows))
        weights = counts.astype(np.float64) if self.weights is None else counts * self.weights[rows]
        return TreeSample(rows.astype(np.uint32), weights, self.y[rows])

    def _bootstrap(self, rng: np.random.Generator, n_draws: int) -> tuple[Array, Array]:
        """The rows that were drawn, ascending, and how often each was."""
        n_rows = len(self.y)
        if n_draws > 4 * n_rows:  # This costs one step per row, however many draws.
            odds = np.full(n_rows, 1 / n_rows) if self.odds is None else self.odds
            rows = np.flatnonzero(odds)
            counts = rng.multinomial(n_draws, odds[rows])
            return rows[counts > 0], counts[counts > 0]
        if self.odds is None:
            drawn: Array = rng.integers(n_rows, size=n_draws, dtype=np.uint32)
        else:
            points = np.sort(rng.random(n_draws)) * self._cumulative_odds[-1]
            drawn = np.searchsorted(self._cumulative_odds, points, side="right")
        if n_draws < n_rows // 8:  # Sorting a few draws is quicker than a count for every row.
            return np.unique(drawn, return_counts=True)
        counts = np.bincount(drawn)
        rows = np.flatnonzero(counts > 0)
        return rows, counts[rows]

    @cached_property
    def _cumulative_odds(self) -> Array:
        assert self.odds is not None
        return np.cumsum(self.odds)
