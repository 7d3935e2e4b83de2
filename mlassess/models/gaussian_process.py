"""Gaussian process regression; for classes, on their indicators and then calibrated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mlassess.array_types import Array, Matrix
from mlassess.config.features import Form
from mlassess.config.section import Count
from mlassess.models import archive
from mlassess.models.base import Learner, Model, Outputs, Training
from mlassess.models.clustering import are_recognisable, design_effects, groups_that_matter
from mlassess.models.coefficients import IDENTITY, SOFTMAX, linked
from mlassess.models.kernel import Kernel, draw_rows, inverse_factor, learn_kernel, solve_exactly
from mlassess.models.local_experts import LocalExperts, fit_experts
from mlassess.threads import in_threads

_ROWS_AT_ONCE, _PREDICTED_AT_ONCE = 2048, 256
_CALIBRATION_ROWS = 3000
_LOCAL = "local_"  # starts the names of the local experts' arrays


@dataclass(eq=False)
class KernelModel(Model):
    """A linear model of the kernel between a row and some training rows, the centres."""

    kernel: Kernel
    centres: Array  # (centres, features)
    coefficients: Array  # (centres, outputs)
    intercepts: Array  # (outputs,)
    experts: LocalExperts | None = None  # their outputs are added, before any softmax

    def __post_init__(self) -> None:
        self.n_features, self.n_outputs = self.centres.shape[1], len(self.intercepts)

    @cached_property
    def _to_centres(self) -> Callable[[Array], Array]:
        return self.kernel.to(self.centres)

    def sums(self, X: Matrix, dtype: type) -> Array:
        """(rows, outputs) from the centres alone."""
        to_centres = self.kernel.to(self.centres, dtype)
        parts = np.array_split(X, len(X) // _ROWS_AT_ONCE + 1)
        return np.vstack([to_centres(part) @ self.coefficients for part in parts])

    def each_member(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        def decide(rows: Matrix) -> Outputs:
            return np.asarray(self._to_centres(rows) @ self.coefficients + self.intercepts)

        starts = range(0, len(X), _PREDICTED_AT_ONCE)
        parts = [X[start : start + _PREDICTED_AT_ONCE] for start in starts]
        threaded = jobs > 1 and len(parts) > 1
        decisions = np.vstack(
            list(in_threads(decide, parts, jobs) if threaded else map(decide, parts))
        )
        if self.experts:
            decisions += self.experts.predict(X)
        yield linked(decisions, IDENTITY if self.n_outputs == 1 else SOFTMAX)

    def to_files(self) -> dict[str, bytes]:
        return archive.pack(self.to_arrays())

    def to_arrays(self) -> dict[str, Array]:
        own = {name: getattr(self, name) for name in ("centres", "coefficients", "intercepts")}
        local = self.experts.to_arrays() if self.experts else {}
        local = {_LOCAL + name: array for name, array in local.items()}
        return self.kernel.to_arrays() | own | local

    def mapped(self, slopes: Array, intercepts: Array) -> "KernelModel":
        """With its sums multiplied by `slopes` (outputs, new outputs), and these intercepts."""
        experts = self.experts
        if experts:
            experts = replace(experts, coefficients=(experts.coefficients @ slopes).astype("f4"))
        coefficients = self.coefficients @ slopes
        return KernelModel(self.kernel, self.centres, coefficients, intercepts, experts)

    @property
    def cost(self) -> int:
        local = self.experts.neighbours.shape[1] if self.experts else 0
        return (len(self.centres) + local) * (100 + self.n_features) // 2000


class GaussianProcess(Learner):
    """A smooth model that learns how far each column matters. It saves some training rows."""

    type: Literal["gaussian_process"]
    n_centers: Annotated[int, Field(ge=1, le=10_000)] = Field(
        2000, description="Up to this many rows it is exact; of more, these span the model."
    )
    approximation: Literal["nystroem", "subset"] = Field(
        "nystroem", description="Of more rows: fit the centres to all of them, or to themselves."
    )
    n_neighbors: Annotated[int, Field(ge=0, le=5_000)] = Field(
        0, description="Of more rows: local experts, each of so many rows, fit what is left."
    )
    mixing: bool = Field(False, description="Learn sums and differences of the leading columns.")
    max_iter: Annotated[int, Field(ge=0, le=10_000)] = Field(
        30, description="The steps in which the kernel is learnt."
    )
    batch_size: Annotated[int, Field(ge=2, le=5_000)] = 500
    max_rows: Count | None = Field(None, description="Of more rows, it learns from a sample.")

    @property
    def form(self) -> Form:
        return "distances"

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
        kernel, noise = learn_kernel(
            X, y, weights, apart, self.max_iter, self.batch_size, random, mixes=self.mixing
        )
        if self.approximation == "subset" and len(X) > self.n_centers:
            drawn = draw_rows(weights, self.n_centers, random)
            X, y, counted, weights = X[drawn], y[drawn], counted[drawn], np.ones(len(drawn))
            groups = groups_that_matter(None if groups is None else groups[drawn])
        checked = random.permutation(len(X))[: _CALIBRATION_ROWS if training.n_classes else 0]
        weights = weights / np.average(weights, weights=weights)  # sum: effective sample size
        effective = (
            weights if groups is None else weights / design_effects(kernel.embed(X), y, groups)
        )

        def solve(rows: Array | slice, checked: Array) -> tuple[Array, Array, Array]:
            """The centres, their coefficients, and the others' scores for each of `checked`."""
            given = kernel, noise, X[rows], y[rows], effective[rows], checked
            if len(effective[rows]) <= self.n_centers:
                return X[rows], *solve_exactly(*given)
            centres = X[rows][draw_rows(weights[rows], self.n_centers, random)]
            return centres, *solve_on_centres(*given, centres)

        centres, duals, left_out = solve(slice(None), checked)
        model = KernelModel(kernel, centres, duals, np.zeros(y.shape[1]))
        # With groups, a row's neighbours are of its own group, which new rows will not have.
        if self.n_neighbors and len(centres) < len(X) and groups is None:
            residuals = y - model.sums(X, np.float32)
            model.experts, local = fit_experts(X, residuals, weights, self.n_neighbors, random)
            left_out += local[checked]
        if not training.n_classes:
            return model.mapped(np.full((1, 1), deviation), mean)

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
        return model.mapped(slopes, intercepts)

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        arrays = archive.unpack(files)
        if not all(one.dtype.kind in "fu" and np.isfinite(one).all() for one in arrays.values()):
            raise ValueError("its arrays are not finite numbers")
        local = {n.removeprefix(_LOCAL): one for n, one in arrays.items() if n.startswith(_LOCAL)}
        try:
            kernel, centres = Kernel.from_arrays(arrays), arrays["centres"]
            coefficients, intercepts = arrays["coefficients"], arrays["intercepts"]
            if (
                (centres.ndim, intercepts.ndim) != (2, 1)
                or kernel.scales.shape != centres.shape[1:]
                or coefficients.shape != (len(centres), len(intercepts))
            ):
                raise ValueError("its arrays have the wrong shapes")
            shape = centres.shape[1], len(intercepts)
            experts = LocalExperts.from_arrays(local, shape) if local else None
        except KeyError:
            raise ValueError("it is not a Gaussian process") from None
        model = KernelModel(kernel, centres, coefficients, intercepts, experts)
        if unknown := set(arrays) - set(model.to_arrays()):
            raise ValueError(f"it is not a Gaussian process, which has no {min(unknown)}")
        return model


def _responses(y: Array, n_classes: int) -> Array:
    """(rows, 1) for values and for two classes; else (rows, classes) of indicators."""
    if n_classes > 2:
        return np.asarray(y[:, None] == np.arange(n_classes), np.float64)
    return y[:, None].astype(np.float64)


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
