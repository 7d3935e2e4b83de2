"""The rows that a tree learns from. A row drawn three times is one row of weight 3."""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array


class Sample(NamedTuple):
    """Three parallel arrays. The grower reorders them so that each node is one slice."""

    rows: Array  # uint32, ascending within a node
    weights: Array  # float64, above 0
    targets: Array  # float64: the value, or the class


class Sampler:
    """With a bootstrap, sample weights are the odds of being drawn; without, they are weights."""

    def __init__(self, y: Array, sample_weight: Array | None, n_draws: int | None) -> None:
        self.y = y
        self.n_draws = n_draws
        self.weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.cumulative = None if sample_weight is None else np.cumsum(sample_weight)

    def draw(self, rng: np.random.Generator) -> Sample:
        if self.n_draws is None:
            rows = np.flatnonzero(self.weights)
            weights = self.weights[rows]
        else:
            rows, weights = self._bootstrap(rng, self.n_draws)
        return Sample(rows.astype(np.uint32), weights.astype(np.float64), self.y[rows])

    def _bootstrap(self, rng: np.random.Generator, n_draws: int) -> tuple[Array, Array]:
        if n_draws > 4 * len(self.y):  # Counting costs one step per row, however many draws.
            rows = np.flatnonzero(self.weights)
            counts = rng.multinomial(n_draws, self.weights[rows] / self.weights.sum())
            return rows[counts > 0], counts[counts > 0]
        if self.cumulative is None:
            drawn: Array = rng.integers(len(self.y), size=n_draws, dtype=np.uint32)
        else:
            points = np.sort(rng.random(n_draws)) * self.cumulative[-1]
            drawn = np.searchsorted(self.cumulative, points, side="right")
        return np.unique(drawn, return_counts=True)
