"""The training target as the encoders that learn from it see it."""

from dataclasses import dataclass

import numpy as np

from mlassess.features.numbers import Values, magnitude
from mlassess.rows import Rows
from mlassess.splits.dividing import Indices

FOLDS = 5
_MOST_CLASSES = 8  # each adds a column to every such encoding


@dataclass(frozen=True)
class Responses:
    values: Values  # (rows, responses), with a mean of 0 and a mean square of 1
    weights: Values  # (rows,), with a mean of 1
    folds: Indices  # (rows,): a row is encoded by what the other folds teach

    @classmethod
    def of(cls, rows: Rows, log: bool) -> "Responses":
        """One response for an amount or for two classes; else one for each of the commonest."""
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights / rows.weights.mean()
        if rows.classes:
            counts = np.bincount(rows.target)
            kept = 1 if np.count_nonzero(counts) <= 2 else _MOST_CLASSES
            commonest = np.argsort(-counts, kind="stable")[: min(kept, np.count_nonzero(counts))]
            values = (rows.target[:, None] == commonest).astype(np.float64)
        else:
            values = (np.log1p(rows.target) if log else rows.target)[:, None]
            values = values / magnitude(values)
        centred = values - np.average(values, axis=0, weights=weights)
        deviation = np.sqrt(np.average(centred**2, axis=0, weights=weights).mean())

        units = np.arange(len(rows))
        if rows.groups is not None:
            units = np.unique(rows.groups, return_inverse=True)[1]
        folds = np.random.RandomState(0).permutation(units.max() + 1)[units] % FOLDS
        return cls(centred / (deviation or 1.0), weights, folds)

    def take(self, indices: Indices) -> "Responses":
        return Responses(self.values[indices], self.weights[indices], self.folds[indices])
