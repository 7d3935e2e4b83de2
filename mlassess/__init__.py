"""Run machine-learning experiments from a YAML file and get answers you can trust.

These names and the two estimators of `mlassess.forest` are public. Nothing else is.
"""

from typing import TYPE_CHECKING, Any

from mlassess.errors import UserError

if TYPE_CHECKING:
    from mlassess.api import Run, compare, load_run, train

__version__ = "0.3.0"
__all__ = ["Run", "UserError", "compare", "load_run", "train"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that the command line and the build pay for none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'mlassess' has no attribute {name!r}")
    from mlassess import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
