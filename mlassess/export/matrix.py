"""The matrix that a model takes, from its parts: tensors, and the codes of one-hot columns."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from onnx import TensorProto

from mlassess.export.graph import DOUBLE, Tensor, stack, take
from mlassess.features.assembly import OneHot, Part


def each(items: Iterable[Any], field: str) -> Any:
    return np.array([attrgetter(field)(item) for item in items])


def cut(lines: Tensor, widths: Iterable[int]) -> list[Tensor]:
    return [lines[start:end] for start, end in pairwise([0, *accumulate(widths)])]


def _as_float32(values: Tensor) -> Tensor:
    """Models take float32, and a tree's thresholds lie between such values."""
    return values.cast(TensorProto.FLOAT).cast(DOUBLE)


def dense(parts: list[Part]) -> Tensor:
    """(features, rows)"""
    if coded := [part for part in parts if isinstance(part, OneHot)]:
        owners = [part for part in coded for _ in range(part.width)]
        cells = np.concatenate([np.arange(part.width) for part in coded])
        lines = (stack(part.codes for part in owners) == cells) * each(owners, "size")
        spread = iter(cut(lines, each(coded, "width")))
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
