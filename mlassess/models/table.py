"""Which function fits each type of model, and which class reads it back."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from mlassess.config.model import ModelConfig, bagging_of
from mlassess.models.bagging import fit_bagged
from mlassess.models.base import Fitted, Model, Training

# Module, fitting function and model class. Named, not imported, so that a run pays for the
# start-up of its own model's libraries only.
_ADAPTERS = {
    "sgd": ("linear", "fit_sgd", "LinearModel"),
    "tree": ("trees", "fit_tree", "TreeModel"),
    "random_forest": ("trees", "fit_library_forest", "TreeModel"),
    "extra_trees": ("trees", "fit_library_forest", "TreeModel"),
    "scratch_forest": ("trees", "fit_scratch_forest", "TreeModel"),
    "gradient_boosting": ("boosting", "fit_boosting", "BoostedModel"),
}


MODEL_TYPES = frozenset(_ADAPTERS)


def _adapter(model_type: str) -> tuple[Callable[[Any, Training], Fitted], type[Model]]:
    module_name, function, model_class = _ADAPTERS[model_type]
    module = import_module(f"mlassess.models.{module_name}")
    return getattr(module, function), getattr(module, model_class)


def fit_model(config: ModelConfig, training: Training) -> Fitted:
    fit = partial(_adapter(config.type)[0], config)
    bagging = bagging_of(config)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Maximum number of iteration")  # a finding says it
        warnings.filterwarnings("ignore", "The number of unique classes")
        return fit_bagged(bagging, fit, training) if bagging else fit(training)


def load_model(model_type: str, files: dict[str, bytes]) -> Model:
    """Raises ValueError if the files are not a sound model of that type."""
    return _adapter(model_type)[1].from_files(files)
