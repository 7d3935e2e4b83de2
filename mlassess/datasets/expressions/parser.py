"""From the text of an expression to a tree that can be evaluated.

Python's parser reads the text, and only the forms named here are taken from its tree. Nothing is
compiled or run as Python.
"""

import ast
import keyword
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlassess import limits
from mlassess.array_types import Mask
from mlassess.datasets.expressions.functions import FUNCTIONS, OPERATORS
from mlassess.datasets.expressions.values import Constant, Mistake, Span, Value
from mlassess.errors import UserError, quote, suggest
from mlassess.reading.header import fold

_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "unary -",
    ast.UAdd: "unary +",
}
_KEYWORDS = {"and", "or", "not", "in", "is", "if", "else"}
_CONSTANTS = {"true": True, "false": False, "null": None}
_CONSTANTS |= {"True": True, "False": False, "None": None}
_TEXT = r""" "[^"]*" | '[^']*' """
_TOKEN = re.compile(
    rf"""(?P<text>{_TEXT})
    | (?P<backticked>`(?:[^`]|``)+`)
    | (?P<word>\b(?:[^\W\d]|[^\x00-\x7f\s])(?:\w|[^\x00-\x7f\s])*)
    | (?P<sign>[<>=!]=|[-+*/%<>()\[\],.\w]|\s)
    | (?P<other>.)""",
    re.VERBOSE,
)
_BACKTICKS = "Put a column name with spaces or signs in backticks, as in `Sale Price`."
_INSTEAD = {
    "=": "Write == to compare.",
    "&": "Write `and`.",
    "|": "Write `or`.",
    "!": "Write `not`.",
    "~": "Write `not`.",
    "^": "Write ** for a power.",
    **dict.fromkeys("\"'`", "It opens a quotation: close it."),
}
_OVER_ROWS = {"mean", "median", "sum", "count", "std", "rank", "lag", "shift", "cumsum", "diff"}


@dataclass(frozen=True)
class ColumnNode:
    span: Span


@dataclass(frozen=True)
class LiteralNode:
    span: Span
    value: Constant


@dataclass(frozen=True)
class CallNode:
    span: Span
    name: str  # of a function or an operator
    arguments: tuple["ExpressionNode", ...]


ExpressionNode = ColumnNode | LiteralNode | CallNode


@dataclass(frozen=True)
class Expression:
    """A parsed expression. Each row's result depends on that row alone."""

    text: str
    key: str  # where it was written, for messages
    columns: tuple[str, ...]  # the names that it uses, each once, in order
    tree: ExpressionNode

    def evaluate(self, frame: pd.DataFrame) -> pd.Series:
        """(rows,) of float64, datetime64[us] or category, from columns of those types.

        A condition is 0 or 1. What cannot be computed, or is infinite, is missing.
        """
        with _refusing(self.key):
            result = _evaluate(self.tree, frame)
        return pd.Series(result.to_array(len(frame)), frame.index, copy=False)

    def holds(self, frame: pd.DataFrame) -> Mask:
        """(rows,): where a condition is true. A missing one is not."""
        with _refusing(self.key):
            result = _evaluate(self.tree, frame).as_kind("condition", "this key")
        return np.asarray(result.to_array(len(frame)) == 1)

    def pieces(self, of_columns: Mapping[str, int]) -> int:
        """How many cells it may join into one text. `of_columns` has that for derived columns."""
        return _pieces(self.tree, of_columns)


def _pieces(node: ExpressionNode, of_columns: Mapping[str, int]) -> int:
    if isinstance(node, CallNode):
        counts = [_pieces(argument, of_columns) for argument in node.arguments]
        return sum(counts) if node.name == "concat" else max(counts)
    return of_columns.get(fold(node.span.text), 1) if isinstance(node, ColumnNode) else 0


def parse(text: str, key: str = "the expression") -> Expression:
    """`key` starts every message about it. Types are checked later, against the columns."""
    text = text.strip()
    if not text:
        raise UserError(f"{key} is empty. Write an expression, such as price / area.")
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise UserError(
            f"{key} has {len(text):,} characters, past the limit of "
            f"{limits.EXPRESSION_CHARACTERS:,}. Derive its parts as columns of their own."
        )
    builder = _TreeBuilder(text)
    with _refusing(key):
        tree = builder.build(_python_tree(text), depth=0)
    return Expression(text, key, tuple(dict.fromkeys(builder.columns)), tree)


@contextmanager
def _refusing(key: str) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        place = f"{key}, character {mistake.span.start + 1}"
        raise UserError(f"{place}: {quote(mistake.span.text)} {mistake.problem}") from None


def _evaluate(node: ExpressionNode, frame: pd.DataFrame) -> Value:
    if isinstance(node, LiteralNode):
        return Value.of_constant(node.value, node.span)
    if isinstance(node, ColumnNode):
        name = node.span.text
        if name not in frame.columns:
            raise Mistake(node.span, f"is not a column. {suggest(name, list(frame.columns))}")
        return Value.of_column(frame[name], node.span)
    arguments = [_evaluate(argument, frame) for argument in node.arguments]
    function = FUNCTIONS.get(node.name) or OPERATORS[node.name]
    return function.call(node.name, arguments, node.span)


def _python_tree(text: str) -> ast.expr:
    """Parses an ASCII copy in which names and quotations are blanked, but keep their places.

    So a column may be called `class` or `µg`, and a backslash in quotes is only a backslash.
    """
    blanked = _TOKEN.sub(_blank, text)
    try:
        return ast.parse(blanked, mode="eval").body
    except (RecursionError, MemoryError):
        raise _too_deep(Span(0, text)) from None
    except SyntaxError as error:
        if "nested" in error.msg:
            raise _too_deep(Span(0, text)) from None
        start = min((error.offset or len(text)) - 1, len(text) - 1)
        if "leading zeros" in error.msg:
            remedy = 'Put a date or a code in quotes, as in "2005-01-01".'
        else:
            remedy = f"Check the brackets, and the operators between values. {_BACKTICKS}"
        raise Mistake(Span(start, text[start:]), f"cannot be read. {remedy}") from None


def _blank(token: re.Match[str]) -> str:
    written, length = token[0], len(token[0])
    if token["text"]:
        return '"' + " " * (length - 2) + '"'
    if token["backticked"]:
        return "_" * (length - 1) + " "
    if token["word"]:
        for place, letter in enumerate(written, token.start()):
            if not (letter.isalnum() or f"_{letter}".isidentifier()):
                raise _unknown_sign(Span(place, letter))
        plain = written.isascii() and not keyword.iskeyword(written)
        return written if plain or written in _KEYWORDS else "_" * length
    if written.isspace():
        return " "
    if token["other"] or not written.isascii():
        raise _unknown_sign(Span(token.start(), written))
    return written


def _unknown_sign(span: Span) -> Mistake:
    remedy = _INSTEAD.get(span.text, f"Put text in straight quotes. {_BACKTICKS}")
    return Mistake(span, f"has no meaning here. {remedy}")


def _too_deep(span: Span) -> Mistake:
    return Mistake(
        span,
        f"is past the limit of {limits.EXPRESSION_DEPTH} steps inside one another. Derive its "
        "parts as columns of their own.",
    )


class _TreeBuilder:
    """Turns Python's tree into ours, and refuses every form that ours lacks."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.columns: list[str] = []

    def build(self, node: ast.expr, depth: int) -> ExpressionNode:
        span = self._span(node)
        if depth > limits.EXPRESSION_DEPTH:
            raise _too_deep(span)

        def call(name: str, *arguments: ast.expr) -> ExpressionNode:
            return CallNode(span, name, tuple(self.build(each, depth + 1) for each in arguments))

        match node:
            case ast.Name():
                return self._name(span)
            case ast.Constant(value=str()) if re.fullmatch(_TEXT, span.text, re.VERBOSE):
                return LiteralNode(span, span.text[1:-1])
            case ast.Constant() | ast.UnaryOp() if math.isfinite(number := _number(span.text)):
                return LiteralNode(span, number)
            case ast.UnaryOp(operator, operand):
                return call(_SYMBOLS[type(operator)], operand)
            case ast.BinOp(left, operator, right) if type(operator) in _SYMBOLS:
                return call(_SYMBOLS[type(operator)], left, right)
            case ast.BoolOp(operator, operands):
                return call(_SYMBOLS[type(operator)], *operands)
            case ast.IfExp(condition, then, otherwise):
                return call("where", condition, then, otherwise)
            case ast.Compare():
                return self._chain(node, depth + 1)
            case ast.Call(ast.Name() as function, arguments, []):
                return call(_function(self._span(function), len(arguments)), *arguments)
            case ast.Attribute() | ast.Call(ast.Attribute()):
                remedy = f"Call a function by name, as in year(sold). {_BACKTICKS}"
            case ast.List() | ast.Tuple():
                remedy = "A list stands only after `in`, and decimals are written with a point."
            case _:
                remedy = "Use columns, numbers, quoted text, operators and functions."
        raise Mistake(span, f"is not allowed in an expression. {remedy}")

    def _span(self, node: ast.expr) -> Span:
        start, end = node.col_offset, node.end_col_offset or 0
        if self.text[end : end + 1] == "`":  # blanking left the closing backtick a space
            end += 1
        return Span(start, self.text[start:end])

    def _name(self, span: Span) -> ExpressionNode:
        if span.text in _CONSTANTS:
            return LiteralNode(span, _CONSTANTS[span.text])
        name = span.text
        if "`" in name:
            if not re.fullmatch("`(?:[^`]|``)+`", name):
                raise Mistake(span, "cannot be read. Put a space before the backtick.")
            name = name[1:-1].replace("``", "`").strip()
        self.columns.append(name)
        return ColumnNode(Span(span.start, name))

    def _chain(self, node: ast.Compare, depth: int) -> ExpressionNode:
        """`a < b < c` is `a < b and b < c`."""
        span = self._span(node)
        left = self.build(node.left, depth)
        if len(node.ops) == 1:
            return self._comparison(span, left, node.ops[0], node.comparators[0], depth)
        links: list[ExpressionNode] = []
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            # Each middle value is computed twice, so chains inside them would take for ever.
            nested = any(isinstance(part, ast.Compare) for part in ast.walk(operand))
            if nested or type(operator) not in _SYMBOLS:
                raise Mistake(span, "joins too many comparisons. Put `and` between them.")
            link = self._comparison(span, left, operator, operand, depth)
            links.append(link)
            left = link.arguments[1]
        return CallNode(span, "and", tuple(links))

    def _comparison(
        self, span: Span, left: ExpressionNode, operator: ast.cmpop, operand: ast.expr, depth: int
    ) -> CallNode:
        if isinstance(operator, ast.In | ast.NotIn):
            test = CallNode(span, "in", (left, *self._items(operand, depth)))
            return CallNode(span, "not", (test,)) if isinstance(operator, ast.NotIn) else test
        right = self.build(operand, depth)
        if isinstance(operator, ast.Is | ast.IsNot):
            if not _is_null(right):
                raise Mistake(span, "compares with `is`, which is for null alone. Write == or !=.")
            test = CallNode(span, "is_missing", (left,))
            return CallNode(span, "not", (test,)) if isinstance(operator, ast.IsNot) else test
        if _is_null(left) or _is_null(right):
            raise Mistake(span, "would always be missing. Write `is null` or `is not null`.")
        return CallNode(span, _SYMBOLS[type(operator)], (left, right))

    def _items(self, node: ast.expr, depth: int) -> list[ExpressionNode]:
        if not isinstance(node, ast.List | ast.Tuple) or not node.elts:
            raise Mistake(
                self._span(node),
                'is no list of values. Write one such as ["a", "b"], or use contains(text, "a").',
            )
        items = [self.build(item, depth) for item in node.elts]
        for item in items:
            if not isinstance(item, LiteralNode) or item.value is None:
                raise Mistake(item.span, "cannot be in a list. List numbers, or text in quotes.")
        return items


def _number(text: str) -> float:
    """NaN for all but a plain number, with or without its sign."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def _is_null(node: ExpressionNode) -> bool:
    return isinstance(node, LiteralNode) and node.value is None


def _function(span: Span, given: int) -> str:
    """The name of the function at `span`, if there is one that takes `given` arguments."""
    name = span.text.lower()
    if name in _OVER_ROWS or (name in ("min", "max") and given == 1):
        raise Mistake(
            span,
            "would need other rows, and an expression sees one row at a time. Use the row's own "
            "columns, as in (a + b) / 2 or max(a, b).",
        )
    function = FUNCTIONS.get(name)
    if function is None:
        raise Mistake(span, f"is not a function. {suggest(name, FUNCTIONS)}")
    if not function.takes(given):
        count = f"{given} value{'s' * (given != 1)}"
        raise Mistake(span, f"is given {count}. Write {name}({function.usage}).")
    return name
