"""Prediction intervals for any regression model, from its errors on rows that it had not seen.

This is normalised conformal prediction. A small second model learns how large the error tends to
be for a row. Each error is divided by the size that a fit without its row expected, and a quantile
of those ratios says how many expected errors an interval must reach.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.array_types import Array, Codes, Floats, Mask
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.profiles import Profile, ProfileModel, Profiles
from mlassess.assessment.statistics import effective_count
from mlassess.errors import UserError, quote
from mlassess.record import IntervalCoverage

MOST_ROWS = 10_000
_FEWEST_LATEST = 2_000
_FOLDS = 4
_LARGEST_LOG = 300.0
_PREDICTION_TERMS = 2  # the first terms of a profile here are the prediction's, and always used
_MOST_TERMS = 24
_EVIDENCE = 3.0  # standard errors by which any other term must go with the errors
_RIDGE = 150.0  # in rows: what is seen in fewer than this is mostly put down to chance
_LARGEST_RATIO = 5.0  # an error beyond this many expected ones is learnt as that many
_STEPS = 5
# Widths grow as this power of the expected error. For normal errors, 1 gives every row the same
# coverage and 0.63 the narrowest 90% intervals on average.
_POWER = 0.7
_TRUSTS = np.linspace(0.3, 1, 8)  # how much of the learnt differences in size may be believed


@dataclass(frozen=True)
class Errors:
    """A model's predictions for rows that it had not seen, with those rows' features."""

    predictions: Predictions
    columns: pd.DataFrame  # a line for each prediction; it may have no columns
    log_target: bool
    never_negative: bool  # whether no known value of the target is below 0

    def take(self, rows: Array) -> Self:
        return replace(
            self, predictions=self.predictions.take(rows), columns=self.columns.iloc[rows]
        )


@dataclass(frozen=True)
class Intervals:
    """Gives each new row a range that holds its truth as often as the level that is asked for."""

    log_size: ProfileModel  # of the error to expect
    ratios: list[float]  # of each error to its expected size, in order; in logs with a log target
    weights: list[float]  # of those errors
    sample_size: float  # the effective number of `units`
    units: Literal["rows", "groups"]
    log_target: bool
    never_negative: bool

    def __post_init__(self) -> None:
        if not 0 < len(self.ratios) == len(self.weights) or min(self.weights) <= 0:
            raise ValueError("it needs a weight above 0 for each error")

    def radius(self, level: float) -> float:
        """For a typical row. A level that the errors are too few for is refused."""
        if not _is_enough(self.sample_size, level):
            raise UserError(
                f"an interval of {level:g} needs the errors of at least "
                f"{math.ceil(level / (1 - level) - 1e-9):,} {self.units} that the model had not "
                f"seen, and this run's effective sample size is "
                f"{math.floor(self.sample_size + 1e-9):,}. Ask for a lower level, or train with "
                "more validation rows or with split.folds."
            )
        # The new row is one more unit, and may be the worst of them all.
        share = level * (self.sample_size + 1) / self.sample_size
        return self.ratios[np.searchsorted(self._shares_below[:-1], share - 1e-12)]

    def bounds(
        self, level: float, predicted: Floats, columns: pd.DataFrame
    ) -> tuple[Floats, Floats]:
        """The low and the high end for each row: (rows,) twice. The prediction lies between."""
        log_size = self.log_size.predict(_with_prediction(predicted, columns))
        radius = self.radius(level) * np.exp(log_size)
        if self.log_target:
            low = predicted + (1 + predicted) * np.expm1(-radius)
            high = predicted + (1 + predicted) * np.expm1(np.minimum(radius, _LARGEST_LOG))
        else:
            low, high = predicted - radius, predicted + radius
        if self.never_negative:
            low, high = np.minimum(np.maximum(low, 0), predicted), np.maximum(high, 0)
        return low, high

    @cached_property
    def _shares_below(self) -> Floats:
        """Of the weight, at or below each ratio."""
        return np.asarray(np.cumsum(self.weights) / np.sum(self.weights))


def check_level(level: object) -> None:
    """Refuse what `--interval` cannot be. None asks for no interval."""
    if level is not None and not (isinstance(level, Real) and 0 < float(level) < 1):
        raise UserError(
            f"--interval: {quote(level)} is not between 0 and 1. For 90% intervals give 0.9."
        )


def fit_intervals(errors: Errors) -> Intervals | None:
    """None if no error has any weight."""
    errors = _usable(errors)
    if not len(errors.predictions):
        return None
    truth, predicted = errors.predictions.truth, errors.predictions.predicted
    table = _with_prediction(predicted, errors.columns)
    if errors.log_target:
        truth, predicted = np.log1p(truth), np.log1p(np.maximum(predicted, 1e-9 - 1))
    sizes = np.abs(truth - predicted)

    profiles, profile = Profiles.fit(table)
    folds = _parts(errors.predictions.about, _FOLDS)
    if not folds.any():  # the rows share one moment
        folds = _parts(errors.predictions.about.drop(columns="time", errors="ignore"), _FOLDS)
    fits = np.array([_learn_sizes(profile, sizes, folds != fold) for fold in range(_FOLDS)])
    held_out = (profile @ fits.T)[np.arange(len(folds)), folds]
    power = _POWER * _trust(held_out, sizes)
    ratios = sizes / np.exp(power * held_out)
    order = np.argsort(ratios)
    return Intervals(
        log_size=profiles.model(power * fits.mean(axis=0)),
        ratios=ratios[order].tolist(),
        weights=errors.predictions.weights[order].tolist(),
        sample_size=_sample_size(errors.predictions),
        units="groups" if "group" in errors.predictions.about else "rows",
        log_target=errors.log_target,
        never_negative=errors.never_negative,
    )


def measure_coverage(errors: Errors, level: float) -> IntervalCoverage | None:
    """Half of the rows set intervals for the other half, and then the other way round.

    Under a time split only the earlier half sets them. None if a half is too few for the level.
    """
    errors = _usable(errors)
    about = errors.predictions.about
    halves = _parts(about, 2)
    inside, widths, weights = [], [], []
    for half in [1] if "time" in about else [0, 1]:
        setting = errors.take(np.flatnonzero(halves != half))
        checked = errors.take(np.flatnonzero(halves == half))
        intervals = fit_intervals(setting) if len(checked.predictions) else None
        if not intervals or not _is_enough(intervals.sample_size, level):
            return None
        truth, predicted = checked.predictions.truth, checked.predictions.predicted
        low, high = intervals.bounds(level, predicted, checked.columns)
        inside.append((low <= truth) & (truth <= high))
        widths.append(high - low)
        weights.append(checked.predictions.weights)
    weight = np.concatenate(weights)
    coverage = np.average(np.concatenate(inside), weights=weight)
    width = np.average(np.concatenate(widths), weights=weight)
    return {"level": level, "coverage": float(coverage), "width": float(width), "rows": len(weight)}


def _usable(errors: Errors) -> Errors:
    """At most MOST_ROWS of the rows that have any weight: the latest, or else a sample."""
    about, most = errors.predictions.about, MOST_ROWS
    rows = np.flatnonzero(errors.predictions.weights)
    if "time" in about:
        rows = rows[np.argsort(about["time"].to_numpy()[rows], kind="stable")]
        if "fold" in about:  # the earlier folds' models had far fewer rows to learn from
            in_last_fold = int((about["fold"] == about["fold"].max()).sum())
            most = min(most, max(in_last_fold, _FEWEST_LATEST))
    else:
        rows = np.random.default_rng(0).permutation(rows)
    rows = rows[-most:]
    return errors if len(rows) == len(about) else errors.take(np.sort(rows))


def _with_prediction(predicted: Floats, columns: pd.DataFrame) -> dict[Any, pd.Series]:
    return {None: pd.Series(predicted), **dict(columns.items())}


def _units(about: pd.DataFrame) -> Codes:
    """Each row's group, or the row itself, numbered from 0."""
    if "group" in about:
        return np.asarray(pd.factorize(about["group"], use_na_sentinel=False)[0])
    return np.arange(len(about))


def _sample_size(predictions: Predictions) -> float:
    """The effective number of rows, or of groups, given their uneven weights."""
    return effective_count(np.bincount(_units(predictions.about), predictions.weights))


def _is_enough(sample_size: float, level: float) -> bool:
    return level * (sample_size + 1) <= sample_size + 1e-9


def _parts(about: pd.DataFrame, count: int) -> Codes:
    """Each row's part, below `count`: a stretch of time, or else random and by whole groups."""
    if "time" in about:
        times = about["time"].to_numpy()
        earlier = np.searchsorted(np.sort(times), times)
        return np.asarray(earlier * count // max(len(times), 1))
    units = _units(about)
    shuffled = np.random.default_rng(0).permutation(units.max(initial=0) + 1)
    return np.asarray(shuffled[units] % count)


def _learn_sizes(profile: Profile, sizes: Floats, rows: Mask) -> NDArray[np.float32]:
    """Coefficients (terms,) for the log of a row's expected error, learnt from `rows` alone."""
    coefficients = np.zeros(profile.shape[1], np.float32)
    if not sizes[rows].any():
        return coefficients
    sizes = sizes[rows] / sizes[rows].mean()
    # Of the other terms, keep those that go with what the prediction leaves unexplained.
    _, fitted_residuals = _gamma_regression(profile[:, :_PREDICTION_TERMS][rows], sizes)
    residuals = np.zeros(len(rows), np.float32)
    residuals[rows] = fitted_residuals - fitted_residuals.mean()
    evidence = np.abs(residuals @ profile) / max(float(np.linalg.norm(residuals)), 1e-9)
    evidence[:_PREDICTION_TERMS] = np.inf
    strongest = np.argsort(-evidence, kind="stable")[:_MOST_TERMS]
    kept = strongest[evidence[strongest] > _EVIDENCE]
    coefficients[kept] = _gamma_regression(profile[:, kept][rows], sizes)[0]
    return coefficients


def _trust(held_out: Floats, sizes: Floats) -> float:
    """The factor on the logs of the expected errors that best fits rows they were not learnt on."""
    centred = held_out - held_out.mean()
    return float(min(_TRUSTS, key=lambda trust: sizes @ np.exp(-trust * centred)))


def _gamma_regression(terms: Profile, sizes: Floats) -> tuple[Floats, Floats]:
    """Ridge coefficients for the log of the mean size, and each size over its mean, less 1."""
    design = np.column_stack([np.ones(len(sizes)), terms])
    penalty = np.full(design.shape[1], _RIDGE)
    penalty[:2] = 0, _RIDGE / 4  # the intercept is free, and errors often grow with the prediction
    # With a log link the Fisher information does not depend on the coefficients.
    inverse_information = np.linalg.inv(design.T @ design + np.diag(penalty))
    coefficients = np.zeros(design.shape[1])
    for _ in range(_STEPS):
        residuals = np.minimum(sizes * np.exp(design @ -coefficients), _LARGEST_RATIO) - 1
        coefficients += inverse_information @ (residuals @ design - penalty * coefficients)
    return coefficients[1:], residuals
