"""Turning a table of floats into codes and bins. This is the only sorting of rows in a fit."""

import math
from collections.abc import Collection

import numpy as np

from mlassess.forest.compiling import Array, int64, kernel
from mlassess.forest.table import FEATURE, MOST_BINS, Table
from mlassess.forest.threads import map_in_threads

WIDE_BINS = 64  # of about equal numbers of rows, in a wide column

# A second copy of the bins, by columns, is worth its memory if few of a long row's bins are read.
_SHORT_ROW, _SELDOM_DRAWN = 128, 8
_STRIP = 64  # rows that stay in the cache from one column to the next
_TRANSPOSED_ROWS = 448  # likewise, for numpy, which needs longer lines
_HASH_BITS = 11


def code_table(X: Array, categorical: Collection[int], n_jobs: int, n_drawn: int) -> Table:
    """Code X, float32 (n_rows, n_features), for nodes that each read `n_drawn` of its features."""
    n_rows, n_features = X.shape
    # By rows, a node reads all of each of its rows; by columns, all of each drawn column.
    pays = n_features >= _SELDOM_DRAWN * n_drawn and n_features > _SHORT_ROW
    by_columns_from = n_rows * n_drawn // n_features if pays else n_rows + 1
    cells = np.empty(X.size * (2 if pays else 1), np.uint8)
    bins = cells[: X.size].reshape(X.shape)
    narrow = _code_narrow_columns(X, bins, n_jobs)
    wide = [feature for feature in range(n_features) if feature not in narrow]

    room = np.full(n_features, min(MOST_BINS, n_rows))
    room[wide] = n_rows
    table = Table(
        features=np.empty(n_features, FEATURE),
        bins=bins,
        cells=cells,
        by_columns_from=by_columns_from,
        wide_codes=np.empty((len(wide), n_rows), np.uint32),
        mixed_bins=np.zeros((n_features, MOST_BINS), np.bool_),
        levels=np.empty(room.sum(), np.float32),
    )
    first_levels = np.cumsum(room) - room

    def describe(feature: int, levels: Array, n_bins: int, wide_column: int) -> None:
        if np.isinf(levels).any():
            raise ValueError("X holds infinity, or a value too large for float32")
        first = first_levels[feature]
        table.levels[first : first + len(levels)] = levels
        missing_code = len(levels) - 1 if np.isnan(levels[-1]) else -1
        is_category = feature in categorical and wide_column < 0 and _fit_in_a_set(levels)
        table.features[feature] = n_bins, wide_column, first, missing_code, is_category

    def code_wide_column(index: int) -> None:
        feature, codes = wide[index], table.wide_codes[index]
        levels, rows_up_to = _rank(X[:, feature], codes)
        bin_of_code = _group_into_bins(rows_up_to, bool(np.isnan(levels[-1])))
        bins[:, feature] = bin_of_code[codes]
        table.mixed_bins[feature] = np.bincount(bin_of_code, minlength=MOST_BINS) > 1
        describe(feature, levels, int(bin_of_code[-1]) + 1, index)

    for feature, levels in narrow.items():
        describe(feature, levels, len(levels), -1)
    map_in_threads(code_wide_column, range(len(wide)), n_jobs)
    if pays:
        _transpose(bins, cells[X.size :].reshape(n_features, n_rows), n_jobs)
    return table


def _transpose(bins: Array, columns: Array, n_jobs: int) -> None:
    def copy(start: int) -> None:
        columns[:, start : start + _TRANSPOSED_ROWS] = bins[start : start + _TRANSPOSED_ROWS].T

    map_in_threads(copy, range(0, len(bins), _TRANSPOSED_ROWS), n_jobs)


def _fit_in_a_set(levels: Array) -> bool:
    """A set has a bit for each whole number below 256. Two levels can be split in one way only."""
    return len(levels) > 2 and bool(np.isin(levels[~np.isnan(levels)], range(MOST_BINS)).all())


def _code_narrow_columns(X: Array, bins: Array, n_jobs: int) -> dict[int, Array]:
    """Fill in the narrow columns and return their levels. Only distinct values are sorted."""
    n_rows, n_features = X.shape
    # One kernel serves both memory orders, so that X is not copied.
    by_columns = X.flags.f_contiguous
    patterns = X.ravel("F" if by_columns else "C").view(np.uint32)
    steps = (1, n_rows) if by_columns else (n_features, 1)
    seen = np.empty((n_features, MOST_BINS), np.uint32)
    n_seen = np.zeros(n_features, np.int64)
    width = min(64, math.ceil(n_features / n_jobs))

    def number_columns(first: int) -> None:
        slots = np.zeros((min(width, n_features - first), 2**_HASH_BITS), np.uint16)
        number_values(patterns, steps, first, slots, seen, n_seen, bins)

    map_in_threads(number_columns, range(0, n_features, width), n_jobs)
    levels, code_of = {}, np.zeros((n_features, MOST_BINS), np.uint8)
    for feature in np.flatnonzero(n_seen <= MOST_BINS).tolist():
        # This also merges the bit patterns that mean one value: 0 and -0, and all NaNs.
        values = seen[feature, : n_seen[feature]].view(np.float32)
        levels[feature], code_of[feature, : len(values)] = np.unique(values, return_inverse=True)
    map_in_threads(lambda rows: renumber(rows, code_of), np.array_split(bins, n_jobs), n_jobs)
    return levels


@kernel
def number_values(
    patterns: Array,
    steps: tuple[int, int],
    first: int,
    slots: Array,
    seen: Array,
    n_seen: Array,
    numbers: Array,
) -> None:
    """Number the bit patterns in some columns, from `first` on, in the order that they appear.

    Each column has a hash table in `slots`, of 1 + the pattern's place in `seen`. A column is given
    up once its `n_seen` is above MOST_BINS.
    """
    for start in range(0, len(numbers), _STRIP):
        for feature in range(first, first + len(slots)):
            if n_seen[feature] > MOST_BINS:
                continue
            own_slots, own_seen = slots[feature - first], seen[feature]
            for row in range(start, min(start + _STRIP, len(numbers))):
                pattern = patterns[np.uint64(row * steps[0] + feature * steps[1])]
                slot = (int64(pattern) * 0x61C88647 & 0xFFFFFFFF) >> (32 - _HASH_BITS)
                number = int64(own_slots[slot]) - 1
                while number >= 0 and own_seen[number] != pattern:
                    slot = (slot + 1) & (2**_HASH_BITS - 1)
                    number = int64(own_slots[slot]) - 1
                if number < 0:
                    number = n_seen[feature]
                    n_seen[feature] += 1
                    if number == MOST_BINS:
                        break
                    own_seen[number], own_slots[slot] = pattern, number + 1
                numbers[np.uint64(row), np.uint64(feature)] = number


@kernel
def renumber(numbers: Array, code_of: Array) -> None:
    for row in range(len(numbers)):
        for feature in range(len(code_of)):
            numbers[row, feature] = code_of[feature, numbers[row, feature]]


def _rank(column: Array, codes: Array) -> tuple[Array, Array]:
    """Fill `codes`. Returns the levels, and for each the number of rows at or below it."""
    values = column + np.float32(0)  # a contiguous copy, in which -0 has become 0
    values[np.isnan(values)] = np.nan  # NaN has many bit patterns; this one sorts last
    # Sorting pairs of (row, value) as one integer is several times faster than np.argsort. A
    # float's bits sort as it does, once those of a negative one are flipped.
    pairs = np.empty((len(values), 2), "<i4")
    rows, bits = pairs.T
    rows[:], bits[:] = np.arange(len(values), dtype=np.int32), values.view(np.int32)
    bits[values < 0] ^= 0x7FFFFFFF
    pairs.view("<i8").sort(axis=0)

    ends_level = np.append(bits[:-1] != bits[1:], True)
    codes[rows] = np.cumsum(ends_level, dtype=np.uint32) - ends_level
    return values[rows[ends_level]], np.arange(1, len(values) + 1, dtype=np.int32)[ends_level]


def _group_into_bins(rows_up_to: Array, has_missing: bool) -> Array:
    """Each level's bin. NaN, and any level that would fill a bin, has one to itself."""
    per_bin = math.ceil(rows_up_to[-1] / WIDE_BINS)
    ends_bin = np.diff(rows_up_to // per_bin, prepend=np.int32(0)) > 0
    alone = np.diff(rows_up_to, prepend=np.int32(0)) >= per_bin
    alone[-1] |= has_missing
    return np.cumsum(np.append(False, ends_bin[:-1] | alone[1:]), dtype=np.uint8)
