"""The matrix that a model takes, in a graph. Its parts are tensors, or codes of one-hot columns.

Each function of `ENCODERS` takes all the encoders of its class, and gives their parts.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from onnx import TensorProto

from mlassess.errors import listing
from mlassess.export.calendar import DAY, HOUR, year_of, yearly
from mlassess.export.graph import DOUBLE, Inexpressible, Tensor, look_up, stack, take
from mlassess.export.inputs import GraphTable
from mlassess.features.assembly import OneHot, Part
from mlassess.features.blocks import Blocks, Trend
from mlassess.features.categories import Categories
from mlassess.features.cells import CategoryKey, CellIndex, Indicators, NumberKey, TargetMeans
from mlassess.features.dates import Dates, calendar_parts
from mlassess.features.matrix import Columns, Pixels
from mlassess.features.numbers import FLOAT32_MAX, Numbers, Scale, bounded, far_limits
from mlassess.features.quantities import (
    OF_AMOUNTS,
    OF_DATES,
    Derived,
    Quantity,
    defined,
    hour_of,
    in_years,
)
from mlassess.features.splines import FLAG_SIZE, STRAIGHT, Spline
from mlassess.features.tallies import Tallies
from mlassess.features.text import TextSummary, Words


def encode(features: list[Any], table: GraphTable) -> list[list[Part]]:
    """The parts of each pipeline's matrix. What the pipelines share is worked out once."""
    found = {repr(one): one for whole in features for one in _within(whole)}
    if texts := [name for one in found.values() if isinstance(one, _TEXT) for name in one.columns]:
        raise Inexpressible(f"the free text in {listing(dict.fromkeys(texts))}")
    if unknown := [type(one).__name__ for one in found.values() if type(one) not in ENCODERS]:
        raise Inexpressible(f"the encoder {unknown[0]}")
    for kind, function in ENCODERS.items():
        if own := {key: one for key, one in found.items() if type(one) is kind}:
            table.encoded.update(zip(own, function(list(own.values()), table), strict=True))
    return _done(features, table)


def dense(parts: list[Part]) -> Tensor:
    """(features, rows)"""
    if coded := [part for part in parts if isinstance(part, OneHot)]:
        owners = [part for part in coded for _ in range(part.width)]
        cells = np.concatenate([np.arange(part.width) for part in coded])
        lines = (stack(part.codes for part in owners) == cells) * _each(owners, "size")
        spread = iter(_cut(lines, _each(coded, "width")))
        parts = [next(spread) if isinstance(part, OneHot) else part for part in parts]
    return _as_float32(stack(parts))


def product(weights: Any, parts: list[Part], rounded: bool = True) -> Tensor:
    """`weights` (outputs, features) times the matrix, without a line for each cell of a OneHot."""
    widths = [part.width if isinstance(part, OneHot) else len(part) for part in parts]
    pairs = list(zip(parts, np.split(weights, np.cumsum(widths)[:-1], axis=1), strict=True))
    terms = []
    if plain := [(part, own) for part, own in pairs if not isinstance(part, OneHot)]:
        values = stack(part for part, _ in plain)
        values = _as_float32(values) if rounded else values
        terms.append(np.hstack([own for _, own in plain]) @ values)
    if coded := [(part, own) for part, own in pairs if isinstance(part, OneHot)]:
        size = np.float32 if rounded else np.float64
        tables = [np.pad(own * size(part.size), ((0, 0), (0, 1))) for part, own in coded]
        starts = np.cumsum([0, *(table.shape[1] for table in tables[:-1])])
        places = stack(part.codes for part, _ in coded) + starts
        terms.append(stack(take(effects, places).sum() for effects in np.hstack(tables)))
    return sum(terms[1:], terms[0])


def _each(items: Iterable[Any], field: str) -> Any:
    return np.array([attrgetter(field)(item) for item in items])


def _cut(lines: Tensor, widths: Iterable[int]) -> list[Tensor]:
    return [lines[start:end] for start, end in pairwise([0, *accumulate(widths)])]


def _as_float32(values: Tensor) -> Tensor:
    """Models take float32, and a tree's thresholds lie between such values."""
    return values.cast(TensorProto.FLOAT).cast(DOUBLE)


def _within(encoder: Any) -> Iterator[Any]:
    """An encoder, and those whose results it needs."""
    yield encoder
    for name, value in vars(encoder).items():
        if name in _INNER and (name != "plain" or encoder.shows_plain):
            for inner in value if isinstance(value, list) else [value]:
                yield from _within(inner)


def _done(encoders: Iterable[Any], table: GraphTable) -> list[Any]:
    return [table.encoded[repr(encoder)] for encoder in encoders]


def _by_group(items: Sequence[Any], key: Any, work: Callable[..., Any]) -> list[Any]:
    """`work(value, items)` is called once for each value of `key`, and gives a result for each."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    results = {value: iter(work(value, own)) for value, own in groups.items()}
    return [next(results[key(one)]) for one in items]


def ramps(values: Tensor, knots: list[list[float]]) -> Tensor:
    """For each line, and each of its knots but the last: from 0 at that knot to 1 at the next."""
    owners = [line for line, own in enumerate(knots) for _ in own[1:]]
    lengths = np.concatenate([np.diff(own) for own in knots])
    starts = [knot for own in knots for knot in own[:-1]]
    return bounded(values[owners] - starts, 0, lengths) / lengths


def _scaled(values: Tensor, scales: list[Scale], linear: bool, keeps_missing: Any) -> Tensor:
    fills = np.where(keeps_missing, np.nan, _each(scales, "median"))
    filled = np.where(np.isnan(values), fills, values)
    if linear:
        low, high = np.clip([far_limits(one.span) for one in scales], -FLOAT32_MAX, FLOAT32_MAX).T
        return (bounded(filled, low, high) - _each(scales, "mean")) / _each(scales, "unit")
    reach = FLOAT32_MAX / _each(scales, "factor")
    return bounded(filled - _each(scales, "offset"), -reach, reach) * _each(scales, "factor")


def _with_flags(parts: list[Tensor], values: Tensor, flags: Iterable[bool], size: float = 1) -> Any:
    triples = zip(parts, np.isnan(values) * size, flags, strict=True)
    return [stack([part, missing]) if flag else part for part, missing, flag in triples]


def _numbers(encoders: list[Numbers], table: GraphTable, linear: bool) -> Any:
    values, keeps_missing = table[_each(encoders, "column")], _each(encoders, "keeps_missing")
    scaled = _scaled(values, [one.scale for one in encoders], linear, keeps_missing)
    return _with_flags(list(scaled), values, _each(encoders, "flag") & ~keeps_missing)


def _dates(encoders: list[Dates], table: GraphTable, linear: bool) -> Any:
    lines = []
    for encoder in encoders:
        dates = table[[encoder.column]]
        days = np.floor(dates / DAY)
        parts = {"year": year_of(dates), "days_since_1970": days}
        parts["time_of_day"] = (dates - days * DAY) / HOUR
        others = [name for name in calendar_parts(np.zeros(0, "M8[us]")) if name not in parts]
        found = yearly(dates, lambda sample: [calendar_parts(sample)[name] for name in others])  # noqa: B023
        parts.update(zip(others, found, strict=True))
        lines += [parts[name] for name in encoder.parts]
    scales = [scale for one in encoders for scale in one.parts.values()]
    scaled = _scaled(stack(lines), scales, linear, False)
    own = _cut(scaled, [len(one.parts) for one in encoders])
    return _with_flags(own, table[_each(encoders, "column")], _each(encoders, "flag"))


def _categories(encoders: list[Categories], table: GraphTable, linear: bool) -> Any:
    codes = table.recode(_each(encoders, "column"), [_numbered(one.levels) for one in encoders])
    pairs = zip(codes, encoders, strict=True)
    return [OneHot(line, len(one.levels) + 1) for line, one in pairs] if linear else codes


def _numbered(levels: Iterable[Any], first: int = 1) -> dict[Any, float]:
    return {level: code for code, level in enumerate(levels, first)}


def _columns(wholes: list[Columns], table: GraphTable) -> Any:
    def parts(whole: Columns) -> list[Part]:
        return _by_group(whole.encoders, type, lambda of, own: _PLAIN[of](own, table, whole.linear))

    return map(parts, wholes)


def _pixels(wholes: list[Pixels], table: GraphTable) -> Any:
    shares = (table[one.columns] / one.full_scale for one in wholes)
    return [[np.where(np.isnan(share), 0, share)] for share in shares]


def _blocks(wholes: list[Blocks], table: GraphTable) -> Any:
    plain: Any = (table.encoded[repr(one.plain)] if one.shows_plain else [] for one in wholes)
    return [own + _done(one.blocks, table) for own, one in zip(plain, wholes, strict=True)]


def _amounts(names: Iterable[str], table: GraphTable) -> Tensor:
    """A date counts in years."""
    return stack(
        in_years(table[[name]] / DAY) if table.kinds[name] == "date" else table[[name]]
        for name in names
    )


def _operation(table: GraphTable, operation: Any, quantities: list[Quantity]) -> Tensor:
    operands = zip(*(one.columns for one in quantities), strict=True)
    if operation in OF_AMOUNTS:
        return OF_AMOUNTS[operation](*(_amounts(names, table) for names in operands))
    [names] = operands
    if operation == "hour":
        return hour_of(table[names] / DAY)
    return stack(yearly(dates, OF_DATES[operation]) for dates in table[names])


def _quantities(quantities: list[Quantity], table: GraphTable) -> Tensor:
    found = _by_group(quantities, attrgetter("operation"), partial(_operation, table))
    return defined(stack(found))


def _values(encoders: list[Any], table: GraphTable) -> Tensor:
    return stack(_done((one.quantity for one in encoders), table))


def _derived(encoders: list[Derived], table: GraphTable) -> Tensor:
    scales, keeps_missing = [one.scale for one in encoders], _each(encoders, "keeps_missing")
    return _scaled(_values(encoders, table), scales, False, keeps_missing)


def _splines(splines: list[Spline], table: GraphTable) -> Any:
    values, beyond = _values(splines, table), _each(splines, "beyond")
    filled = np.where(np.isnan(values), _each(splines, "median"), values)
    limits = {"damp": lambda _: (-np.inf, np.inf), "hold": tuple, "extend": far_limits}
    low, high = np.array([limits[one.beyond](one.span) for one in splines]).T
    line: Tensor = bounded(filled, low, high)
    units = np.array([one.log_unit or np.nan for one in splines])
    line = np.where(np.isnan(units), line, np.log1p(np.maximum(line, 0) / units))
    scores = (line - _each(splines, "centre")) / _each(splines, "deviation")
    straight: Any = np.where(beyond == "extend", np.inf, STRAIGHT)
    near = bounded(scores, -straight, straight)
    parts = list((near + np.arctan(scores - near)) * _each(splines, "sizes")[:, 0])
    if owners := [one for one in splines for _ in one.knots[1:]]:
        at_median = np.concatenate([one.ramps_at_median[:, 0] for one in splines])
        bends = ramps(filled, [one.knots for one in splines]) - at_median
        own = _cut(bends * _each(owners, "sizes")[:, 1], [len(one.knots[1:]) for one in splines])
        parts = [stack(pair) for pair in zip(parts, own, strict=True)]
    return _with_flags(parts, values, _each(splines, "flag"), FLAG_SIZE)


def _category_keys(keys: list[CategoryKey], table: GraphTable) -> Tensor:
    tables = [{None: 0.0} | _numbered(key.levels) for key in keys]
    return table.recode(_each(keys, "column"), tables, [len(key.levels) + 1 for key in keys])


def _number_keys(keys: list[NumberKey], table: GraphTable) -> Tensor:
    """A runtime's `log` may differ in its last digit, so derived numbers match on their first 9."""
    values, tables, factors = _values(keys, table), [], []
    for key in keys:
        levels = np.array(key.levels)
        stay_apart = len(np.unique(_shortened(levels, 2**24 + 1))) == len(levels)
        factors.append(2**24 + 1 if stay_apart and table.derived & {*key.columns} else 1)
        tables.append(_numbered([np.inf, *_shortened(levels, factors[-1])], first=0))
    matched = np.where(np.isnan(values), np.inf, _shortened(values, factors))
    return look_up(matched, tables, [len(key.levels) + 1 for key in keys])


def _shortened(values: Tensor, factor: Any) -> Tensor:
    """Veltkamp's split: a factor of 2**n + 1 rounds off the last n bits, and 1 none."""
    return values * factor - (values * factor - values)


def _cell_indices(indices: list[CellIndex], table: GraphTable) -> Tensor:
    keys = [(line, key) for line, index in enumerate(indices) for key in index.keys]
    strides = np.zeros((len(indices), len(keys)))
    for place, (line, key) in enumerate(keys):
        strides[line] *= len(key.levels) + 2
        strides[line, place] = 1
    combined = strides @ stack(_done([key for _, key in keys], table))
    tables = [_numbered(index.kept, first=0) for index in indices]
    return look_up(combined, tables, [len(index.kept) for index in indices])


def _indicators(encoders: list[Indicators], table: GraphTable) -> Any:
    codes = stack(_done([one.cells for one in encoders], table))
    return [OneHot(line, one.width, one.size) for line, one in zip(codes, encoders, strict=True)]


def _target_means(encoders: list[TargetMeans], table: GraphTable) -> Any:
    codes = stack(_done([one.cells for one in encoders], table))
    owners = [line for line, one in enumerate(encoders) for _ in one.means]
    means = [[*own, 0.0] for one in encoders for own in one.means]
    starts = np.cumsum([0, *map(len, means[:-1])])
    return _cut(take(np.concatenate(means), codes[owners] + starts), _each(encoders, "width"))


def _tallies(encoders: list[Tallies], table: GraphTable) -> Any:
    def counts(tallies: Tallies) -> Tensor:
        codes = stack(_done(tallies.keys, table))
        levels = np.arange(1, tallies.width + 1)
        hits = codes[np.tile(range(len(codes)), len(levels))] == levels.repeat(len(codes))
        return np.eye(len(levels)).repeat(len(codes), axis=1) @ hits.cast(DOUBLE)

    return map(counts, encoders)


def _trends(trends: list[Trend], table: GraphTable) -> Any:
    return [
        product(np.array([one.coefficients]), _done(one.terms, table), False) + one.intercept
        if one.terms
        else table.zeros + one.intercept
        for one in trends
    ]


_TEXT = Words, TextSummary
_PLAIN: dict[type, Callable[..., Any]] = {Numbers: _numbers, Dates: _dates, Categories: _categories}
_INNER = {"plain", "blocks", "terms", "cells", "keys", "quantity"}  # fields that hold encoders
# Each comes after those that it holds.
ENCODERS: dict[type, Callable[..., Any]] = {
    Quantity: _quantities,
    Derived: _derived,
    Spline: _splines,
    CategoryKey: _category_keys,
    NumberKey: _number_keys,
    CellIndex: _cell_indices,
    Indicators: _indicators,
    TargetMeans: _target_means,
    Tallies: _tallies,
    Trend: _trends,
    Columns: _columns,
    Pixels: _pixels,
    Blocks: _blocks,
}
