"""Three processor instructions that numba has no name for, each first written in plain Python."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from mlassess.forest.compiling import Array

LANES = 32


def count_ones(word: Any) -> int:
    """The number of set bits in a uint64."""
    return int(word).bit_count()


def count_below(keys: Array, key: int) -> int:
    """How many of `keys`, int32 (LANES,), are less than `key`, in one vector comparison."""
    return int((keys < key).sum())


def add_record(sums: Array, to: int, terms: Array, index: int) -> None:
    """`sums[to] += terms[index]` for records of four float64, as one vector addition."""
    for field in sums.dtype.names or ():
        sums[to][field] += terms[index][field]


def _count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


def _count_below(_: Any, keys: Any, key: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), LANES)
        first = context.make_array(keys)(context, builder, args[0]).data
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        one = builder.insert_element(vector(None), args[1], ir.IntType(32)(0))
        below = builder.icmp_signed("<", loaded, builder.shuffle_vector(one, one, vector(None)))
        bits = builder.bitcast(below, ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(keys, types.int32), emit


def _add_record(_: Any, sums: Any, to: Any, terms: Any, index: Any) -> Any:
    item_pointer: Any = cgutils.get_item_pointer

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def address(kind: Any, value: Any, position: Any) -> Any:
            array = context.make_array(kind)(context, builder, value)
            check = context.enable_boundscheck
            item = item_pointer(context, builder, kind, array, [position], False, check)
            return builder.bitcast(item, ir.VectorType(ir.DoubleType(), 4).as_pointer())

        target, source = address(sums, *args[:2]), address(terms, *args[2:])
        total = builder.fadd(builder.load(target, align=8), builder.load(source, align=8))
        builder.store(total, target, align=8)

    return types.none(sums, types.intp, terms, types.intp), emit


def _compile_as(function: Callable[..., Any], emitter: Callable[..., Any]) -> None:
    native = intrinsic(emitter)
    overload(function, strict=False)(lambda *_: lambda *arguments: native(*arguments))


_compile_as(count_ones, _count_ones)
_compile_as(count_below, _count_below)
_compile_as(add_record, _add_record)
