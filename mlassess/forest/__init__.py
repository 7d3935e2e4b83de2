"""A random forest written from scratch; docs/forest.md explains how it works.

Read `basic` first: it is a whole forest in plain NumPy. For the fast one, follow a fit: `ensemble`,
`table`, `sampling`, `grower`, `problem` and `search`. A small node's cut comes from `small_node`; a
larger one's from `screening` or `gini_screening`, `ranking` and `squared_error` or `gini`.
`partition` carries it out. `trees` holds the result and `predictor` walks it. `compiling`,
`compiler`, `intrinsics` and `processor` only turn the kernels into machine code.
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
