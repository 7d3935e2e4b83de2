"""The graph's inputs, and the table that the encoders read from them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from mlassess.datasets.expressions.values import Kind, Value
from mlassess.datasets.layout import Layout
from mlassess.export.calendar import SECOND
from mlassess.export.expressions import TracedValue, as_text, derive, number_in, stripped
from mlassess.export.graph import DOUBLE, STRING, Graph, Inexpressible, Tensor, look_up, stack, take
from mlassess.features.categories import Categories
from mlassess.features.matrix import Encoder
from mlassess.reading.header import Names
from mlassess.reading.labels import TRUTH, KnownLevels, label_key
from mlassess.reading.missing import MISSING_WORDS, NaValues

# A category that is a number may be written in any way: 7, 7.0 or 7.00E+00.
_NUMBER = r"[+-]?[0-9]{1,15}(\.[0-9]{0,15})?([eE][+-][0-9]{1,2})?"
_KINDS: dict[str, Kind] = {"number": "number", "date": "date", "category": "text", "text": "text"}


class GraphTable:
    """A line of doubles for each column. A missing number or date is NaN.

    A category is its place in `levels` from 1; 0 if it is missing, and -1 if it is unseen.
    """

    def __init__(self, graph: Graph, layout: Layout, encoders: Iterable[Encoder]) -> None:
        self.graph, self.derived = graph, set(layout.derive)
        self.kinds = {name: _KINDS[column.kind] for name, column in layout.kinds.items()}
        self.levels = _levels(layout, encoders)
        self.inputs = {
            name: STRING if self.kinds[name] == "text" else DOUBLE for name in layout.required
        }
        self._layout, self._names = layout, Names("the table", list(self.kinds))
        self._na = NaValues(self._names, (), layout.na_values)
        self.encoded: dict[str, Any] = {}  # what each encoder gave, by its repr
        self._lines: dict[str, Tensor] = {}
        # Each from its own input, since onnxruntime's Gather loses all but the first row of text.
        self._texts = {name: self._read([name]) for name in self.inputs}
        for kind, read in (("number", self._numbers), ("date", self._dates), ("text", self._codes)):
            if names := [name for name in layout.required if self.kinds[name] == kind]:
                self._lines.update(zip(names, read(names, self._read(names)), strict=True))
        self.zeros = (self[layout.required[:1]] < -np.inf).cast(DOUBLE)
        for name, expression in layout.formulas.expressions.items():
            self._lines[name] = self._typed(name, derive(expression, self._value, self.zeros))

    def __getitem__(self, names: Iterable[str]) -> Tensor:
        return stack(self._lines[name] for name in names)

    def declared(self) -> list[Any]:
        return [helper.make_tensor_value_info(*one, ["rows", 1]) for one in self.inputs.items()]

    def recode(
        self, names: Sequence[str], tables: Sequence[Mapping[Any, float]], defaults: Any = 0
    ) -> Tensor:
        """Columns of categories, each through a table by level. None is a missing value."""
        by_code = []
        for name, table in zip(names, tables, strict=True):
            levels = enumerate([None, *self.levels[name]])
            by_code.append({code: table[level] for code, level in levels if level in table})
        return look_up(self[names], by_code, defaults)

    def _read(self, names: list[str]) -> Tensor:
        node = self.graph.node
        shape = node("Concat", [len(names)], node("Shape", names[0], end=1), axis=0)
        columns = node("Reshape", node("Concat", *names, axis=0), shape, allowzero=1)
        return self.graph.tensor(columns, len(names), self.inputs[names[0]])

    def _numbers(self, names: list[str], values: Tensor) -> Tensor:
        markers = [[np.inf, -np.inf, *self._na.numbers(self._names.find(name))] for name in names]
        is_marker = look_up(values, [dict.fromkeys(own, 1.0) for own in markers])
        return np.where(is_marker, np.nan, values)

    def _dates(self, names: list[str], seconds: Tensor) -> Tensor:
        return np.rint(self._numbers(names, seconds) * SECOND)

    def _codes(self, names: list[str], texts: Tensor) -> Tensor:
        """Text is slow to work on, so only the cells that are not found at once are tidied."""
        node, tables = self.graph.node, [self._spellings(name) for name in names]
        codes = look_up(texts, tables, -1)
        found = node("NonZero", (codes < 0).name)
        places = node("Unsqueeze", node("Transpose", found), [0])
        lines = self.graph.tensor(found, 2, TensorProto.INT64)[:1]
        cells = stripped(self.graph.tensor(node("GatherND", texts.name, places), 1, STRING))
        numbers = [
            {float(text): code for text, code in table.items() if re.fullmatch(_NUMBER, text)}
            for table in tables
        ]
        by_number = look_up(number_in(cells, _NUMBER), numbers, -1, lines)
        by_text = look_up(cells, tables, -1, lines)
        tidied: Tensor = np.where(by_text < 0, by_number, by_text)
        return codes.then("ScatterND", places, tidied.name)

    def _spellings(self, name: str) -> dict[str, float]:
        """The code of each level's usual spellings, and of the words for a missing value."""
        levels, keys = self.levels[name], getattr(self._layout.kinds[name], "spellings", {})
        known = KnownLevels(levels, keys)
        usual = [*levels, *keys.values(), *TRUTH]
        tried = [case(text) for text in usual for case in (str, str.lower, str.upper, str.title)]
        found = {text: known.find(text, label_key(text)) for text in tried}
        codes = {text: known.codes[one] + 1.0 for text, one in found.items() if one in known.codes}
        missing = [word for word in ("", *MISSING_WORDS) if word not in known.codes]
        return codes | dict.fromkeys([*missing, *self._na.words(self._names.find(name))], 0.0)

    def _value(self, written: str) -> Value:
        """A column as an expression sees it: text is spelled as in training."""
        name = list(self.kinds)[self._names.find(written)]
        data = self._lines[name]
        if self.kinds[name] == "text":
            spelled = take(np.array(["", *self.levels[name]], object), data)
            data = np.where(data < 0, stripped(self._texts[name]), spelled)
        return TracedValue(self.kinds[name], data)

    def _typed(self, name: str, value: Value) -> Tensor:
        """A derived column as the kind that training took it for."""
        kind = self.kinds[name]
        if (value.kind == "date") != (kind == "date"):
            raise Inexpressible(f"dataset.derive.{name}, which changes between a date and a {kind}")
        if kind != "text":
            return number_in(value.data) if value.kind == "text" else value.data
        self._texts[name] = as_text(value).data
        return self._codes([name], self._texts[name])


def _levels(layout: Layout, encoders: Iterable[Encoder]) -> dict[str, list[str]]:
    """An old run's layout does not list them all."""
    levels = {name: list(getattr(one, "levels", None) or []) for name, one in layout.kinds.items()}
    for encoder in encoders:
        if isinstance(encoder, Categories):
            levels[encoder.column] = list(dict.fromkeys(levels[encoder.column] + encoder.levels))
    return levels
