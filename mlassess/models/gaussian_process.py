"""Gaussian process regression; for classes, on their indicators and then calibrated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mlassess.config.features import Recipe
from mlassess.config.section import Count
from mlassess.models import archive
from mlassess.models.base import Learner, Matrix, Model, Outputs, Training
from mlassess.models.clustering import are_recognisable, design_effects, groups_that_matter
from mlassess.models.coefficients import IDENTITY, SOFTMAX, linked
from mlassess.models.kernel import Array, Kernel, draw_rows, inverse_factor, learn_kernel
from mlassess.threads import in_threads

_ROWS_AT_ONCE, _PREDICTED_AT_ONCE = 2048, 256
_CALIBRATION_ROWS = 3000
_LEAST_NOISE_FOR_FLOAT32 = 0.01


@dataclass(eq=False)
class KernelModel(Model):
    """A linear model of the kernel between a row and some training rows, the centres."""

    kernel: Kernel
    centres: Array  # (centres, features)
    coefficients: Array  # (centres, outputs)
    intercepts: Array  # (outputs,)

    def __post_init__(self) -> None:
        self.n_features, self.n_outputs = self.centres.shape[1], len(self.intercepts)

    @cached_property
    def _to_centres(self) -> Callable[[Array], Array]:
        return self.kernel.to(self.centres)

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker sends back the arrays alone."""
        return {name: value for name, value in vars(self).items() if name != "_to_centres"}

    def each_member(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        def decide(rows: Matrix) -> Outputs:
            return np.asarray(self._to_centres(rows) @ self.coefficients + self.intercepts)

        starts = range(0, len(X), _PREDICTED_AT_ONCE)
        parts = [X[start : start + _PREDICTED_AT_ONCE] for start in starts]
        threaded = jobs > 1 and len(parts) > 1
        decisions = np.vstack(
            list(in_threads(decide, parts, jobs) if threaded else map(decide, parts))
        )
        yield linked(decisions, IDENTITY if self.n_outputs == 1 else SOFTMAX)

    def to_files(self) -> dict[str, bytes]:
        return archive.pack(
            {
                "scales": self.kernel.scales,
                "smoothness": np.asarray(self.kernel.smoothness),
                "centres": self.centres,
                "coefficients": self.coefficients,
                "intercepts": self.intercepts,
            }
        )

    @property
    def cost(self) -> int:
        return len(self.centres) * (100 + self.n_features) // 2000


class GaussianProcess(Learner):
    """A smooth model that learns how far each column matters. It saves some training rows."""

    type: Literal["gaussian_process"]
    n_centers: Annotated[int, Field(ge=1, le=10_000)] = Field(
        2000, description="Up to this many rows it is exact; of more, these span the model."
    )
    approximation: Literal["nystroem", "subset"] = Field(
        "nystroem", description="Of more rows: fit the centres to all of them, or to themselves."
    )
    max_iter: Annotated[int, Field(ge=0, le=10_000)] = Field(
        30, description="The steps in which the kernel is learnt."
    )
    batch_size: Annotated[int, Field(ge=2, le=5_000)] = 500
    max_rows: Count | None = Field(None, description="Of more rows, it learns from a sample.")

    @property
    def recipe(self) -> Recipe:
        return super().recipe._replace(form="distances")

    @property
    def most_rows(self) -> int | None:
        return self.max_rows

    def fit(self, training: Training) -> Model:
        given = np.ones(len(training.y)) if training.weights is None else training.weights
        counted = np.flatnonzero(given > 1e-9)
        X, weights = training.X[counted], given[counted]
        y = _responses(training.y[counted], training.n_classes)
        mean = np.average(y, axis=0, weights=weights)
        deviation = np.sqrt(np.average((y - mean) ** 2, axis=0, weights=weights).mean()) or 1.0
        y = (y - mean) / deviation

        random = np.random.RandomState(training.seed)
        groups = groups_that_matter(None if training.groups is None else training.groups[counted])
        apart = groups if groups is not None and are_recognisable(X, groups) else None
        kernel, noise = learn_kernel(X, y, weights, apart, self.max_iter, self.batch_size, random)
        if self.approximation == "subset" and len(X) > self.n_centers:
            drawn = draw_rows(weights, self.n_centers, random)
            X, y, counted, weights = X[drawn], y[drawn], counted[drawn], np.ones(len(drawn))
            groups = groups_that_matter(None if groups is None else groups[drawn])
        checked = random.permutation(len(X))[: _CALIBRATION_ROWS if training.n_classes else 0]
        weights = weights / np.average(weights, weights=weights)  # sum: effective sample size
        effective = (
            weights if groups is None else weights / design_effects(X * kernel.scales, y, groups)
        )

        def solve(rows: Array | slice, checked: Array) -> tuple[Array, Array, Array]:
            """The centres, their coefficients, and the others' scores for each of `checked`."""
            given = kernel, noise, X[rows], y[rows], effective[rows], checked
            if len(effective[rows]) <= self.n_centers:
                return X[rows], *solve_exactly(*given)
            centres = X[rows][draw_rows(weights[rows], self.n_centers, random)]
            return centres, *solve_on_centres(*given, centres)

        centres, duals, left_out = solve(slice(None), checked)
        if not training.n_classes:
            return KernelModel(kernel, centres, duals * deviation, mean)

        if groups is not None and groups.any():  # the rest of its group gives a left-out row away
            for half in (groups % 2 == 0, groups % 2 == 1):
                its_centres, its_duals, _ = solve(~half, checked[:0])
                inside = half[checked]
                left_out[inside] = kernel.between(X[checked[inside]], its_centres) @ its_duals

        rows = counted[checked]
        by_class = training.sample_weight(balanced=bool(self.class_weight))
        by_class = np.ones(len(training.y)) if by_class is None else by_class
        totals = np.bincount(training.y, by_class, training.n_classes) + 1e-3
        by_class = by_class[rows] * weights[checked] / given[rows]
        slopes, intercepts = _calibrate(left_out, training.y[rows], by_class, totals)
        return KernelModel(kernel, centres, duals @ slopes, intercepts)

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        arrays = archive.unpack(files)
        names = ("scales", "smoothness", "centres", "coefficients", "intercepts")
        if set(arrays) != set(names):
            raise ValueError("it is not a Gaussian process")
        if not all(one.dtype.kind == "f" and np.isfinite(one).all() for one in arrays.values()):
            raise ValueError("its arrays are not finite numbers")
        scales, smoothness, centres, coefficients, intercepts = (arrays[name] for name in names)
        if (
            (smoothness.ndim, centres.ndim, intercepts.ndim) != (0, 2, 1)
            or scales.shape != centres.shape[1:]
            or coefficients.shape != (len(centres), len(intercepts))
        ):
            raise ValueError("its arrays have the wrong shapes")
        return KernelModel(Kernel(scales, float(smoothness)), centres, coefficients, intercepts)


def _responses(y: Array, n_classes: int) -> Array:
    """(rows, 1) for values and for two classes; else (rows, classes) of indicators."""
    if n_classes > 2:
        return np.asarray(y[:, None] == np.arange(n_classes), np.float64)
    return y[:, None].astype(np.float64)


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


def solve_on_centres(
    kernel: Kernel, noise: float, X: Array, y: Array, weights: Array, checked: Array, centres: Array
) -> tuple[Array, Array]:
    """As `solve_exactly`, among the functions that the centres span (Nyström's method)."""
    normal = noise * kernel.between(centres, centres)
    moments = np.zeros((len(centres), y.shape[1]))
    for start in range(0, len(X), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        roots = np.sqrt(weights[rows, None])
        basis = kernel.between(X[rows], centres)
        basis *= roots
        normal += basis.T @ basis
        moments += basis.T @ (roots * y[rows])
    # Two centres may be the same row.
    normal.flat[:: len(centres) + 1] += 1e-4 * noise + 1e-11 * normal.diagonal().max()
    factor = inverse_factor(normal)
    duals = factor.T @ (factor @ moments)

    basis = kernel.between(X[checked], centres)
    leverages = weights[checked] * np.square(basis @ factor.T).sum(axis=1)
    errors = (y[checked] - basis @ duals) / np.maximum(1 - leverages, 1e-6)[:, None]
    return duals, y[checked] - errors


def _calibrate(scores: Array, y: Array, weights: Array, totals: Array) -> tuple[Array, Array]:
    """The slopes (scores, classes) and intercepts of a logistic regression on `scores`.

    Each class's own score has one shared slope, and the intercepts start from the classes'
    `totals`. Only departures from that are penalised much, so a rare class needs no rows here.
    """
    from scipy.optimize import minimize

    n_scores, n_classes = scores.shape[1], len(totals)
    own = np.eye(n_classes)[-n_scores:] / np.sqrt(n_scores)
    penalties = np.append(np.full((n_scores + 1) * n_classes, float(n_classes)), 0.1)

    def unpack(parameters: Array) -> tuple[Array, Array]:
        departures = parameters[:-1].reshape(n_scores + 1, n_classes)
        return departures[:-1] + parameters[-1] * own, departures[-1] + np.log(totals)

    def loss(parameters: Array) -> tuple[float, Array]:
        slopes, intercepts = unpack(parameters)
        errors = linked(scores @ slopes + intercepts, SOFTMAX)
        value = -weights @ np.log(errors[np.arange(len(y)), y] + 1e-300)
        errors[np.arange(len(y)), y] -= 1
        errors *= weights[:, None]
        by_slopes = scores.T @ errors
        gradient = np.concatenate(
            [by_slopes.ravel(), errors.sum(axis=0), [np.vdot(by_slopes, own)]]
        )
        return value + 0.5 * penalties @ parameters**2, gradient + penalties * parameters

    start = np.append(np.zeros(len(penalties) - 1), 2.0)
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x)
