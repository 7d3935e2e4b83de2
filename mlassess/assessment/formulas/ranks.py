"""Metrics of how scores rank the rows: for the positive class, or each class against the rest.

These are no sums over rows, so each row carries its first-order influence on the exact value.
For ROC AUC that is DeLong's method.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlassess.array_types import Floats
from mlassess.assessment.formulas.classes import cases_by_class, pooled_cases
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Statistic, effective_count

# From the weight of the positives and of the negatives at each distinct score, lowest first, to
# the value and its slopes in the weight of a positive and of a negative at each score.
_Ranking = Callable[[Floats, Floats], tuple[float, Floats, Floats]]


def roc_auc(predictions: Predictions) -> Statistic:
    ranked = _ranked(predictions, _roc_auc)
    by_class = cases_by_class(predictions.truth, predictions)
    cases = float(by_class.min()) if len(by_class) == 2 else ranked.cases
    # A case that is ranked at random still wins half of its pairs.
    return replace(ranked, cases=2 * cases)


def average_precision(predictions: Predictions) -> Statistic:
    return _ranked(predictions, _average_precision)


def gini(predictions: Predictions) -> Statistic:
    """Of the Lorenz curve ordered by the predicted rate, over that ordered by the true rate."""
    if predictions.classes:
        auc = roc_auc(predictions)
        return replace(auc, finish=lambda sums: 2 * auc.finish(sums) - 1)
    weights, exposures = predictions.weights, predictions.exposures
    amounts, sizes = weights * predictions.truth, weights * exposures
    indices, influences = [], []
    for totals in (predictions.predicted, predictions.truth):
        ranked = totals / np.where(exposures, exposures, np.inf)
        if "exposure" in predictions.about:  # dividing by it must not part equal rates
            ranked = (ranked / np.abs(ranked).max(initial=1e-300)).astype(np.float32)
        _, level = np.unique(ranked, return_inverse=True)
        by_level = (np.bincount(level, one).astype(np.float64) for one in (amounts, sizes))
        area, by_amount, by_size = _roc_auc(*by_level)
        indices.append(2 * area - 1)
        influences.append(2 * (amounts * by_amount[level] + sizes * by_size[level]))
    terms = np.column_stack(influences)
    start = indices - terms.sum(axis=0)
    return Statistic(
        terms,
        lambda sums: (start[0] + sums[..., 0]) / (start[1] + sums[..., 1]),
        effective_count(amounts),
    )


def _ranked(predictions: Predictions, ranking: _Ranking) -> Statistic:
    assert predictions.probabilities is not None
    weights = predictions.weights
    by_class = cases_by_class(predictions.truth, predictions)
    codes = np.array([1]) if len(by_class) == 2 else np.flatnonzero(by_class)
    value = 0.0 if len(codes) else np.nan
    influence = np.zeros(len(predictions))
    for code in codes:
        positive = predictions.truth == code
        _, level = np.unique(predictions.probabilities[:, code], return_inverse=True)
        positives = np.bincount(level, weights * positive).astype(np.float64, copy=False)
        negatives = np.bincount(level, weights * ~positive).astype(np.float64, copy=False)
        of_class, as_positive, as_negative = ranking(positives, negatives)
        slopes = np.where(positive, as_positive[level], as_negative[level])
        value += of_class / len(codes)
        influence += weights * slopes / len(codes)
    total = influence.sum()
    return Statistic(
        influence[:, None],
        lambda sums: value + (sums[..., 0] - total),
        pooled_cases(by_class[codes]),
    )


def _roc_auc(positives: Floats, negatives: Floats) -> tuple[float, Floats, Floats]:
    all_positives, all_negatives = positives.sum(), negatives.sum()
    # A tie counts as half a win.
    beats = (np.cumsum(negatives) - negatives / 2) / all_negatives
    beaten_by = 1 - (np.cumsum(positives) - positives / 2) / all_positives
    auc = positives @ beats / all_positives
    return auc, (beats - auc) / all_positives, (beaten_by - auc) / all_negatives


def _average_precision(positives: Floats, negatives: Floats) -> tuple[float, Floats, Floats]:
    all_positives = positives.sum()
    hits = np.cumsum(positives[::-1])[::-1]
    called = np.cumsum((positives + negatives)[::-1])[::-1]
    called[called == 0] = 1  # the highest scores may belong to rows without weight
    precision = hits / called
    average = positives @ precision / all_positives
    # A row moves the precision of every positive that scores no higher than it does.
    as_negative = -np.cumsum(positives * precision / called)
    as_positive = precision - average + np.cumsum(positives / called) + as_negative
    return average, as_positive / all_positives, as_negative / all_positives
