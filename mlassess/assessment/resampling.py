"""The bootstrap, over whatever the split treats as independent: rows, groups or blocks of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.assessment.statistics import Statistic, Values

RESAMPLES = 1000
LITTLE_BOOTSTRAPS_FROM = 50_000  # units
_LITTLE_BAGS = 10
_WEIGHTS_AT_ONCE = 1 << 20
_FEWEST_BLOCKS = 10


@dataclass(frozen=True)
class Units:
    noun: str
    of_row: NDArray[np.intp] | None  # None where each row is its own unit
    count: int
    effective: float  # the number of equal units that these uneven ones are worth (Kish)

    @classmethod
    def of(cls, about: pd.DataFrame) -> "Units":
        if "time" in about:
            noun, of_row = "blocks of time", _blocks(about["time"].to_numpy())
        elif "group" in about:
            noun, of_row = "groups", pd.factorize(about["group"], use_na_sentinel=False)[0]
        else:
            return cls("rows", None, len(about), len(about))
        sizes = np.bincount(of_row).astype(np.float64)
        return cls(noun, of_row, len(sizes), float(sizes.sum() ** 2 / (sizes**2).sum()))

    @property
    def method(self) -> str:
        if self.count < 2:
            return f"none, as they need two {self.noun} or more"
        large = self.count > LITTLE_BOOTSTRAPS_FROM
        name = "Bag of Little Bootstraps" if large else "bootstrap"
        return f"{name} over {self.count:,} {self.noun}"

    @property
    def degrees_of_freedom(self) -> float:
        return max(1.0, self.effective - 1)

    def add_up(self, terms: Any) -> Any:
        """(rows, sums) to (units, sums)."""
        if self.of_row is None:
            return terms
        if isinstance(terms, np.ndarray):
            return np.column_stack([np.bincount(self.of_row, column) for column in terms.T])
        from scipy import sparse

        rows = np.arange(len(self.of_row))
        return sparse.csr_array((np.ones(len(rows)), (self.of_row, rows))) @ terms

    def variance(self, resampled: Values) -> float:
        """Corrected, as a bootstrap of n units is too narrow by (n-1)/n. NaN if unknown."""
        defined = resampled[np.isfinite(resampled)]
        if self.count < 2 or len(defined) < 2:
            return float("nan")
        return float(defined.var(ddof=1)) * (1 + 1 / self.degrees_of_freedom)


def _blocks(times: NDArray[Any]) -> NDArray[np.intp]:
    """Consecutive stretches of about equal size that never part a timestamp.

    Few long blocks keep slow swings inside one block, at the price of a wider t quantile.
    """
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    wanted = max(_FEWEST_BLOCKS, round(len(times) ** (1 / 3)))
    middles = (np.cumsum(sizes) - sizes / 2) / len(times)
    return np.unique((middles * wanted).astype(np.intp), return_inverse=True)[1][moment]


def resample(statistics: Sequence[Statistic], units: Units) -> Values:
    """(statistics, RESAMPLES) values. All see the same resamples, so differences are paired."""
    random = np.random.default_rng(0)
    terms = [units.add_up(statistic.terms) for statistic in statistics]
    if units.count > LITTLE_BOOTSTRAPS_FROM:
        batches = _little_bootstraps(terms, [s.sums for s in statistics], random)
    else:
        batches = _bootstrap(terms, random)
    return np.hstack(
        [[s.evaluate(sums) for s, sums in zip(statistics, batch, strict=True)] for batch in batches]
    )


def _bootstrap(terms: list[Any], random: np.random.Generator) -> Iterator[list[Values]]:
    n = terms[0].shape[0]
    step = max(1, _WEIGHTS_AT_ONCE // n)
    for start in range(0, RESAMPLES, step):
        draws = random.integers(n, size=(min(step, RESAMPLES - start), n))
        weights = np.array([np.bincount(draw, minlength=n) for draw in draws], np.float64)
        yield [weights @ part for part in terms]


def _little_bootstraps(
    terms: list[Any], sums: list[Values], random: np.random.Generator
) -> Iterator[list[Values]]:
    """Each bag holds about n^0.7 units, weighted up so that it varies as all n would.

    A uniform bag would miss rare positives and huge errors, which carry most of the variance. So
    a unit's chance grows with its share of any sum of squares, and its weight shrinks to match.
    """
    n = terms[0].shape[0]
    importance = np.full(n, 1 / n)
    for part in terms:
        squares = part * part
        totals = np.asarray(squares.sum(axis=0))
        usable = np.isfinite(totals) & (totals > 0)
        scale = np.divide(1, totals * usable.sum(), out=np.zeros_like(totals), where=usable)
        importance += np.nan_to_num(squares @ scale)
    chance = np.minimum(1, n**0.7 * importance / importance.sum())
    for _ in range(_LITTLE_BAGS):
        bag = np.flatnonzero(random.random(n) < chance)
        expected = 1 / chance[bag]
        swings = random.poisson(expected, (RESAMPLES // _LITTLE_BAGS, len(bag))) - expected
        yield [total + swings @ part[bag] for total, part in zip(sums, terms, strict=True)]
