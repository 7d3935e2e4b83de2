"""A derived column in a graph.

The functions of numbers and conditions run as they are, on tensors. Those of dates and of text
have their own forms here. Missing text is empty.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from mlassess.datasets.expressions.functions import FUNCTIONS, OPERATORS
from mlassess.datasets.expressions.parser import CallNode, ColumnNode, Expression, ExpressionNode
from mlassess.datasets.expressions.values import Value
from mlassess.errors import quote
from mlassess.export.calendar import DAY, HOUR, midnight_of, year_of, yearly
from mlassess.export.graph import BOOL, DOUBLE, STRING, Inexpressible, Tensor, Traced, apply
from mlassess.reading.labels import TRUTH

_NUMBER = r"[+-]?(\d{1,99}(\.\d{0,99})?|\.\d{1,99})([eE][+-]?[01]?\d?\d)?"  # none overflows
_YEARLY = ("quarter", "month", "week", "day", "weekday", "day_of_year")


class TracedValue(Value):
    """Its `data` is a tensor of one line."""

    def missing(self) -> Tensor:
        return self.data == "" if self.kind == "text" else np.isnan(self.data)

    def _truth(self, user: str) -> Tensor:
        """What `predict` refuses, a graph can only take as missing."""
        if self.kind != "text":
            return np.where(np.isin(self.data, (0, 1)), self.data, np.nan)
        no, yes = ("|".join(word for word in TRUTH if TRUTH[word] == bit) for bit in (0, 1))
        return np.where(_matches(self.data, yes), 1, np.where(_matches(self.data, no), 0, np.nan))


def derive(expression: Expression, column: Callable[[str], Value], zeros: Tensor) -> Value:
    """`column` gives a column by its name. `zeros` has the shape of one."""

    def evaluate(node: ExpressionNode) -> Value:
        if isinstance(node, ColumnNode):
            return column(node.span.text)
        if not isinstance(node, CallNode):
            return Value.of_constant(node.value, node.span)
        function = FUNCTIONS.get(node.name) or OPERATORS[node.name]
        compute = partial(_compute, node.name, function.compute, zeros)
        arguments = [evaluate(argument) for argument in node.arguments]
        try:
            result = replace(function, compute=compute).call(node.name, arguments, node.span)
        except NotImplementedError:
            raise Inexpressible(f"{quote(node.span.text)} in {expression.key}") from None
        return _traced(result, zeros)

    return _traced(evaluate(expression.tree), zeros)


def _traced(value: Value, zeros: Tensor) -> Value:
    data: Any = value.data
    if not isinstance(data, Traced):
        data = [*value.levels, ""][data[0]] if value.kind == "text" else data
        data = apply("Where", zeros == 0, data, data)
    data = data if value.kind == "text" else data.cast(DOUBLE)
    return TracedValue(value.kind, data, (), value.span, value.constant)


def _compute(name: str, as_usual: Callable[..., Value], zeros: Tensor, *given: Any) -> Value:
    if name in _YEARLY:
        days = yearly(given[0].data, lambda sample: as_usual(Value("date", sample)).data)
        return Value("number", days)
    if name == "in" and given[0].kind != "text":
        return as_usual(_traced(given[0], zeros), *given[1:])
    values = [_traced(one, zeros) if isinstance(one, Value) else one for one in given]
    if name == "coalesce":
        return reduce(lambda first, second: _choose(first.missing(), second, first), values)
    if name in _OF_TEXT and values[0].kind == "text":
        return _OF_TEXT[name](*values)
    if name in ("left", "right", "len", "replace"):
        raise NotImplementedError
    return _OF_ANY.get(name, as_usual)(*values)


def _choose(chosen: Tensor, then: Value, otherwise: Value) -> Value:
    kind = then.kind if then.kind == otherwise.kind else "number"
    return TracedValue(kind, np.where(chosen, then.data, otherwise.data))


def _where(condition: Value, then: Value, otherwise: Value) -> Value:
    chosen = _choose(condition.data == 1, then, otherwise)
    nothing: Any = "" if chosen.kind == "text" else np.nan
    return _choose(condition.missing(), Value(chosen.kind, nothing), chosen)


def _add_days(date: Value, days: Value) -> Value:
    moved = date.data + np.rint(days.data * DAY)
    real = (moved >= np.datetime64("0001-01-01")) & (moved < np.datetime64("10000-01-01"))
    return Value("date", np.where(real, moved, np.nan))


def _matches(text: Tensor, pattern: str) -> Tensor:
    return text.then("RegexFullMatch", dtype=BOOL, pattern=f"(?is){pattern}")


def _search(pattern: str, value: Value, *pieces: str) -> Value:
    found = _matches(value.data, pattern.format("|".join(map(re.escape, pieces))))
    return Value("condition", np.where(value.missing(), np.nan, found))


def _among(value: Value, *items: Value) -> Value:
    return _search(r"\s*({})\s*", value, *(str(item.constant).strip() for item in items))


def _equality(is_equal: bool, left: Value, right: Value) -> Value:
    left, right = (right, left) if right.constant is None else (left, right)
    if right.constant is None:
        same = _in_case("LOWER", left).data == _in_case("LOWER", right).data
    else:
        same = _among(left, right).data
    same = np.where(left.missing() | right.missing(), np.nan, same)
    return Value("condition", same if is_equal else 1 - same)


def _in_case(case: str, value: Value) -> Value:
    text: Tensor = value.data
    flat = text.then("Reshape", [-1])
    changed = flat.then("StringNormalizer", case_change_action=case, locale="C.UTF-8")
    return Value("text", changed.then("Unsqueeze", [0]))


def stripped(text: Tensor) -> Tensor:
    """Without the spaces around it. Empty text has no pieces, so one is added."""
    node = text.graph.node
    pieces = node("StringSplit", text.name, outputs=2, maxsplit=0)
    shape = node("Concat", node("Shape", text.name), [1], axis=0)
    padded = node("Concat", pieces, node("Expand", np.array([""], object), shape), axis=2)
    return text.graph.tensor(node("Gather", padded, 0, axis=2), len(text), STRING)


def _part(value: Value, separator: str, place: int) -> Value:
    """Empty parts are added, so that there is one at the place."""
    spare = separator * abs(place)
    text = apply("StringConcat", *((value.data, spare) if place > 0 else (spare, value.data)))
    node = text.graph.node
    pieces = node("StringSplit", text.name, outputs=2, delimiter=separator)
    places = node("Add", node("Mul", f"{pieces}+", int(place < 0)), place - (place > 0))
    picked = node("GatherElements", pieces, node("Unsqueeze", places, [2]), axis=2)
    return Value("text", stripped(text.graph.tensor(node("Squeeze", picked, [2]), 1, STRING)))


def as_text(value: Value) -> Value:
    data: Tensor = value.data
    if value.kind == "date":
        raise NotImplementedError
    if value.kind != "text":
        whole = data.cast(TensorProto.INT64).cast(STRING)
        data = np.where(np.floor(data) == data, whole, data.cast(STRING))
    return TracedValue("text", np.where(value.missing(), "", data))


def _join(left: Value, right: Value) -> Value:
    joined = apply("StringConcat", left.data, right.data)
    return TracedValue("text", np.where(left.missing() | right.missing(), "", joined))


def number_in(text: Tensor, pattern: str = _NUMBER) -> Tensor:
    digits: Tensor = np.where(_matches(text, pattern), text, "NaN")
    return digits.cast(DOUBLE)


_OF_TEXT: dict[str, Callable[..., Value]] = {
    "==": partial(_equality, True),
    "!=": partial(_equality, False),
    "in": _among,
    "contains": partial(_search, ".*{}.*"),
    "startswith": partial(_search, "{}.*"),
    "endswith": partial(_search, ".*{}"),
    "lower": partial(_in_case, "LOWER"),
    "upper": partial(_in_case, "UPPER"),
    "part": _part,
    "number": lambda value: Value("number", number_in(value.data)),
}
_OF_ANY: dict[str, Callable[..., Value]] = {
    "where": _where,
    "text": as_text,
    "concat": lambda *values: reduce(_join, map(as_text, values)),
    "year": lambda date: Value("number", year_of(date.data)),
    "hour": lambda date: Value("number", date.data % DAY // HOUR),
    "minute": lambda date: Value("number", date.data % HOUR // (HOUR / 60)),
    "date": lambda *parts: Value("date", midnight_of(*(part.data for part in parts))),
    "add_days": _add_days,
}
