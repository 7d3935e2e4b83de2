"""A random forest written from scratch; docs/forest.md explains how it works.

To read it, follow a fit: `fitting`, `coding`, `sampling`, `grower`, `search`, `ranking`,
`squared_error` or `gini`, and `partition`. `trees` holds the result and `predictor` walks it.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlassess.forest.estimators import ForestClassifier, ForestRegressor

__all__ = ["ForestClassifier", "ForestRegressor"]


def __getattr__(name: str) -> Any:
    # The estimators import scikit-learn, which takes longer than fitting a small forest.
    if name in __all__:
        from mlassess.forest import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
