"""Metrics that compare errors across series of different sizes."""

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Statistic, effective_count, weighted_terms


def weighted_absolute_percentage_error(predictions: Predictions) -> Statistic:
    errors, weights = np.abs(predictions.predicted - predictions.truth), predictions.weights
    terms = weighted_terms([errors, np.abs(predictions.truth)], weights)
    return Statistic(terms, lambda sums: sums[..., 0] / sums[..., 1], effective_count(weights))


def mean_absolute_scaled_error(predictions: Predictions) -> Statistic:
    """Each error over that of repeating the last season, within its series before the origin.

    A row does not count if that rule never erred, or if it is no forecast.
    """
    naive = np.asarray(predictions.about.get("naive_error", 0.0))
    weights = predictions.weights * (naive > 0)
    terms = weighted_terms([np.abs(predictions.predicted - predictions.truth) / naive, 1], weights)
    return Statistic(terms, lambda sums: sums[..., 0] / sums[..., 1], effective_count(weights))
