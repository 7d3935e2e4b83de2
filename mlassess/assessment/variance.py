"""How far a score, or a difference of scores, would move on other rows like these."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlassess.array_types import Floats
from mlassess.assessment.resampling import Units, resample
from mlassess.assessment.statistics import Statistic
from mlassess.assessment.swings import NO_SWINGS, Swings, swings

# Each fold's rows train the other folds' models, so their errors move together. No estimate of
# that exists from one set of folds; this factor restores the coverage of the least stable models.
_POOLED_FOLDS = 1.5

Contrast = Mapping[Statistic, float]  # a sum of statistics on the same rows, each times a factor


class Variance(NamedTuple):
    value: float  # NaN if unknown
    freedom: float  # its degrees of freedom

    @property
    def half_width(self) -> float:
        """Of a symmetric 95% interval."""
        return t_quantile(self.freedom) * math.sqrt(self.value)


def t_quantile(degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))


def added(parts: Iterable[Variance]) -> Variance:
    """The variance of a sum of independent parts, with Welch and Satterthwaite's freedom."""
    parts = list(parts)
    total = sum(part.value for part in parts)
    if not 0 < total < math.inf:
        return Variance(total, parts[0].freedom)
    return Variance(total, 1 / sum((part.value / total) ** 2 / part.freedom for part in parts))


def variances(
    contrasts: Sequence[Contrast], units: Units, least: Swings = NO_SWINGS
) -> list[Variance]:
    """Each contrast's variance, allowing for whatever ties one unit to another.

    Over blocks of time it allows for the contrast's own swings, or for `least` if those are slower.
    """
    found = _bootstrapped(contrasts, units)
    if units.pools_folds:
        found = [Variance(one.value * _POOLED_FOLDS, one.freedom) for one in found]
    if units.stretches:
        found = [
            _with_swings(variance, max(least, swings_in(contrast, units)))
            for variance, contrast in zip(found, contrasts, strict=True)
        ]
    if units.groups:
        across = _across_blocks(contrasts, units, units.groups)
        found = [added(parts) for parts in zip(found, across, strict=True)]
    return found


def swings_in(contrast: Contrast, blocks: Units) -> Swings:
    if not blocks.stretches:
        return NO_SWINGS
    return swings(pulls(contrast, blocks.stretches), blocks.count)


def _with_swings(variance: Variance, slow: Swings) -> Variance:
    return Variance(variance.value * slow.inflation, max(1.0, variance.freedom * slow.freedom_kept))


def pulls(contrast: Contrast, units: Units) -> Floats:
    """(units,): how far each unit moves the contrast, about their mean. 0 where undefined."""
    without_each = np.zeros(units.count)
    with np.errstate(invalid="ignore"):
        for one, factor in contrast.items():
            without_each += factor * one.evaluate(one.sums - units.add_up(one.terms))
    defined = np.isfinite(without_each)
    if not defined.any() or not np.ptp(without_each[defined]):
        return np.zeros(units.count)
    return np.where(defined, without_each[defined].mean() - without_each, 0.0)


def _bootstrapped(contrasts: Sequence[Contrast], units: Units) -> list[Variance]:
    statistics = list(dict.fromkeys(one for contrast in contrasts for one in contrast))
    resampled = dict(zip(statistics, resample(statistics, units), strict=True))
    freedom = units.degrees_of_freedom
    found = []
    for contrast in contrasts:
        with np.errstate(invalid="ignore"):
            draws = np.sum([factor * resampled[one] for one, factor in contrast.items()], axis=0)
        draws = draws[np.isfinite(draws)]
        known = units.count > 1 and len(draws) > 1
        # A bootstrap of n units is too narrow by (n - 1) / n.
        variance = float(draws.var(ddof=1)) * (1 + 1 / freedom) if known else math.nan
        if not variance and np.ptp(draws):  # too small for a float, which is not none
            variance = math.nan
        found.append(Variance(variance, freedom))
    return found


def _across_blocks(contrasts: Sequence[Contrast], blocks: Units, groups: Units) -> list[Variance]:
    """What groups add by tying rows of different blocks: two-way clustering, less the blocks."""
    assert blocks.of_row is not None and groups.of_row is not None
    _, cell = np.unique(groups.of_row * blocks.count + blocks.of_row, return_inverse=True)
    by_group = _bootstrapped(contrasts, groups)
    by_cell = _bootstrapped(contrasts, Units.from_codes("cells", cell))
    return [
        Variance(max(0.0, whole.value - within.value), whole.freedom)
        for whole, within in zip(by_group, by_cell, strict=True)
    ]
