"""The formulas that mlassess/metrics.py names, one file for each kind of input."""
