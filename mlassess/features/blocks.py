"""A matrix made of blocks of columns, each from an encoder that may read several of the table's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from mlassess.features.cells import Indicators, TargetMeans
from mlassess.features.matrix import Columns, Matrix, Pixels, Table
from mlassess.features.numbers import Values
from mlassess.features.quantities import Derived
from mlassess.features.splines import Spline
from mlassess.features.text import TextSummary, Words

Term = Annotated[Spline | Indicators | Words, Field(discriminator="kind")]


@dataclass(frozen=True)
class Trend:
    """One column: a linear model's prediction, which goes on rising or falling with time."""

    terms: list[Term]
    coefficients: list[float]
    intercept: float
    kind: Literal["trend"] = "trend"

    def __post_init__(self) -> None:
        if sum(term.width for term in self.terms) != len(self.coefficients):
            raise ValueError("its coefficients do not fit its terms")

    @property
    def columns(self) -> list[str]:
        return [name for term in self.terms for name in term.columns]

    @property
    def width(self) -> int:
        return 1

    def transform(self, table: pd.DataFrame) -> Values:
        total, start = np.full(len(table), self.intercept), 0
        for term in self.terms:
            total += term.transform(table) @ np.array(self.coefficients[start : start + term.width])
            start += term.width
        return total[:, None]


Block = Annotated[
    Derived | Spline | Indicators | TargetMeans | Words | TextSummary | Trend,
    Field(discriminator="kind"),
]


@dataclass(frozen=True)
class Blocks:
    plain: Columns  # one encoder for each column but free text; it knows what training had
    shows_plain: bool  # whether its columns start the matrix
    blocks: list[Block]
    sparse: bool
    kind: Literal["blocks"] = "blocks"

    @property
    def columns(self) -> list[str]:
        read = (name for block in self.blocks for name in block.columns)
        return list(dict.fromkeys([*self.plain.columns, *read]))

    @property
    def names(self) -> list[str]:
        """Of the plain columns if they are shown, then one for each block."""
        shown = self.plain.names if self.shows_plain else []
        return shown + [f"{block.kind}({', '.join(block.columns)})" for block in self.blocks]

    @property
    def width(self) -> int:
        return self._plain_width + sum(block.width for block in self.blocks)

    @property
    def unordered(self) -> list[int]:
        return self.plain.unordered if self.shows_plain else []

    @property
    def _plain_width(self) -> int:
        return self.plain.width if self.shows_plain else 0

    def transform(self, table: pd.DataFrame, jobs: int = 1) -> Matrix:
        parts = [self.plain.transform(table, jobs)] if self.shows_plain else []
        parts += [block.transform(table).astype(np.float32) for block in self.blocks]
        return side_by_side(parts, self.sparse)

    def updated(self, matrix: Matrix, table: pd.DataFrame, changed: list[str]) -> Matrix:
        """A copy of `matrix` for `table`, which differs from its rows in `changed` alone."""
        start, parts = self._plain_width, []
        if self.shows_plain:
            parts.append(self.plain.updated(matrix[:, :start], table, changed))
        end = start
        for block in self.blocks:
            if set(block.columns) & set(changed):
                parts += [matrix[:, start:end], block.transform(table)]
                start = end + block.width
            end += block.width
        return side_by_side([*parts, matrix[:, start:]], self.sparse)

    def surprises(self, table: pd.DataFrame) -> Counter[tuple[str, str]]:
        return self.plain.surprises(table)


Features = Annotated[Columns | Blocks | Pixels | Table, Field(discriminator="kind")]


def side_by_side(parts: Sequence[Any], as_sparse: bool) -> Matrix:
    """Arrays and CSR matrices of the same rows, as one float32 matrix."""
    from scipy import sparse

    if as_sparse:
        rows = [part if sparse.issparse(part) else _compressed(part) for part in parts]
        return sparse.hstack(rows, format="csr", dtype=np.float32)
    dense = [part.toarray() if sparse.issparse(part) else part for part in parts]
    return np.hstack(dense, dtype=np.float32)


def _compressed(array: Values) -> Matrix:
    """As scipy's own conversion, which goes by way of coordinates and is far slower."""
    from scipy import sparse

    stored = array != 0
    starts = np.append(0, np.cumsum(stored.sum(axis=1)))
    at = np.flatnonzero(stored)
    return sparse.csr_matrix((array.take(at), at % max(1, array.shape[1]), starts), array.shape)
