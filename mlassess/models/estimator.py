"""Any estimator with scikit-learn's interface: a class named in the config, or an object."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, ConfigDict, Field, JsonValue, PrivateAttr
from pydantic.json_schema import SkipJsonSchema

from mlassess.array_types import Matrix
from mlassess.config.features import Form
from mlassess.config.model import Problems
from mlassess.errors import UserError
from mlassess.metrics import Task
from mlassess.models import estimator_code
from mlassess.models import estimator_parts as parts
from mlassess.models.base import Learner, Model, Outputs, Training
from mlassess.models.coefficients import MARGIN, linked
from mlassess.threads import in_threads

_FILE, _UNSAVED = "model.skops", "model.unsaved.txt"
_DENSE_CELLS = 50_000_000  # a larger one-hot matrix stays sparse
_USUAL_COST = 100
_FORMS: dict[str, Form] = {"scaled": "one_hot", "codes": "trees", "table": "table"}


@dataclass
class EstimatorModel(Model):
    """The defaults are those of a file that was saved without these fields."""

    estimator: Any
    n_features: int
    n_outputs: int
    sparse: bool  # whether it was fitted on a sparse matrix
    decides: bool = False
    settings: dict[str, Any] = field(default_factory=dict)  # of sklearn.set_config, at the fit

    def each_member(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        estimator, X = self.estimator, _as_given(X, self.estimator, self.sparse)
        with _running(estimator, "predict", self.settings):
            if not (self.decides or hasattr(estimator, "classes_")):
                outputs = estimator.predict(X)
            elif hasattr(estimator, "predict_proba"):
                outputs = estimator.predict_proba(X)
            elif hasattr(estimator, "decision_function"):
                margins = np.reshape(estimator.decision_function(X), (X.shape[0], -1))
                outputs = linked(margins, MARGIN)
            else:
                outputs = np.eye(self.n_outputs)[self._classes(X)]
            outputs = np.asarray(outputs, np.float64).reshape(X.shape[0], self.n_outputs)
            if not np.isfinite(outputs).all():
                raise ValueError("it gave predictions that are no finite numbers")
        yield outputs

    def decide(self, X: Matrix) -> NDArray[np.int32]:
        with _running(self.estimator, "predict", self.settings):
            return self._classes(_as_given(X, self.estimator, self.sparse))

    def _classes(self, X: Matrix) -> NDArray[np.int32]:
        classes = np.reshape(self.estimator.predict(X), X.shape[0])
        if not np.isin(classes, np.arange(self.n_outputs)).all():
            raise ValueError("it gave a class that the training rows do not have")
        return classes.astype(np.int32)

    def to_files(self) -> dict[str, bytes]:
        try:
            return {_FILE: estimator_code.dump(vars(self))}
        except Exception as error:  # whatever the estimator holds, the run keeps its scores
            return {_UNSAVED: f"{type(error).__name__}: {error}".encode()}

    @property
    def cost(self) -> int:
        return _USUAL_COST


def _is_estimator(value: Any) -> Any:
    if value is not None and not estimator_code.can_be_fitted(type(value)):
        raise ValueError("should be an object with fit, predict and get_params, given in Python")
    return value


class Estimator(Learner):
    """A scikit-learn compatible class. One from another package needs --trust."""

    model_config = ConfigDict(serialize_by_alias=True)

    type: Literal["estimator"]
    class_name: str = Field(alias="class", description="As in sklearn.svm.SVC.")
    params: dict[str, JsonValue] = Field({}, description="A value may be {class, params} too.")
    input: Literal["scaled", "codes", "table"] | None = Field(
        None, description="scaled and one-hot, as for sgd; codes, as for trees; or the raw table."
    )
    from_python: bool = Field(False, description="Set in a run that was given an object.")
    probabilities: bool | None = Field(None, description="Whether it has predict_proba; filled in.")
    # Unfitted, and never saved. Building it here lets a worker or a thread fit it without trust.
    prototype: SkipJsonSchema[Annotated[Any, AfterValidator(_is_estimator)]] = Field(
        None, exclude=True, repr=False
    )
    # scikit-learn keeps what set_config was given for one thread only, and fits run in others.
    _settings: dict[str, Any] = PrivateAttr(default_factory=dict)

    @classmethod
    def section_for(cls, estimator: Any) -> dict[str, Any]:
        """The `model` section for an object. Its parameters are noted, for `compare` to show."""
        if isinstance(estimator, type):
            name = estimator.__name__
            raise UserError(f"model: {name} is a class. Give an object: {name}().")
        if not estimator_code.can_be_fitted(type(estimator)):
            raise UserError(
                f"model: a {type(estimator).__name__} is no estimator. Give an object with fit, "
                "predict and get_params, such as a scikit-learn pipeline."
            )
        return {
            "type": "estimator",
            "class": estimator_code.name_of(type(estimator)),
            "params": estimator_code.plain_parameters(estimator),
            "from_python": True,
            "prototype": estimator,
        }

    def with_defaults(self, task: Task) -> Self:
        from sklearn import get_config

        prototype = self.prototype
        if prototype is None and not self.from_python:
            prototype = estimator_code.build(self.class_name, self.params)
        if prototype is None:
            return self
        probabilities = task == "regression" or parts.offers(prototype, "predict_proba")
        known = self.model_copy(update={"prototype": prototype, "probabilities": probabilities})
        known._settings = get_config()
        return known._filled(input=parts.usual_input(prototype))

    def problems(self, task: Task) -> Problems:
        yield from super().problems(task)
        if self.prototype is None:
            return
        kinds = (None, "classifier" if task == "classification" else "regressor")
        if (
            not parts.offers(self.prototype, "predict")
            or parts.kind_of(self.prototype) not in kinds
        ):
            yield ("class",), f"{self.class_name} is no model for {task}. Name one, or change task."

    def describe(self) -> str:
        return self.class_name

    def for_repeat(self, repeat: int) -> Self:
        """A repeat takes its own seed, even where the parameters fix one."""
        from sklearn.base import clone

        if not repeat or self.prototype is None:
            return self
        seeds = parts.seeds_of(self.prototype)
        unseeded = clone(self.prototype).set_params(**dict.fromkeys(seeds))
        return self.model_copy(update={"prototype": unseeded})

    @property
    def gives_probabilities(self) -> bool:
        return self.probabilities is not False

    @property
    def is_randomised(self) -> bool:
        return self.prototype is None or bool(parts.seeds_of(self.prototype))

    @property
    def form(self) -> Form:
        return _FORMS[self.input or "codes"]

    def fit(self, training: Training) -> Model:
        from sklearn.base import clone
        from threadpoolctl import threadpool_limits

        if self.prototype is None:
            raise UserError(
                f"model: this {self.class_name} was given as an object in Python, which a config "
                "cannot hold. Pass it to mlassess.train again."
            )
        X = training.X
        sparse = hasattr(X, "toarray") and X.shape[0] * X.shape[1] > _DENSE_CELLS
        X, y = _as_given(X, self.prototype, sparse), training.y
        weights = training.sample_weight(balanced=bool(self.class_weight))

        def fit(prototype: Any) -> Any:
            limit = threadpool_limits(training.jobs, user_api="openmp")
            with limit, _running(prototype, "fit", self._settings):
                estimator = clone(prototype)
                unset = [name for name, seed in parts.seeds_of(estimator).items() if seed is None]
                estimator.set_params(**dict.fromkeys(unset, training.seed))
                parts.score_each_class(estimator)
                if weights is None:
                    estimator.fit(X, y)
                else:
                    parts.fit_with_weights(estimator, X, y, weights)
            parts.forget_requests(estimator)
            return estimator

        [estimator] = in_threads(fit, [self.prototype], 1)
        n_outputs, decides = max(1, training.n_classes), training.n_classes > 0
        return EstimatorModel(estimator, X.shape[1], n_outputs, sparse, decides, self._settings)

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        if _UNSAVED in files:
            raise UserError(
                "this run has its scores but no model, as skops could not save the estimator: "
                f"{files[_UNSAVED].decode(errors='replace')[:300]}. Build it of classes and "
                "functions that can be imported by name, and train again."
            )
        try:
            return EstimatorModel(**estimator_code.load(files[_FILE]))
        except UserError:
            raise
        except Exception as error:  # skops lets through whatever a class raises while it is built
            raise ValueError(f"{type(error).__name__}: {error}") from error


@contextmanager
def _running(estimator: Any, step: str, settings: dict[str, Any]) -> Iterator[None]:
    """Whatever the estimator raises is about its parameters or the data, and no bug of ours."""
    from sklearn import config_context, get_config

    known = {name: settings[name] for name in settings.keys() & get_config().keys()}
    try:
        with config_context(**known), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.simplefilter("ignore", FutureWarning)
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        message = " ".join(str(error).split()).rstrip(".")
        raise UserError(
            f"model: {type(estimator).__name__} could not {step}: {message}. Check model.params "
            "and model.input."
        ) from error


def _as_given(X: Matrix, estimator: Any, sparse: bool) -> Matrix:
    """A one-hot matrix as an array, which every estimator takes, unless it is too large."""
    if hasattr(X, "columns") and parts.selects_categories(estimator):
        return X.astype({name: "category" for name, kind in X.dtypes.items() if kind.kind == "O"})
    return X.toarray().astype(np.float64) if hasattr(X, "toarray") and not sparse else X
