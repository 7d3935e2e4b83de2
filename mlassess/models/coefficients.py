"""A fitted linear model, kept as coefficients."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from mlassess.array_types import Floats, Matrix
from mlassess.models import archive
from mlassess.models.base import Model, Outputs

# The links. They are saved in runs, so never renumber them.
IDENTITY, LOGISTIC, CLIPPED, MARGIN, SOFTMAX, LOG = range(6)
_LARGEST_LOG = 300.0
_CELLS_AT_ONCE = 1 << 21


class LinearModel(Model):
    """One decision per class, against the rest; just one for regression or two classes."""

    def __init__(self, coefficients: Floats, intercepts: Floats, link: int) -> None:
        """`coefficients` is (members, features, decisions); `intercepts`, (members, decisions)."""
        self.coefficients, self.intercepts, self.link = coefficients, intercepts, link
        self.n_members, self.n_features, decisions = coefficients.shape
        self.n_outputs = decisions if link in (IDENTITY, LOG) else max(2, decisions)

    def each_member(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        # A dense product makes a float64 copy of its rows, so take them a block at a time.
        blocks = [X]
        if isinstance(X, np.ndarray):
            step = max(1, _CELLS_AT_ONCE // X.shape[1])
            blocks = [X[start : start + step] for start in range(0, len(X), step)]
        for weights, intercepts in zip(self.coefficients, self.intercepts, strict=True):
            yield linked(np.vstack([block @ weights for block in blocks]) + intercepts, self.link)

    def to_files(self) -> dict[str, bytes]:
        arrays = {"coefficients": self.coefficients, "intercepts": self.intercepts}
        return archive.pack({**arrays, "link": np.asarray(self.link)})

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        arrays = archive.unpack(files)
        if set(arrays) != {"coefficients", "intercepts", "link"}:
            raise ValueError("it is not a linear model")
        weights, intercepts, link = arrays["coefficients"], arrays["intercepts"], arrays["link"]
        if weights.ndim != 3 or not weights.size or intercepts.shape != weights.shape[::2]:
            raise ValueError("its arrays have the wrong shapes")
        if not all(a.dtype == np.float64 and np.isfinite(a).all() for a in (weights, intercepts)):
            raise ValueError("its coefficients are not finite numbers")
        if link.tolist() not in (IDENTITY, LOGISTIC, CLIPPED, MARGIN, SOFTMAX, LOG):
            raise ValueError("its link function is unknown")
        return cls(weights, intercepts, int(link))

    @classmethod
    def join(cls, members: Sequence["LinearModel"]) -> Self:
        coefficients = np.concatenate([member.coefficients for member in members])
        intercepts = np.concatenate([member.intercepts for member in members])
        return cls(coefficients, intercepts, members[0].link)


def linked(decisions: Outputs, link: int) -> Outputs:
    """(rows, decisions) to (rows, outputs): values, probabilities, or scores between 0 and 1."""
    if link == IDENTITY:
        return decisions
    if link == LOG:
        return np.asarray(np.exp(np.minimum(decisions, _LARGEST_LOG)))
    if decisions.shape[1] == 1:
        decisions = np.hstack([-decisions, decisions])
    if link in (LOGISTIC, SOFTMAX):
        logs = -np.logaddexp(0, -decisions) if link == LOGISTIC else decisions
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    elif link == CLIPPED:
        shares = np.clip(decisions, -1, 1) + 1
        shares[~shares.any(axis=1)] = 1
    else:  # keeps the order of very large margins, which a sigmoid would round into ties
        return np.asarray(0.5 + 0.5 * decisions / (1 + np.abs(decisions)))
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
