"""The rows that a workflow may learn from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.splits.dividing import Fold, Indices
from mlassess.splits.plan import inner_folds


@dataclass(frozen=True, eq=False)
class Rows:
    """Each array has one entry for each row."""

    columns: pd.DataFrame  # the features: float64, category or datetime64[us]
    target: NDArray[Any]  # values, or codes into `classes`
    classes: list[str]  # none for regression; of two, the second is the positive one
    weights: NDArray[np.float64] | None = None
    times: NDArray[Any] | None = None
    groups: Indices | None = None
    text: tuple[str, ...] = ()  # the columns that hold free text
    full_scale: int | None = None  # of pixels, if the rows are images
    # The fitted features and matrix of these rows, by feature settings, for other fits to reuse.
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

    def inner_folds(self, count: int, seed: int = 0) -> list[Fold]:
        """Folds within these rows, which follow time and groups. UserError if rows are too few."""
        labels = self.target if self.classes else None
        return inner_folds(
            count, len(self), times=self.times, groups=self.groups, labels=labels, seed=seed
        )
