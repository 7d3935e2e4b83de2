"""A forest's settings, and what they come to on a table of a given size."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple


class Rules(NamedTuple):
    """What the kernels need to know, in whole numbers."""

    n_classes: int  # 0 for regression
    max_depth: int
    min_leaf: int
    min_split: int
    max_features: int
    random_splits: bool
    category_sets: bool = False


@dataclass(frozen=True)
class ForestSettings:
    """As in scikit-learn: an int is a count and a float is a fraction of the rows or features."""

    n_estimators: int = 100
    max_depth: int | None = None
    min_samples_leaf: int | float = 1
    min_samples_split: int | float = 2
    max_features: int | float | str | None = 1.0
    bootstrap: bool = True
    max_samples: int | float | None = None
    splitter: str = "best"

    def __post_init__(self) -> None:
        self._require("n_estimators", least=1)
        self._require("max_depth", least=1, words=(None,))
        self._require("min_samples_leaf", least=1, fraction=True)
        self._require("min_samples_split", least=2, fraction=True)
        self._require("max_features", least=1, fraction=True, words=("sqrt", "log2", None))
        self._require("max_samples", least=1, fraction=True, words=(None,))
        if self.splitter not in ("best", "random"):
            raise ValueError(f"splitter must be 'best' or 'random', not {self.splitter!r}")
        if self.bootstrap not in (True, False):
            raise ValueError(f"bootstrap must be True or False, not {self.bootstrap!r}")
        if self.max_samples is not None and not self.bootstrap:
            raise ValueError("max_samples needs bootstrap=True")

    def _require(
        self, name: str, least: int, fraction: bool = False, words: tuple[str | None, ...] = ()
    ) -> None:
        value = getattr(self, name)
        if isinstance(value, Integral):
            valid = int(value) >= least and not isinstance(value, bool)
        elif isinstance(value, Real):
            valid = fraction and 0 < float(value) <= 1
        else:
            valid = isinstance(value, str | None) and value in words
        if not valid:
            kinds = [f"an integer from {least}", *["a fraction in (0, 1]"] * fraction]
            choices = " or ".join([*kinds, *map(repr, words)])
            raise ValueError(f"{name} must be {choices}, not {value!r}")

    def rules(self, n_rows: int, n_features: int, n_classes: int) -> Rules:
        min_leaf = _count_rows(self.min_samples_leaf, n_rows)
        return Rules(
            n_classes=int(n_classes),
            max_depth=int(min(self.max_depth or n_rows, n_rows)),
            min_leaf=min_leaf,
            min_split=max(_count_rows(self.min_samples_split, n_rows), 2 * min_leaf),
            max_features=min(max(1, self._count_features(n_features)), n_features),
            random_splits=self.splitter == "random",
        )

    def n_draws(self, n_rows: int) -> int:
        """How many rows a tree's bootstrap draws."""
        if self.max_samples is None:
            return n_rows
        if isinstance(self.max_samples, Integral):
            return int(self.max_samples)
        return max(1, int(self.max_samples * n_rows))

    def _count_features(self, n_features: int) -> int:
        wanted = self.max_features
        if wanted is None:
            return n_features
        if isinstance(wanted, str):
            return int(math.sqrt(n_features) if wanted == "sqrt" else math.log2(n_features))
        return int(wanted if isinstance(wanted, Integral) else wanted * n_features)


def _count_rows(wanted: int | float, n_rows: int) -> int:
    count = int(wanted) if isinstance(wanted, Integral) else math.ceil(wanted * n_rows)
    return min(count, n_rows + 1)
