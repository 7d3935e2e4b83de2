"""Which function fits each type of model, and which class reads it back."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from mlassess.config.model import ModelConfig, bagging_of
from mlassess.models.bagging import fit_bagged
from mlassess.models.base import Fitted, Model, Training
from mlassess.progress import Progress


class _Adapter(NamedTuple):
    """Names, not imports, so that a run pays for the start-up of its own model's libraries only."""

    module: str
    fit: str
    model_class: str
    library: str

    def find(self, name: str) -> Any:
        return getattr(import_module(f"mlassess.models.{self.module}"), name)


_ADAPTERS = {
    "sgd": _Adapter("linear", "fit_sgd", "LinearModel", "sklearn.linear_model"),
    "tree": _Adapter("trees", "fit_tree", "TreeModel", "sklearn.tree"),
    "random_forest": _Adapter("trees", "fit_library_forest", "TreeModel", "sklearn.ensemble"),
    "extra_trees": _Adapter("trees", "fit_library_forest", "TreeModel", "sklearn.ensemble"),
    "scratch_forest": _Adapter("trees", "fit_scratch_forest", "TreeModel", "numba"),
    "gradient_boosting": _Adapter("boosting", "fit_boosting", "BoostedModel", "lightgbm"),
}
MODEL_TYPES = frozenset(_ADAPTERS)


def start_up(config: ModelConfig, progress: Progress) -> float:
    """Load the model's code, so that fitting times compare. Gives the seconds spent compiling."""
    adapter = _ADAPTERS[config.type]
    import_module(adapter.library)
    adapter.find(adapter.fit)
    if config.type != "scratch_forest":
        return 0.0
    return float(adapter.find("compile_scratch_forest")(progress))


def fit_model(config: ModelConfig, training: Training) -> Fitted:
    adapter = _ADAPTERS[config.type]
    fit: Callable[[Training], Fitted] = partial(adapter.find(adapter.fit), config)
    bagging = bagging_of(config)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Maximum number of iteration")  # a finding says it
        warnings.filterwarnings("ignore", "The number of unique classes")
        warnings.filterwarnings("ignore", "Using the fractional value max_samples")
        return fit_bagged(bagging, fit, training) if bagging else fit(training)


def load_model(model_type: str, files: dict[str, bytes]) -> Model:
    """Raises ValueError if the files are not a sound model of that type."""
    adapter = _ADAPTERS[model_type]
    model: Model = adapter.find(adapter.model_class).from_files(files)
    return model
