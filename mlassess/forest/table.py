"""The training table as the kernels see it: small whole numbers in place of floats.

A column's *levels* are its distinct values in order, with NaN last. A cell's *code* is the position
of its value among them. A split depends only on the order of the values, so codes lose nothing.

Each cell also has a *bin* of one byte. In a *narrow* column, of at most 256 levels, that is the
code itself. In a *wide* one, a bin is a run of neighbouring codes, and the codes are kept apart.
A *band* is a run of neighbouring bins; a column has N_BANDS at most.
"""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array, inlined
from mlassess.forest.machine import prefetch

MOST_BINS = 256
N_BANDS = 32
_ROWS_AHEAD = 8
FEATURE = np.dtype(
    [
        ("n_bins", "i4"),
        ("wide_column", "i4"),  # its place in `wide_codes`, or -1 if it is narrow
        ("first_level", "i8"),  # where its values start in `levels`
        ("mixed_bands", "u8"),  # a bit for each band that holds more than one code
        ("missing_code", "i4"),  # the code of NaN, or -1. NaN has the last bin to itself.
        ("is_category", "?"),  # whether it may be split on a set of values
    ],
    align=True,
)


class CodedTable(NamedTuple):
    features: Array  # (n_features,) FEATURE
    bins: Array  # uint8 (n_rows, n_features). By rows, as a node's rows lie far apart.
    cells: Array  # `bins` as one line; then, if `by_columns_from` is ever reached, `bins.T`
    by_columns_from: int  # A node of this many rows reads less memory from the copy by columns.
    wide_codes: Array  # uint32 (n_rows, n_wide)
    mixed_bins: Array  # bool (n_features, MOST_BINS): which bins hold more than one code
    band_of: Array  # uint8 (n_features, MOST_BINS): each bin's band
    levels: Array  # float32, column after column


@inlined
def layout(table: CodedTable, n_node_rows: int) -> tuple[Array, int, int]:
    """The bins that a node reads fastest, and their steps to the next row and the next feature."""
    n_rows, n_features = table.bins.shape
    if n_node_rows < table.by_columns_from:
        return table.cells, n_features, 1
    return table.cells[table.bins.size :], 1, n_rows


@inlined
def prefetch_row(table: CodedTable, rows: Array, place: int) -> None:
    """Ask for the bins of a later row than `rows[place]`, as they are stored by rows."""
    width = table.bins.shape[1]
    start = rows[np.uint64(min(place + _ROWS_AHEAD, len(rows) - 1))] * width
    for line in range(0, width - 1, 64):
        prefetch(table.cells, start + line)
    prefetch(table.cells, start + width - 1)


@inlined
def read_codes(table: CodedTable, feature: int, rows: Array, codes: Array) -> None:
    """Fill `codes` with those of one feature in these rows."""
    wide_column = table.features[feature]["wide_column"]
    if wide_column < 0:
        cells, row_step, feature_step = layout(table, len(rows))
        for place in range(len(rows)):
            codes[place] = cells[np.uint64(rows[place] * row_step + feature * feature_step)]
    else:
        for place in range(len(rows)):
            codes[place] = table.wide_codes[rows[place], np.uint64(wide_column)]


@inlined
def level(table: CodedTable, feature: int, code: int) -> float:
    """The value behind a code."""
    return np.float64(table.levels[table.features[feature]["first_level"] + code])
