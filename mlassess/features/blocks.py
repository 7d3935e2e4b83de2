"""A matrix made of blocks of columns, each from an encoder that may read several of the table's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from mlassess.array_types import Floats, Matrix
from mlassess.features.arrays import Arrays, Tabular
from mlassess.features.assembly import OneHot, side_by_side
from mlassess.features.cells import Indicators, TargetMeans
from mlassess.features.matrix import Columns, Encoder, Pixels, RawColumns
from mlassess.features.quantities import Derived
from mlassess.features.splines import Spline
from mlassess.features.tallies import Tallies
from mlassess.features.text import TextSummary, Words

Term = Annotated[Spline | Indicators | Words, Field(discriminator="kind")]


@dataclass(frozen=True)
class Trend:
    """One column: a linear model's prediction, which goes on rising or falling with time."""

    terms: list[Term]
    coefficients: list[float]
    intercept: float
    kind: Literal["trend"] = "trend"
    width: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if sum(term.width for term in self.terms) != len(self.coefficients):
            raise ValueError("its coefficients do not fit its terms")

    @property
    def columns(self) -> list[str]:
        return [name for term in self.terms for name in term.columns]

    def transform(self, table: Arrays) -> Floats:
        total, start = np.full(len(table), self.intercept), 0
        for term in self.terms:
            part, slopes = term.transform(table), self._slopes[start : start + term.width + 1]
            if isinstance(part, OneHot):
                total += np.where(part.codes < part.width, part.size * slopes.take(part.codes), 0)
            else:
                total += part @ slopes[:-1]
            start += term.width
        return total[:, None]

    @cached_property
    def _slopes(self) -> Floats:
        """With one to spare, for the code of a row that is in no cell."""
        return np.array([*self.coefficients, 0.0])


Block = Annotated[
    Derived | Spline | Indicators | TargetMeans | Tallies | Words | TextSummary | Trend,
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

    @property
    def encoders(self) -> list[Encoder]:
        return self.plain.encoders

    def transform(self, table: Tabular, jobs: int = 1) -> Matrix:
        arrays = Arrays.of(table)
        parts = [self.plain.transform(arrays, jobs)] if self.shows_plain else []
        parts += [block.transform(arrays) for block in self.blocks]
        return side_by_side(parts, self.sparse)

    def updated(self, matrix: Matrix, table: Arrays, changed: list[str]) -> Matrix:
        """The matrix of `table`, which differs from the rows of `matrix` in `changed` alone."""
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


Features = Annotated[Columns | Blocks | Pixels | RawColumns, Field(discriminator="kind")]
