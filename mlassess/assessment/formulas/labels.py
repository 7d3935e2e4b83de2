"""Metrics of predicted classes: of the positive one if there are two, else an even average."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Statistic, Values, mean_of


def accuracy(predictions: Predictions) -> Statistic:
    return mean_of(predictions.truth == predictions.predicted, predictions)


def balanced_accuracy(predictions: Predictions) -> Statistic:
    def finish(sums: Values) -> Values:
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


def cases_by_class(codes: NDArray[Any], predictions: Predictions) -> Values:
    """(classes,): the effective sample size of the rows with each code."""
    weights, n_classes = predictions.weights, len(predictions.classes)
    totals = np.bincount(codes, weights, n_classes)
    squares = np.bincount(codes, weights**2, n_classes)
    return np.divide(totals**2, squares, out=np.zeros(n_classes), where=squares > 0)


def pooled_cases(cases: Values) -> float:
    """The one sample that is as informative as an even average over classes of these sizes."""
    cases = cases[cases > 0]
    return float(len(cases) ** 2 / (1 / cases).sum()) if len(cases) else 0.0


def _share_of_hits(
    predictions: Predictions, out_of: Callable[[Values, Values], Values], case_codes: NDArray[Any]
) -> Statistic:
    """A class's hits over `out_of` its true and predicted rows. Undefined averages in as 0."""
    two_classes = len(predictions.classes) == 2

    def finish(sums: Values) -> Values:
        hits, actual, called = np.split(sums, 3, axis=-1)
        shares = hits / out_of(actual, called)
        return shares[..., 1] if two_classes else _mean_over(shares, present=actual + called > 0)

    by_class = cases_by_class(case_codes, predictions)
    cases = float(by_class[1]) if two_classes else pooled_cases(by_class)
    return Statistic(_class_terms(predictions), finish, cases)


def _mean_over(shares: Values, present: NDArray[np.bool_]) -> Values:
    mean: Values = np.nansum(shares, axis=-1) / present.sum(axis=-1)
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
