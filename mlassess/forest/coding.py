"""Rank coding: each value becomes its position among the distinct values of its column.

A split depends only on the order of the values, so this loses nothing, and it is the only sorting
that a fit does.
"""

import threading
from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array, inlined, kernel, read_only
from mlassess.forest.threads import map_in_threads

CACHE_BYTES = 2**21  # A node is small when its rows' codes take no more than this.
_HASH_BITS = 17
_MOST_HASHED = 2**16


class Codes(NamedTuple):
    """Codes, each in the narrowest type that holds its column: three views of one buffer.

    The table is there twice. A large node reads it by columns, which streams through memory. A
    small node's rows lie far apart, so it reads by rows, which then stay cached for its subtree.
    """

    as_uint8: Array
    as_uint16: Array
    as_uint32: Array
    widths: Array  # (n_features,) bytes per code: which view a feature is in
    column_starts: Array  # (n_features,) where in that view its column starts
    row_starts: Array  # (n_features,) where in that view it is in the first row
    row_bytes: int
    small_node: int  # the most rows that are read by rows


class Levels(NamedTuple):
    """The value behind each code. NaN, where a column has it, is its last level."""

    values: Array  # float32, ascending within each column
    starts: Array  # (n_features,) where each column's values start
    missing_codes: Array  # (n_features,) the code of NaN, or -1
    most: int  # the largest number of levels in a column


def code_table(X: Array, n_jobs: int) -> tuple[Codes, Levels]:
    """Code X, float32 (n_rows, n_features), a few columns per task."""
    n_rows, n_features = X.shape
    padded = -(-n_rows // 64) * 64
    # Room for the widest case; pages that are never written take no memory.
    words = np.empty(2 * padded * n_features, np.uint32)
    views: dict[int, Array] = {1: words.view(np.uint8), 2: words.view(np.uint16), 4: words}
    widths, starts = np.empty(n_features, np.int64), np.empty(n_features, np.int64)
    used, lock = 0, threading.Lock()

    def store(feature: int, column: Array) -> Array:
        nonlocal used
        levels, column_codes = _code_column(column)
        width = np.min_scalar_type(len(levels) - 1).itemsize
        with lock:
            start = used // width
            used += width * padded
        widths[feature], starts[feature] = width, start
        views[width][start : start + n_rows] = column_codes
        return levels

    def code_group(first: int) -> list[Array]:
        columns = _columns(X, first, min(first + group, n_features))
        return [store(first + offset, column) for offset, column in enumerate(columns)]

    # Copying several columns at once reads a row-major table faster, but takes memory.
    group = max(1, min(16, n_features // 16))
    groups = map_in_threads(code_group, range(0, n_features, group), n_jobs)
    levels = [column for columns in groups for column in columns]
    sizes = np.array([len(column) for column in levels], np.int64)
    missing_codes = np.where([np.isnan(column[-1]) for column in levels], sizes - 1, -1)
    first_levels = np.cumsum(sizes) - sizes
    all_levels = Levels(np.concatenate(levels), first_levels, missing_codes, int(sizes.max()))

    return _with_row_copy(views, used, widths, starts, n_rows, n_jobs), all_levels


def _with_row_copy(
    views: dict[int, Array], used: int, widths: Array, starts: Array, n_rows: int, n_jobs: int
) -> Codes:
    """Repeat the columns, which fill the first `used` bytes, after them and row by row."""
    widest_first = np.argsort(-widths)  # so that each code in a row is aligned
    offsets = np.empty_like(widths)
    offsets[widest_first] = np.cumsum(widths[widest_first]) - widths[widest_first]
    row_bytes = -(-int(widths.sum()) // 4) * 4
    small_node = CACHE_BYTES // max(row_bytes, 64)
    row_starts = (used + offsets) // widths
    codes = Codes(views[1], views[2], views[4], widths, starts, row_starts, row_bytes, small_node)
    tasks = range(0, n_rows, 8192)
    map_in_threads(lambda row: copy_to_rows(codes, row, min(row + 8192, n_rows)), tasks, n_jobs)
    return codes


def _columns(X: Array, first: int, stop: int) -> Array:
    """Some columns of X, as contiguous rows."""
    if not X.flags.c_contiguous or X.flags.f_contiguous:
        return np.ascontiguousarray(X[:, first:stop].T)
    columns = np.empty((stop - first, len(X)), np.float32)
    copy_columns(read_only(X), first, columns)
    return columns


def _code_column(column: Array) -> tuple[Array, Array]:
    """A column's distinct values in order, and each row's index among them."""
    numbers = np.empty(len(column), np.uint16)
    seen = np.empty(min(len(column), _MOST_HASHED), np.uint32)
    slots = np.zeros(2**_HASH_BITS, np.uint32)
    n_seen = number_values(read_only(column.view(np.uint32)), slots, seen, numbers)
    codes: Array
    if n_seen < 0:
        levels, codes = np.unique(column, return_inverse=True)
    else:
        # This also merges the bit patterns that mean one value: 0 and -0, and all NaNs.
        levels, code_of = np.unique(seen[:n_seen].view(np.float32), return_inverse=True)
        renumber(numbers, code_of)
        codes = numbers
    if np.isinf(levels).any():
        raise ValueError("X holds infinity, or a value too large for float32")
    return levels, codes


@kernel
def copy_columns(X: Array, first: int, columns: Array) -> None:
    # In strips, whose rows stay in the cache from one column to the next.
    for start in range(0, len(X), 128):
        strip = X[start : start + 128]
        for offset in range(len(columns)):
            target = columns[offset, start:]
            for row in range(len(strip)):
                target[row] = strip[row, np.uint64(first + offset)]


@kernel
def copy_to_rows(codes: Codes, first_row: int, stop_row: int) -> None:
    for row in range(first_row, stop_row, 64):
        n_rows = min(64, stop_row - row)
        for feature, width in enumerate(codes.widths):
            stride = codes.row_bytes >> (width >> 1)
            source = codes.column_starts[feature] + row
            target = codes.row_starts[feature] + row * stride
            if width == 1:
                _spread(codes.as_uint8, source, n_rows, target, stride)
            elif width == 2:
                _spread(codes.as_uint16, source, n_rows, target, stride)
            else:
                _spread(codes.as_uint32, source, n_rows, target, stride)


@inlined
def _spread(view: Array, source: int, length: int, target: int, stride: int) -> None:
    for step in range(length):
        view[np.uint64(target + step * stride)] = view[np.uint64(source + step)]


@kernel
def number_values(patterns: Array, slots: Array, seen: Array, numbers: Array) -> int:
    """Number bit patterns by first appearance, so that only the distinct ones need sorting.

    `slots` is an empty hash table. Returns how many are now in `seen`, or -1 if they do not fit.
    """
    n_seen = 0
    for row in range(len(patterns)):
        pattern = patterns[row]
        slot = (np.int64(pattern) * 0x61C88647 & 0xFFFFFFFF) >> (32 - _HASH_BITS)
        while slots[slot] and seen[np.uint32(slots[slot] - 1)] != pattern:
            slot = (slot + 1) & (2**_HASH_BITS - 1)
        if not slots[slot]:
            if n_seen == len(seen):
                return -1
            seen[n_seen] = pattern
            n_seen += 1
            slots[slot] = n_seen
        numbers[row] = slots[slot] - 1
    return n_seen


@kernel
def renumber(numbers: Array, code_of: Array) -> None:
    for row in range(len(numbers)):
        numbers[row] = code_of[numbers[row]]
