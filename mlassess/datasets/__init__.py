"""Named data sets, and a table with its roles, joined tables and derived columns."""
