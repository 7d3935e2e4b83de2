"""Local experts: an exact Gaussian process for each neighbourhood of the rows.

They learn the fine structure that a few centres, spread over all the rows, cannot hold.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlassess.array_types import Array
from mlassess.models.kernel import MOST_MIXED, Kernel, learn_kernel, solve_exactly, squared_lengths

_OVERLAP = 4  # an expert learns from so many times the rows that it answers for
_MOST_ROWS, _MOST_NUMBERS = 60_000, 2_000_000  # bound the saved model
_STEPS, _BATCH = 60, 360
_TRIED, _LEAST_GAIN = 8, 0.02  # so many experts must remove this share of the squared error
_ARRAYS = ("points", "anchors", "neighbours", "coefficients")


@dataclass(frozen=True)
class LocalExperts:
    """A row is answered by the expert whose anchor is nearest."""

    kernel: Kernel
    points: Array  # (points, features): training rows, as the kernel embeds them
    anchors: Array  # (experts, features), embedded too
    neighbours: Array  # (experts, size): the points that each learnt from
    coefficients: Array  # (experts, size, outputs)

    def predict(self, X: Array) -> Array:
        """(rows, outputs)"""
        points = self.kernel.embed(X)
        nearest = _remoteness(points, self.anchors).argmin(axis=1)
        outputs = np.empty((len(X), self.coefficients.shape[2]))
        for expert in np.unique(nearest):
            own = nearest == expert
            basis = self.kernel.unscaled.between(points[own], self.points[self.neighbours[expert]])
            outputs[own] = basis @ self.coefficients[expert]
        return outputs

    def to_arrays(self) -> dict[str, Array]:
        return self.kernel.to_arrays() | {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], shape: tuple[int, int]) -> "LocalExperts":
        """Raises ValueError or KeyError unless they suit `shape`: (features, outputs)."""
        kernel = Kernel.from_arrays(arrays)
        points, anchors, neighbours, coefficients = (arrays[name] for name in _ARRAYS)
        if (
            {kernel.scales.shape, points.shape[1:], anchors.shape[1:]} != {shape[:1]}
            or (neighbours.ndim, neighbours.dtype.kind) != (2, "u")
            or coefficients.shape != (len(anchors), neighbours.shape[1], shape[1])
            or len(neighbours) != len(anchors)
            or neighbours.max() >= len(points)
        ):
            raise ValueError("its local experts have the wrong shapes")
        return cls(kernel, points, anchors, neighbours, coefficients)


def fit_experts(
    X: Array, y: Array, weights: Array, size: int, random: np.random.RandomState
) -> tuple[LocalExperts | None, Array]:
    """Experts of `size` rows each, or None if the first few gain nothing.

    With them comes what the other rows predict for each of `y` (rows, outputs), whose mean is 0.
    """
    left_out = np.zeros_like(y)
    used = random.permutation(len(X))[: min(_MOST_ROWS, _MOST_NUMBERS // X.shape[1])]
    if len(used) < max(size, len(X) / 2) or not y[used].std():
        return None, left_out
    X, y, weights = X[used], y[used], weights[used]
    mixes = X.shape[1] <= MOST_MIXED  # mixing only some would upset the search for neighbours
    kernel, noise = learn_kernel(
        X, y / y.std(), weights, None, _STEPS, _BATCH, random, mixes, is_local=True
    )
    points = kernel.embed(X).astype(np.float32)
    anchors = _cluster_centres(points, max(1, _OVERLAP * len(X) // size))
    remoteness = _remoteness(points, anchors) + squared_lengths(points)[:, None]
    nearest, least = remoteness.argmin(axis=1), remoteness.min(axis=1)

    neighbours, coefficients = [], []
    for expert, anchor in enumerate(anchors):
        # Its own rows come first, and then those just over its borders.
        rows = np.argsort(remoteness[:, expert] - 0.9 * least, kind="stable")[:size]
        own = np.flatnonzero(nearest[rows] == expert)
        given = points[rows] - anchor, y[rows], weights[rows], own
        duals, left_out[used[rows[own]]] = solve_exactly(kernel.unscaled, noise, *given)
        neighbours.append(rows)
        coefficients.append(duals)
        if expert + 1 == min(_TRIED, len(anchors)):
            tried = nearest <= expert
            errors = y[tried] - left_out[used[tried]]
            if np.square(errors).sum() >= (1 - _LEAST_GAIN) * np.square(y[tried]).sum():
                return None, np.zeros_like(left_out)
    arrays: Any = np.array(neighbours, np.uint16), np.array(coefficients, np.float32)
    return LocalExperts(kernel, points, anchors, *arrays), left_out


def _remoteness(points: Array, anchors: Array) -> Array:
    """(points, anchors): the squared distance, less the point's own squared length."""
    anchors = anchors.astype(points.dtype)
    return np.asarray(squared_lengths(anchors) - 2 * points @ anchors.T)


def _cluster_centres(points: Array, count: int) -> Array:
    """A few steps of k-means from the first points. An empty cluster is dropped."""
    centres = points[:count]
    for _ in range(5):
        nearest = _remoteness(points, centres).argmin(axis=1)
        centres = np.array([points[nearest == one].mean(axis=0) for one in np.unique(nearest)])
    return centres
