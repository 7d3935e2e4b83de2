"""Models of one series each, fitted afresh at every origin, for many series at once.

A window is (series, periods): the periods just before the origin, with NaN where none is known.
"""

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Integers

_SMOOTHED = 64  # periods
_LEVEL_GAINS = np.array([0.03, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0])
_TREND_GAINS = (0.0, 0.02, 0.15)  # as shares of the level's; the first has no trend at all
_DAMPING = 0.95
_SEASON_KEPT = 0.8  # a season weighs this much of the one after it


def window_length(season: int) -> int:
    return season * max(8, -(-_SMOOTHED // season))


def local_forecasts(window: Floats, season: int, owners: Integers, steps: Integers) -> Floats:
    """(rows, 3): by Theta, by damped smoothing, and by the last season's level.

    Each row is for the window `owners`, at `steps` ahead, counted from 1.
    """
    in_logs = ~(window <= 0).any(axis=1, keepdims=True)  # so that the seasons are factors
    effects = _seasonal_effects(np.where(in_logs, np.log(window), window), season)
    factors, terms = np.where(in_logs, np.exp(effects), 1), np.where(in_logs, 0, effects)
    factors /= factors.mean(axis=1, keepdims=True)
    places = np.arange(window.shape[1]) % season
    adjusted = window / factors[:, places] - terms[:, places]

    recent = adjusted[:, -_SMOOTHED:]
    slope = _slope(recent)
    levels, trends, misfits = _smooth(recent, slope)
    simple = _likelihoods(misfits[:1])[0]
    lag = (simple * (1 / _LEVEL_GAINS[:, None] - 1)).sum(axis=0)
    lag = np.minimum(lag, np.isfinite(recent).sum(axis=1) / 2)
    drift = slope[owners] / 2 * (steps + lag[owners])
    theta = (simple * levels[0]).sum(axis=0)[owners] + drift
    shares = _likelihoods(misfits)
    level, trend = ((shares * one).sum(axis=(0, 1))[owners] for one in (levels, trends))
    damped = level + trend * _DAMPING * (1 - _DAMPING**steps) / (1 - _DAMPING)
    steady = _mean(adjusted[:, -max(season, 4) :], 1)[owners]
    place = owners, (steps - 1) % season
    return np.asarray((np.array([theta, damped, steady]) + terms[place]) * factors[place]).T


def _seasonal_effects(window: Floats, season: int) -> Floats:
    """(series, season): the classical decomposition, shrunk by how much of it may be noise."""
    n_series = len(window)
    if season == 1:
        return np.zeros((n_series, 1))
    filled = window.reshape(n_series, -1, season).copy()
    for cycle in range(1, filled.shape[1]):  # or a missing peak would dent the moving average
        np.copyto(filled[:, cycle], filled[:, cycle - 1], where=np.isnan(filled[:, cycle]))
    rest = (window - _trend(filled.reshape(window.shape), season)).reshape(filled.shape)
    weights = _SEASON_KEPT ** np.arange(rest.shape[1])[::-1, None] * np.isfinite(rest)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    effects = (weights * np.nan_to_num(rest)).sum(axis=1)
    squares = (weights**2).sum(axis=1)
    spread = (weights * np.nan_to_num(rest - effects[:, None]) ** 2).sum(axis=(1, 2))
    noise = spread / ((squares > 0) - squares).sum(axis=1) * squares.mean(axis=1)
    effects -= effects.mean(axis=1, keepdims=True)
    kept = np.nan_to_num(1 - noise / (effects**2).mean(axis=1)).clip(0, 1)
    return np.asarray(effects * kept[:, None])


def _trend(window: Floats, season: int) -> Floats:
    """The centred moving average over a season, continued to the end in a straight line."""
    padded = np.pad(window, ((0, 0), (1, 0)))
    sums, missing = np.nan_to_num(padded).cumsum(axis=1), np.isnan(padded).cumsum(axis=1)
    means = (sums[:, season:] - sums[:, :-season]) / season
    means[missing[:, season:] > missing[:, :-season]] = np.nan
    if season % 2 == 0:
        means = (means[:, 1:] + means[:, :-1]) / 2
    slope = np.nan_to_num(means[:, -1:] - means[:, -1 - season, None]) / season
    ahead = means[:, -1:] + slope * np.arange(1, season // 2 + 1)
    return np.hstack([np.full(ahead.shape, np.nan), means, ahead])


def _mean(values: Floats, axis: int) -> Floats:
    """Of those that are known."""
    return np.asarray(np.nansum(values, axis) / np.isfinite(values).sum(axis))


def _slope(window: Floats) -> Floats:
    times = np.where(np.isfinite(window), np.arange(window.shape[1]), np.nan)
    times -= _mean(times, 1)[:, None]
    return np.asarray(np.nan_to_num(_mean(times * window, 1) / _mean(times**2, 1)))


def _smooth(window: Floats, slope: Floats) -> tuple[Floats, Floats, Floats]:
    """Exponential smoothing with a damped trend, for every pair of gains.

    The last level and trend, and minus the log-likelihood with a penalty for the trend. Each is
    (trend gains, level gains, series).
    """
    shape = len(_TREND_GAINS), len(_LEVEL_GAINS), len(window)
    trend_gains = np.array(_TREND_GAINS)[:, None, None] * _LEVEL_GAINS[:, None]
    level = np.broadcast_to(pd.DataFrame(window).bfill(axis=1)[0].to_numpy(), shape).copy()
    trend, squares, seen = (trend_gains > 0) * slope, np.zeros(shape), np.zeros(len(window))
    for values in window.T:
        is_known = np.isfinite(values)
        level += trend * (seen > 0)
        seen += is_known
        errors = np.where(is_known, values - level, 0)
        squares += errors**2
        # The first level is the mean of the values so far, until the gain takes over.
        level += np.maximum(_LEVEL_GAINS[:, None], 1 / np.maximum(seen, 1)) * errors
        trend += trend_gains * errors
    misfit = seen / 2 * np.log(squares + 1e-300) + 2 * (trend_gains > 0)
    return level, trend, misfit


def _likelihoods(misfit: Floats) -> Floats:
    """Akaike's weights, which add up to 1 for each series."""
    weights = np.exp(misfit.min(axis=(0, 1)) - misfit)
    return np.asarray(weights / weights.sum(axis=(0, 1)))
