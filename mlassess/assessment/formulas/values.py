"""Metrics of predicted numbers."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from mlassess.array_types import Floats
from mlassess.assessment.losses import Loss, pinball, poisson_deviance, tweedie_deviance, unit_of
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import (
    Statistic,
    effective_count,
    mean_of,
    ratio_of,
    weighted_terms,
)


def in_logs(predictions: Predictions) -> Predictions:
    """The values as log(1 + value). A negative prediction counts as 0."""
    predicted = np.maximum(predictions.predicted, 0)
    return replace(predictions, truth=np.log1p(predictions.truth), predicted=np.log1p(predicted))


def _errors(predictions: Predictions) -> Floats:
    return np.asarray(predictions.predicted - predictions.truth, np.float64)


def largest_error(predictions: Predictions) -> np.float64:
    """The error of the worst match between any of these predictions and any of these truths."""
    truth, predicted = predictions.truth, predictions.predicted
    return np.float64(max(predicted.max() - truth.min(), truth.max() - predicted.min()))


def mean_absolute_error(predictions: Predictions) -> Statistic:
    return mean_of(np.abs(_errors(predictions)), predictions, largest_error(predictions))


def mean_squared_error(predictions: Predictions) -> Statistic:
    return mean_of(_errors(predictions) ** 2, predictions, largest_error(predictions) ** 2)


def root_mean_squared_error(predictions: Predictions) -> Statistic:
    unit = unit_of(predictions.truth)
    squared = mean_of((_errors(predictions) / unit) ** 2, predictions)
    return replace(
        squared,
        finish=lambda sums: unit * np.sqrt(squared.finish(sums)),
        bounds=(0, largest_error(predictions)),
    )


def root_mean_squared_log_error(predictions: Predictions) -> Statistic:
    return root_mean_squared_error(in_logs(predictions))


def mean_absolute_percentage_error(predictions: Predictions) -> Statistic:
    """Undefined if a true value is 0, where scikit-learn would give some 10^15."""
    sizes = np.abs(predictions.truth)
    most = largest_error(predictions) / sizes.min()
    return mean_of(np.abs(_errors(predictions)) / sizes, predictions, most)


def weighted_absolute_percentage_error(predictions: Predictions) -> Statistic:
    errors, weights = np.abs(_errors(predictions)), predictions.weights
    sizes = np.abs(predictions.truth)
    return ratio_of(errors, sizes, weights, (0, largest_error(predictions) / sizes.min()))


def mean_absolute_scaled_error(predictions: Predictions) -> Statistic:
    """Each error over that of repeating the last season, within its series before the origin.

    A row does not count if that rule never erred, or if it is no forecast.
    """
    naive = np.asarray(predictions.about.get("naive_error", 0.0))
    weights = predictions.weights * (naive > 0)
    scaled = np.abs(_errors(predictions)) / naive
    return ratio_of(scaled, 1.0, weights, (0, largest_error(predictions) / naive.min()))


def mean_poisson_deviance(predictions: Predictions) -> Statistic:
    return _mean_loss(poisson_deviance, predictions)


def mean_tweedie_deviance(predictions: Predictions) -> Statistic:
    return _mean_loss(tweedie_deviance, predictions)


def mean_pinball_loss(predictions: Predictions) -> Statistic:
    return _mean_loss(partial(pinball, quantile=predictions.quantile or 0.5), predictions)


def _mean_loss(loss: Loss, predictions: Predictions) -> Statistic:
    truth, outputs = predictions.truth, predictions.predicted[:, None]
    worst = loss(np.array([truth.min(), truth.max()]), np.array([[outputs.max()], [outputs.min()]]))
    return mean_of(loss(truth, outputs), predictions, worst.max())


def r2(predictions: Predictions) -> Statistic:
    unit = unit_of(predictions.truth)
    truth, weights = predictions.truth / unit, predictions.weights
    counted = truth[weights > 0]
    # Centred, so that a large offset costs no precision and a constant truth gives exactly 0.
    varies = len(counted) and np.ptp(counted)
    centred = truth - np.average(truth, weights=weights) if varies else np.zeros(len(truth))
    terms = weighted_terms([(_errors(predictions) / unit) ** 2, centred**2, centred, 1.0], weights)

    def finish(sums: Floats) -> Floats:
        squared_errors, squares, total, weight = np.moveaxis(sums, -1, 0)
        explained: Floats = 1 - squared_errors / (squares - total**2 / weight)
        return explained

    variance = terms[:, 1].sum() / weights.sum()
    least = 1 - (largest_error(predictions) / unit) ** 2 / variance
    return Statistic(terms, finish, effective_count(weights), (least, 1))


def r2_of_logs(predictions: Predictions) -> Statistic:
    return r2(in_logs(predictions))


def bias(predictions: Predictions) -> Statistic:
    """The predicted total over the true total, minus 1."""
    truth, predicted, weights = predictions.truth, predictions.predicted, predictions.weights
    bounds = -math.inf, math.inf
    if truth.min() >= 0 and predicted.min() >= 0:
        bounds = predicted.min() / truth.max() - 1, predicted.max() / truth.min() - 1
    return ratio_of(_errors(predictions), truth, weights, bounds)
