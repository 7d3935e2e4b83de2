"""Ridge and logistic regression on splines, indicators and words."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from mlassess.array_types import Matrix
from mlassess.assessment.losses import model_loss
from mlassess.config.features import Form
from mlassess.config.model import Average, Problems
from mlassess.config.section import Count, Positive
from mlassess.metrics import Task
from mlassess.models.base import FitPath, HeldOut, Learner, Model, Outputs, Training
from mlassess.models.coefficients import IDENTITY, LOGISTIC, SOFTMAX, LinearModel
from mlassess.models.glm import LOGISTIC_CURVATURE, glm_path

_ALPHAS = [1024 / 4**step for step in range(8)]
_USUAL_STEP = 3
_LEAST_GAIN = 0.001


class Linear(Learner):
    """Ridge or logistic regression, with a curve for each number."""

    type: Literal["linear"]
    alpha: Positive | None = Field(
        None, description="The penalty. Left out: chosen on inner folds."
    )
    max_rows: Count | None = Field(None, description="Of more rows, it learns from a sample.")
    loss: Literal["squared_error", "poisson", "tweedie", "quantile"] | None = None

    objectives: ClassVar[tuple[str, ...]] = ("poisson", "tweedie", "quantile")
    keeps_monotone: ClassVar[bool] = True

    def problems(self, task: Task) -> Problems:
        yield from super().problems(task)
        if self.loss and task == "classification":
            yield ("loss",), "this is for regression. Remove it."

    def estimated_average(self, metric: str, log_target: bool) -> Average:
        if self.loss == "quantile":
            return "median"
        return super().estimated_average(metric, log_target)

    @property
    def count_parameter(self) -> str | None:
        return "loss" if self.loss in ("poisson", "tweedie") else None

    @property
    def form(self) -> Form:
        return "splines"

    @property
    def is_randomised(self) -> bool:
        return False

    @property
    def is_tuned(self) -> bool:
        return self.alpha is None

    @property
    def most_rows(self) -> int | None:
        return self.max_rows

    def fit(self, training: Training) -> Model:
        assert self.alpha
        stronger = [alpha for alpha in _ALPHAS if alpha > 2 * self.alpha]
        *_, model = self.fits(training, [*stronger, self.alpha])
        return model

    def path(self, training: Training) -> FitPath:
        return _Penalties(self, training) if self.is_tuned else super().path(training)

    def settled(self, step: float | None, growth: float) -> Self:
        if self.alpha:
            return self
        alpha = _ALPHAS[0] / 4 ** (_USUAL_STEP if step is None else step)
        return self.model_copy(update={"alpha": float(f"{alpha:.2g}")})

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        return LinearModel.from_files(files)

    def fits(self, training: Training, alphas: list[float]) -> Iterator[LinearModel]:
        """A model for each penalty. Each starts from the last, which is quicker than from 0."""
        weights = training.sample_weight(balanced=bool(self.class_weight))
        weights = np.ones(len(training.y)) if weights is None else weights
        if training.monotone or self.loss in self.objectives:
            return glm_path(self.loss, replace(training, weights=weights), alphas)
        path = _logistic_path if training.n_classes else _ridge_path
        return path(training.X, training.y, weights, alphas)


class _Penalties:
    """The path of a linear model, whose steps are ever lower penalties."""

    def __init__(self, linear: Linear, training: Training) -> None:
        self._training, self._lock = training, Lock()
        self._loss = model_loss(linear.loss, bool(training.n_classes), training.quantile)
        self._fitted: list[LinearModel] = []
        self._to_come = linear.fits(training, _ALPHAS)

    def best_step(self, held_out: HeldOut) -> int:
        losses = []
        for step in range(len(_ALPHAS)):
            outputs = self.outputs_at(step, held_out.X, 1)
            losses.append(held_out.weights @ self._loss(held_out.y, outputs))
            # The first steps can be flat, where the penalty still holds every coefficient near 0.
            if step >= _USUAL_STEP and losses[-1] > (1 - _LEAST_GAIN) * losses[-2]:
                break
        return int(np.argmin(losses))

    def outputs_at(self, step: int, X: Matrix, jobs: int) -> Outputs:
        with self._lock:
            while len(self._fitted) <= step:
                self._fitted.append(next(self._to_come))
        return self._fitted[step].predict(X, jobs)

    def model(self, settled: Linear) -> Model:
        return settled.fit(self._training)


@contextmanager
def without_solver_warnings() -> Iterator[None]:
    """A solver that stops a little short has still found a usable model, which is then scored."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"sklearn\.|scipy\.optimize")
        yield


def _logistic_path(X: Matrix, y: Any, weights: Any, alphas: list[float]) -> Iterator[LinearModel]:
    from sklearn.linear_model import LogisticRegression

    logistic = LogisticRegression(solver="newton-cg", tol=1e-3, max_iter=30, warm_start=True)
    for alpha in alphas:
        with without_solver_warnings():
            logistic.set_params(C=1 / (LOGISTIC_CURVATURE * alpha)).fit(X, y, weights)
        coefficients = logistic.coef_.T[None].astype(np.float64)
        intercepts = logistic.intercept_[None].astype(np.float64)
        yield LinearModel(coefficients, intercepts, LOGISTIC if intercepts.size == 1 else SOFTMAX)


def _ridge_path(X: Matrix, y: Any, weights: Any, alphas: list[float]) -> Iterator[LinearModel]:
    """By conjugate gradients. The library's Ridge has no warm start, and takes far longer."""
    from scipy import sparse
    from scipy.sparse.linalg import LinearOperator, cg

    centre, spread = np.average(y, weights=weights), y.std() or 1.0
    # In single precision the products are not quite symmetric, and the solver can diverge.
    X = X.astype(np.float64)
    transposed = X.T
    means = transposed @ weights / weights.sum()
    squares = (transposed.power(2) if sparse.issparse(X) else transposed**2) @ weights
    variances = np.maximum(squares - weights.sum() * means**2, 0)
    moments = transposed @ (weights * (y - centre) / spread)

    def normal_product(alpha: float, slopes: Any) -> Any:
        return transposed @ (weights * (X @ slopes - means @ slopes)) + alpha * slopes

    slopes = np.zeros(X.shape[1])
    for alpha in alphas:
        normal = LinearOperator((len(slopes),) * 2, partial(normal_product, alpha), dtype=float)
        # The root of the usual preconditioner: the whole of it lets twin columns drift apart.
        scaling = sparse.diags(1 / np.sqrt(variances + alpha))
        slopes, _ = cg(normal, moments, slopes, rtol=5e-4, maxiter=300, M=scaling)
        coefficients = spread * slopes
        intercept = centre - means @ coefficients
        yield LinearModel(coefficients[None, :, None], np.full((1, 1), intercept), IDENTITY)
