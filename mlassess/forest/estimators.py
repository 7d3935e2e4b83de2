"""The forest as scikit-learn estimators."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_array, check_random_state, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mlassess.forest.compiling import Array
from mlassess.forest.ensemble import ForestSettings, checked_weights, fit_forest

_TABLE = {"dtype": np.float32, "ensure_all_finite": "allow-nan"}


def _announce_compilation() -> None:
    # A warning is the lowest level that reaches stderr where logging is not set up.
    logging.getLogger("mlassess.forest").warning("Compiling the forest for its first use...")


@dataclass(eq=False, repr=False)  # scikit-learn gives the repr, and needs to hash it
class _Forest(BaseEstimator):  # type: ignore[misc]
    n_estimators: int = 100
    _: KW_ONLY
    max_depth: int | None = None
    min_samples_leaf: int | float = 1
    min_samples_split: int | float = 2
    max_features: int | float | str | None = 1.0
    splitter: str = "best"
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool = False
    categorical_features: Sequence[int] | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Array, y: Array, n_classes: int, weights: Array | None) -> Array | None:
        """Returns the out-of-bag predictions (n_rows, n_outputs), if they were asked for."""
        names = [setting.name for setting in fields(ForestSettings)]
        settings = ForestSettings(**{name: getattr(self, name) for name in names})
        if self.oob_score and not settings.bootstrap:
            raise ValueError("oob_score needs bootstrap=True")
        for name in ("oob_score_", "oob_prediction_", "oob_decision_function_"):
            if hasattr(self, name):  # from an earlier fit
                delattr(self, name)
        fitted = fit_forest(
            X,
            y,
            settings,
            n_classes=n_classes,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            n_jobs=effective_n_jobs(self.n_jobs),
            sample_weight=weights,
            categorical=() if self.categorical_features is None else self.categorical_features,
            on_compile=_announce_compilation,
        )
        self.trees_ = fitted.trees
        self.feature_importances_ = fitted.importances
        if not self.oob_score or fitted.in_bag is None:
            return None
        _, oob = fitted.trees.predict_with_oob(X, fitted.in_bag, effective_n_jobs(self.n_jobs))
        if np.isnan(oob).all():
            raise ValueError("every tree drew every row, so there is no out-of-bag score")
        return oob

    def _table(self, X: ArrayLike) -> tuple[Array, int]:
        """The arguments for `Trees.predict`."""
        check_is_fitted(self, "trees_")
        return validate_data(self, X, reset=False, **_TABLE), effective_n_jobs(self.n_jobs)


class ForestRegressor(RegressorMixin, _Forest):  # type: ignore[misc]
    """A random forest that minimises squared error, with `RandomForestRegressor`'s parameters.

    `splitter="random"` grows extremely randomised trees, and the columns whose indices are in
    `categorical_features` may be split on sets of their values. X may hold NaN. After `fit` there
    are `trees_`, `feature_importances_` and, with `oob_score`, `oob_score_` (R²) and
    `oob_prediction_`, which is NaN for a row that every tree drew.
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, target = validate_data(self, X, y, y_numeric=True, **_TABLE)
        weights = _as_weights(sample_weight, len(target))
        oob = self._fit(table, target, 0, weights)
        if oob is not None:
            self.oob_prediction_ = oob[:, 0]
            self.oob_score_ = _oob_score(r2_score, target, oob[:, 0], oob, weights)
        return self

    def predict(self, X: ArrayLike) -> Array:
        arguments = self._table(X)
        return self.trees_.predict(*arguments)[:, 0]

    def predict_per_tree(self, X: ArrayLike) -> Array:
        """Each tree's prediction, (n_estimators, n_rows)."""
        arguments = self._table(X)
        return self.trees_.predict_per_tree(*arguments)[:, :, 0]


@dataclass(eq=False, repr=False)
class ForestClassifier(ClassifierMixin, _Forest):  # type: ignore[misc]
    """A random forest that minimises Gini impurity, with `RandomForestClassifier`'s parameters.

    `splitter`, `categorical_features` and NaN are as in `ForestRegressor`, and `class_weight` is a
    dict or "balanced". After `fit` there are `trees_`, `classes_`, `feature_importances_` and, with
    `oob_score`, `oob_score_` (accuracy) and `oob_decision_function_`, which is NaN for a row that
    every tree drew.
    """

    max_features: int | float | str | None = field(default="sqrt", kw_only=True)
    class_weight: dict[Any, float] | str | None = field(default=None, kw_only=True)

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        table, labels = validate_data(self, X, y, **_TABLE)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        weights = row_weights = _as_weights(sample_weight, len(codes))
        if self.class_weight == "balanced":
            weights = np.ones(len(codes)) if weights is None else weights
            totals = np.bincount(codes, weights)
            weights = weights / np.where(totals > 0, totals, 1)[codes]
        elif self.class_weight is not None:
            by_class = compute_sample_weight(self.class_weight, labels)
            weights = by_class if weights is None else weights * by_class
        oob = self._fit(table, codes, len(self.classes_), weights)
        if oob is not None:
            self.oob_decision_function_ = oob
            likeliest = oob.argmax(axis=1)
            self.oob_score_ = _oob_score(accuracy_score, codes, likeliest, oob, row_weights)
        return self

    def predict(self, X: ArrayLike) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def predict_proba(self, X: ArrayLike) -> Array:
        """The trees' mean probabilities, (n_rows, n_classes) in the order of `classes_`."""
        arguments = self._table(X)
        return self.trees_.predict(*arguments)

    def predict_per_tree(self, X: ArrayLike) -> Array:
        """Each tree's probabilities, (n_estimators, n_rows, n_classes)."""
        arguments = self._table(X)
        return self.trees_.predict_per_tree(*arguments)


def _oob_score(
    metric: Callable[..., float], truth: Array, predicted: Array, oob: Array, weights: Array | None
) -> float:
    """The metric over the rows that some tree left out, with their weights but not the classes'."""
    scored = ~np.isnan(oob[:, 0])
    scored_weights = None if weights is None else weights[scored]
    return metric(truth[scored], predicted[scored], sample_weight=scored_weights)


def _as_weights(sample_weight: ArrayLike | None, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    return checked_weights(weights, n_rows)
