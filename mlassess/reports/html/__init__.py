"""Self-contained pages and their figures, made from saved runs alone."""

from typing import Any

from mlassess.reports.html.summary import run_summary_html

__all__ = ["run_summary_html"]


def comparison_page(*arguments: Any) -> str:
    """Until cli/compare.py imports it from its own module."""
    from mlassess.reports.html import comparison

    return comparison.comparison_page(*arguments)
