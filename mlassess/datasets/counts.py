"""Whether a target is a count, or an amount that is mostly 0, by the shape of its values."""

import numpy as np

from mlassess.reading.cells import Floats

_LONGEST_SCALE = 10  # ratings and codes go no higher
_RAREST_END = 0.03  # of the rows, at the largest value
_MOST_CUT_OFF = 10  # rows that the tail's decay would put past the largest value
_CHANCE = 3.0  # standard errors, by which chance may make a second peak
_FEWEST_SMALL = 0.05  # of the values above 0, those up to 3; whole sums of money have few


def is_count(values: Floats) -> bool:
    """Whole numbers from 0 that thin out until the rows run out. A rating has a ceiling instead."""
    kinds, sizes = np.unique(values, return_counts=True)
    if len(kinds) < 3 or kinds[0] != 0 or (kinds % 1).any() or values.mean() > 0.45 * kinds[-1]:
        return False
    if sizes[-1] > max(2, _RAREST_END * len(values)):
        return False
    if kinds[-1] > _LONGEST_SCALE:
        return bool((values[values > 0] <= 3).mean() >= _FEWEST_SMALL)
    sizes = np.bincount(values.astype(np.intp))
    if sizes[-1] * min(1, sizes[-1] / max(sizes[-2], 1)) > _MOST_CUT_OFF:
        return False
    sizes = sizes[1:]  # 0 may be a peak of its own; above it there must be just one
    peak, steps = sizes.argmax(), np.diff(sizes)
    steps[:peak] *= -1
    has_second_peak = (steps > _CHANCE * np.sqrt(sizes[1:] + sizes[:-1])).any()
    return bool(sizes[0] and not has_second_peak and 2 * peak < len(sizes) - 1)


def amount_metrics(values: Floats, has_exposure: bool) -> list[str]:
    """The metrics for a count or for an amount that is mostly 0; none for any other target."""
    if values.min() < 0:
        return []
    if is_count(values):
        return ["poisson_deviance", "gini", "bias", "rmse"]
    if (values == 0).mean() > 0.5 and len(np.unique(values)) > 2:
        return ["tweedie_deviance", "gini", "bias", "rmse"]
    return ["poisson_deviance", "gini", "bias", "rmse"] if has_exposure else []
