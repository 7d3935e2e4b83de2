"""What an estimator needs, as read from its parts: its input, seeds and weights."""

from collections.abc import Iterator
from inspect import signature
from types import ModuleType
from typing import Any

import numpy as np

from mlassess.errors import UserError

_TREE_LIBRARIES = ("sklearn.tree", "sklearn.ensemble", "xgboost", "lightgbm", "catboost")


def parts_of(estimator: Any) -> list[Any]:
    """It, and the values of its parameters at every depth."""
    return [estimator, *estimator.get_params(deep=True).values()]


def objects_in(root: Any) -> Iterator[Any]:
    """All that can be reached from `root`, fitted attributes too, once each."""
    pending, seen = [root], {}
    while pending:
        one = pending.pop()
        if id(one) in seen or isinstance(one, type | ModuleType | str | int | float):
            continue
        seen[id(one)] = one
        yield one
        if isinstance(one, dict):
            pending += one.values()
        elif isinstance(one, list | tuple | set):
            pending += one
        elif isinstance(one, np.ndarray) and one.dtype == object:
            pending += one.flat
        else:
            pending += getattr(one, "__dict__", {}).values()


def offers(estimator: Any, method: str) -> bool:
    """Whether it will have the method once fitted. Stacking shows none until it has a last step."""
    return hasattr(estimator if hasattr(estimator, "predict") else type(estimator), method)


def kind_of(estimator: Any) -> str | None:
    """classifier, regressor, clusterer and so on, if it says."""
    has_tags = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    return estimator.__sklearn_tags__().estimator_type if has_tags else None


def seeds_of(estimator: Any) -> dict[str, Any]:
    parameters = estimator.get_params(deep=True)
    return {name: seed for name, seed in parameters.items() if name.endswith("random_state")}


def usual_input(estimator: Any) -> str:
    """A pipeline that picks or encodes columns wants them raw; trees need no scaling."""
    parts = parts_of(estimator)
    names = [type(part).__name__ for part in parts if hasattr(part, "transform")]
    if any(name.endswith(("ColumnTransformer", "Encoder", "Vectorizer")) for name in names):
        return "table"
    if any(_names_columns(getattr(part, "categorical_features", None)) for part in parts):
        return "table"
    models = [part for part in parts if offers(part, "predict") and not hasattr(part, "steps")]
    all_trees = all(type(model).__module__.startswith(_TREE_LIBRARIES) for model in models)
    return "codes" if all_trees else "scaled"


def _names_columns(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(isinstance(item, str) for item in value)


def selects_categories(estimator: Any) -> bool:
    """Whether it picks columns by pandas's category type, and so would pass over plain text."""
    picks = [step[2] for part in parts_of(estimator) for step in getattr(part, "transformers", ())]
    kinds = str([vars(pick) for pick in picks if hasattr(pick, "dtype_include")]).lower()
    return "categor" in kinds and "object" not in kinds


def _wrapped(estimator: Any) -> Iterator[Any]:
    """It, then the one that it wraps or ends in, and so on."""
    while estimator is not None:
        yield estimator
        steps = getattr(estimator, "steps", None)
        estimator = steps[-1][1] if steps else getattr(estimator, "estimator", None)


def score_each_class(estimator: Any) -> None:
    """Make an SVC score each class, and not each pair of them. Its predictions stay the same."""
    for part in _wrapped(estimator):
        if offers(part, "predict_proba"):
            return
        if hasattr(part, "decision_function_shape"):
            part.set_params(decision_function_shape="ovr")


def fit_with_weights(estimator: Any, X: Any, y: Any, weights: Any) -> None:
    """The weights reach every model in it, and no transformer."""
    from sklearn import config_context, get_config

    last, prefix = estimator, ""
    while steps := getattr(last, "steps", None):
        name, last = steps[-1]
        prefix += f"{name}__"
    if get_config()["enable_metadata_routing"]:  # the user has said where they go
        estimator.fit(X, y, sample_weight=weights)
    elif _takes_weights(last) or not _can_route(last):
        estimator.fit(X, y, **{f"{prefix}sample_weight": weights})
    else:
        with config_context(enable_metadata_routing=True):
            _request_weights(estimator)
            estimator.fit(X, y, sample_weight=weights)


def forget_requests(estimator: Any) -> None:
    """Only a fit needs them, and skops cannot save their reference to their owner."""
    for one in objects_in(estimator):
        if "_metadata_request" in getattr(one, "__dict__", ()):
            del one._metadata_request


def _takes_weights(estimator: Any, method: str = "fit") -> bool:
    function = getattr(estimator, method, None)
    return function is not None and "sample_weight" in signature(function).parameters


def _can_route(estimator: Any) -> bool:
    """Whether scikit-learn's routing reaches its models. Refuses one that takes no weights."""
    models = [part for part in parts_of(estimator) if offers(part, "predict")]
    for model in models:
        wraps_another = any(offers(part, "predict") for part in parts_of(model)[1:])
        if not (wraps_another or _takes_weights(model)):
            raise UserError(
                f"model: {type(model).__name__} takes no sample_weight. Remove dataset.weight and "
                "model.class_weight, or choose another class."
            )
    try:
        for model in models:
            model.get_metadata_routing()
    except (NotImplementedError, AttributeError):  # AdaBoost, or a class of another package
        return False
    return True


def _request_weights(estimator: Any) -> None:
    for part in parts_of(estimator):
        for method in ("fit", "score"):
            if hasattr(part, f"set_{method}_request") and _takes_weights(part, method):
                getattr(part, f"set_{method}_request")(sample_weight=offers(part, "predict"))
        if getattr(part, "scoring", None):
            part.scoring = _weighted_scoring(part.scoring)


def _weighted_scoring(scoring: Any) -> Any:
    from sklearn.metrics import get_scorer

    if isinstance(scoring, list | tuple | set):
        return {name: _weighted_scoring(name) for name in scoring}
    if isinstance(scoring, dict):
        return {name: _weighted_scoring(one) for name, one in scoring.items()}
    scorer = get_scorer(scoring)
    is_routed = hasattr(scorer, "set_score_request")
    return scorer.set_score_request(sample_weight=True) if is_routed else scorer
