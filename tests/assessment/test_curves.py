"""The numbers behind the plots, and the lines drawn from them, against scikit-learn's."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.calibration import calibration_curve

from mlassess.assessment import curves
from mlassess.assessment.predictions import Predictions, decide
from mlassess.reports.html import drawing
from mlassess.reports.html.curves import class_rankings, ranking_charts
from mlassess.reports.html.ensemble import flattens_at


def scored(rows, decimals, gap=1.5):
    random = np.random.default_rng(rows)
    positive = np.append([True, False], random.random(rows - 2) < 0.3)
    scores = 1 / (1 + np.exp(gap / 2 - gap * positive - random.normal(size=rows)))
    return positive, scores.round(decimals)


@pytest.mark.parametrize(("rows", "decimals"), [(2, 9), (60, 0), (500, 1), (500, 9)])
def test_curves_equal_scikit_learns(rows, decimals):
    positive, scores = scored(rows, decimals)
    ours = curves.threshold_curve(positive, scores)

    alarms, recall, thresholds = metrics.roc_curve(positive, scores, drop_intermediate=False)
    assert_allclose(ours.false_positive_rate, alarms[1:])
    assert_allclose(ours.recall, recall[1:])
    assert_allclose(ours.thresholds, thresholds[1:])
    assert_allclose(ours.precision, metrics.precision_recall_curve(positive, scores)[0][-2::-1])

    observed, predicted = calibration_curve(positive, scores, n_bins=10)
    bins = curves.calibration(positive, scores)
    assert_allclose([bins.predicted, bins.observed], [predicted, observed])
    assert bins.rows.sum() == rows


@pytest.mark.parametrize("tied_from", [0.4, 1.0])
@pytest.mark.parametrize("gap", [1.5, 4])
def test_the_thinned_lines_keep_their_areas_and_mark_the_labels(gap, tied_from):
    positive, scores = scored(100_000, 9, gap)
    scores[(scores > tied_from) & (scores < 0.6)] = 0.45  # a jump, whose corners must survive
    outputs = np.column_stack([1 - scores, scores])
    about = pd.DataFrame({"row": np.arange(len(scores))})
    predictions = Predictions(about, positive.astype(int), decide(outputs), ["n", "y"], outputs)
    with drawing.style():
        roc, precise = (
            chart.figure.axes[0].lines for chart in ranking_charts(class_rankings(predictions), "")
        )

    x, y = roc[0].get_data()
    assert len(x) < 400
    assert metrics.auc(x, y) == pytest.approx(metrics.roc_auc_score(positive, scores), abs=1e-4)
    recall, precision = precise[0].get_data()
    expected = metrics.average_precision_score(positive, scores)
    assert np.diff(recall) @ precision[1:] == pytest.approx(expected, abs=2e-3)
    labels = positive, predictions.predicted
    dot = [[metrics.recall_score(*labels), metrics.precision_score(*labels)]]
    assert_allclose(precise[1].get_xydata(), dot)


def test_a_forest_is_flat_only_from_where_it_stays_near_its_end():
    ensemble = {"sizes": [1, 2, 4, 8, 16], "scores": [None, 0.30, 0.35, 0.31, 0.30]}
    assert [flattens_at(ensemble, within) for within in (0.001, 0.02, 1)] == [16, 8, 2]


def test_tick_labels_share_their_style_and_spare_the_years():
    assert drawing.amounts([0, 5000, 10_000, 2.5e6]) == ["0", "5k", "10k", "2.5M"]
    assert drawing.amounts([1990, 2000.0]) == ["1990", "2000"]


def test_a_long_label_keeps_both_ends():
    assert drawing.short("measurement_taken_on_day_12", 13) == "measur…day_12"
    assert drawing.short("short\x1b", 13) == "short\\x1b"


def test_a_weight_counts_as_that_many_copies():
    positive, scores = scored(500, 2)
    weights = np.arange(500) % 3
    copies = np.repeat(positive, weights), np.repeat(scores, weights)
    weighted = curves.threshold_curve(positive, scores, weights)
    assert_allclose(weighted, curves.threshold_curve(*copies))
    weighted = curves.calibration(positive, scores, weights=weights)
    assert_allclose(weighted[:2], curves.calibration(*copies)[:2])
