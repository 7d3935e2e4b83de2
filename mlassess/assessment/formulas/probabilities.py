"""Metrics of predicted probabilities."""

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Statistic, mean_of

_EPSILON = float(np.finfo(np.float64).eps)  # where scikit-learn clips a probability


def log_loss(predictions: Predictions) -> Statistic:
    probabilities = predictions.probabilities
    assert probabilities is not None
    of_truth = probabilities[np.arange(len(predictions)), predictions.truth]
    losses = -np.log(np.clip(of_truth, _EPSILON, 1 - _EPSILON))
    return mean_of(losses, predictions, most=-np.log(max(probabilities.min(), _EPSILON)))


def brier(predictions: Predictions) -> Statistic:
    """Summed over the classes, and halved for two, as scikit-learn does."""
    probabilities = predictions.probabilities
    assert probabilities is not None
    of_truth = probabilities[np.arange(len(predictions)), predictions.truth]
    squares = np.einsum("ij,ij->i", probabilities, probabilities)
    of_others = np.maximum(squares - of_truth**2, 0)
    scale = 0.5 if probabilities.shape[1] == 2 else 1.0
    return mean_of(scale * (of_others + (1 - of_truth) ** 2), predictions, most=2 * scale)
