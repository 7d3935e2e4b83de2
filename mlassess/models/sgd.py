"""Linear models fitted by stochastic gradient descent."""

import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Literal, Self

import numpy as np

from mlassess.array_types import Array, Floats, Matrix
from mlassess.config.features import Form
from mlassess.config.model import OpenFraction, Problems
from mlassess.config.section import Count, NonNegative, Positive, Probability
from mlassess.errors import UserError
from mlassess.metrics import Task
from mlassess.models.bagging import Baggable
from mlassess.models.base import Model, Training
from mlassess.models.coefficients import CLIPPED, IDENTITY, LOGISTIC, MARGIN, LinearModel
from mlassess.progress import Progress
from mlassess.threads import in_threads

_LOSSES = {
    "regression": ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"),
    "classification": ("log_loss", "modified_huber", "hinge", "squared_hinge", "perceptron"),
}
_LINKS = {"log_loss": LOGISTIC, "modified_huber": CLIPPED}
_NEVER = -1e6  # the decision for a class that a bagged member's sample lacked
_RAREST = 1e-6  # the share taken for a class whose rows have no weight
_USUAL_STEP = 0.01
_DIVERGED_FROM = 100  # times the error of a model that has learnt nothing


class Sgd(Baggable):
    """A linear model fitted by stochastic gradient descent."""

    type: Literal["sgd"]
    loss: str | None = None
    penalty: Literal["l2", "l1", "elasticnet"] | None = "l2"
    alpha: NonNegative = 0.0001
    l1_ratio: Probability = 0.15
    fit_intercept: bool = True
    max_iter: Count = 1000
    tol: NonNegative | None = 0.001
    n_iter_no_change: Count = 5
    shuffle: bool = True
    epsilon: NonNegative = 0.1
    learning_rate: Literal["constant", "optimal", "invscaling", "adaptive"] | None = None
    eta0: Positive | None = None
    power_t: NonNegative | None = None
    early_stopping: bool = False
    validation_fraction: OpenFraction = 0.1
    average: bool = False

    @property
    def form(self) -> Form:
        return "one_hot"

    def with_defaults(self, task: Task) -> Self:
        classifying = task == "classification"
        return self._filled(
            loss=_LOSSES[task][0],
            learning_rate="optimal" if classifying else "invscaling",
            power_t=0.5 if classifying else 0.25,
        )

    def problems(self, task: Task) -> Problems:
        yield from self._check_choice("loss", task, _LOSSES[task])
        yield from super().problems(task)
        if self.alpha == 0 and self.learning_rate == "optimal":
            yield ("alpha",), "0 does not work with learning_rate: optimal. Use adaptive."

    @property
    def gives_probabilities(self) -> bool:
        return self.loss in _LINKS or self.loss not in _LOSSES["classification"]

    @property
    def is_randomised(self) -> bool:
        return bool(self.bagging) or self.shuffle or self.early_stopping

    def start_up(self, progress: Progress) -> float:
        import_module("sklearn.linear_model")
        return 0.0

    def fit(self, training: Training) -> Model:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Maximum number of iteration")  # a finding says it
            return super().fit(training)

    def fit_one(self, training: Training) -> Model:
        parameters = self.model_dump(exclude={"type", "bagging", "oob_score", "class_weight"})
        parameters["eta0"] = self.eta0 or _stable_step(training.X)
        parameters["random_state"] = training.seed
        weights = training.sample_weight(balanced=bool(self.class_weight))
        fit = _fit_classifier if training.n_classes else _fit_regressor
        training.progress.update("SGD", 0, 1)
        try:
            [(model, epochs)] = in_threads(lambda p: fit(p, training, weights), [parameters], 1)
        except ValueError as error:
            raise UserError(
                f"model: SGD could not be fitted: {error} Try a smaller model.eta0, or more rows."
            ) from error
        training.progress.update("SGD", 1, 1)
        if self.tol is not None and epochs >= self.max_iter:
            model.unconverged_after = epochs
        return model

    def join(self, members: Sequence[LinearModel]) -> Model:
        return LinearModel.join(members)

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        return LinearModel.from_files(files)


def _stable_step(X: Matrix) -> float:
    """scikit-learn's first step, or less where that would overshoot on the longest row."""
    from sklearn.utils.extmath import row_norms

    return min(_USUAL_STEP, 2 / (1 + float(row_norms(X, squared=True).max())))


def _fit_regressor(
    parameters: dict[str, Any], training: Training, weights: Floats | None
) -> tuple[LinearModel, int]:
    """The model, and the epochs that it took."""
    from sklearn.linear_model import SGDRegressor

    # The step size and tolerance assume a target of unit spread; epsilon stays in its own units.
    centre = np.average(training.y, weights=weights) if parameters["fit_intercept"] else 0.0
    spread = training.y.std() or 1.0
    y = (training.y - centre) / spread
    parameters["epsilon"] /= spread
    sgd = SGDRegressor(**parameters).fit(training.X, y, sample_weight=weights)
    errors = sgd.predict(training.X) - y
    if np.abs(errors).mean() > _DIVERGED_FROM * (1 + np.abs(y).mean()):
        raise ValueError("its steps overshot, so that its error grew.")
    coefficients = sgd.coef_.astype(np.float64).reshape(1, -1, 1) * spread
    intercepts = sgd.intercept_.astype(np.float64).reshape(1, 1) * spread + centre
    return LinearModel(coefficients, intercepts, IDENTITY), sgd.n_iter_


def _fit_classifier(
    parameters: dict[str, Any], training: Training, weights: Floats | None
) -> tuple[LinearModel, int]:
    """The model, and the epochs that it took."""
    coefficients = np.zeros((training.X.shape[1], training.n_classes))
    intercepts = np.full(training.n_classes, _NEVER)
    present, epochs = np.unique(training.y), 0
    if len(present) == 1:
        intercepts[present] = -_NEVER
    else:
        slopes, offsets, epochs = _fit_decisions(parameters, training, weights)
        signs = np.array([-1.0, 1.0]) if len(present) == 2 else 1.0
        coefficients[:, present] = slopes.T * signs
        intercepts[present] = offsets * signs
    first = int(training.n_classes == 2)  # of two classes, the second's decision is enough
    link = _LINKS.get(parameters["loss"], MARGIN)
    return LinearModel(coefficients[None, :, first:], intercepts[None, first:], link), epochs


def _fit_decisions(
    parameters: dict[str, Any], training: Training, weights: Floats | None
) -> tuple[Array, Array, int]:
    """The coefficients (decisions, features), the intercepts (decisions,) and the epochs.

    There is a decision for each class that is present, or one for two classes.
    """
    from scipy import sparse
    from sklearn.linear_model import SGDClassifier

    sgd = SGDClassifier(**parameters, n_jobs=training.jobs)
    if not (sparse.issparse(training.X) and parameters["fit_intercept"]):
        sgd.fit(training.X, training.y, sample_weight=weights)
        return sgd.coef_, sgd.intercept_, sgd.n_iter_

    # On sparse input scikit-learn moves the intercept at a hundredth of the speed, and never
    # reaches a rare class's. A column of ones moves at full speed. The penalty pulls that column
    # to 0, so the intercept itself starts where a model without features would have it.
    ones = sparse.csr_matrix(np.ones((len(training.y), 1), training.X.dtype))
    X = sparse.hstack([training.X, ones], format="csr")
    start = _decisions_without_features(parameters["loss"], training.y, weights)
    sgd.fit(X, training.y, sample_weight=weights, intercept_init=start)
    return sgd.coef_[:, :-1], sgd.intercept_ + sgd.coef_[:, -1], sgd.n_iter_


def _decisions_without_features(loss: str, y: Array, weights: Floats | None) -> Floats:
    """(decisions,): each class's log odds, or its margin from -1 to 1."""
    from scipy.special import logit

    totals = np.bincount(y, weights)[np.unique(y)]
    shares = np.clip(totals / totals.sum(), _RAREST, 1 - _RAREST)
    shares = shares[1:] if len(shares) == 2 else shares
    return np.asarray(logit(shares) if _LINKS.get(loss) == LOGISTIC else 2 * shares - 1)
