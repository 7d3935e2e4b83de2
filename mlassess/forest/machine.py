"""Processor instructions that numba has no name for, each with its meaning in plain Python."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic, overload


def count_ones(word: Any) -> int:
    """The number of set bits in a uint64."""
    return int(word).bit_count()


def _population_count(_: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), emit


_ctpop = intrinsic(_population_count)


def _compiled_count_ones(word: Any) -> Callable[..., Any]:
    return lambda word: _ctpop(word)


overload(count_ones, strict=False)(_compiled_count_ones)
