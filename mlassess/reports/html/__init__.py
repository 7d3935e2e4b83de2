"""Self-contained pages and their figures, made from saved runs alone.

The modules that draw are imported when first asked for, as a notebook's summary needs none.
"""

import importlib
import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from mlassess.reports.html.summary import run_summary_html

if TYPE_CHECKING:
    from mlassess.reports.html.comparison import comparison_page
    from mlassess.reports.html.run import run_figures, run_page
    from mlassess.reports.html.sweep import sweep_page

__all__ = ["comparison_page", "run_figures", "run_page", "run_summary_html", "sweep_page"]

_DRAWING = {
    "comparison_page": "comparison",
    "run_figures": "run",
    "run_page": "run",
    "sweep_page": "sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _DRAWING:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    _import_matplotlib()
    return getattr(importlib.import_module(f"{__name__}.{_DRAWING[name]}"), name)


def _import_matplotlib() -> None:
    """Jupyter sets MPLBACKEND to a backend that a command's own environment may lack.

    matplotlib would then fail to import, though figures that are only saved need no backend.
    """
    if "matplotlib" in sys.modules or not (backend := os.environ.get("MPLBACKEND")):
        return
    del os.environ["MPLBACKEND"]
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):  # the user's own plots in this process still get it
        matplotlib.rcParams["backend"] = backend
