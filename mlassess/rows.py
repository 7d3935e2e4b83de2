"""The rows that a workflow may learn from."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Indices
from mlassess.config.split import Gap

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Rows:
    """Each array has one entry for each row."""

    columns: pd.DataFrame  # the features and any exposure: float64, category or datetime64[us]
    target: Array  # values, or codes into `classes`
    classes: list[str]  # none for regression; of two, the second is the positive one
    weights: Floats | None = None
    times: Array | None = None
    groups: Indices | None = None
    gap: Gap | None = None  # in time, between what is learnt from and what is predicted
    text: tuple[str, ...] = ()  # the columns that hold free text
    full_scale: int | None = None  # of pixels, if the rows are images
    exposure: str | None = None  # the column that the target is in proportion to
    quantile: float | None = None  # of the target, if that is what is to be predicted
    monotone: dict[str, int] = field(default_factory=dict)  # by column: 1 rising, or -1 falling
    taken: Indices | None = None  # from the whole table; None if these rows are that table
    # What has been made of these rows, such as a matrix, for other fits to reuse.
    encodings: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.target)

    def take(self, indices: Indices) -> "Rows":
        def of(values: Array | None) -> Array | None:
            return None if values is None else values[indices]

        return replace(
            self,
            columns=self.columns.iloc[indices],
            target=self.target[indices],
            weights=of(self.weights),
            times=of(self.times),
            groups=of(self.groups),
            taken=self.positions[indices],
            encodings={},
        )

    @property
    def positions(self) -> Indices:
        """In the whole table."""
        return np.arange(len(self)) if self.taken is None else self.taken

    @property
    def exposures(self) -> Floats:
        """All are 1 if there are none."""
        return np.asarray(self.columns[self.exposure]) if self.exposure else np.ones(len(self))

    @property
    def about(self) -> dict[str, Array]:
        """The columns of `Predictions.about` that these rows give."""
        known = {
            "time": self.times,
            "group": self.groups,
            "weight": self.weights,
            "exposure": self.exposures if self.exposure else None,
            "quantile": np.full(len(self), self.quantile) if self.quantile else None,
        }
        return {name: values for name, values in known.items() if values is not None}

    def as_rates(self) -> "Rows":
        """As a model learns them: the target for one unit of exposure, weighted by the exposure."""

        def divide() -> "Rows":
            return replace(
                self.without([str(self.exposure)]),
                target=self.target / np.where(self.exposures, self.exposures, np.inf),
                weights=self.exposures * (1.0 if self.weights is None else self.weights),
                exposure=None,
            )

        return self.cached("rates", divide) if self.exposure else self

    def without(self, columns: list[str]) -> "Rows":
        return replace(self, columns=self.columns.drop(columns=columns), encodings={})

    @cached_property
    def key(self) -> bytes:
        """Equal for the same rows of one table in the same groups, however they were taken."""
        parts = [self.positions] if self.groups is None else [self.positions, self.groups]
        return hashlib.sha256(np.concatenate(parts, dtype=np.int64).tobytes()).digest()

    def find(self, positions: Indices) -> Indices:
        """The indices of those of these rows that are at `positions` in the whole table."""
        return np.flatnonzero(np.isin(self.positions, positions))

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

    def recency(self, half_life: float) -> Floats:
        """Weights with a mean of 1, which halve for each `half_life` of the rows that is later."""
        if self.times is None:
            return np.ones(len(self))
        later = 1 - np.searchsorted(np.sort(self.times), self.times, side="right") / len(self)
        weights = 0.5 ** (later / half_life)
        return np.asarray(weights / weights.mean())
