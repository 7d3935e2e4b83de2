"""The encoders' outputs, side by side in the float32 matrix that a model takes."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from mlassess.array_types import Codes, Matrix


class OneHot(NamedTuple):
    """`width` columns, in which a row holds `size` at its code. The code `width` is a row of 0."""

    codes: Codes  # (rows,)
    width: int
    size: float = 1.0


Part = Any  # a OneHot, or (rows, columns) as an array or a CSR matrix


def side_by_side(parts: Sequence[Part], as_sparse: bool) -> Matrix:
    from scipy import sparse

    runs = list(_runs(parts, as_sparse))
    if len(runs) == 1:
        return runs[0]
    return sparse.hstack(runs, format="csr") if as_sparse else np.hstack(runs)


def _runs(parts: Sequence[Part], as_sparse: bool) -> Iterator[Matrix]:
    """Making a CSR matrix is slow, so neighbours that are not yet one are made into one."""
    for is_compressed, run in groupby(parts, lambda part: hasattr(part, "indptr")):
        if is_compressed:
            yield from ((part if as_sparse else part.toarray()).astype(np.float32) for part in run)
        else:
            yield (_compressed if as_sparse else _dense)(list(run))


def _dense(parts: list[Part]) -> Matrix:
    widths = [part.width if isinstance(part, OneHot) else part.shape[1] for part in parts]
    n_rows = _count_rows(parts[0])
    # A row of 0 writes its size to the next column: the next part's, or a spare one at the end.
    matrix = np.zeros((n_rows, sum(widths) + 1), np.float32, order="F")
    rows, start = np.arange(n_rows), 0
    for part, width in zip(parts, widths, strict=True):
        block = matrix[:, start:]
        if isinstance(part, OneHot):
            block[rows, part.codes] = part.size
            block[:, width] = 0
        else:
            block[:, :width] = part
        start += width
    return matrix[:, :-1]


def _compressed(parts: list[Part]) -> Matrix:
    """Each row gets one entry for each OneHot and each other column. Then the zeros are dropped."""
    from scipy import sparse

    n_rows = _count_rows(parts[0])
    n_entries = sum(1 if isinstance(part, OneHot) else part.shape[1] for part in parts)
    data = np.empty((n_entries, n_rows), np.float32)
    codes = np.zeros((n_entries, n_rows), np.int32)
    widths: list[int] = []  # of the columns among which each entry lies
    for part in parts:
        entry = len(widths)
        if isinstance(part, OneHot):
            data[entry], codes[entry] = part.size, part.codes
            widths.append(part.width)
        else:
            widths += [1] * part.shape[1]
            data[entry : len(widths)] = part.T
    spans = np.array(widths, np.int32)[:, None]
    data *= codes < spans
    codes += spans.cumsum(axis=0, dtype=np.int32) - spans
    entries = data.T.ravel(), codes.T.ravel(), np.arange(n_rows + 1) * n_entries
    matrix = sparse.csr_matrix(entries, (n_rows, sum(widths)))
    matrix.eliminate_zeros()
    return matrix


def _count_rows(part: Part) -> int:
    return len(part.codes if isinstance(part, OneHot) else part)
