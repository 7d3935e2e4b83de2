"""A Matérn kernel that scales each column and mixes some, learnt by marginal likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mlassess.array_types import Array

_FARTHEST = 20.0  # beyond it float32 products turn denormal, and slow
_JITTER = 1e-3  # the least noise, as a share of the signal, that float32 can factorise
_PAIRS_AT_ONCE = 40_000  # so that their distances stay in the processor's cache
_SMALL_BLOCK = 48
_STEP = 0.15
_PULL = 0.5  # of each column's log scale towards their mean
MOST_MIXED = 12
_MIXING_PULL = 5.0  # towards no mixing
_LEAST_NOISE_FOR_FLOAT32 = 0.01
_SEARCHED = 30_000  # rows, for the neighbours of one


@dataclass(frozen=True)
class Kernel:
    """(1 + smoothness * r) * exp(-r), where r is the distance between two scaled rows.

    That is Matérn's kernel of order 1/2 at a smoothness of 0, and of order 3/2 at 1.
    """

    scales: Array  # (features,)
    smoothness: float
    # These scaled columns are multiplied by a matrix, so that their sums and differences can count.
    mixed: Array = field(default_factory=lambda: np.zeros(0, np.uint32))  # (mixed,)
    mixing: Array = field(default_factory=lambda: np.eye(0))  # (mixed, mixed)

    def embed(self, rows: Array) -> Array:
        """(rows, features), between which distances are taken. The map is linear."""
        points: Array = rows * self.scales
        points[:, self.mixed] = points[:, self.mixed] @ self.mixing
        return points

    @cached_property
    def unscaled(self) -> "Kernel":
        """For rows that are already embedded."""
        return Kernel(np.ones(len(self.scales), np.float32), self.smoothness)

    def to_arrays(self) -> dict[str, Array]:
        names = ("scales", "smoothness", "mixed", "mixing")
        return {name: np.asarray(getattr(self, name)) for name in names}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Kernel":
        """Raises ValueError or KeyError unless they are a kernel's."""
        scales, smoothness = arrays["scales"], arrays["smoothness"]
        mixed, mixing = arrays.get("mixed", np.zeros(0, np.uint32)), arrays.get("mixing", np.eye(0))
        if (
            (scales.ndim, smoothness.ndim, mixed.ndim, mixed.dtype.kind) != (1, 0, 1, "u")
            or mixing.shape != 2 * mixed.shape
            or (mixed >= len(scales)).any()
        ):
            raise ValueError("its kernel has the wrong shapes")
        return cls(scales.astype(np.float64), float(smoothness), mixed, mixing)

    def between(self, rows: Array, others: Array, dtype: type = np.float64) -> Array:
        """(rows, others), of rows that are not yet scaled."""
        return self.to(others, dtype)(rows)

    def to(self, others: Array, dtype: type = np.float64) -> Callable[[Array], Array]:
        """`between` for any rows and these others, which are scaled only once."""
        others = self.embed(others).astype(dtype)
        lengths, step = squared_lengths(others), max(1, _PAIRS_AT_ONCE // len(others))

        def from_rows(rows: Array) -> Array:
            rows = self.embed(rows).astype(dtype)
            values: Array = (-2 * rows) @ others.T
            for start in range(0, len(rows), step):
                part = slice(start, start + step)
                distances = _to_distances(values[part], squared_lengths(rows[part]), lengths)
                decay = np.exp(-distances)
                distances *= self.smoothness
                distances += 1
                distances *= decay
            return values

        return from_rows


def squared_lengths(rows: Array) -> Array:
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


def solve_exactly(
    kernel: Kernel, noise: float, X: Array, y: Array, weights: Array, checked: Array
) -> tuple[Array, Array]:
    """The coefficients (rows, outputs), and what the other rows predict for each of `checked`."""
    # Rounding adds a little noise of its own, which matters only where there is hardly any.
    is_noisy = noise / weights.max() > _LEAST_NOISE_FOR_FLOAT32

    def factor_in(dtype: type) -> Array:
        covariance = kernel.between(X, X, dtype)
        np.fill_diagonal(covariance, 1 + noise / weights)
        return inverse_factor(covariance)

    try:
        factor = factor_in(np.float32 if is_noisy else np.float64)
    except np.linalg.LinAlgError:  # many copies of one row add up its rounding
        factor = factor_in(np.float64)
    duals = (factor.T @ (factor @ y.astype(factor.dtype))).astype(np.float64)
    precisions = np.einsum("ij,ij->j", factor, factor)
    return duals, (y - duals / precisions[:, None])[checked]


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


def _draw_neighbours(X: Array, kernel: Kernel, count: int, random: np.random.RandomState) -> Array:
    """The `count` rows that lie nearest to one of them."""
    offsets = X[:_SEARCHED] - X[random.randint(len(X))]
    return np.argsort(squared_lengths(kernel.embed(offsets)), kind="stable")[:count]


class _Adam:
    """Steps of about 1 where gradients agree, and of less where they are mere noise."""

    def __init__(self, damping: float) -> None:
        self._damping, self._count = damping, 0
        self._mean = self._square = np.zeros(1)

    def step(self, gradient: Array) -> Array:
        self._count += 1
        self._mean = 0.7 * self._mean + 0.3 * gradient
        self._square = 0.95 * self._square + 0.05 * gradient**2
        spread = np.sqrt(self._square / (1 - 0.95**self._count))
        # The median in the divisor keeps a parameter whose gradient is slight from wandering.
        spread += self._damping * np.median(spread) + 1e-8
        return np.asarray(self._mean / (1 - 0.7**self._count) / spread)


def learn_kernel(
    X: Array,
    y: Array,
    weights: Array,
    groups: Array | None,
    steps: int,
    batch: int,
    random: np.random.RandomState,
    mixes: bool,
    is_local: bool = False,
) -> tuple[Kernel, float]:
    """The kernel, and the noise as a share of the signal, by Adam on batches of rows.

    X is (rows, features), and y (rows, outputs) has a mean of 0 and a variance of 1. If `is_local`,
    each batch is a neighbourhood.
    """
    from scipy.linalg import expm

    variances = X.var(axis=0, dtype=np.float64)
    first = np.full(X.shape[1], -0.5 * np.log(variances.sum() or 1.0) - 0.3)
    # The logs of each scale, of the signal and of the noise; then the logit of the smoothness.
    parameters = np.append(first, [0.0, np.log(0.2), 1.0])
    mixed, mixing = np.zeros(0, np.uint32), np.eye(0)
    mixes_from = 1 if X.shape[1] <= MOST_MIXED else steps // 4 + 1
    adam, mixing_adam = _Adam(0.3), _Adam(1.0)
    for step in range(1, steps + 1):
        logs = parameters[:-3]
        if mixes and step == mixes_from:  # the columns that have come to count most
            order = np.argsort(-variances * np.exp(2 * logs), kind="stable")
            mixed = order[:MOST_MIXED].astype(np.uint32)
            mixing = np.eye(len(mixed))
        kernel = Kernel(np.exp(logs).astype(X.dtype), 0.0, mixed, mixing.astype(X.dtype))
        if is_local:
            rows = _draw_neighbours(X, kernel, batch, random)
        else:
            rows = _draw_batch(weights, groups, batch, random)
        # Rows that were drawn by their weights have had them counted.
        own = weights[rows] if is_local or len(rows) == len(X) else np.ones(len(rows))
        centred = X[rows] - X[rows].mean(axis=0)
        points = kernel.embed(centred)
        try:
            by_points, by_others = likelihood_gradient(parameters[-3:], points, y[rows], own)
        except np.linalg.LinAlgError:  # rounding outweighs the noise, so allow for more
            parameters[-2] = max(parameters[-2], parameters[-3] + np.log(_JITTER)) + 1
            continue
        share, rate = len(rows) / len(X), _STEP * min(1, 2.1 - 2 * step / (steps + 1))
        by_mixing = points[:, mixed].T @ by_points[:, mixed]
        by_points[:, mixed] = by_points[:, mixed] @ mixing.T
        by_logs = (centred * by_points).sum(axis=0) * kernel.scales
        by_logs -= _PULL * share * (logs - logs.mean())
        parameters += rate * adam.step(np.append(by_logs, by_others))
        if len(mixed):
            # A step in the mixed space itself is not slowed by columns that are nearly alike.
            by_mixing -= _MIXING_PULL * share * ((mixing + mixing.T) / 2 - np.eye(len(mixed)))
            mixing = mixing @ expm(rate * (1.0 if is_local else 0.5) * mixing_adam.step(by_mixing))
    signal, noise, odds = np.exp(parameters[-3:])
    kernel = Kernel(np.exp(parameters[:-3]), float(odds / (1 + odds)), mixed, mixing)
    return kernel, noise / signal + _JITTER


def likelihood_gradient(
    parameters: Array, X: Array, y: Array, weights: Array
) -> tuple[Array, Array]:
    """Of the log marginal likelihood: by the embedded rows X, and by the three `parameters`.

    It has the precision of X. A row's noise is over its weight.
    """
    signal, noise, odds = np.exp(parameters).tolist()
    smoothness = odds / (1 + odds)
    lengths = squared_lengths(X)
    distances = _to_distances((-2 * X) @ X.T, lengths, lengths)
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
    by_points = surprise @ X - surprise.sum(axis=1, keepdims=True) * X
    return by_points, np.array([by_signal, by_noise, by_smoothness])
