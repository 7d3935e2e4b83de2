"""The rows that a workflow may learn from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.config.split import Gap
from mlassess.splits.dividing import Fold, Indices
from mlassess.splits.plan import inner_folds

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Rows:
    """Each array has one entry for each row."""

    columns: pd.DataFrame  # the features: float64, category or datetime64[us]
    target: NDArray[Any]  # values, or codes into `classes`
    classes: list[str]  # none for regression; of two, the second is the positive one
    weights: NDArray[np.float64] | None = None
    times: NDArray[Any] | None = None
    groups: Indices | None = None
    gap: Gap | None = None  # in time, between what is learnt from and what is predicted
    text: tuple[str, ...] = ()  # the columns that hold free text
    full_scale: int | None = None  # of pixels, if the rows are images
    # What has been made of these rows, such as a matrix, for other fits to reuse.
    encodings: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.target)

    def take(self, indices: Indices) -> "Rows":
        def taken(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else values[indices]

        return replace(
            self,
            columns=self.columns.iloc[indices],
            target=self.target[indices],
            weights=taken(self.weights),
            times=taken(self.times),
            groups=taken(self.groups),
            encodings={},
        )

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, made once. Two threads may both make it, and get the same."""
        if key not in self.encodings:
            self.encodings.setdefault(key, make())
        found: T = self.encodings[key]
        return found

    def sample(self, count: int) -> Indices:
        """The positions, in order, of at most `count` rows; always the same ones."""
        return np.sort(np.random.RandomState(0).permutation(len(self))[:count])

    def thinned(self, count: int) -> "Rows":
        """About `count` of the rows; always the same ones, with some of every class among them."""

        def thin() -> "Rows":
            counted = np.arange(len(self)) if self.weights is None else np.flatnonzero(self.weights)
            order = np.random.RandomState(0).permutation(counted)
            chosen = np.sort(order[:count])
            if self.classes:
                _, firsts = np.unique(self.target[order], return_index=True)
                chosen = np.union1d(chosen, order[firsts])
            return self.take(chosen)

        return self.cached(("thinned", count), thin)

    def recency(self, half_life: float) -> NDArray[np.float64]:
        """Weights with a mean of 1, which halve for each `half_life` of the rows that is later."""
        if self.times is None:
            return np.ones(len(self))
        later = 1 - np.searchsorted(np.sort(self.times), self.times, side="right") / len(self)
        weights = 0.5 ** (later / half_life)
        return np.asarray(weights / weights.mean())

    def inner_folds(self, count: int) -> list[Fold]:
        """Folds within these rows, which follow time and groups. UserError if rows are too few."""
        labels = self.target if self.classes else None
        return inner_folds(
            count, len(self), times=self.times, groups=self.groups, labels=labels, gap=self.gap
        )
