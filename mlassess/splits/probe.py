"""What holding rows out in blocks costs a cheap model, beside holding them out at random."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.array_types import Array, Floats, Indices, Mask
from mlassess.forest.ensemble import ForestSettings, fit_forest

FOLDS = 4
_TREES, _MOST_TRIED = 12, 8
_TINY = 1e-12
_MOST_COLUMNS = 300
_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 45_000, 1_000, 3_000  # of one measurement
_NEARLY_UNIQUE = 0.9
NOTICEABLE, LARGE = 1.1, 1.25  # times the squared error at random
_LEAST_SHARE = 0.01  # of the target's variance; below it, a ratio of tiny errors means nothing
BEYOND_NOISE = 3.0  # standard errors


class HoldOutCost(NamedTuple):
    """How much worse rows are predicted when their whole block is held out."""

    ratio: float  # of the squared errors
    share: float  # their difference, over the variance of the target
    z: float  # the difference in standard errors, for these blocks
    z_by_block: float  # and for other blocks like them

    def exceeds(self, ratio: float) -> bool:
        return self.ratio >= ratio and self.share >= _LEAST_SHARE and self.z >= BEYOND_NOISE


@dataclass(frozen=True, eq=False)
class Structure:
    """A way in which future rows could be new."""

    kind: Literal["group", "time", "order", "neighbours"]
    columns: list[str]
    keys: dict[str, Any]  # of the `split` section, which hold such rows out
    blocks: Indices  # (the probe's rows,): each one's group, or the rank of its time
    leads: bool  # whether it is to decide the main score
    evidence: str  # half a sentence for the user
    fixes_target: bool = False  # whether a block's rows all have the same target

    @property
    def is_ordered(self) -> bool:
        return self.kind in ("time", "order")


def ranks(values: "pd.Series | Array") -> Indices:
    """Whole numbers from 0 that rise with the values, and -1 where one is missing."""
    return np.asarray(pd.factorize(values, sort=True)[0])


@dataclass(frozen=True, eq=False)
class SplitProbe:
    """Some rows of a table, and a small forest of extra trees to try hold-outs with."""

    table: pd.DataFrame
    codes: dict[str, Indices]  # each column's `ranks`
    features: list[str]  # what the forest learns from
    target: Array  # floats, or class codes
    ids: "pd.Series | None"
    _held_out: dict[tuple[bytes, ...], Floats] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, table: pd.DataFrame, features: list[str], target: Array, ids: "pd.Series | None"
    ) -> "SplitProbe":
        table = table.iloc[:, :_MOST_COLUMNS]
        codes = {name: ranks(column) for name, column in table.items()}
        texts = table.select_dtypes("category")
        names_rows = [name for name in texts if codes[name].max() >= _NEARLY_UNIQUE * len(table)]
        usable = [name for name in features if name in codes and name not in names_rows]
        return cls(table, codes, [name for name in usable if np.ptp(codes[name])], target, ids)

    def __len__(self) -> int:
        return len(self.target)

    def is_text(self, name: str) -> bool:
        return isinstance(self.table[name].dtype, pd.CategoricalDtype)

    @cached_property
    def n_classes(self) -> int:
        return 0 if self.target.dtype.kind == "f" else int(self.target.max()) + 1

    @cached_property
    def labels(self) -> Indices:
        return ranks(self.target)

    @cached_property
    def y(self) -> Array:
        """Classes or ranks, so that a few huge values can neither hide a cost nor pose as one."""
        return self.target if self.n_classes else pd.Series(self.target).rank(pct=True).to_numpy()

    @cached_property
    def shuffled(self) -> Indices:
        return np.random.RandomState(0).permutation(len(self))

    @cached_property
    def matrix(self) -> NDArray[np.float32]:
        """(rows, features) of ranks. Text is numbered at random, as its order tells nothing."""
        matrix = np.zeros((len(self), max(1, len(self.features))), np.float32)
        for column, name in zip(matrix.T, self.features, strict=False):
            codes = self.codes[name]
            numbers = np.random.RandomState(0).permutation(codes.max() + 2)
            column[:] = numbers[codes] if self.is_text(name) else codes
        return matrix

    def sample(self, groups: Indices | None = None) -> Indices:
        """The rows to measure on. Small groups are taken whole, so that their rows keep company.

        A row in a group below 0 has not been examined, and is never taken.
        """
        size = int(np.clip(_MOST_CELLS // self.matrix.shape[1], _FEWEST_ROWS, _MOST_ROWS))
        size = len(self) if len(self) <= 1.5 * size else size
        usable = self.shuffled if groups is None else self.shuffled[groups[self.shuffled] >= 0]
        if groups is None or size >= min(len(usable), 3 * groups.max()):
            return np.sort(usable[:size])
        place = pd.Series(groups[usable]).groupby(groups[usable]).cumcount()
        rows = usable[place.to_numpy() < size / 50]
        turn = np.random.RandomState(1).permutation(groups.max() + 1)[groups[rows]]
        return np.sort(rows[np.argsort(turn, kind="stable")[:size]])

    def fit(self, rows: Indices, leaf: int = 1) -> Any:
        tried = min(_MOST_TRIED, len(self.features) // 2 + 1)
        settings = ForestSettings(
            _TREES, min_samples_leaf=leaf, max_features=tried, bootstrap=False, splitter="random"
        )
        X, y = self.matrix[rows], self.y[rows]
        return fit_forest(X, y, settings, n_classes=self.n_classes, seed=0, n_jobs=1)

    def held_out(self, rows: Indices, folds: Indices, late: Mask | None = None) -> Floats:
        """(rows, outputs): each row as predicted from the other folds, or NaN if from none.

        `folds` and `late` are for `rows`. Fold -1 always trains. With `late`, those rows are
        predicted from the earlier ones.
        """
        key = rows.tobytes(), folds.tobytes(), b"" if late is None else late.tobytes()
        if key in self._held_out:
            return self._held_out[key]
        outputs = self._held_out[key] = np.full((len(rows), self.n_classes or 1), np.nan)
        for fold in np.unique(folds[folds >= 0]):
            scored, learnt = folds == fold, folds != fold
            if late is not None:
                scored, learnt = scored & late, learnt & ~late
            if scored.any() and learnt.any():
                outputs[scored] = self.fit(rows[learnt]).trees.predict(self.matrix[rows[scored]], 1)
        return outputs

    def by_groups(self, rows: Indices, groups: Indices | None, late: Mask | None = None) -> Floats:
        """`held_out` by folds of whole `groups` (all rows,), or of single rows."""
        units = np.arange(len(rows)) if groups is None else groups[rows]
        return self.held_out(rows, deal(units), late)

    def distance(self, rows: Indices, others: Indices, values: Floats | None = None) -> Floats:
        """For each pair of rows, how far apart their targets or `values` are; by chance, 1."""
        values = self.y if values is None else values
        steps = values[rows] - values[others]
        if self.n_classes:
            return np.asarray((steps != 0) / self.chance_of_unequal)
        return np.asarray(steps**2 / (2 * values.var() + _TINY))

    @cached_property
    def chance_of_unequal(self) -> float:
        """That two rows differ in their target."""
        return float(1 - np.square(np.bincount(self.labels) / len(self)).sum() + _TINY)

    def truth(self, rows: Indices) -> Floats:
        """(rows, outputs)"""
        return np.eye(self.n_classes)[self.y[rows]] if self.n_classes else self.y[rows, None]

    def cost(self, rows: Indices, blocks: Indices, new: Floats, known: Floats) -> HoldOutCost:
        """Of the outputs `new`, for rows whose block was held out, beside the outputs `known`."""
        scored = ~np.isnan(new + known).any(axis=1)
        truth = self.truth(rows)[scored]
        if len(truth) < 2 or not truth.var(axis=0).any():
            return HoldOutCost(1.0, 0.0, 0.0, 0.0)
        worse, better = (np.square(one[scored] - truth).sum(axis=1) for one in (new, known))
        steps = worse - better
        by_block = np.bincount(ranks(blocks[scored]), steps - steps.mean())
        return HoldOutCost(
            ratio=float(worse.mean() / (better.mean() + _TINY)),
            share=float(steps.mean() / truth.var(axis=0).sum()),
            z=standard_errors(steps),
            z_by_block=float(steps.sum() / (np.linalg.norm(by_block) + _TINY)),
        )


def standard_errors(steps: Floats) -> float:
    """How many of them the mean lies above 0."""
    return float(steps.mean() * len(steps) ** 0.5 / (steps.std() + _TINY))


def deal(groups: Indices) -> Indices:
    """(rows,): folds of about equal size, each group in one of them."""
    groups = ranks(groups)
    sizes = np.bincount(groups)
    shuffled = np.random.RandomState(0).permutation(len(sizes))
    by_size = shuffled[np.argsort(-sizes[shuffled], kind="stable")]
    folds = np.empty(len(sizes), np.intp)
    folds[by_size] = np.arange(len(sizes)) % FOLDS
    return folds[groups]


def latest(times: Indices) -> Mask:
    """(rows,): about the latest fifth. Rows of one time stay together."""
    start = np.sort(times)[int(0.8 * len(times))]
    return np.asarray(times >= start if start > times.min() else times > start)
