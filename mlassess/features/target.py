"""The target as a model sees it, and a model's outputs as the user sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LARGEST_LOG = 300.0  # keeps the square of a runaway prediction finite


@dataclass(frozen=True)
class Target:
    log: bool
    n_classes: int  # 0 for regression
    seen: list[int]  # the classes that the training rows hold; the model numbers only these

    @classmethod
    def fit(cls, values: NDArray[Any], n_classes: int, log: bool) -> "Target":
        return cls(log, n_classes, np.unique(values).tolist() if n_classes else [])

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.n_classes:
            return np.searchsorted(self.seen, values).astype(np.int32)
        return np.log1p(values) if self.log else values

    def decode(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        """(..., the model's outputs) to (..., n_classes), or to (..., 1) in original units."""
        if self.log:
            return np.expm1(np.minimum(outputs, _LARGEST_LOG))
        if len(self.seen) == self.n_classes:
            return outputs
        widened = np.zeros((*outputs.shape[:-1], self.n_classes))
        widened[..., self.seen] = outputs
        return widened

    def baseline(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """The best guess without features: the class frequencies, or the mean as it is fitted."""
        if self.n_classes:
            return np.bincount(values, minlength=self.n_classes) / len(values)
        return self.decode(np.array([self.encode(values).mean()]))
