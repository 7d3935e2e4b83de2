"""What a model predicts for some rows when one of their columns is tampered with."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlassess.features.categories import Categories
from mlassess.features.matrix import Columns, Matrix
from mlassess.models.base import Outputs
from mlassess.pipeline.predictor import Predictor
from mlassess.splits.dividing import Indices
from mlassess.store.diagnostics import ImageShape
from mlassess.store.explanation import MOST_LEVELS, Curve, Dependence

_MOST_PATCHES_A_SIDE = 14
GRID_POINTS, _MOST_CURVES = 20, 4
_TAILS = 0.025  # of a column's values, left off each end of its grid


@dataclass(frozen=True)
class Probe:
    """The rows are encoded once; a change replaces only its own columns of the matrix."""

    predictor: Predictor
    table: pd.DataFrame
    jobs: int

    @cached_property
    def matrix(self) -> Matrix:
        matrix = self.predictor.recipe.features.transform(self.table)
        return np.ascontiguousarray(matrix) if isinstance(matrix, np.ndarray) else matrix

    @cached_property
    def untouched(self) -> Outputs:
        return self.outputs(self.matrix)

    def outputs(self, matrix: Matrix) -> Outputs:
        return self.predictor.recipe.target.decode(self.predictor.model.predict(matrix, self.jobs))

    def shuffled(self, positions: Indices, order: Indices) -> Outputs:
        block = self.matrix[:, positions]
        if not (block[order] != block).sum():  # a constant column, such as an image's border
            return self.untouched
        return self.replaced(positions, block[order])

    def replaced(self, positions: Indices, block: Matrix) -> Outputs:
        matrix = self.matrix
        if not isinstance(matrix, np.ndarray):  # a column's positions are consecutive
            from scipy import sparse

            parts = [matrix[:, : positions[0]], block, matrix[:, positions[-1] + 1 :]]
            return self.outputs(sparse.hstack(parts, format="csr"))
        original, matrix[:, positions] = matrix[:, positions], block
        outputs = self.outputs(matrix)
        matrix[:, positions] = original
        return outputs


def column_positions(features: Columns) -> dict[str, Indices]:
    """Where each original column is in the matrix, with its date parts, gap flag or levels."""
    widths = [Columns([encoder], features.linear).width for encoder in features.encoders]
    groups = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
    return dict(zip(features.columns, groups, strict=True))


def patch_side(image: ImageShape) -> int:
    return -(-max(image["height"], image["width"]) // _MOST_PATCHES_A_SIDE)


def patch_positions(image: ImageShape, names: list[str]) -> dict[str, Indices]:
    """Squares of pixels, row by row. Each is named by its first and last pixel."""
    side, height, width = patch_side(image), image["height"], image["width"]
    pixels = np.arange(height * width).reshape(height, width)
    squares = (
        pixels[top : top + side, left : left + side].ravel()
        for top, left in product(range(0, height, side), range(0, width, side))
    )
    return {":".join(dict.fromkeys([names[one[0]], names[one[-1]]])): one for one in squares}


def partial_dependence(probe: Probe, column: str, labels: list[str]) -> Dependence:
    """The mean output if every row had each value in turn. `labels` names the outputs."""
    features = probe.predictor.recipe.features
    assert isinstance(features, Columns)
    encoder, cells = features.encoders[features.columns.index(column)], probe.table[column]
    kind: Literal["number", "date", "category"]
    if isinstance(encoder, Categories):
        kind, grid = "category", _commonest(cells, encoder)
    else:
        kind, grid = "date" if cells.dtype.kind == "M" else "number", _spaced(cells)
    blocks = Columns([encoder], features.linear).transform(grid.to_frame(column))
    positions = column_positions(features)[column]
    means = np.array(
        [
            probe.replaced(positions, blocks[np.full(len(cells), at)]).mean(axis=0)
            for at in range(len(grid))
        ]
    ).reshape(len(grid), len(labels))
    # Of two classes the positive one tells all; of many, show those that move the most.
    swings = np.ptp(means, axis=0) if len(grid) else np.zeros(len(labels))
    shown = [1] if len(labels) == 2 else np.argsort(-swings, kind="stable")[:_MOST_CURVES].tolist()
    if isinstance(encoder, Categories) and not encoder.ordered:
        order = np.argsort(-means[:, shown[0]], kind="stable")
        grid, means = grid.iloc[order], means[order]
    return {
        "column": column,
        "kind": kind,
        "rows": len(cells),
        "grid": [*map(_plain, grid)],
        "curves": [Curve(label=labels[at], values=means[:, at].tolist()) for at in shown],
    }


def _commonest(cells: pd.Series, encoder: Categories) -> pd.Series:
    counts = np.bincount(encoder.codes(cells))
    codes = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts))]
    codes = np.sort(codes) if encoder.ordered else codes
    return pd.Series(pd.Categorical.from_codes(codes - 1, encoder.levels))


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
