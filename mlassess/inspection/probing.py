"""What a predictor gives for some rows when some of their columns are changed."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlassess.features.arrays import Arrays
from mlassess.features.assembly import Matrix
from mlassess.models.base import Outputs
from mlassess.splits.dividing import Indices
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

    @cached_property
    def untouched(self) -> Outputs:
        return self._outputs(self.matrices, Arrays.of(self.table))

    def shuffled(self, columns: list[str], order: Indices) -> Outputs:
        """Row i takes the values that row `order[i]` has in `columns`."""
        before = self.table[columns]
        after = before.iloc[order].set_axis(before.index)
        # A constant column, such as an image's border, needs no work.
        return self.untouched if after.equals(before) else self.replaced(after)

    def replaced(self, changed: pd.DataFrame) -> Outputs:
        """`changed` holds other values for some of the columns, on the table's index."""
        table, names = self.table.copy(deep=False), list(changed)
        for name, values in changed.items():
            table[name] = values
        arrays, pairs = Arrays.of(table), zip(self.predictor.pipelines, self.matrices, strict=True)
        matrices = [one.features.updated(matrix, arrays, names) for one, matrix in pairs]
        return self._outputs(matrices, arrays)

    def _outputs(self, matrices: list[Matrix], table: Arrays) -> Outputs:
        pairs = zip(self.predictor.pipelines, matrices, strict=True)
        outputs = self.predictor.combine(one.outputs_for(own, self.jobs) for one, own in pairs)
        return self.predictor.scaled(outputs, table)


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
    cells = probe.table[column]
    kind: Literal["number", "date", "category"]
    if isinstance(cells.dtype, pd.CategoricalDtype):
        kind, grid = "category", _commonest(cells, order)
    else:
        kind, grid = "date" if cells.dtype.kind == "M" else "number", _spaced(cells)
    means = np.zeros((len(grid), len(labels)))
    for point in range(len(grid)):
        constant = grid.iloc[np.full(len(cells), point)].set_axis(cells.index)
        means[point] = probe.replaced(constant.to_frame(column)).mean(axis=0)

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
