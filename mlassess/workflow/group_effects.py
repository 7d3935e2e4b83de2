"""Random intercepts: what the training rows of a group say of its further rows.

A model that is tuned on held-out groups learns to do without their identity. That is right for a
new group, and wasteful for a known one. These offsets give it back, and leave new groups alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlassess.array_types import Indices
from mlassess.features.arrays import Arrays
from mlassess.features.target import from_logs
from mlassess.models.base import Outputs
from mlassess.rows import Rows

Cell = float | str | None  # a date as microseconds since 1970

_LEAST_CORRELATION = 0.05
_MOST_CORRELATION, _MOST_FOR_CLASSES = 0.99, 0.9  # no class is ever ruled out
_LEAST_KEPT = 0.05  # of a class's probability
_MOST_CELLS = 500_000


@dataclass(frozen=True)
class GroupEffects:
    columns: list[str]
    groups: list[list[Cell]]  # each group's value in each column
    offsets: list[list[float]]  # (groups, outputs), in logs if the predictor averages those
    relative: bool = False  # an offset is a share of the prediction, which so stays above 0

    @cached_property
    def _places(self) -> dict[tuple[Cell, ...], int]:
        return {tuple(cells): place for place, cells in enumerate(self.groups)}

    @cached_property
    def _table(self) -> Outputs:
        return np.array(self.offsets)

    def apply(self, outputs: Outputs, table: Arrays, in_logs: bool) -> Outputs:
        places = np.array([self._places.get(key, -1) for key in _keys(table, self.columns)], int)
        known, outputs = places >= 0, outputs.copy()
        before, offsets = outputs[known], self._table[places[known]]
        if outputs.shape[1] > 1:
            chances = np.maximum(before + offsets, _LEAST_KEPT * before)
            outputs[known] = chances / chances.sum(axis=1, keepdims=True)
        elif self.relative:
            outputs[known] = before * (1 + offsets)
        else:
            outputs[known] = from_logs(np.log1p(before) + offsets) if in_logs else before + offsets
        return outputs


def residuals_of(rows: Rows, outputs: Outputs, in_logs: bool) -> Outputs:
    """(rows, outputs)"""
    if rows.classes:
        return np.asarray(np.eye(len(rows.classes))[rows.target] - outputs)
    truth = rows.target[:, None]
    return np.asarray(np.log1p(truth) - np.log1p(outputs) if in_logs else truth - outputs)


def intraclass_correlation(residuals: Outputs, groups: Indices) -> float:
    """Of the residuals (rows, outputs) of rows whose whole group was held out."""
    residuals = residuals / (np.abs(residuals).max() or 1)
    sizes = np.bincount(groups)
    sums = pd.DataFrame(residuals).groupby(groups).transform("sum").to_numpy()
    paired = sizes[groups] > 1
    others = (sums - residuals)[paired] / (sizes[groups][paired, None] - 1)
    spread = np.square(residuals[paired]).sum()
    return float((residuals[paired] * others).sum() / spread) if spread else 0.0


def fit_group_effects(
    rows: Rows, columns: list[str], residuals: Outputs, correlation: float, relative: bool = False
) -> GroupEffects | None:
    """Each group's mean residual in training, shrunk as far as the `correlation` asks."""
    assert rows.groups is not None
    if correlation < _LEAST_CORRELATION:
        return None
    correlation = min(correlation, _MOST_FOR_CLASSES if rows.classes else _MOST_CORRELATION)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
    _, firsts, groups = np.unique(rows.groups, return_index=True, return_inverse=True)
    totals = np.bincount(groups, weights)
    sums = pd.DataFrame(residuals * weights[:, None]).groupby(groups).sum().to_numpy()
    offsets = sums / (totals[:, None] + (1 - correlation) / correlation)
    if relative:
        expected = np.bincount(groups, weights * (rows.target - residuals[:, 0]))
        offsets *= (totals / np.where(expected > 0, expected, np.inf))[:, None]

    named = np.flatnonzero(rows.columns[columns].iloc[firsts].notna().any(axis=1))
    kept = named[np.argsort(-totals[named], kind="stable")[: _MOST_CELLS // len(columns)]]
    keys = _keys(Arrays.of(rows.columns.iloc[firsts[kept]]), columns)
    return GroupEffects(columns, [list(key) for key in keys], offsets[kept].tolist(), relative)


def _keys(table: Arrays, columns: list[str]) -> list[tuple[Cell, ...]]:
    cells = []
    for name in columns:
        values = np.asarray(table[name])
        values = values.astype("M8[us]").astype(float) if values.dtype.kind == "M" else values
        cells.append(np.where(table.missing(name), None, values).tolist())  # type: ignore[call-overload]
    return list(zip(*cells, strict=True))
