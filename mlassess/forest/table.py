"""The training table as the kernels see it: small whole numbers in place of floats.

A column's *levels* are its distinct values in order, with NaN last. A cell's *code* is the position
of its value among them. A split depends only on the order of the values, so codes lose nothing.

Each cell also has a *bin* of one byte. In a *narrow* column, of at most 256 levels, that is the
code itself. In a *wide* one, a bin is a run of neighbouring codes, and the codes are kept apart.
"""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array, inlined

MOST_BINS = 256
FEATURE = np.dtype(
    [
        ("n_bins", "i4"),
        ("wide_column", "i4"),  # its place in `wide_codes`, or -1 if it is narrow
        ("first_level", "i8"),  # where its values start in `levels`
        ("missing_code", "i4"),  # the code of NaN, or -1. NaN has the last bin to itself.
        ("is_category", "?"),  # whether it may be split on a set of values
    ],
    align=True,
)


class Table(NamedTuple):
    features: Array  # (n_features,) FEATURE
    bins: Array  # uint8 (n_rows, n_features). By rows, as a node's rows lie far apart.
    cells: Array  # `bins` as one line; then, if `by_columns_from` is ever reached, `bins.T`
    by_columns_from: int  # A node of this many rows reads less memory from the copy by columns.
    wide_codes: Array  # uint32 (n_wide, n_rows)
    mixed_bins: Array  # bool (n_features, MOST_BINS): which bins hold more than one code
    levels: Array  # float32, column after column


@inlined
def layout(table: Table, n_node_rows: int) -> tuple[Array, int, int]:
    """The bins that a node reads fastest, and their steps to the next row and the next feature."""
    n_rows, n_features = table.bins.shape
    if n_node_rows < table.by_columns_from:
        return table.cells, n_features, 1
    return table.cells[table.bins.size :], 1, n_rows


@inlined
def read_codes(table: Table, feature: int, rows: Array, codes: Array) -> None:
    """Fill `codes` with those of one feature in these rows."""
    wide_column = table.features[feature]["wide_column"]
    if wide_column < 0:
        cells, row_step, feature_step = layout(table, len(rows))
        for place in range(len(rows)):
            codes[place] = cells[np.uint64(rows[place] * row_step + feature * feature_step)]
    else:
        for place in range(len(rows)):
            codes[place] = table.wide_codes[np.uint64(wide_column), rows[place]]


@inlined
def level(table: Table, feature: int, code: int) -> float:
    """The value behind a code."""
    return np.float64(table.levels[table.features[feature]["first_level"] + code])
