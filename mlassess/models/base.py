"""What every model adapter takes and gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from mlassess.progress import Progress

Matrix = Any  # float32 (rows, features): an array, or a CSR matrix for linear models
Outputs = NDArray[np.float64]  # (rows, 1) for regression, (rows, classes) for classification
InBag = NDArray[np.uint8]  # (members, ceil(rows / 8)): one bit for each row a member trained on


class Model(Protocol):
    """The mean of one or more members. It holds plain data only, as saved."""

    @property
    def n_members(self) -> int: ...

    @property
    def n_features(self) -> int: ...

    @property
    def n_outputs(self) -> int: ...

    def predict(self, X: Matrix, jobs: int) -> Outputs: ...

    def predict_members(self, X: Matrix, jobs: int) -> NDArray[np.float64]:
        """(members, rows, outputs)"""

    def predict_with_oob(self, X: Matrix, in_bag: InBag, jobs: int) -> tuple[Outputs, Outputs]:
        """The mean of all members, and of those that missed each row (NaN if none did)."""

    def to_files(self) -> dict[str, bytes]: ...

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        """Raises ValueError unless the files hold a model that is safe to evaluate."""

    @classmethod
    def join(cls, models: Sequence[Any]) -> Self: ...


@dataclass(frozen=True)
class Training:
    X: Matrix
    y: NDArray[Any]
    n_classes: int  # 0 for regression
    unordered: list[int]  # the columns of X that are category codes
    seed: int
    jobs: int
    progress: Progress


@dataclass(frozen=True)
class Fitted:
    model: Model
    in_bag: InBag | None = None
    converged: bool = True


class MemberByMember:
    """The predictions of a model that evaluates one member at a time."""

    def _each(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        raise NotImplementedError

    def predict(self, X: Matrix, jobs: int) -> Outputs:
        members = self._each(X, jobs)
        total, count = next(members), 1
        for outputs in members:
            total, count = total + outputs, count + 1
        return total / count

    def predict_members(self, X: Matrix, jobs: int) -> NDArray[np.float64]:
        return np.stack(list(self._each(X, jobs)))

    def predict_with_oob(self, X: Matrix, in_bag: InBag, jobs: int) -> tuple[Outputs, Outputs]:
        total = missed_total = misses = np.zeros((1, 1))
        for outputs, bits in zip(self._each(X, jobs), in_bag, strict=True):
            missed = 1 - np.unpackbits(bits, count=X.shape[0], bitorder="little")[:, None]
            total, missed_total = total + outputs, missed_total + missed * outputs
            misses = misses + missed
        with np.errstate(invalid="ignore"):
            return total / len(in_bag), missed_total / misses


def pack_rows(rows: NDArray[np.integer], n_rows: int) -> NDArray[np.uint8]:
    """One member's line of an InBag."""
    mask = np.zeros(n_rows, bool)
    mask[rows] = True
    return np.packbits(mask, bitorder="little")


def balanced_weights(y: NDArray[Any]) -> NDArray[np.float64]:
    counts = np.bincount(y)
    weights: NDArray[np.float64] = len(y) / (np.count_nonzero(counts) * counts[y])
    return weights
