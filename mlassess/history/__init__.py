"""Joins, summaries and lags: all that one row may know at its own time."""
