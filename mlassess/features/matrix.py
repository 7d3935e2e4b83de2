"""All columns together, as the float32 matrix that a model takes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from mlassess.array_types import Matrix
from mlassess.errors import quote
from mlassess.features.arrays import Arrays, Tabular
from mlassess.features.assembly import OneHot, Part, side_by_side
from mlassess.features.categories import Categories
from mlassess.features.dates import Dates
from mlassess.features.numbers import Numbers
from mlassess.forest.threads import run_all

Encoder = Annotated[Numbers | Categories | Dates, Field(discriminator="kind")]

_FEWEST_TO_CALL_UNIQUE = 20
_ROWS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class _OneForOne:
    """Each of the table's columns is one of the model's."""

    columns: list[str]
    encoders: ClassVar[list[Encoder]] = []
    unordered: ClassVar[list[int]] = []

    @property
    def names(self) -> list[str]:
        return self.columns

    @property
    def width(self) -> int:
        return len(self.columns)


@dataclass(frozen=True)
class Pixels(_OneForOne):
    full_scale: Annotated[float, Field(gt=0)]
    kind: Literal["pixels"] = "pixels"

    def transform(self, table: Tabular, jobs: int = 1) -> Matrix:
        pixels = Arrays.of(table).frame(self.columns).to_numpy(np.float32, copy=True)
        pixels /= np.float32(self.full_scale)
        return np.nan_to_num(pixels, copy=False)

    def updated(self, matrix: Matrix, table: Arrays, changed: list[str]) -> Matrix:
        """The matrix of `table`, which differs from the rows of `matrix` in `changed` alone."""
        result = matrix.copy()
        positions = pd.Index(self.columns).get_indexer(changed)
        result[:, positions] = Pixels(changed, self.full_scale).transform(table)
        return result


@dataclass(frozen=True)
class RawColumns(_OneForOne):
    """The columns as they are, for a model that encodes them itself."""

    kind: Literal["table"] = "table"

    def transform(self, table: Tabular, jobs: int = 1) -> Matrix:
        """Categories become plain text, since their list would tell of held-out rows."""
        frame = Arrays.of(table).frame(self.columns).reset_index(drop=True)
        return frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def updated(self, matrix: Matrix, table: Arrays, changed: list[str]) -> Matrix:
        return self.transform(table)


@dataclass(frozen=True)
class Columns:
    """For trees, one matrix column per name. For a linear model, categories are one-hot."""

    encoders: list[Encoder]
    linear: bool
    kind: Literal["columns"] = "columns"

    @property
    def columns(self) -> list[str]:
        return [encoder.column for encoder in self.encoders]

    @property
    def names(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.names]

    @property
    def width(self) -> int:
        return self._starts[-1]

    @property
    def unordered(self) -> list[int]:
        """Positions in `names` of the codes whose order means nothing."""
        owners = enumerate(encoder for encoder in self.encoders for _ in encoder.names)
        return [at for at, owner in owners if isinstance(owner, Categories) and not owner.ordered]

    def transform(self, table: Tabular, jobs: int = 1) -> Matrix:
        arrays = Arrays.of(table)
        if self.linear:
            return side_by_side(list(self._scaled(arrays)), as_sparse=True)
        starts = self._starts
        matrix = np.empty((len(arrays), starts[-1]), np.float32, order="F")

        def fill(index: int) -> None:
            encoder = self.encoders[index]
            parts = encoder.encode(arrays[encoder.column], linear=False)
            for position, part in enumerate(parts, starts[index]):
                matrix[:, position] = part

        run_all(fill, range(len(self.encoders)), jobs if len(arrays) >= _ROWS_WORTH_THREADS else 1)
        return matrix

    def updated(self, matrix: Matrix, table: Arrays, changed: list[str]) -> Matrix:
        """The matrix of `table`, which differs from the rows of `matrix` in `changed` alone."""
        for encoder, (start, end) in zip(self.encoders, pairwise(self._starts), strict=True):
            if encoder.column in changed:
                block = Columns([encoder], self.linear).transform(table)
                matrix = side_by_side([matrix[:, :start], block, matrix[:, end:]], self.linear)
        return matrix

    @cached_property
    def _starts(self) -> list[int]:
        """Each encoder's first column in the matrix, and then the matrix's width."""
        widths = (
            len(one.levels) + 1 if self.linear and isinstance(one, Categories) else len(one.names)
            for one in self.encoders
        )
        return [0, *accumulate(widths)]

    def _scaled(self, table: Arrays) -> Iterator[Part]:
        for encoder in self.encoders:
            values = table[encoder.column]
            if isinstance(encoder, Categories):
                yield OneHot(encoder.codes(values), len(encoder.levels) + 1)
            else:
                yield from (part[:, None] for part in encoder.encode(values, linear=True))


def fit_columns(
    table: Arrays, names: list[str], ordered: dict[str, list[str]], jobs: int = 1
) -> tuple[Columns, list[str]]:
    """Encoders for the training rows, and a warning for each column that is of no use."""
    jobs = jobs if len(table) >= _ROWS_WORTH_THREADS else 1
    fitted = run_all(lambda name: _fit_column(table, name, ordered), names, jobs)
    encoders = [one for one in fitted if not isinstance(one, str)]
    warnings = [one for one in fitted if isinstance(one, str)]
    return Columns(encoders, linear=False), warnings


def _fit_column(table: Arrays, name: str, ordered: dict[str, list[str]]) -> Encoder | str:
    """Its encoder, or the reason for leaving it out."""
    values, present = table[name], np.count_nonzero(~table.missing(name))
    if not present:
        return f"{quote(name)} is empty in the training rows, so it is not used."
    if not isinstance(values, pd.Categorical):
        return (Dates if values.dtype.kind == "M" else Numbers).fit(name, values)
    codes = Categories.fit(name, values, ordered.get(name))
    if not codes.ordered and len(codes.levels) == present >= _FEWEST_TO_CALL_UNIQUE:
        return (
            f"{quote(name)} holds different text in every training row, so it is not used. "
            "Name it in dataset.id or dataset.drop."
        )
    return codes
