"""Permutation importance and partial dependence: predictions after a change to some columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlassess.array_types import Indices, Matrix
from mlassess.assessment.importance import importances
from mlassess.assessment.predictions import Predictions
from mlassess.features.arrays import Arrays
from mlassess.models.base import Outputs
from mlassess.progress import SILENT, Progress
from mlassess.record import Importance
from mlassess.store.diagnostics import ImageShape
from mlassess.store.explanation import MOST_LEVELS, Curve, Dependence
from mlassess.workflow.predictor import Predictor

GRID_POINTS = 20
_MOST_PATCHES_A_SIDE = 14
_MOST_CURVES = 4
_TAILS = 0.025  # of a column's values, left off each end of its grid


@dataclass(frozen=True)
class Probe:
    """The rows are encoded once; a change encodes only its own columns again."""

    predictor: Predictor
    table: pd.DataFrame
    jobs: int

    @cached_property
    def matrices(self) -> list[Matrix]:
        return [pipeline.features.transform(self.table) for pipeline in self.predictor.pipelines]

    def outputs(self, table: pd.DataFrame, changed: list[str]) -> Outputs:
        """For a table that differs from its own in the columns `changed` alone."""
        arrays, each = Arrays.of(table), []
        for pipeline, matrix in zip(self.predictor.pipelines, self.matrices, strict=True):
            matrix = pipeline.features.updated(matrix, arrays, changed)
            each.append(pipeline.outputs_for(matrix, self.jobs))
        return self.predictor.scaled(self.predictor.combine(each), arrays)


@dataclass(frozen=True)
class Unseen:
    """A model, and rows that it has not seen."""

    predictor: Predictor
    table: pd.DataFrame
    predictions: Predictions

    def sample(self, size: int) -> "Unseen":
        rows = np.sort(np.random.RandomState(0).permutation(len(self.table))[:size])
        return replace(self, table=self.table.iloc[rows], predictions=self.predictions.take(rows))

    @property
    def cost_of_a_row(self) -> int:
        """In trees walked. A wide row also takes time to copy."""
        pipelines = self.predictor.pipelines
        return sum(one.model.cost + len(one.features.names) // 10 for one in pipelines)

    def importance(
        self,
        metric: str,
        groups: dict[str, list[str]],
        shuffles: int,
        jobs: int = 1,
        progress: Progress = SILENT,
    ) -> tuple[list[Importance], str]:
        """Of each group of columns, the largest first; and the intervals' method in words."""
        probe = Probe(self.predictor, self.table, jobs)

        def predicted(table: pd.DataFrame, changed: list[str]) -> Predictions:
            outputs = probe.outputs(table, changed)
            return self.predictions.with_outputs(outputs, self.predictor.decide(outputs, table))

        def after_shuffling(names: list[str], order: Indices) -> Predictions:
            table = self.table.copy(deep=False)
            table[names] = table[names].iloc[order].set_axis(table.index)
            # A constant column, such as an image's border, needs no work.
            return original if table[names].equals(self.table[names]) else predicted(table, names)

        original = predicted(self.table, [])
        # Every column gets the same shuffles, so that chance does not reorder them.
        random = np.random.RandomState(1)
        orders = [random.permutation(len(self.table)) for _ in range(shuffles)]
        counted = progress.counting("Shuffling columns", groups.values(), len(groups))
        shuffled = ([after_shuffling(names, order) for order in orders] for names in counted)
        estimates, units = importances(metric, original, orders, shuffled)
        ranked = [
            Importance(column=column, value=one["value"], low=one["low"], high=one["high"])
            for column, one in zip(groups, estimates, strict=True)
        ]
        # A column without which the metric is undefined matters most of all.
        ranked.sort(key=lambda one: -np.inf if one["value"] is None else -one["value"])
        return ranked, units.method


def patch_side(image: ImageShape) -> int:
    return -(-max(image["height"], image["width"]) // _MOST_PATCHES_A_SIDE)


def patches(image: ImageShape, names: list[str]) -> dict[str, list[str]]:
    """The columns of each square of pixels, row by row. Each is named by its first and last."""
    side, height, width = patch_side(image), image["height"], image["width"]
    pixels = np.array(names).reshape(height, width)
    squares = (
        pixels[top : top + side, left : left + side].ravel().tolist()
        for top, left in product(range(0, height, side), range(0, width, side))
    )
    return {":".join(dict.fromkeys([square[0], square[-1]])): square for square in squares}


def partial_dependence(
    probe: Probe, column: str, labels: list[str], order: list[str] | None
) -> Dependence:
    """The mean output if every row had each value in turn.

    `labels` names the outputs, and `order` gives the levels of an ordered category.
    """
    table, cells = probe.table.copy(deep=False), probe.table[column]
    kind: Literal["number", "date", "category"]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        kind, grid = "category", _commonest(cells, order)
    else:
        kind, grid = "date" if cells.dtype.kind == "M" else "number", _spaced(cells)
    means = np.zeros((len(grid), len(labels)))
    for point in range(len(grid)):
        table[column] = grid.iloc[np.full(len(cells), point)].array
        means[point] = probe.outputs(table, [column]).mean(axis=0)

    # Of two classes the positive one tells all; of many, show those that move the most.
    swings = np.ptp(means, axis=0) if len(grid) else np.zeros(len(labels))
    shown = [1] if len(labels) == 2 else np.argsort(-swings, kind="stable")[:_MOST_CURVES].tolist()
    if kind == "category" and not order:
        highest_first = np.argsort(-means[:, shown[0]], kind="stable")
        grid, means = grid.iloc[highest_first], means[highest_first]
    return {
        "column": column,
        "kind": kind,
        "rows": len(cells),
        "grid": [*map(_plain, grid)],
        "curves": [Curve(label=labels[at], values=means[:, at].tolist()) for at in shown],
    }


def _commonest(cells: pd.Series, order: list[str] | None) -> pd.Series:
    """The commonest levels, with missing counted as one; in `order`, if that is given."""
    levels = order or sorted(cells.cat.categories)
    counts = np.bincount(cells.cat.set_categories(levels).cat.codes.to_numpy(np.intp) + 1)
    codes = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts))]
    codes = np.sort(codes) if order else codes
    return pd.Series(pd.Categorical.from_codes(codes - 1, levels))


def _spaced(cells: pd.Series) -> pd.Series:
    """Each value if there are few, or else values at even steps of rank."""
    values = cells.dropna().sort_values()
    if values.nunique() > GRID_POINTS:
        ranks = np.linspace(_TAILS, 1 - _TAILS, GRID_POINTS) * (len(values) - 1)
        values = values.iloc[ranks.round().astype(int)]
    return values.drop_duplicates()


def _plain(value: Any) -> float | str | None:
    if isinstance(value, pd.Timestamp):
        return str(value.isoformat()).removesuffix("T00:00:00")
    return None if pd.isna(value) else value
