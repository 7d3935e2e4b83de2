"""The operators and functions of an expression. Each works row by row."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlassess import limits
from mlassess.array_types import Array, Mask
from mlassess.datasets.expressions.values import Kind, Mistake, Span, Value, alike
from mlassess.reading.packed_dates import NO_DATE, midnights

# Besides a kind: any value; one of the same kind as the other "alike"; text or a whole number that
# is written out.
Need = Kind | Literal["any", "alike", "quoted", "whole"]


_DAY = np.timedelta64(86_400_000_000, "us")
_FIRST_DATE, _END_OF_DATES = np.datetime64("0001-01-01", "us"), np.datetime64("10000-01-01", "us")
_MOST_DAYS = 4e6  # more than all of those years, and few enough for 64 bits of microseconds
_LARGEST_WHOLE = 10**6
_MOST_DIGITS = 15
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Function:
    compute: Callable[..., Value]
    needs: tuple[Need, ...]
    usage: str = ""  # its arguments, as a message shows them
    repeats: bool = False  # the last argument may come again
    optional: int = 0  # how many of the last arguments may be left out

    def takes(self, count: int) -> bool:
        most = len(self.needs)
        return count >= most - self.optional and (self.repeats or count <= most)

    def call(self, name: str, values: Sequence[Value], span: Span) -> Value:
        """Checks the arguments' kinds, and computes. An infinite result is missing."""
        user = name if name in FUNCTIONS else f"`{name.removeprefix('unary ')}`"
        needs = [self.needs[min(place, len(self.needs) - 1)] for place in range(len(values))]
        pairs = list(zip(values, needs, strict=True))
        matched = iter(alike([value for value, need in pairs if need == "alike"], user))
        arguments = [
            next(matched) if need == "alike" else _argument(value, need, user)
            for value, need in pairs
        ]
        with np.errstate(all="ignore"):
            result = self.compute(*arguments)
        if result.kind == "number":
            finite = np.where(np.isfinite(result.data), result.data + 0.0, np.nan)  # no -0 either
            return Value("number", finite, (), span)
        return replace(result, span=span, constant=None)


def _argument(value: Value, need: Need, user: str) -> Any:
    constant = value.constant
    if need == "any" or need == "alike":
        return value
    if need == "quoted":
        if not isinstance(constant, str):
            raise Mistake(value.span, f"is not what {user} needs there. Write text in quotes.")
        return constant
    if need == "whole":
        if not isinstance(constant, float) or constant % 1 or abs(constant) > _LARGEST_WHOLE:
            raise Mistake(
                value.span, f"is not what {user} needs there. Write a small whole number."
            )
        return int(constant)
    return value.as_kind(need, user)


def _any_missing(values: Sequence[Value]) -> Mask:
    return reduce(np.logical_or, (value.missing() for value in values))


def _result(kind: Kind, data: Any, inputs: Sequence[Value]) -> Value:
    """A number or a condition that is missing wherever an input is."""
    return Value(kind, np.where(_any_missing(inputs), np.nan, data))


def _arithmetic(formula: Callable[..., Any], *values: Value) -> Value:
    return _result("number", formula(*(value.data for value in values)), values)


def _numeric(formula: Callable[..., Any], usage: str = "number") -> Function:
    need: tuple[Need, ...] = ("number",)
    return Function(partial(_arithmetic, formula), need * len(usage.split(",")), usage)


def _subtract(left: Value, right: Value) -> Value:
    """Of two dates, the days between them."""
    if "date" in (left.kind, right.kind) and "number" not in (left.kind, right.kind):
        left, right = alike([left, right], "`-`")
        return Value("number", (left.data - right.data) / _DAY)
    return _arithmetic(np.subtract, left.as_kind("number", "`-`"), right.as_kind("number", "`-`"))


def _round(value: Value, digits: int = 0) -> Value:
    rounded = np.round(value.data, max(-_MOST_DIGITS, min(digits, _MOST_DIGITS)))
    return Value("number", rounded)


def _fold(text: str) -> str:
    """Text is matched whatever its case, which saving a table again may change."""
    return unicodedata.normalize("NFC", text.casefold())


def _comparable(values: Sequence[Value]) -> list[Array]:
    """Arrays that are equal where the values are."""
    if values[0].kind != "text":
        return [value.data for value in values]
    numbers: dict[str, int] = {}

    def number(level: str) -> int:
        return numbers.setdefault(_fold(level.strip()), len(numbers))

    return [value.spread(list(map(number, value.levels)), missing=-1) for value in values]


def _equality(test: np.ufunc, *values: Value) -> Value:
    return _result("condition", test(*_comparable(values)), values)


def _ordered(values: Sequence[Value]) -> list[Array]:
    if values[0].kind == "text":
        raise Mistake(
            values[0].span,
            'is text, which has no order. Use `in ["a", "b"]`, or number(...) for digits.',
        )
    return [value.data for value in values]


def _order(test: np.ufunc, *values: Value) -> Value:
    return _result("condition", test(*_ordered(values)), values)


def _extreme(choose: np.ufunc, *values: Value) -> Value:
    kind: Kind = "date" if values[0].kind == "date" else "number"
    return Value(kind, reduce(choose, _ordered(values)))


def _among(value: Value, *items: Value) -> Value:
    data, *listed = _comparable([value, *items])
    return _result("condition", np.isin(data, np.concatenate(listed)), [value])


def _logic(deciding: int, *values: Value) -> Value:
    """One false decides `and`, and one true `or`, even beside a missing value."""
    decided = reduce(np.logical_or, (value.data == deciding for value in values))
    otherwise = np.where(_any_missing(values), np.nan, 1 - deciding)
    return Value("condition", np.where(decided, deciding, otherwise))


def _choose(chosen: Mask, then: Value, otherwise: Value) -> Value:
    if then.kind != "text":
        kind = then.kind if then.kind == otherwise.kind else "number"
        return Value(kind, np.where(chosen, then.data, otherwise.data))
    codes = otherwise.data.astype(np.int64)
    shifted = np.where(codes < 0, -1, codes + len(then.levels))
    return Value("text", np.where(chosen, then.data, shifted), [*then.levels, *otherwise.levels])


def _where(condition: Value, then: Value, otherwise: Value) -> Value:
    missing = Value.of_constant(None, condition.span).as_kind(then.kind, "where")
    return _choose(condition.missing(), missing, _choose(condition.data == 1, then, otherwise))


def _coalesce(*values: Value) -> Value:
    return reduce(lambda first, second: _choose(first.missing(), second, first), values)


def _date_part(part: Callable[[pd.DatetimeIndex], Any]) -> Function:
    def compute(value: Value) -> Value:
        codes, distinct = pd.factorize(value.data)
        parts = np.asarray(part(pd.DatetimeIndex(distinct)), np.float64)
        return Value("number", np.append(parts, np.nan)[codes])

    return Function(compute, ("date",), "date")


def _date(year: Value, month: Value, day: Value) -> Value:
    return Value("date", midnights(year.data, month.data, day.data))


def _add_days(date: Value, days: Value) -> Value:
    near = np.abs(days.data) < _MOST_DAYS
    ticks = np.rint(np.where(near, days.data, 0) * _DAY.astype(np.int64)).astype(np.int64)
    moved = date.data + ticks.astype("timedelta64[us]")
    real = near & (moved >= _FIRST_DATE) & (moved < _END_OF_DATES)
    return Value("date", np.where(real, moved, NO_DATE))


def _edit(change: Callable[..., str], value: Value, *settings: Any) -> Value:
    return Value("text", value.data, [change(level, *settings) for level in value.levels])


def _search(test: Callable[[str, str], bool], value: Value, piece: str) -> Value:
    piece = _fold(piece)
    found = value.spread([test(_fold(level), piece) for level in value.levels])
    return _result("condition", found, [value])


def _right(text: str, count: int) -> str:
    return text[-count:] if count else ""


def _part(value: Value, separator: str, place: int) -> Value:
    if not separator or not place:
        raise Mistake(
            value.span, 'cannot be cut so. Give a separator and a place from 1: part(text, "-", 1).'
        )

    def pick(text: str) -> str:
        parts = text.split(separator)
        return parts[place - (place > 0)].strip() if abs(place) <= len(parts) else ""

    return _edit(pick, value)


def _check_growth(characters: int, span: Span) -> None:
    if characters > limits.EXPRESSION_TEXT:
        raise Mistake(
            span,
            f"would grow past the limit of {limits.EXPRESSION_TEXT:,} characters of text. "
            "Shorten it first, with left(...).",
        )


def _replace(value: Value, old: str, new: str) -> Value:
    if len(new) > len(old):
        added = sum(level.count(old) for level in value.levels) * (len(new) - len(old))
        _check_growth(sum(map(len, value.levels)) + added, value.span)
    return _edit(str.replace, value, old, new)


def _text(value: Value) -> Value:
    """A number or a date as it would be written."""
    if value.kind == "text":
        return value
    codes, distinct = pd.factorize(value.data)
    if value.kind == "date":
        levels = [str(moment).removesuffix(" 00:00:00") for moment in distinct.tolist()]
    else:
        levels = [f"{number:.15g}" for number in distinct.tolist()]
    return Value("text", codes, levels, value.span)


def _join(left: Value, right: Value) -> Value:
    """Joins each pair of texts that some row holds, once."""
    width = len(right.levels) + 1
    missing = (left.data < 0) | (right.data < 0)
    joined = left.data.astype(np.int64) * width + right.data
    codes, pairs = pd.factorize(np.where(missing, 0, joined))
    if missing.all():
        return Value("text", np.full(len(missing), -1), (), left.span)
    firsts = [left.levels[code] for code in (pairs // width).tolist()]
    seconds = [right.levels[code] for code in (pairs % width).tolist()]
    _check_growth(sum(map(len, firsts)) + sum(map(len, seconds)), right.span)
    levels = list(map(str.__add__, firsts, seconds))
    return Value("text", np.where(missing, -1, codes), levels, left.span)


def _concat(*values: Value) -> Value:
    return reduce(_join, map(_text, values))


def _to_number(value: Value) -> Value:
    if value.kind != "text":
        return Value("number", value.as_kind("number", "number").data)
    texts = [level.strip() for level in value.levels]
    numbers = [float(text) if _NUMBER.fullmatch(text) else np.nan for text in texts]
    return Value("number", value.spread(numbers))


def _length(value: Value) -> Value:
    return _result("number", value.spread(list(map(len, value.levels))), [value])


_TWO: tuple[Need, ...] = ("alike", "alike")
_SEARCH: tuple[Need, ...] = ("text", "quoted")

OPERATORS = {
    "+": _numeric(np.add, "a, b"),
    "-": Function(_subtract, ("any", "any")),
    "*": _numeric(np.multiply, "a, b"),
    "/": _numeric(np.divide, "a, b"),
    "//": _numeric(np.floor_divide, "a, b"),
    "%": _numeric(np.mod, "a, b"),
    "**": _numeric(np.power, "a, b"),
    "unary -": _numeric(np.negative),
    "unary +": _numeric(np.positive),
    "==": Function(partial(_equality, np.equal), _TWO),
    "!=": Function(partial(_equality, np.not_equal), _TWO),
    "<": Function(partial(_order, np.less), _TWO),
    "<=": Function(partial(_order, np.less_equal), _TWO),
    ">": Function(partial(_order, np.greater), _TWO),
    ">=": Function(partial(_order, np.greater_equal), _TWO),
    "in": Function(_among, _TWO),
    "and": Function(partial(_logic, 0), ("condition",)),
    "or": Function(partial(_logic, 1), ("condition",)),
    "not": Function(lambda value: Value("condition", 1 - value.data), ("condition",)),
}

FUNCTIONS = {
    "abs": _numeric(np.abs),
    "sqrt": _numeric(np.sqrt),
    "exp": _numeric(np.exp),
    "log": _numeric(np.log),
    "log1p": _numeric(np.log1p),
    "log2": _numeric(np.log2),
    "log10": _numeric(np.log10),
    "sin": _numeric(np.sin),
    "cos": _numeric(np.cos),
    "floor": _numeric(np.floor),
    "ceil": _numeric(np.ceil),
    "round": Function(_round, ("number", "whole"), "number, digits", optional=1),
    "clip": _numeric(np.clip, "number, low, high"),
    "min": Function(partial(_extreme, np.minimum), _TWO, "a, b, ...", repeats=True),
    "max": Function(partial(_extreme, np.maximum), _TWO, "a, b, ...", repeats=True),
    "where": Function(_where, ("condition", *_TWO), "condition, then, otherwise"),
    "is_missing": Function(
        lambda value: Value("condition", value.missing() * 1.0), ("any",), "value"
    ),
    "coalesce": Function(_coalesce, _TWO, "a, b, ...", repeats=True),
    "year": _date_part(lambda dates: dates.year),
    "quarter": _date_part(lambda dates: dates.quarter),
    "month": _date_part(lambda dates: dates.month),
    "week": _date_part(lambda dates: dates.isocalendar().week),
    "day": _date_part(lambda dates: dates.day),
    "weekday": _date_part(lambda dates: dates.day_of_week),
    "day_of_year": _date_part(lambda dates: dates.day_of_year),
    "hour": _date_part(lambda dates: dates.hour),
    "minute": _date_part(lambda dates: dates.minute),
    "date": Function(_date, ("number",) * 3, "year, month, day"),
    "add_days": Function(_add_days, ("date", "number"), "date, days"),
    "lower": Function(partial(_edit, str.lower), ("text",), "text"),
    "upper": Function(partial(_edit, str.upper), ("text",), "text"),
    "len": Function(_length, ("text",), "text"),
    "contains": Function(partial(_search, str.__contains__), _SEARCH, 'text, "piece"'),
    "startswith": Function(partial(_search, str.startswith), _SEARCH, 'text, "piece"'),
    "endswith": Function(partial(_search, str.endswith), _SEARCH, 'text, "piece"'),
    "left": Function(partial(_edit, lambda text, n: text[:n]), ("text", "whole"), "text, count"),
    "right": Function(partial(_edit, _right), ("text", "whole"), "text, count"),
    "part": Function(_part, ("text", "quoted", "whole"), 'text, "separator", place'),
    "replace": Function(_replace, ("text", "quoted", "quoted"), 'text, "old", "new"'),
    "concat": Function(_concat, ("any", "any"), "a, b, ...", repeats=True),
    "text": Function(_text, ("any",), "value"),
    "number": Function(_to_number, ("any",), "text"),
}
