"""A Matérn kernel with a scale for each column, learnt by marginal likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_FARTHEST = 20.0  # beyond it float32 products turn denormal, and slow
_JITTER = 1e-3  # the least noise, as a share of the signal, that float32 can factorise
_PAIRS_AT_ONCE = 40_000  # so that their distances stay in the processor's cache
_SMALL_BLOCK = 48
_STEP = 0.15
_PULL = 0.5  # of each column's log scale towards their mean


@dataclass(frozen=True)
class Kernel:
    """(1 + smoothness * r) * exp(-r), where r is the distance between two scaled rows.

    That is Matérn's kernel of order 1/2 at a smoothness of 0, and of order 3/2 at 1.
    """

    scales: Array  # (features,)
    smoothness: float

    def between(self, rows: Array, others: Array, dtype: type = np.float64) -> Array:
        """(rows, others), of rows that are not yet scaled."""
        return self.to(others, dtype)(rows)

    def to(self, others: Array, dtype: type = np.float64) -> Callable[[Array], Array]:
        """`between` for any rows and these others, which are scaled only once."""
        others = (others * self.scales).astype(dtype)
        lengths, step = _squared_lengths(others), max(1, _PAIRS_AT_ONCE // len(others))

        def from_rows(rows: Array) -> Array:
            rows = (rows * self.scales).astype(dtype)
            values: Array = (-2 * rows) @ others.T
            for start in range(0, len(rows), step):
                part = slice(start, start + step)
                distances = _to_distances(values[part], _squared_lengths(rows[part]), lengths)
                decay = np.exp(-distances)
                distances *= self.smoothness
                distances += 1
                distances *= decay
            return values

        return from_rows


def _squared_lengths(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _to_distances(products: Array, row_lengths: Array, other_lengths: Array) -> Array:
    """Written over `products` (rows, others), which are -2 times the rows' dot products."""
    products += row_lengths[:, None]
    products += other_lengths
    np.clip(products, 0, _FARTHEST**2, out=products)
    return np.sqrt(products, out=products)


def inverse_factor(covariance: Array) -> Array:
    """The inverse of the lower Cholesky factor, written over `covariance`.

    SciPy's routines hold Python's lock, which would stall the other members' threads. So they get
    only small blocks, and NumPy's products do the rest.
    """
    half = len(covariance) // 2
    if half < _SMALL_BLOCK:
        from scipy.linalg import get_lapack_funcs

        factorise, invert = get_lapack_funcs(("potrf", "trtri"), (covariance,))
        factor, failed = factorise(covariance, lower=True)
        if failed:
            raise np.linalg.LinAlgError("the covariance is not positive definite")
        covariance[:] = invert(factor, lower=True)[0]
        return covariance
    first = inverse_factor(covariance[:half, :half])
    below = covariance[half:, :half] @ first.T
    covariance[half:, half:] -= below @ below.T
    second = inverse_factor(covariance[half:, half:])
    covariance[half:, :half] = second @ -(below @ first)
    covariance[:half, half:] = 0
    return covariance


def draw_rows(weights: Array, count: int, random: np.random.RandomState) -> Array:
    """Up to `count` different rows, each the likelier the more it weighs."""
    return np.argsort(random.exponential(size=len(weights)) / weights)[:count]


def _draw_batch(
    weights: Array, groups: Array | None, count: int, random: np.random.RandomState
) -> Array:
    """One row of a group at most, or the kernel would shrink until it overfitted each group."""
    if groups is None:
        return draw_rows(weights, count, random)
    order = draw_rows(weights, len(weights), random)
    _, firsts = np.unique(groups[order], return_index=True)
    return order[np.sort(firsts)[:count]]


def learn_kernel(
    X: Array,
    y: Array,
    weights: Array,
    groups: Array | None,
    steps: int,
    batch: int,
    random: np.random.RandomState,
) -> tuple[Kernel, float]:
    """The kernel, and the noise as a share of the signal, by Adam on batches of rows.

    X is (rows, features), and y (rows, outputs) has a mean of 0 and a variance of 1.
    """
    centre = X.mean(axis=0)
    first_scale = -0.5 * np.log(X.var(axis=0, dtype=np.float64).sum() or 1.0) - 0.3
    # The logs of each scale, of the signal and of the noise; then the logit of the smoothness.
    parameters = np.append(np.full(X.shape[1], first_scale), [0.0, np.log(0.2), 1.0])
    mean, square = np.zeros_like(parameters), np.zeros_like(parameters)
    for step in range(1, steps + 1):
        rows = _draw_batch(weights, groups, batch, random)
        # Rows that were drawn by their weights have had them counted.
        own = weights[rows] if len(rows) == len(X) else np.ones(len(rows))
        try:
            gradient = likelihood_gradient(parameters, X[rows] - centre, y[rows], own)
        except np.linalg.LinAlgError:  # rounding outweighs the noise, so allow for more
            parameters[-2] = max(parameters[-2], parameters[-3] + np.log(_JITTER)) + 1
            continue
        scales = parameters[:-3]
        gradient[:-3] -= _PULL * (scales - scales.mean()) * len(rows) / len(X)
        mean = 0.7 * mean + 0.3 * gradient
        square = 0.95 * square + 0.05 * gradient**2
        spread = np.sqrt(square / (1 - 0.95**step))
        rate = _STEP * min(1, 2.1 - 2 * step / (steps + 1))
        # The median in the divisor keeps a column whose gradient is mere noise from wandering.
        parameters += rate * mean / (1 - 0.7**step) / (spread + 0.3 * np.median(spread) + 1e-8)
    signal, noise, odds = np.exp(parameters[-3:])
    return Kernel(np.exp(parameters[:-3]), float(odds / (1 + odds))), noise / signal + _JITTER


def likelihood_gradient(parameters: Array, X: Array, y: Array, weights: Array) -> Array:
    """Of the log marginal likelihood, in the precision of X. A row's noise is over its weight."""
    signal, noise, odds = np.exp(parameters[-3:]).tolist()
    smoothness = odds / (1 + odds)
    scaled = X * np.exp(parameters[:-3]).astype(X.dtype)
    lengths = _squared_lengths(scaled)
    distances = _to_distances((-2 * scaled) @ scaled.T, lengths, lengths)
    np.fill_diagonal(distances, 0)
    decay = np.exp(-distances)
    decay *= signal
    covariance = (1 + smoothness * distances) * decay
    covariance.flat[:: len(X) + 1] += noise / weights + _JITTER * signal

    factor = inverse_factor(covariance)
    precision = factor.T @ factor
    duals = precision @ y.astype(X.dtype)
    # The gradient with respect to the covariance is half of this.
    surprise = np.dot(duals, duals.T) - y.shape[1] * precision
    by_noise = 0.5 * noise * (surprise.diagonal() / weights).sum()
    surprise *= decay
    far_part = smoothness * float(np.vdot(surprise, distances))
    by_signal = 0.5 * (float(surprise.sum()) + far_part + _JITTER * float(surprise.trace()))
    by_smoothness = 0.5 * (1 - smoothness) * far_part
    surprise *= smoothness + (1 - smoothness) / np.maximum(distances, 1e-2)
    by_scales = (scaled * (surprise @ scaled)).sum(axis=0) - surprise.sum(axis=1) @ scaled**2
    return np.append(by_scales, [by_signal, by_noise, by_smoothness])
