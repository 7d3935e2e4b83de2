"""Ridge and logistic regression on splines, indicators and words."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from mlassess.config.features import Recipe
from mlassess.config.model import ModelConfig
from mlassess.config.section import Count, Positive
from mlassess.models.base import HeldOut, Model, Outputs, Path, Training
from mlassess.models.linear import IDENTITY, LOGISTIC, SOFTMAX, LinearModel

# The path: each step has a quarter of the last one's penalty.
_FIRST_ALPHA, _STEPS, _USUAL_STEP = 1024.0, 8, 3
_LEAST_GAIN = 0.001
_CURVATURE = 0.25  # of log loss beside squared error's, so that one alpha suits both


class Linear(ModelConfig):
    """Ridge or logistic regression, with a curve for each number."""

    type: Literal["linear"]
    alpha: Positive | None = Field(
        None, description="The penalty. Left out: chosen on inner folds."
    )
    max_rows: Count | None = Field(None, description="Of more rows, it learns from a sample.")

    @property
    def recipe(self) -> Recipe:
        return super().recipe._replace(form="splines")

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
        return self._fit(_estimator(training), self.alpha, training)

    def explore(self, training: Training, held_out: HeldOut) -> Path:
        estimator, outputs, losses = _estimator(training), [], []
        for step in range(_STEPS):
            outputs.append(self._fit(estimator, _alpha_at(step), training).predict(held_out.X, 1))
            losses.append(_loss(outputs[-1], held_out))
            # The first steps can be flat, where the penalty still holds every coefficient near 0.
            if step >= _USUAL_STEP and losses[-1] > (1 - _LEAST_GAIN) * losses[-2]:
                break
        return Path(int(np.argmin(losses)), lambda step: outputs[min(step, len(outputs) - 1)])

    def settled(self, step: float | None, growth: float) -> Self:
        alpha = _alpha_at(_USUAL_STEP if step is None else step)
        return self.model_copy(update={"alpha": float(f"{alpha:.2g}")})

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        return LinearModel.from_files(files)

    def _fit(self, estimator: Any, alpha: float, training: Training) -> LinearModel:
        penalty = {"C": 1 / (_CURVATURE * alpha)} if training.n_classes else {"alpha": alpha}
        weights = training.sample_weight(balanced=bool(self.class_weight))
        # The solvers' tolerances, and float32, assume a target of unit spread.
        centre, spread = (
            (0, 1) if training.n_classes else (training.y.mean(), training.y.std() or 1)
        )
        y = training.y if training.n_classes else (training.y - centre) / spread
        with without_solver_warnings():
            estimator.set_params(**penalty).fit(training.X, y, weights)
        coefficients = np.atleast_2d(estimator.coef_).T.astype(np.float64) * spread
        intercepts = np.atleast_1d(estimator.intercept_).astype(np.float64) * spread + centre
        link = {0: IDENTITY, 2: LOGISTIC}.get(training.n_classes, SOFTMAX)
        return LinearModel(coefficients[None], intercepts[None], link)


@contextmanager
def without_solver_warnings() -> Iterator[None]:
    """A solver that stops a little short has still found a usable model, which is then scored."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"sklearn\.|scipy\.optimize")
        yield


def _estimator(training: Training) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    if training.n_classes:
        return LogisticRegression(solver="newton-cg", tol=1e-3, max_iter=30, warm_start=True)
    return Ridge(solver="sparse_cg", tol=1e-4, max_iter=500)


def _alpha_at(step: float) -> float:
    return float(_FIRST_ALPHA / 4**step)


def _loss(outputs: Outputs, held_out: HeldOut) -> float:
    if outputs.shape[1] == 1:
        losses = (outputs[:, 0] - held_out.y) ** 2
    else:
        losses = -np.log(outputs[np.arange(len(outputs)), held_out.y] + 1e-15)
    return float(np.average(losses, weights=held_out.weights))
