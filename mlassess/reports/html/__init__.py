"""Self-contained pages and their figures, made from saved runs alone."""

from mlassess.reports.html.summary import run_summary_html

__all__ = ["run_summary_html"]
