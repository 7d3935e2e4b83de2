"""An ONNX graph that is written as NumPy code: each operation on a `Traced` adds a node.

A tensor is (lines, rows), with a line for each column or feature. A node has a fixed cost that is
most of the time for one row, so like columns go through the same nodes together.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from mlassess.errors import UserError

Tensor = Any  # a Traced, which NumPy's annotations do not know
BOOL, DOUBLE, STRING = TensorProto.BOOL, TensorProto.DOUBLE, TensorProto.STRING
ML = "ai.onnx.ml"


class Inexpressible(UserError):
    def __init__(self, what: str) -> None:
        super().__init__(f"ONNX cannot express {what}. Export this run with --format mlflow.")


class Graph:
    """Nodes and constants. One that is asked for twice is made once."""

    def __init__(self, prefix: str = "mlassess/") -> None:
        self.prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names: dict[bytes, str] = {}

    def constant(self, values: Any) -> str:
        tensor = numpy_helper.from_array(np.asarray(values))
        tensor.name = self._name(tensor, self.constants)
        return tensor.name

    def node(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """Its first output's name; the second's ends in +. An input is a name, or a constant."""
        names = [one if isinstance(one, str) else self.constant(one) for one in inputs]
        node = helper.make_node(operator, names, [], **attributes)
        node.name = self._name(node, self.nodes)
        node.output.extend(node.name + "+" * index for index in range(outputs))
        return node.name

    def _name(self, part: Any, parts: list[Any]) -> str:
        key = part.SerializeToString()
        if key not in self._names:
            self._names[key] = f"{self.prefix}{len(self._names)}"
            parts.append(part)
        return self._names[key]

    def tensor(self, name: str, height: int, dtype: int = DOUBLE) -> Tensor:
        return Traced(self, [Line(name, height, place) for place in range(height)], dtype)

    def to_proto(self, inputs: list[Any], outputs: list[Any]) -> GraphProto:
        """With only what the outputs need."""
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self.constants if constant.name in needed]
        return helper.make_graph(nodes[::-1], self.prefix, inputs, outputs, constants)


class Line(NamedTuple):
    source: str
    height: int  # of the source
    place: int


class Traced(NDArrayOperatorsMixin):
    """Lines of one or more nodes' outputs. Picking and stacking them adds no node until needed."""

    def __init__(self, graph: Graph, lines: list[Line], dtype: int) -> None:
        self.graph, self.lines, self.dtype = graph, lines, dtype

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[[place]] for place in range(len(self)))

    def __getitem__(self, places: slice | Iterable[int]) -> Tensor:
        lines = self.lines[places] if isinstance(places, slice) else [self.lines[i] for i in places]
        return Traced(self.graph, lines, self.dtype)

    @property
    def name(self) -> str:
        """Of a node that gives just these lines."""
        heights = {line.source: line.height for line in self.lines}
        starts = dict(zip(heights, np.cumsum([0, *heights.values()]).tolist(), strict=False))
        whole = self.graph.node("Concat", *heights, axis=0) if len(heights) > 1 else min(heights)
        places = [starts[line.source] + line.place for line in self.lines]
        is_all = places == list(range(sum(heights.values())))
        return whole if is_all else self.graph.node("Gather", whole, places)

    def then(self, operator: str, *others: Any, dtype: int = 0, **attributes: Any) -> Tensor:
        """An operator that keeps the shape."""
        name = self.graph.node(operator, self.name, *others, **attributes)
        return self.graph.tensor(name, len(self), dtype or self.dtype)

    def cast(self, dtype: int) -> Tensor:
        return self if dtype == self.dtype else self.then("Cast", dtype=dtype, to=dtype)

    def sum(self) -> Tensor:
        return self.graph.tensor(self.graph.node("ReduceSum", self.name, [0]), 1)

    def max(self) -> Tensor:
        return self.graph.tensor(self.graph.node("ReduceMax", self.name, [0]), 1)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **_: Any) -> Tensor:
        if ufunc is np.matmul:
            weights = np.asarray(given[0], np.float64)
            return self.graph.tensor(self.graph.node("MatMul", weights, self.name), len(weights))
        if ufunc in _FORMULAS:
            return _FORMULAS[ufunc](*given)
        is_neutral = ufunc in _NEUTRAL and _is_all(given[1], _NEUTRAL[ufunc])
        if is_neutral and np.size(given[1]) <= len(self):
            return self.cast(DOUBLE)
        return apply(_OPERATORS[ufunc], *given)

    def __array_function__(self, function: Any, _: Any, given: Any, keywords: Any) -> Tensor:
        return _FORMULAS[function](*given, **keywords)


def apply(operator: str, *given: Any, **attributes: Any) -> Tensor:
    """Element by element. A constant is one value, or one for each line."""
    graph = next(one.graph for one in given if isinstance(one, Traced))
    operands = [one if isinstance(one, Traced) else _constant(one) for one in given]
    is_text = any(one.dtype in (STRING, object) for one in operands)
    dtypes = [BOOL if operator in _LOGIC else STRING if is_text else DOUBLE] * len(given)
    dtypes[0] = BOOL if operator == "Where" else dtypes[0]
    inputs = [
        one.cast(dtype).name
        if isinstance(one, Traced)
        else one.astype(helper.tensor_dtype_to_np_dtype(dtype))
        for one, dtype in zip(operands, dtypes, strict=True)
    ]
    name = graph.node(operator, *inputs, **attributes)
    return graph.tensor(name, max(map(len, operands)), BOOL if operator in _TESTS else dtypes[-1])


def _constant(value: Any) -> Any:
    """(lines, 1). Dates and durations are microseconds."""
    array = np.asarray(value, object if isinstance(value, str) else None).reshape(-1, 1)
    if array.dtype.kind == "M":
        array = array - np.datetime64(0, "us")
    return array / np.timedelta64(1, "us") if array.dtype.kind == "m" else array


def _is_all(value: Any, wanted: float) -> bool:
    return not isinstance(value, Traced) and bool(np.all(_constant(value) == wanted))


def stack(tensors: Iterable[Tensor]) -> Tensor:
    first, *others = tensors
    lines = [line for tensor in (first, *others) for line in tensor.lines]
    return Traced(first.graph, lines, first.dtype)


def take(table: Any, places: Tensor) -> Tensor:
    """The entries of a flat constant table, of doubles, small whole numbers or text."""
    name = places.graph.node("Gather", table, places.cast(TensorProto.INT64).name)
    return places.graph.tensor(name, len(places), helper.np_dtype_to_tensor_dtype(table.dtype))


def look_up(
    keys: Tensor, tables: Sequence[Mapping[Any, float]], defaults: Any = 0, chosen: Tensor = None
) -> Tensor:
    """Each line through a table of its own, with its own default; or each key by its `chosen`."""
    distinct = dict.fromkeys(key for table in tables for key in table)
    numbers = {key: place * len(tables) for place, key in enumerate(distinct)}
    each_default = np.broadcast_to(defaults, len(tables))
    entries = {
        numbers[key] + line: value - each_default[line]
        for line, table in enumerate(tables)
        for key, value in table.items()
    }
    chosen = np.arange(len(tables)) if chosen is None else chosen
    return _encoded(_encoded(keys, numbers, -len(tables)) + chosen, entries, 0) + defaults


def _encoded(keys: Tensor, table: Mapping[Any, float], default: float) -> Tensor:
    table = table or {"" if keys.dtype == STRING else 0: default}
    arrays = {
        "keys_tensor": np.array(list(table), object if keys.dtype == STRING else np.float64),
        "values_tensor": np.array(list(table.values()), np.float64),
        "default_tensor": np.array([default], np.float64),
    }
    attributes = {name: numpy_helper.from_array(array) for name, array in arrays.items()}
    return keys.then("LabelEncoder", dtype=DOUBLE, domain=ML, **attributes)


def in_batches(function: Callable[[Tensor], Tensor], tensor: Tensor, most_rows: int) -> Tensor:
    """For a function that needs much memory for each row."""
    node, body = tensor.graph.node, Graph(f"{tensor.name}/")
    result = function(body.tensor(body.prefix, len(tensor)))
    heights = {body.prefix: len(tensor), result.name: len(result)}
    ends = [[helper.make_tensor_value_info(n, DOUBLE, [heights[n], None])] for n in heights]
    rows = node("Shape", tensor.name, start=1)
    count = node("Add", node("Div", rows, [most_rows]), [1])
    padding = node("Concat", [0, 0, 0], node("Mod", node("Neg", rows), count), axis=0)
    shape = node("Concat", [len(tensor)], count, [-1], axis=0)
    batches = node("Reshape", node("Pad", tensor.name, padding), shape)
    axes = {"scan_input_axes": [1], "scan_output_axes": [1]}
    results = node("Scan", batches, body=body.to_proto(*ends), num_scan_inputs=1, **axes)
    padded = node("Reshape", results, [len(result), -1])
    return tensor.graph.tensor(node("Slice", padded, [0], rows, [1]), len(result))


def _where(condition: Any, then: Any, otherwise: Any) -> Tensor:
    for truth, chosen in ((True, then), (False, otherwise)):
        if _is_all(condition, truth) and isinstance(chosen, Traced):
            return chosen
    return apply("Where", condition, then, otherwise)


def _arctan(values: Tensor) -> Tensor:
    """Runtimes have it for float32 alone. One step of Newton's method gives the other digits."""
    rough = values.cast(TensorProto.FLOAT).then("Atan").cast(DOUBLE)
    sine, cosine = np.sin(rough), np.sin(rough + np.pi / 2)
    return rough + (values * cosine - sine) / (cosine + values * sine)


def _cosine(values: Tensor) -> Tensor:
    """Older runtimes have it for float32 alone. This form keeps its digits near 0."""
    return np.where(values == 0, 1, np.sin(values * 2) / (np.sin(values) * 2))


def _logarithm(values: Tensor, base: float) -> Tensor:
    """Exact at the base's powers, where a `floor` would show the least error."""
    rough = np.log(values) / np.log(base)
    return np.where(base ** np.rint(rough) == values, np.rint(rough), rough)


def _remainder(dividend: Any, divisor: Any) -> Tensor:
    rest = apply("Mod", dividend, divisor, fmod=1)
    return np.where(rest * divisor < 0, rest + divisor, rest)


def _round(values: Tensor, digits: int) -> Tensor:
    up, down = 10.0 ** max(digits, 0), 10.0 ** max(-digits, 0)
    return np.rint(values * up / down) / up * down


_OPERATORS = {
    np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.divide: "Div", np.power: "Pow",
    np.negative: "Neg", np.positive: "Identity", np.absolute: "Abs", np.sqrt: "Sqrt",
    np.exp: "Exp", np.log: "Log", np.sin: "Sin",
    np.floor: "Floor", np.ceil: "Ceil", np.rint: "Round", np.minimum: "Min", np.maximum: "Max",
    np.equal: "Equal", np.less: "Less", np.less_equal: "LessOrEqual", np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual", np.isnan: "IsNaN", np.invert: "Not",
    np.logical_or: "Or", np.bitwise_or: "Or", np.bitwise_and: "And",
}  # fmt: skip
_LOGIC = {"Not", "Or", "And"}
_TESTS = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN"}
_NEUTRAL = {
    np.add: 0, np.subtract: 0, np.multiply: 1, np.divide: 1,
    np.minimum: np.inf, np.maximum: -np.inf,
}  # fmt: skip
_FORMULAS: dict[Any, Callable[..., Tensor]] = {
    np.where: _where,
    np.arctan: _arctan,
    np.cos: _cosine,
    np.remainder: _remainder,
    np.round: _round,
    np.floor_divide: lambda dividend, divisor: np.rint((dividend - dividend % divisor) / divisor),
    np.log2: lambda values: _logarithm(values, 2.0),
    np.log10: lambda values: _logarithm(values, 10.0),
    np.log1p: lambda values: np.log(values + 1),
    np.expm1: lambda values: np.exp(values) - 1,
    np.isfinite: lambda values: np.abs(values) < np.inf,
    np.not_equal: lambda left, right: ~(left == right),
    np.clip: lambda values, low, high: np.minimum(np.maximum(values, low), high),
    np.isin: lambda values, listed: reduce(np.logical_or, (values == one for one in listed)),
}
