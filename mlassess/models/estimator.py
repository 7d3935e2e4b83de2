"""Any estimator with scikit-learn's interface: a class named in the config, or an object."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, JsonValue
from pydantic.json_schema import SkipJsonSchema

from mlassess.config.model import Problems
from mlassess.errors import UserError
from mlassess.metrics import Task
from mlassess.models import estimator_code
from mlassess.models.base import Learner, Matrix, Model, Outputs, Training
from mlassess.models.linear import MARGIN, linked
from mlassess.threads import in_threads

_FILE, _UNSAVED = "model.skops", "model.unsaved.txt"
_TREE_LIBRARIES = ("sklearn.tree", "sklearn.ensemble", "xgboost", "lightgbm", "catboost")
_DENSE_CELLS = 50_000_000  # a larger one-hot matrix stays sparse
_USUAL_COST = 100


class EstimatorModel(Model):
    def __init__(self, estimator: Any, n_features: int, n_outputs: int, sparse: bool) -> None:
        """`sparse` says whether it was fitted on a sparse matrix."""
        self.estimator, self.sparse = estimator, sparse
        self.n_features, self.n_outputs = n_features, n_outputs

    def each_member(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        estimator, X = self.estimator, _as_given(X, self.estimator, self.sparse)
        with _as_bad_input(estimator, "predict"):
            if not hasattr(estimator, "classes_"):
                outputs = estimator.predict(X)
            elif hasattr(estimator, "predict_proba"):
                outputs = estimator.predict_proba(X)
            elif hasattr(estimator, "decision_function"):
                outputs = linked(estimator.decision_function(X).reshape(X.shape[0], -1), MARGIN)
            else:
                outputs = np.eye(self.n_outputs)[estimator.predict(X)]
            outputs = np.asarray(outputs, np.float64).reshape(X.shape[0], self.n_outputs)
            if not np.isfinite(outputs).all():
                raise ValueError("it gave predictions that are no finite numbers")
        yield outputs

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

    @classmethod
    def section_for(cls, estimator: Any) -> dict[str, Any]:
        """The `model` section for an object. Its parameters are noted, for `compare` to show."""
        try:
            _is_estimator(estimator)
        except ValueError:
            if isinstance(estimator, type):
                name = estimator.__name__
                raise UserError(f"model: {name} is a class. Give an object: {name}().") from None
            raise UserError(
                f"model: a {type(estimator).__name__} is no estimator. Give an object with fit, "
                "predict and get_params, such as a scikit-learn pipeline."
            ) from None
        return {
            "type": "estimator",
            "class": estimator_code.name_of(type(estimator)),
            "params": estimator_code.plain_parameters(estimator),
            "from_python": True,
            "prototype": estimator,
        }

    def with_defaults(self, task: Task) -> Self:
        prototype = self.prototype
        if prototype is None and not self.from_python:
            prototype = estimator_code.build(self.class_name, self.params)
        if prototype is None:
            return self
        probabilities = task == "regression" or hasattr(prototype, "predict_proba")
        known = self.model_copy(update={"prototype": prototype, "probabilities": probabilities})
        return known._filled(input=_usual_input(prototype))

    def problems(self, task: Task) -> Problems:
        from sklearn.base import is_classifier, is_regressor

        yield from super().problems(task)
        if self.prototype is None:
            return
        of_other_task = is_regressor if task == "classification" else is_classifier
        has_tags = hasattr(self.prototype, "__sklearn_tags__")
        if not hasattr(self.prototype, "predict") or (has_tags and of_other_task(self.prototype)):
            yield ("class",), f"{self.class_name} is no model for {task}. Name one, or change task."

    def describe(self) -> str:
        return self.class_name

    def for_repeat(self, repeat: int) -> Self:
        """A repeat takes its own seed, even where the parameters fix one."""
        from sklearn.base import clone

        if not repeat or self.prototype is None:
            return self
        unseeded = clone(self.prototype).set_params(**dict.fromkeys(_seeds(self.prototype)))
        return self.model_copy(update={"prototype": unseeded})

    @property
    def gives_probabilities(self) -> bool:
        return self.probabilities is not False

    @property
    def is_randomised(self) -> bool:
        return self.prototype is None or bool(_seeds(self.prototype))

    @property
    def is_linear(self) -> bool:
        return self.input == "scaled"

    @property
    def wants_table(self) -> bool:
        return self.input == "table"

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
        with _as_bad_input(self.prototype, "fit"):
            estimator = clone(self.prototype)
            unset = [name for name, seed in _seeds(estimator).items() if seed is None]
            estimator.set_params(**dict.fromkeys(unset, training.seed))
            weights = training.sample_weight(balanced=bool(self.class_weight))
            extra = {} if weights is None else {_weight_argument(estimator): weights}

            def fit(X: Matrix) -> None:
                with threadpool_limits(training.jobs, user_api="openmp"):
                    estimator.fit(X, training.y, **extra)

            list(in_threads(fit, [_as_given(X, estimator, sparse)], 1))
        return EstimatorModel(estimator, X.shape[1], max(1, training.n_classes), sparse)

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
def _as_bad_input(estimator: Any, step: str) -> Iterator[None]:
    """Whatever the estimator raises is about its parameters or the data, and no bug of ours."""
    try:
        with warnings.catch_warnings():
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
    if hasattr(X, "columns") and _selects_categories(estimator):
        return X.astype({name: "category" for name, kind in X.dtypes.items() if kind.kind == "O"})
    return X.toarray().astype(np.float64) if hasattr(X, "toarray") and not sparse else X


def _selects_categories(estimator: Any) -> bool:
    """Whether it picks columns by pandas's category type, and so would pass over plain text."""
    parts = [estimator, *estimator.get_params(deep=True).values()]
    picks = [step[2] for part in parts for step in getattr(part, "transformers", ())]
    kinds = str([vars(pick) for pick in picks if hasattr(pick, "dtype_include")]).lower()
    return "categor" in kinds and "object" not in kinds


def _seeds(estimator: Any) -> dict[str, Any]:
    parameters = estimator.get_params(deep=True)
    return {name: seed for name, seed in parameters.items() if name.endswith("random_state")}


def _weight_argument(estimator: Any) -> str:
    from sklearn.utils.validation import has_fit_parameter

    if steps := getattr(estimator, "steps", None):
        name, last = steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise UserError(
            f"model: {type(estimator).__name__} takes no sample_weight. Remove dataset.weight and "
            "model.class_weight, or choose another class."
        )
    return "sample_weight"


def _names_columns(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(item, str) for item in value)


def _usual_input(estimator: Any) -> str:
    """A pipeline that picks or encodes columns wants them raw; trees need no scaling."""
    parts = [estimator, *estimator.get_params(deep=True).values()]
    names = [type(part).__name__ for part in parts if hasattr(part, "transform")]
    if any(name.endswith(("ColumnTransformer", "Encoder", "Vectorizer")) for name in names):
        return "table"
    if any(_names_columns(getattr(part, "categorical_features", None)) for part in parts):
        return "table"
    models = [part for part in parts if hasattr(part, "predict") and not hasattr(part, "steps")]
    all_trees = all(type(model).__module__.startswith(_TREE_LIBRARIES) for model in models)
    return "codes" if all_trees else "scaled"
