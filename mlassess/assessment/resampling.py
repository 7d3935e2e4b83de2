"""The bootstrap, over whatever the split treats as independent: rows, groups or blocks of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Codes, Floats
from mlassess.assessment.predictions import weights_of
from mlassess.assessment.statistics import Statistic, effective_count

RESAMPLES = 1000
LITTLE_BOOTSTRAPS_FROM = 50_000  # units
STRETCHES_IN_A_BLOCK = 4
_LITTLE_BAGS = 10
_WEIGHTS_AT_ONCE = 1 << 20
_FEWEST_BLOCKS, _FEWEST_HORIZONS = 10, 5


@dataclass(frozen=True)
class Units:
    """The sets of rows that are resampled whole."""

    noun: str
    of_row: Codes | None  # None where each row is its own unit
    count: int
    effective: float  # the effective sample size, in units
    stretches: "Units | None" = None  # of blocks of time: shorter ones, which show slow swings
    groups: "Units | None" = None  # of blocks of time: groups that reach across them
    pools_folds: bool = False  # whether the rows trained each other's models

    @classmethod
    def of(cls, about: pd.DataFrame) -> "Units":
        weights = weights_of(about)
        groups = None
        n_blocks = max(_FEWEST_BLOCKS, round(len(about) ** (1 / 3)))
        if "group" in about:
            codes, _ = pd.factorize(about["group"], use_na_sentinel=False)
            groups = cls.from_codes("groups", codes, weights)
        n_stretches = n_blocks * STRETCHES_IN_A_BLOCK
        if "step" in about:  # forecasts from one origin err together, so no unit parts a horizon
            horizons = round(about["time"].nunique() / int(about["step"].max()))
            n_blocks, n_stretches = min(n_blocks, horizons), min(n_stretches, horizons)
            if horizons < _FEWEST_HORIZONS:  # or else whole series hold what ties the blocks
                n_blocks, n_stretches = _FEWEST_HORIZONS, _FEWEST_HORIZONS * STRETCHES_IN_A_BLOCK
                groups = cls.from_codes("series", pd.factorize(about["series"])[0], weights)
        # Rows of one time, such as one month, can only speak for that time.
        if "time" in about and about["time"].nunique() > 1:
            blocks, stretches = _blocks(about["time"].to_numpy(), n_blocks, n_stretches)
            return replace(
                cls.from_codes("blocks of time", blocks, weights),
                stretches=cls.from_codes("stretches of time", stretches, weights),
                groups=groups if groups and groups.count > 1 else None,
            )
        units = groups or cls("rows", None, len(about), effective_count(weights))
        return replace(units, pools_folds="fold" in about and about["fold"].nunique() > 1)

    @classmethod
    def from_codes(cls, noun: str, of_row: Codes, weights: Floats | None = None) -> "Units":
        sizes = np.bincount(of_row, weights).astype(np.float64)
        return cls(noun, of_row, len(sizes), effective_count(sizes))

    @property
    def method(self) -> str:
        if self.count < 2:
            return f"none, as they need two {self.noun} or more"
        large = self.count > LITTLE_BOOTSTRAPS_FROM
        name = "Bag of Little Bootstraps" if large else "bootstrap"
        method = f"{name} over {self.count:,} {self.noun}"
        if self.groups:
            method += f" and {self.groups.count:,} {self.groups.noun}"
        if self.pools_folds:
            method += ", widened as the folds share training rows"
        return method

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

        n_rows = len(self.of_row)
        membership = sparse.csr_array((np.ones(n_rows), self.of_row, np.arange(n_rows + 1)))
        return (membership.T.tocsr() @ terms).tocsr()


def _blocks(times: Array, n_blocks: int, n_stretches: int) -> tuple[Codes, Codes]:
    """Each row's block, and its shorter stretch: about equal in size, never parting a timestamp.

    Few long blocks keep slow swings inside one block, at the price of a wider t quantile.
    """
    moment, _ = pd.factorize(times, sort=True, use_na_sentinel=False)
    sizes = np.bincount(moment)
    middles = (np.cumsum(sizes) - sizes / 2) / len(times)

    def cut_into(pieces: int) -> Codes:
        _, piece = np.unique((middles * pieces).astype(np.intp), return_inverse=True)
        of_row: Codes = piece[moment]
        return of_row

    return cut_into(n_blocks), cut_into(n_stretches)


def resample(statistics: Sequence[Statistic], units: Units) -> Floats:
    """(statistics, RESAMPLES) values. All see the same resamples, so differences are paired."""
    random = np.random.default_rng(0)
    terms = [units.add_up(one.terms) for one in statistics]
    if units.count > LITTLE_BOOTSTRAPS_FROM:
        batches = _little_bootstraps(terms, [one.sums for one in statistics], random)
    else:
        batches = ([times @ part for part in terms] for times in times_drawn(units.count, random))
    with np.errstate(invalid="ignore"):  # an infinite loss, as of a deviance at 0, drawn 0 times
        evaluated = [
            [one.evaluate(sums) for one, sums in zip(statistics, batch, strict=True)]
            for batch in batches
        ]
    return np.hstack(evaluated)


def times_drawn(n_units: int, random: np.random.Generator) -> Iterator[Floats]:
    """How often each resample holds each unit, in batches of (resamples, units)."""
    step = max(1, _WEIGHTS_AT_ONCE // n_units)
    for start in range(0, RESAMPLES, step):
        n_resamples = min(step, RESAMPLES - start)
        draws = random.integers(n_units, size=(n_resamples, n_units))
        draws += n_units * np.arange(n_resamples)[:, None]
        counts = np.bincount(draws.ravel(), minlength=draws.size)
        yield counts.reshape(draws.shape).astype(np.float64)


def _little_bootstraps(
    terms: list[Any], sums: list[Floats], random: np.random.Generator
) -> Iterator[list[Floats]]:
    """Each bag holds about n^0.7 units, weighted up so that it varies as all n would.

    A uniform bag would miss rare positives and huge errors, which carry most of the variance. So
    a unit's chance grows with its share of any sum of squares, and its weight shrinks to match.
    """
    n_units = terms[0].shape[0]
    importance = np.full(n_units, 1 / n_units)
    for part in terms:
        squares = part * part
        totals = np.asarray(squares.sum(axis=0))
        usable = np.isfinite(totals) & (totals > 0)
        scale = np.divide(1, totals * usable.sum(), out=np.zeros_like(totals), where=usable)
        with np.errstate(invalid="ignore"):
            importance += np.nan_to_num(squares @ scale)
    chance = np.minimum(1, n_units**0.7 * importance / importance.sum())
    for _ in range(_LITTLE_BAGS):
        bag = np.flatnonzero(random.random(n_units) < chance)
        expected = 1 / chance[bag]
        swings = random.poisson(expected, (RESAMPLES // _LITTLE_BAGS, len(bag))) - expected
        yield [total + swings @ part[bag] for total, part in zip(sums, terms, strict=True)]
