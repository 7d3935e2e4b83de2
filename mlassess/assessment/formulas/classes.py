"""Metrics of predicted classes and their probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlassess.array_types import Array, Floats, Mask
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Statistic, mean_of

_EPSILON = float(np.finfo(np.float64).eps)  # where scikit-learn clips a probability


def accuracy(predictions: Predictions) -> Statistic:
    return mean_of(predictions.truth == predictions.predicted, predictions)


def balanced_accuracy(predictions: Predictions) -> Statistic:
    def finish(sums: Floats) -> Floats:
        hits, actual, _ = np.split(sums, 3, axis=-1)
        return _mean_over(hits / actual, present=actual > 0)

    cases = pooled_cases(cases_by_class(predictions.truth, predictions))
    return Statistic(_class_terms(predictions), finish, cases)


def precision(predictions: Predictions) -> Statistic:
    return _share_of_hits(predictions, lambda actual, called: called, predictions.predicted)


def recall(predictions: Predictions) -> Statistic:
    return _share_of_hits(predictions, lambda actual, called: actual, predictions.truth)


def f1(predictions: Predictions) -> Statistic:
    return _share_of_hits(
        predictions, lambda actual, called: (actual + called) / 2, predictions.truth
    )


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


def cases_by_class(codes: Array, predictions: Predictions) -> Floats:
    """(classes,): the effective sample size of the rows with each code."""
    weights, n_classes = predictions.weights, len(predictions.classes)
    totals = np.bincount(codes, weights, n_classes)
    squares = np.bincount(codes, weights**2, n_classes)
    return np.divide(totals**2, squares, out=np.zeros(n_classes), where=squares > 0)


def pooled_cases(cases: Floats) -> float:
    """The one sample that is as informative as an even average over classes of these sizes."""
    cases = cases[cases > 0]
    return float(len(cases) ** 2 / (1 / cases).sum()) if len(cases) else 0.0


def _share_of_hits(
    predictions: Predictions, out_of: Callable[[Floats, Floats], Floats], case_codes: Array
) -> Statistic:
    """A class's hits over `out_of` its true and predicted rows.

    That is of the positive class, or else an even average in which undefined counts as 0.
    """
    two_classes = len(predictions.classes) == 2

    def finish(sums: Floats) -> Floats:
        hits, actual, called = np.split(sums, 3, axis=-1)
        shares = hits / out_of(actual, called)
        return shares[..., 1] if two_classes else _mean_over(shares, present=actual + called > 0)

    by_class = cases_by_class(case_codes, predictions)
    cases = float(by_class[1]) if two_classes else pooled_cases(by_class)
    return Statistic(_class_terms(predictions), finish, cases)


def _mean_over(shares: Floats, present: Mask) -> Floats:
    mean: Floats = np.nansum(shares, axis=-1) / present.sum(axis=-1)
    return mean


def _class_terms(predictions: Predictions) -> Any:
    """Sparse (rows, 3 * classes): every class's hits, then its true rows, then its predicted."""
    from scipy import sparse

    truth, predicted, weights = predictions.truth, predictions.predicted, predictions.weights
    n_rows, n_classes = len(predictions), len(predictions.classes)
    entries = np.column_stack([weights * (truth == predicted), weights, weights])
    columns = np.column_stack([truth, truth + n_classes, predicted + 2 * n_classes])
    row_starts = 3 * np.arange(n_rows + 1)
    return sparse.csr_array((entries.ravel(), columns.ravel(), row_starts), (n_rows, 3 * n_classes))
