"""Every metric as a function of sums over rows.

That one form gives the value, and lets a bootstrap add up a group or a block of time once and
then resample the sums. The two ranking metrics are no sums, so their rows carry each one's
first-order influence on the exact value; for ROC AUC that is DeLong's method.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlassess.assessment.predictions import Predictions
from mlassess.metrics import METRICS

Values = NDArray[np.float64]

_EPSILON = float(np.finfo(np.float64).eps)  # where scikit-learn clips a probability


@dataclass(frozen=True)
class Statistic:
    terms: Any  # (rows, sums), dense or sparse
    finish: Callable[[Values], Values]  # (..., sums) to (...); NaN where undefined
    cases: float  # how many cases the value rests on, such as the positives for recall

    def evaluate(self, sums: Values) -> Values:
        with np.errstate(all="ignore"):
            return self.finish(sums)

    @cached_property
    def sums(self) -> Values:
        return np.asarray(self.terms.sum(axis=0), np.float64)

    @property
    def value(self) -> float | None:
        value = float(self.evaluate(self.sums))
        return value if np.isfinite(value) else None


def statistic(name: str, predictions: Predictions) -> Statistic:
    with np.errstate(all="ignore"):
        return _BY_NEED[METRICS[name].needs](name, predictions)


def values(names: Iterable[str], predictions: Predictions) -> dict[str, float | None]:
    return {name: statistic(name, predictions).value for name in names}


def _mean(losses: Values, root: bool = False) -> Statistic:
    terms = np.array([losses, np.ones(len(losses))]).T
    return Statistic(terms, lambda s: (s[..., 0] / s[..., 1]) ** (0.5 if root else 1), len(losses))


def _of_values(name: str, predictions: Predictions) -> Statistic:
    truth, predicted = predictions.truth, predictions.predicted
    if METRICS[name].takes_logs:
        truth, predicted = np.log1p(truth), np.log1p(np.maximum(predicted, 0))
    errors = predicted - truth
    if name == "mae":
        return _mean(np.abs(errors))
    if name in ("mse", "rmse", "rmsle"):
        return _mean(errors**2, root=name != "mse")
    # Centred, so that a large offset costs no precision and a constant truth gives exactly 0.
    centred = truth - truth.mean() if np.ptp(truth) else np.zeros(len(truth))
    terms = np.array([errors**2, centred**2, centred, np.ones(len(truth))]).T
    return Statistic(
        terms, lambda s: 1 - s[..., 0] / (s[..., 1] - s[..., 2] ** 2 / s[..., 3]), len(truth)
    )


def _of_probabilities(name: str, predictions: Predictions) -> Statistic:
    probabilities = predictions.probabilities
    assert probabilities is not None
    given = probabilities[np.arange(len(predictions)), predictions.truth]
    if name == "log_loss":
        return _mean(-np.log(np.clip(given, _EPSILON, 1 - _EPSILON)))
    squares = np.maximum(np.einsum("ij,ij->i", probabilities, probabilities) - given**2, 0)
    return _mean((squares + (1 - given) ** 2) / (2 if probabilities.shape[1] == 2 else 1))


def _pooled_cases(counts: NDArray[Any]) -> float:
    """The one sample that is as informative as an even average over classes of these sizes."""
    counts = counts[counts > 0]
    return float(len(counts) ** 2 / (1 / counts).sum()) if len(counts) else 0.0


def _of_labels(name: str, predictions: Predictions) -> Statistic:
    truth, predicted, k = predictions.truth, predictions.predicted, len(predictions.classes)
    right = truth == predicted
    if name == "accuracy":
        return _mean(right.astype(np.float64))
    from scipy import sparse

    # Three sums for each class: its hits, its true rows and its predicted rows.
    columns = np.column_stack([truth, truth + k, predicted + 2 * k]).ravel()
    ones = np.ones(len(truth))
    entries = np.column_stack([right, ones, ones]).ravel()
    terms = sparse.csr_array((entries, columns, np.arange(len(truth) + 1) * 3), (len(truth), 3 * k))
    positive_only = k == 2 and name != "balanced_accuracy"

    def finish(sums: Values) -> Values:
        hits, actual, called = np.split(sums, 3, axis=-1)
        shares = hits / {"precision": called, "f1": (actual + called) / 2}.get(name, actual)
        if positive_only:
            return shares[..., 1]
        present = actual > 0 if name == "balanced_accuracy" else actual + called > 0
        mean: Values = np.nansum(shares, axis=-1) / present.sum(axis=-1)
        return mean

    counts = np.bincount(predicted if name == "precision" else truth, minlength=k)
    return Statistic(terms, finish, float(counts[1]) if positive_only else _pooled_cases(counts))


def _of_scores(name: str, predictions: Predictions) -> Statistic:
    assert predictions.probabilities is not None
    counts = np.bincount(predictions.truth, minlength=len(predictions.classes))
    classes = np.array([1]) if len(counts) == 2 else np.flatnonzero(counts)
    rank = _roc_auc if name == "roc_auc" else _average_precision
    value, influence = 0.0, np.zeros(len(predictions))
    for code in classes:
        positive = predictions.truth == code
        level = np.unique(predictions.probabilities[:, code], return_inverse=True)[1]
        one, per_row = rank(
            level, positive, np.bincount(level, positive), np.bincount(level, ~positive)
        )
        value, influence = value + one / len(classes), influence + per_row / len(classes)
    cases = _pooled_cases(counts[classes])
    if name == "roc_auc":  # a case that is ranked at random still wins half of its pairs
        cases = 2 * (float(counts.min()) if len(counts) == 2 else cases)
    total = influence.sum()
    return Statistic(influence[:, None], lambda s: value + (s[..., 0] - total), cases)


def _roc_auc(
    level: NDArray[np.intp],
    positive: NDArray[np.bool_],
    positives: NDArray[Any],
    negatives: NDArray[Any],
) -> tuple[float, Values]:
    """`positives` and `negatives` count the rows at each distinct score, lowest first."""
    n_positive, n_negative = positives.sum(), negatives.sum()
    beats = (np.cumsum(negatives) - negatives / 2) / n_negative
    beaten_by = 1 - (np.cumsum(positives) - positives / 2) / n_positive
    auc = positives @ beats / n_positive
    as_positive, as_negative = (beats - auc) / n_positive, (beaten_by - auc) / n_negative
    return auc, np.where(positive, as_positive[level], as_negative[level])


def _average_precision(
    level: NDArray[np.intp],
    positive: NDArray[np.bool_],
    positives: NDArray[Any],
    negatives: NDArray[Any],
) -> tuple[float, Values]:
    called = np.cumsum((positives + negatives)[::-1])[::-1]
    precision = np.cumsum(positives[::-1])[::-1] / called
    average = positives @ precision / positives.sum()
    # A row moves the precision of every positive that scores no higher than it does.
    as_negative = -np.cumsum(positives * precision / called)
    as_positive = precision - average + np.cumsum(positives / called) + as_negative
    return average, np.where(positive, as_positive[level], as_negative[level]) / positives.sum()


_BY_NEED = {
    "values": _of_values,
    "labels": _of_labels,
    "scores": _of_scores,
    "probabilities": _of_probabilities,
}
