"""Which instructions numba uses for the functions of `machine.py`. Only `compiler.py` needs it."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from mlassess.forest import machine
from mlassess.forest.machine import LANES


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)
# numba's helpers have no type annotations.
_model: Any = models.PrimitiveModel
_declare: Any = cgutils.get_or_insert_function
_item_pointer: Any = cgutils.get_item_pointer

register_model(_Lanes)(lambda manager, kind: _model(manager, kind, _VECTOR))


def _compile_as(function: Callable[..., Any], emitter: Callable[..., Any]) -> None:
    native = intrinsic(emitter)
    overload(function, strict=False)(lambda *_: lambda *arguments: native(*arguments))


def _address(context: Any, builder: Any, kind: Any, args: Any, item: Any, n_items: int) -> Any:
    """A pointer to `item` at args[0][args[1]], whose `n_items` obey numba's bounds checks."""
    array = context.make_array(kind)(context, builder, args[0])
    if context.enable_boundscheck and n_items:
        for offset in (0, n_items - 1):
            index = builder.add(args[1], args[1].type(offset))
            _item_pointer(context, builder, kind, array, [index], boundscheck=True)
    return builder.bitcast(builder.gep(array.data, [args[1]]), item.as_pointer())


def _count_ones(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args, ir.IntType(8), 0)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = _declare(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # read, keep, data

    return types.none(array, types.intp), emit


def _add_record(_: Any, sums: Any, to: Any, terms: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        addend = ir.VectorType(ir.DoubleType(), 4)(None)
        target = _address(context, builder, sums, args, addend.type, 1)
        for lane in range(4):
            addend = builder.insert_element(
                addend, builder.extract_value(args[2], lane), _INDEX(lane)
            )
        builder.store(builder.fadd(builder.load(target, align=8), addend), target, align=8)

    return types.none(sums, types.intp, terms), emit


def _load(_: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args, _VECTOR, LANES), align=8)

    return _LANES(array, types.intp), emit


def _store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args, _VECTOR, LANES), align=8)

    return types.none(array, types.intp, _LANES), emit


def _load_bits(_: Any, words: Any, start: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.IntType(64), LANES)
        loaded = builder.load(_address(context, builder, words, args, kind, LANES), align=8)
        mask = _broadcast(builder, builder.shl(kind.element(1), args[2]))
        is_set = builder.icmp_unsigned("!=", builder.and_(loaded, mask), kind(None))
        return builder.select(is_set, _VECTOR([1.0] * LANES), _VECTOR(None))

    return _LANES(words, types.intp, types.intp), emit


def _broadcast(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INDEX(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INDEX, LANES)(None))


def _spread(_: Any, value: Any) -> Any:
    return _LANES(types.float64), lambda context, builder, _, args: _broadcast(builder, args[0])


def _add_where(_: Any, sums: Any, flags: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f64"
        function = _declare(builder.module, kind, name)
        return builder.call(function, [args[1], _broadcast(builder, args[2]), args[0]])

    return _LANES(_LANES, _LANES, types.float64), emit


def _select_larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _select_smaller(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _largest(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        best = args[0]
        for distance in (4, 2, 1):
            partners = ir.VectorType(_INDEX, LANES)([lane ^ distance for lane in range(LANES)])
            best = _select_larger(builder, best, builder.shuffle_vector(best, best, partners))
        return builder.extract_element(best, _INDEX(0))

    return types.float64(_LANES), emit


def _at_most(builder: Any, first: Any, second: Any) -> Any:
    holds = builder.fcmp_ordered("<=", first, second)
    return builder.select(holds, _VECTOR([1.0] * LANES), _VECTOR(None))


def _compile_pairwise(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    def emitter(_: Any, first: Any, second: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda _, builder, __, args: instruction(builder, *args)

    native: Any = intrinsic(emitter)

    def choose(first: Any, second: Any) -> Any:
        return (lambda first, second: native(first, second)) if first == second == _LANES else None

    overload(function, strict=False)(choose)


_compile_as(machine.count_ones, _count_ones)
_compile_as(machine.prefetch, _prefetch)
_compile_as(machine.add_record, _add_record)
_compile_as(machine.load, _load)
_compile_as(machine.load_bits, _load_bits)
_compile_as(machine.store, _store)
_compile_as(machine.spread, _spread)
_compile_as(machine.add_where, _add_where)
_compile_as(machine.largest, _largest)
_compile_pairwise(machine.larger, _select_larger)
_compile_pairwise(machine.smaller, _select_smaller)
_compile_pairwise(operator.add, ir.IRBuilder.fadd)
_compile_pairwise(operator.sub, ir.IRBuilder.fsub)
_compile_pairwise(operator.mul, ir.IRBuilder.fmul)
_compile_pairwise(operator.truediv, ir.IRBuilder.fdiv)
_compile_pairwise(operator.le, _at_most)
