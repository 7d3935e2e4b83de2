"""What the processor can do and numba has no name for, written in plain Python.

The Python says what a function means. `intrinsics.py` has the instructions that take its place.
"""

from typing import Any

import numpy as np

from mlassess.forest.compiling import Array

LANES = 8


def count_ones(word: Any) -> int:
    """The number of set bits in a uint64."""
    return int(word).bit_count()


def prefetch(array: Array, index: int) -> None:
    """Start bringing `array[index]` into the cache. This changes no result, at any index."""


def add_record(sums: Array, to: int, terms: tuple[float, float, float, float]) -> None:
    """`sums[to] += terms` for records of four float64, as one vector addition."""
    for field, term in enumerate(terms):
        sums[to][field] += term


def load(array: Array, start: int) -> Array:
    """LANES float64 in vector registers. They take + - * / and <=, which gives 1 or 0."""
    return array[np.arange(start, start + LANES)]


def store(array: Array, start: int, lanes: Array) -> None:
    array[start : start + LANES] = lanes


def load_bits(words: Array, start: int, position: int) -> Array:
    """The bit at this position in each of LANES uint64, as 1 or 0."""
    return (load(words, start) >> np.uint64(position) & np.uint64(1)).astype(np.float64)


def spread(value: float) -> Array:
    """The value in every lane."""
    return np.full(LANES, value)


def add_where(sums: Array, flags: Array, amount: float) -> Array:
    """Add `amount` in the lanes where `flags` is 1 rather than 0, in one instruction."""
    return sums + flags * amount


def larger(first: Array, second: Array) -> Array:
    """Lane by lane. Neither may hold NaN."""
    return np.where(first > second, first, second)


def smaller(first: Array, second: Array) -> Array:
    return np.where(first < second, first, second)


def largest(lanes: Array) -> float:
    return float(lanes.max())
