"""Linear models with other losses than least squares, or with slopes of a given sign."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlassess.array_types import Floats
from mlassess.assessment import losses
from mlassess.features.numbers import moments
from mlassess.features.target import best_constant
from mlassess.metrics import TWEEDIE_POWER
from mlassess.models.base import Training
from mlassess.models.coefficients import IDENTITY, LOG, LOGISTIC, LinearModel

LOGISTIC_CURVATURE = 0.25  # of log loss beside squared error's, so that one alpha suits both
_CORNER = 0.05  # the width over which the pinball loss is rounded, in the target's deviations
_LARGEST_LOG = 30.0


class _Family(NamedTuple):
    """A loss, scaled to a curvature of about 1. A decision is `start + unit * sums`."""

    link: int
    start: float
    unit: float
    loss_and_slope: Callable[[Floats], tuple[Floats, Floats]]  # each (rows,), from the sums


def glm_path(loss: str | None, training: Training, alphas: list[float]) -> Iterator[LinearModel]:
    """A model for each ridge penalty, by L-BFGS on centred and scaled columns."""
    from scipy.optimize import minimize

    X, weights, family = training.X.astype(np.float64), training.weights, _family(loss, training)
    assert weights is not None
    means = X.T @ weights / weights.sum()
    variances = np.maximum(X.power(2).T @ weights - weights.sum() * means**2, 0)
    limits = {1: (0, None), -1: (None, 0), 0: (None, None)}
    bounds = [limits[training.monotone.get(feature, 0)] for feature in range(len(means) + 1)]

    def objective(scaled: Floats, scales: Floats, alpha: float) -> tuple[float, Floats]:
        slopes, level = np.split(scaled / scales, [-1])
        each, pulls = family.loss_and_slope(X @ slopes - means @ slopes + level)
        pulls = weights * pulls
        gradient = np.append(X.T @ pulls - means * pulls.sum() + alpha * slopes, pulls.sum())
        return float(weights @ each + alpha * slopes @ slopes / 2), gradient / scales

    found = np.zeros(len(means) + 1)
    for alpha in alphas:
        scales = np.sqrt(np.append(variances + alpha, weights.sum()))
        options = {"maxiter": 200, "ftol": 1e-7}
        best = minimize(
            objective, found * scales, (scales, alpha), jac=True, bounds=bounds, options=options
        )
        found = best.x / scales
        slopes = family.unit * found[:-1]
        intercept = family.start + family.unit * found[-1] - means @ slopes
        if loss == "quantile":  # exactly, whatever the rounding did
            residuals = training.y - X @ slopes
            [intercept] = best_constant(residuals, 0, "median", weights, training.quantile)
        yield LinearModel(slopes[None, :, None], np.full((1, 1), intercept), family.link)


def _family(loss: str | None, training: Training) -> _Family:
    y, mean = training.y, float(np.average(training.y, weights=training.weights))
    if training.n_classes:
        return _Family(LOGISTIC, 0.0, 1.0, partial(_logistic, y))
    if loss in ("poisson", "tweedie"):
        power = TWEEDIE_POWER if loss == "tweedie" else 1.0
        return _Family(LOG, np.log(mean), 1.0, partial(_tweedie, y / mean, power))
    unit = moments(y)[1] or 1.0
    if loss == "quantile":
        [start] = best_constant(y, 0, "median", training.weights, training.quantile)
        unit = float(np.abs(y - np.median(y)).mean()) or 1.0
        rounded = partial(_rounded_pinball, (y - start) / unit, training.quantile)
        return _Family(IDENTITY, start, unit, rounded)
    return _Family(IDENTITY, mean, unit, partial(_squared, (y - mean) / unit))


def _squared(y: Floats, sums: Floats) -> tuple[Floats, Floats]:
    return (sums - y) ** 2 / 2, sums - y


def _logistic(y: Any, sums: Floats) -> tuple[Floats, Floats]:
    softplus = np.logaddexp(0, sums)
    chances = np.exp(sums - softplus)
    return (softplus - y * sums) / LOGISTIC_CURVATURE, (chances - y) / LOGISTIC_CURVATURE


def _tweedie(y: Floats, power: float, sums: Floats) -> tuple[Floats, Floats]:
    """Poisson's at a power of 1. Rare events are noisy, so they bear a higher penalty."""
    means = np.exp(sums.clip(-_LARGEST_LOG, _LARGEST_LOG))
    deviance = losses.poisson_deviance if power == 1 else losses.tweedie_deviance
    noise = max(1.0, float(np.sqrt(len(y) / np.count_nonzero(y))))
    return deviance(y, means[:, None]) / (2 * noise), (means - y) * means ** (1 - power) / noise


def _rounded_pinball(y: Floats, quantile: float, sums: Floats) -> tuple[Floats, Floats]:
    excess = (sums - y) / _CORNER
    softplus, size = np.logaddexp(0, excess), np.sqrt(quantile * (1 - quantile))
    slopes = np.exp(excess - softplus) - quantile
    return _CORNER * (softplus - quantile * excess) / size, slopes / size
