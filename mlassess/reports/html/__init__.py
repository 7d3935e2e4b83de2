"""Self-contained pages and their figures, made from saved runs alone."""

from mlassess.reports.html.comparison import comparison_page
from mlassess.reports.html.run import run_figures, run_page
from mlassess.reports.html.sweep import sweep_page

__all__ = ["comparison_page", "run_figures", "run_page", "sweep_page"]
