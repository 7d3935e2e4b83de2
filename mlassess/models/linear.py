"""Linear models fitted by SGD, kept as coefficients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mlassess.config.model import Sgd
from mlassess.errors import UserError
from mlassess.models import archive
from mlassess.models.base import Fitted, Matrix, MemberByMember, Outputs, Training
from mlassess.threads import in_threads

_IDENTITY, _LOGISTIC, _CLIPPED, _MARGIN = range(4)  # saved in runs: never renumber
_LINKS = {"log_loss": _LOGISTIC, "modified_huber": _CLIPPED}
_NEVER = -1e6  # the decision for a class that a bagged member's sample lacked
_USUAL_STEP = 0.01
_DIVERGED_FROM = 100  # times the error of a model that has learnt nothing
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class LinearModel(MemberByMember):
    """One decision per class, against the rest; just one for regression or two classes."""

    coefficients: NDArray[np.float64]  # (members, features, decisions)
    intercepts: NDArray[np.float64]  # (members, decisions)
    link: int

    @property
    def n_members(self) -> int:
        return len(self.coefficients)

    @property
    def n_features(self) -> int:
        return int(self.coefficients.shape[1])

    @property
    def n_outputs(self) -> int:
        decisions = int(self.coefficients.shape[2])
        return decisions if self.link == _IDENTITY else max(2, decisions)

    def _each(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        # A dense product makes a float64 copy of its rows, so take them a block at a time.
        step = max(1, _CELLS_AT_ONCE // X.shape[1]) if isinstance(X, np.ndarray) else X.shape[0]
        for weights, intercepts in zip(self.coefficients, self.intercepts, strict=True):
            blocks = [X[start : start + step] @ weights for start in range(0, X.shape[0], step)]
            yield self._linked(np.vstack(blocks) + intercepts)

    def _linked(self, decisions: Outputs) -> Outputs:
        if self.link == _IDENTITY:
            return decisions
        if decisions.shape[1] == 1:
            decisions = np.hstack([-decisions, decisions])
        if self.link == _LOGISTIC:
            logs = -np.logaddexp(0, -decisions)
            shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        elif self.link == _CLIPPED:
            shares = np.clip(decisions, -1, 1) + 1
            shares[~shares.any(axis=1)] = 1
        else:  # keeps the order of very large margins, which a sigmoid would round into ties
            return np.asarray(0.5 + 0.5 * decisions / (1 + np.abs(decisions)))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def to_files(self) -> dict[str, bytes]:
        return archive.pack({name: np.asarray(value) for name, value in vars(self).items()})

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        arrays = archive.unpack(files)
        if set(arrays) != {"coefficients", "intercepts", "link"}:
            raise ValueError("it is not a linear model")
        weights, intercepts, link = arrays["coefficients"], arrays["intercepts"], arrays["link"]
        if weights.ndim != 3 or not weights.size or intercepts.shape != weights.shape[::2]:
            raise ValueError("its arrays have the wrong shapes")
        if not all(a.dtype == np.float64 and np.isfinite(a).all() for a in (weights, intercepts)):
            raise ValueError("its coefficients are not finite numbers")
        if link.tolist() not in (_IDENTITY, _LOGISTIC, _CLIPPED, _MARGIN):
            raise ValueError("its link function is unknown")
        return cls(weights, intercepts, int(link))

    @classmethod
    def join(cls, models: Sequence["LinearModel"]) -> Self:
        coefficients = np.concatenate([model.coefficients for model in models])
        return cls(coefficients, np.concatenate([m.intercepts for m in models]), models[0].link)


def fit_sgd(config: Sgd, training: Training) -> Fitted:
    parameters = config.model_dump(exclude={"type", "bagging", "oob_score"})
    parameters["eta0"] = config.eta0 or _stable_step(training.X)
    fit = _fit_classifier if training.n_classes else _fit_regressor
    training.progress.update("SGD", 0, 1)
    try:
        [(model, epochs)] = in_threads(lambda p: fit(p, training), [parameters], 1)
    except ValueError as error:
        raise UserError(
            f"model: SGD could not be fitted: {error} Try a smaller model.eta0, or more rows."
        ) from error
    training.progress.update("SGD", 1, 1)
    return Fitted(model, converged=config.tol is None or epochs < config.max_iter)


def _stable_step(X: Matrix) -> float:
    """scikit-learn's first step, or less where that would overshoot on the longest row."""
    from sklearn.utils.extmath import row_norms

    return min(_USUAL_STEP, 2 / (1 + float(row_norms(X, squared=True).max())))


def _fit_regressor(parameters: dict[str, Any], training: Training) -> tuple[LinearModel, int]:
    from sklearn.linear_model import SGDRegressor

    # The step size and tolerance assume a target of unit spread; epsilon stays in its own units.
    centre = training.y.mean() if parameters["fit_intercept"] else 0.0
    spread = training.y.std() or 1.0
    del parameters["class_weight"]
    parameters["epsilon"] /= spread
    sgd = SGDRegressor(**parameters, random_state=training.seed)
    y = (training.y - centre) / spread
    errors = sgd.fit(training.X, y).predict(training.X) - y
    if np.abs(errors).mean() > _DIVERGED_FROM * (1 + np.abs(y).mean()):
        raise ValueError("its steps overshot, so that its error grew.")
    coefficients = sgd.coef_.astype(np.float64).reshape(1, -1, 1) * spread
    intercepts = sgd.intercept_.astype(np.float64).reshape(1, 1) * spread + centre
    return LinearModel(coefficients, intercepts, _IDENTITY), sgd.n_iter_


def _fit_classifier(parameters: dict[str, Any], training: Training) -> tuple[LinearModel, int]:
    from sklearn.linear_model import SGDClassifier

    coefficients = np.zeros((training.X.shape[1], training.n_classes))
    intercepts = np.full(training.n_classes, _NEVER)
    present, epochs = np.unique(training.y), 0
    if len(present) == 1:
        intercepts[present] = -_NEVER
    else:
        sgd = SGDClassifier(**parameters, random_state=training.seed, n_jobs=training.jobs)
        epochs = sgd.fit(training.X, training.y).n_iter_
        signs = np.array([-1.0, 1.0]) if len(present) == 2 else 1.0
        coefficients[:, present], intercepts[present] = sgd.coef_.T * signs, sgd.intercept_ * signs
    first = int(training.n_classes == 2)
    link = _LINKS.get(parameters["loss"], _MARGIN)
    return LinearModel(coefficients[None, :, first:], intercepts[None, first:], link), epochs
