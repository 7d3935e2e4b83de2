"""All columns together, as the float32 matrix that a model takes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from mlassess.errors import quote
from mlassess.features.categories import Categories
from mlassess.features.dates import Dates
from mlassess.features.numbers import Numbers
from mlassess.threads import R, T, in_threads

Encoder = Annotated[Numbers | Categories | Dates, Field(discriminator="kind")]
Matrix = Any  # a float32 array, or a CSR matrix for a linear model on a table

_FEWEST_TO_CALL_UNIQUE = 20
_ROWS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class Pixels:
    columns: list[str]
    full_scale: Annotated[float, Field(gt=0)]
    kind: Literal["pixels"] = "pixels"

    @property
    def names(self) -> list[str]:
        return self.columns

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def unordered(self) -> list[int]:
        return []

    def transform(self, table: pd.DataFrame, jobs: int = 1) -> Matrix:
        pixels = table[self.columns].to_numpy(np.float32, copy=True)
        pixels /= np.float32(self.full_scale)
        return np.nan_to_num(pixels, copy=False)

    def updated(self, matrix: Matrix, table: pd.DataFrame, changed: list[str]) -> Matrix:
        """A copy of `matrix` for `table`, which differs from its rows in `changed` alone."""
        result = matrix.copy()
        positions = pd.Index(self.columns).get_indexer(changed)
        result[:, positions] = Pixels(changed, self.full_scale).transform(table)
        return result

    def surprises(self, table: pd.DataFrame) -> Counter[tuple[str, str]]:
        gaps = table[self.columns].isna().sum()
        return +Counter({("gap", name): int(count) for name, count in gaps.items()})


@dataclass(frozen=True)
class Table:
    """The columns as they are, for a model that encodes them itself."""

    columns: list[str]
    kind: Literal["table"] = "table"

    @property
    def names(self) -> list[str]:
        return self.columns

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def unordered(self) -> list[int]:
        return []

    def transform(self, table: pd.DataFrame, jobs: int = 1) -> Matrix:
        """Categories become plain text, since their list would tell of held-out rows."""
        frame = table[self.columns].reset_index(drop=True)
        return frame.astype(dict.fromkeys(frame.select_dtypes("category"), object))

    def updated(self, matrix: Matrix, table: pd.DataFrame, changed: list[str]) -> Matrix:
        return self.transform(table)

    def surprises(self, table: pd.DataFrame) -> Counter[tuple[str, str]]:
        return Counter()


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
        return sum(self._widths()) if self.linear else len(self.names)

    @property
    def unordered(self) -> list[int]:
        """Positions in `names` of the codes whose order means nothing."""
        owners = enumerate(self._owners())
        return [at for at, owner in owners if isinstance(owner, Categories) and not owner.ordered]

    def transform(self, table: pd.DataFrame, jobs: int = 1) -> Matrix:
        columns = [(encoder, table[encoder.column]) for encoder in self.encoders]
        if self.linear:
            encoded = (part for encoder, values in columns for part in encoder.encode(values, True))
            return self._one_hot(encoded, len(table))
        starts = np.cumsum([0, *(len(encoder.names) for encoder in self.encoders)])
        matrix = np.empty((len(table), starts[-1]), np.float32, order="F")

        def fill(index: int) -> None:
            encoder, values = columns[index]
            for position, part in enumerate(encoder.encode(values, False), starts[index]):
                matrix[:, position] = part

        _for_each(fill, range(len(columns)), len(table), jobs)
        return matrix

    def updated(self, matrix: Matrix, table: pd.DataFrame, changed: list[str]) -> Matrix:
        """A copy of `matrix` for `table`, which differs from its rows in `changed` alone."""
        result = matrix if self.linear else matrix.copy()
        for index, encoder in enumerate(self.encoders):
            if encoder.column in changed:
                start = Columns(self.encoders[:index], self.linear).width
                block = Columns([encoder], self.linear).transform(table)
                result = _with_block(result, start, block)
        return result

    def surprises(self, table: pd.DataFrame) -> Counter[tuple[str, str]]:
        """By kind and column, how many cells hold what training never had."""
        counts: Counter[tuple[str, str]] = Counter()
        for encoder in self.encoders:
            values = table[encoder.column]
            if not encoder.flag:
                counts["gap", encoder.column] = int(np.count_nonzero(values.array.isna()))
            if isinstance(encoder, Categories):
                counts["unseen", encoder.column] = encoder.count_unseen(values)
            elif isinstance(encoder, Numbers):
                counts["far", encoder.column] = encoder.scale.count_far_out(values.to_numpy())
            elif scale := encoder.parts.get("days_since_1970"):
                days = (values.to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "D")
                counts["far", encoder.column] = scale.count_far_out(np.floor(days))
        return +counts

    def _owners(self) -> list[Encoder]:
        return [encoder for encoder in self.encoders for _ in encoder.names]

    def _widths(self) -> list[int]:
        return [len(e.levels) + 1 if isinstance(e, Categories) else 1 for e in self._owners()]

    def _one_hot(self, encoded: Iterator[NDArray[Any]], n_rows: int) -> Matrix:
        from scipy import sparse

        # Each name stores exactly one entry per row, so the CSR arrays can be filled directly.
        owners, widths = self._owners(), self._widths()
        data = np.ones((n_rows, len(owners)), np.float32)
        indices = np.tile(np.cumsum([0, *widths[:-1]], dtype=np.int32), (n_rows, 1))
        for position, (owner, values) in enumerate(zip(owners, encoded, strict=True)):
            if isinstance(owner, Categories):
                indices[:, position] += values
            else:
                data[:, position] = values
        starts = np.arange(n_rows + 1) * len(owners)
        matrix = sparse.csr_matrix((data.ravel(), indices.ravel(), starts), (n_rows, sum(widths)))
        matrix.eliminate_zeros()
        return matrix


def _with_block(matrix: Matrix, start: int, block: Matrix) -> Matrix:
    """`matrix` with `block` for its columns from `start` on. An array is changed in place."""
    end = start + block.shape[1]
    if isinstance(matrix, np.ndarray):
        matrix[:, start:end] = block
        return matrix
    from scipy import sparse

    return sparse.hstack([matrix[:, :start], block, matrix[:, end:]], format="csr")


def fit_columns(
    training: pd.DataFrame, ordered: dict[str, list[str]], jobs: int = 1
) -> tuple[Columns, list[str]]:
    """Encoders for the training rows, and a warning for each column that can teach nothing."""
    columns = [values for _, values in training.items()]
    fitted = _for_each(lambda values: _fit_column(values, ordered), columns, len(training), jobs)
    encoders = [one for one in fitted if not isinstance(one, str)]
    warnings = [one for one in fitted if isinstance(one, str)]
    return Columns(encoders, linear=False), warnings


def _fit_column(values: pd.Series, ordered: dict[str, list[str]]) -> Encoder | str:
    """Its encoder, or the reason for leaving it out."""
    name, present = values.name, int(values.count())
    if not present:
        return f"{quote(name)} is empty in the training rows, so it is not used."
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return (Dates if values.dtype.kind == "M" else Numbers).fit(name, values)
    codes = Categories.fit(name, values, ordered.get(name))
    if not codes.ordered and len(codes.levels) == present >= _FEWEST_TO_CALL_UNIQUE:
        return (
            f"{quote(name)} holds different text in every training row, so it is not used. "
            "Name it in dataset.id or dataset.drop."
        )
    return codes


def _for_each(work: Callable[[T], R], columns: Iterable[T], n_rows: int, jobs: int) -> list[R]:
    threaded = n_rows >= _ROWS_WORTH_THREADS
    return list(in_threads(work, columns, jobs) if threaded else map(work, columns))
