"""Until the workflow imports these from recipes.py."""

from mlassess.features.recipes import Encoded, fit_features

__all__ = ["Encoded", "fit_features"]
