"""Metrics that compare errors across series of different sizes."""

import numpy as np

from mlassess.assessment.formulas.values import largest_error
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Statistic, ratio_of


def weighted_absolute_percentage_error(predictions: Predictions) -> Statistic:
    errors, weights = np.abs(predictions.predicted - predictions.truth), predictions.weights
    sizes = np.abs(predictions.truth)
    return ratio_of(errors, sizes, weights, (0, largest_error(predictions) / sizes.min()))


def mean_absolute_scaled_error(predictions: Predictions) -> Statistic:
    """Each error over that of repeating the last season, within its series before the origin.

    A row does not count if that rule never erred, or if it is no forecast.
    """
    naive = np.asarray(predictions.about.get("naive_error", 0.0))
    weights = predictions.weights * (naive > 0)
    scaled = np.abs(predictions.predicted - predictions.truth) / naive
    return ratio_of(scaled, 1.0, weights, (0, largest_error(predictions) / naive.min()))
