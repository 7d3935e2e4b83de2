"""Columns to a numeric matrix: fitted on training rows only, saved as plain data."""
