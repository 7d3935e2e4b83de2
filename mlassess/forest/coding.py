"""Turning a table of floats into codes and bins. This is the only sorting of rows in a fit."""

import math
from collections.abc import Collection

import numpy as np

from mlassess.forest.compiling import Array, inlined, int64, kernel
from mlassess.forest.table import FEATURE, MOST_BINS, N_BANDS, CodedTable
from mlassess.forest.threads import run_all

WIDE_BINS = 64  # of about equal numbers of rows, in a wide column

# A second copy of the bins, by columns, is worth its memory if few of a long row's bins are read.
_SHORT_ROW, _SELDOM_DRAWN = 128, 8
_STRIP = 64  # rows that stay in the cache from one column to the next
_TRANSPOSED_ROWS = 448  # likewise, for numpy, which needs longer lines
_HASH_BITS = 11
_N_DIGITS, _DIGIT_BITS = 3, 11  # of a 32-bit key, in the radix sort
_ROWS_FOR_BANDS = 4000


def code_table(X: Array, categorical: Collection[int], n_jobs: int, n_drawn: int) -> CodedTable:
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
    table = CodedTable(
        features=np.empty(n_features, FEATURE),
        bins=bins,
        cells=cells,
        by_columns_from=by_columns_from,
        wide_codes=np.empty((n_rows, len(wide)), np.uint32),
        mixed_bins=np.zeros((n_features, MOST_BINS), np.bool_),
        band_of=np.zeros((n_features, MOST_BINS), np.uint8),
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
        table.features[feature] = n_bins, wide_column, first, 0, missing_code, is_category

    def code_wide_column(index: int) -> None:
        feature = wide[index]
        codes, levels, rows_up_to = _rank(X[:, feature])
        table.wide_codes[:, index] = codes
        bin_of_code = _group_into_bins(rows_up_to, bool(np.isnan(levels[-1])))
        bins[:, feature] = bin_of_code[codes]
        table.mixed_bins[feature] = np.bincount(bin_of_code, minlength=MOST_BINS) > 1
        describe(feature, levels, int(bin_of_code[-1]) + 1, index)

    for feature, levels in narrow.items():
        describe(feature, levels, len(levels), -1)
    run_all(code_wide_column, range(len(wide)), n_jobs)
    _group_into_bands(table)
    if pays:
        _transpose(bins, cells[X.size :].reshape(n_features, n_rows), n_jobs)
    return table


def _group_into_bands(table: CodedTable) -> None:
    """Fill `band_of` and `mixed_bands`. Any grouping is correct, so a sample of rows will do.

    A column of few bins has a band for each. Otherwise the bands share the rows about equally,
    except that the commonest bin, and any that would fill two bands, has one to itself.
    """
    n_rows, n_features = table.bins.shape
    features, n_bins = np.arange(n_features)[:, None], table.features["n_bins"][:, None]
    exists = np.arange(MOST_BINS) < n_bins
    sample = table.bins[:: n_rows // _ROWS_FOR_BANDS + 1]
    counts = np.array([np.bincount(column, minlength=MOST_BINS) for column in sample.T])
    is_commonest = np.arange(MOST_BINS) == counts.argmax(axis=1, keepdims=True)
    others = np.where(is_commonest, 0, counts + 0.01)  # Bins that the sample missed count a little.
    shares = others / others.sum(axis=1, keepdims=True) * (N_BANDS - 3)
    alone = is_commonest | (shares >= 2)
    fills_a_band = np.diff(np.floor(np.cumsum(shares, axis=1)), prepend=0) > 0
    ends_band = (fills_a_band | alone)[:, :-1] | alone[:, 1:] | (n_bins <= N_BANDS)
    table.band_of[:, 1:] = np.minimum(np.cumsum(ends_band, axis=1), N_BANDS - 1)

    n_codes = np.zeros((n_features, N_BANDS), np.int64)
    np.add.at(n_codes, (features, table.band_of), exists * (1 + table.mixed_bins))
    table.features["mixed_bands"] = (n_codes > 1) @ (1 << np.arange(N_BANDS))


def _transpose(bins: Array, columns: Array, n_jobs: int) -> None:
    def copy(start: int) -> None:
        columns[:, start : start + _TRANSPOSED_ROWS] = bins[start : start + _TRANSPOSED_ROWS].T

    run_all(copy, range(0, len(bins), _TRANSPOSED_ROWS), n_jobs)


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

    run_all(number_columns, range(0, n_features, width), n_jobs)
    levels, code_of = {}, np.zeros((n_features, MOST_BINS), np.uint8)
    for feature in np.flatnonzero(n_seen <= MOST_BINS).tolist():
        # This also merges the bit patterns that mean one value: 0 and -0, and all NaNs.
        values = seen[feature, : n_seen[feature]].view(np.float32)
        levels[feature], code_of[feature, : len(values)] = np.unique(values, return_inverse=True)
    run_all(lambda rows: renumber(rows, code_of), np.array_split(bins, n_jobs), n_jobs)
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


def _rank(column: Array) -> tuple[Array, Array, Array]:
    """Each row's code, the levels, and for each level the number of rows at or below it."""
    values = column + np.float32(0)  # a contiguous copy, in which -0 has become 0
    values[np.isnan(values)] = np.nan  # NaN has many bit patterns; this one sorts last
    pairs = np.empty((2, len(values)), np.uint64)
    counts = np.zeros((_N_DIGITS, 2**_DIGIT_BITS), np.uint32)
    codes, rows_up_to = np.empty((2, len(values)), np.uint32)
    rank_values(values.view(np.uint32), pairs, counts, codes, rows_up_to)
    rows_up_to = rows_up_to[: codes.max() + 1].view(np.int32)
    return codes, values[pairs[_N_DIGITS % 2, rows_up_to - 1].astype(np.uint32)], rows_up_to


@kernel
def rank_values(
    patterns: Array, pairs: Array, counts: Array, codes: Array, rows_up_to: Array
) -> None:
    """Fill `codes` and `rows_up_to` from the bit patterns of float32 values, by a radix sort.

    A *pair* is a key that sorts as the value does, above the row. Each pass orders the pairs by one
    digit of the key, from the lowest, and moves them to the other line of `pairs` (2, n_rows).
    """
    for row in range(len(patterns)):
        pattern = int64(patterns[row])
        # A float's bits sort as it does, once its sign is flipped, or all of them if it is set.
        key = pattern ^ (0xFFFFFFFF if pattern >> 31 else 0x80000000)
        pair = pairs[0, row] = np.uint64(key) << np.uint64(32) | np.uint64(row)
        for position in range(_N_DIGITS):
            counts[position, _digit(pair, position)] += 1

    for position in range(_N_DIGITS):
        next_free, n_before = counts[position], 0
        for digit in range(len(next_free)):
            count = int64(next_free[digit])
            next_free[digit] = n_before
            n_before += count
        source, target = pairs[position % 2], pairs[1 - position % 2]
        for index in range(len(source)):
            own_digit = _digit(source[index], position)
            target[next_free[own_digit]] = source[index]
            next_free[own_digit] += 1

    in_order, code = pairs[_N_DIGITS % 2], np.uint64(0)
    previous_key = in_order[0] >> np.uint64(32)
    for index in range(len(in_order)):
        own_key = in_order[index] >> np.uint64(32)
        code += np.uint64(own_key != previous_key)
        codes[in_order[index] & np.uint64(0xFFFFFFFF)] = code
        rows_up_to[code], previous_key = index + 1, own_key


@inlined
def _digit(pair: np.uint64, position: int) -> np.uint64:
    return pair >> np.uint64(32 + _DIGIT_BITS * position) & np.uint64(2**_DIGIT_BITS - 1)


def _group_into_bins(rows_up_to: Array, has_missing: bool) -> Array:
    """Each level's bin. NaN, and any level that would fill a bin, has one to itself."""
    per_bin = math.ceil(rows_up_to[-1] / WIDE_BINS)
    ends_bin = np.diff(rows_up_to // per_bin, prepend=np.int32(0)) > 0
    alone = np.diff(rows_up_to, prepend=np.int32(0)) >= per_bin
    alone[-1] |= has_missing
    return np.cumsum(np.append(False, ends_bin[:-1] | alone[1:]), dtype=np.uint8)
