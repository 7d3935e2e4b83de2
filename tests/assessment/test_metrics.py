import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as theirs

from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.losses import loss_of
from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.statistics import statistic, values
from mlassess.assessment.summary import class_report
from mlassess.metrics import METRICS
from tests.assessment.test_amount_metrics import NAMES as AMOUNT_METRICS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def predictions(truth, outputs, **about):
    outputs = np.asarray(outputs, float).reshape(len(truth), -1)
    classes = [str(code) for code in range(outputs.shape[1])] if outputs.shape[1] > 1 else []
    frame = pd.DataFrame({"row": np.arange(len(truth)), **about})
    return Predictions(
        frame, np.asarray(truth), decide(outputs), classes, outputs if classes else None
    )


def classified(seed, k, rows=60):
    """Coarse probabilities, so that there are ties and zeros."""
    random = np.random.RandomState(seed)
    truth = np.append(np.arange(k), random.choice(k, rows - k, p=random.dirichlet(np.ones(k))))
    votes = random.multinomial(5, np.ones(k) / k, rows) + np.eye(k)[truth] * random.randint(3)
    return predictions(truth, votes / votes.sum(axis=1, keepdims=True))


def weighed(scored, seed, unit):
    """With uneven weights in this unit, some of them 0; and those weights. None gives none."""
    if unit is None:
        return scored, None
    random = np.random.RandomState(seed)
    kept = (random.rand(len(scored)) > 0.2) | (np.arange(len(scored)) < 5)
    weights = unit * random.lognormal(size=len(scored)) * kept
    return replace(scored, about=scored.about.assign(weight=weights)), weights


UNITS = st.sampled_from([None, 1e-9, 1, 1e12])


@pytest.mark.slow
@given(st.integers(0, 10_000), st.sampled_from([0, 1e9]), UNITS)
def test_regression_metrics_agree_with_scikit_learn(seed, offset, unit):
    truth, predicted = np.random.RandomState(seed).lognormal(size=(2, 40)) + offset
    scored, weights = weighed(predictions(truth, predicted), seed, unit)
    by = {"sample_weight": weights}
    expected = {
        "mae": theirs.mean_absolute_error(truth, predicted, **by),
        "mse": theirs.mean_squared_error(truth, predicted, **by),
        "rmse": theirs.root_mean_squared_error(truth, predicted, **by),
        "rmsle": theirs.root_mean_squared_log_error(truth, predicted, **by),
        "r2": theirs.r2_score(truth, predicted, **by),
        "r2_log": theirs.r2_score(np.log1p(truth), np.log1p(predicted), **by),
        "mape": theirs.mean_absolute_percentage_error(truth, predicted, **by),
        "bias": np.average(predicted, weights=weights) / np.average(truth, weights=weights) - 1,
        "wape": theirs.mean_absolute_error(truth, predicted, **by)
        / np.average(truth, weights=weights),
    }
    named = {name for name in METRICS if METRICS[name].task == "regression"}
    assert {*expected, *AMOUNT_METRICS, "mase"} == named
    assert values(expected, scored) == pytest.approx(expected)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(2, 5), UNITS)
def test_classification_metrics_agree_with_scikit_learn(seed, k, unit):
    scored, weights = weighed(classified(seed, k), seed, unit)
    truth, predicted, outputs = scored.truth, scored.predicted, scored.probabilities
    by = {"sample_weight": weights}
    options = {"average": "binary" if k == 2 else "macro", "zero_division": 0, **by}
    ranked = (truth, outputs[:, 1]) if k == 2 else (np.eye(k)[truth], outputs)
    squares = ((outputs - np.eye(k)[truth]) ** 2).sum(axis=1)
    expected = {
        "accuracy": theirs.accuracy_score(truth, predicted, **by),
        "balanced_accuracy": theirs.balanced_accuracy_score(truth, predicted, **by),
        "precision": theirs.precision_score(truth, predicted, **options),
        "recall": theirs.recall_score(truth, predicted, **options),
        "f1": theirs.f1_score(truth, predicted, **options),
        "roc_auc": theirs.roc_auc_score(*ranked, **by),
        "average_precision": theirs.average_precision_score(*ranked, **by),
        "log_loss": theirs.log_loss(truth, outputs, **by),
        "brier": np.average(squares, weights=weights) / (2 if k == 2 else 1),
    }
    assert set(expected) == {name for name in METRICS if METRICS[name].task == "classification"}
    assert values(expected, scored) == pytest.approx(expected)

    report = class_report(scored)
    table = theirs.classification_report(truth, predicted, output_dict=True, zero_division=0, **by)
    assert report["confusion_matrix"] == theirs.confusion_matrix(truth, predicted).tolist()
    assert [line["support"] for line in report["per_class"]] == np.bincount(truth).tolist()
    assert report["accuracy"] == pytest.approx(table["accuracy"])
    for line in [*report["per_class"], report["macro"], report["weighted"]]:
        ours = [line[key] or 0 for key in ("precision", "recall", "f1")]
        assert ours == pytest.approx(list(table[line["label"]].values())[:3])


def test_the_table_of_metrics_loads_no_numpy():
    code = "import sys, mlassess.metrics; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("name", "best_first"),
    [("rmse", [0, 1, 2]), ("r2", [1, 0, -3]), ("bias", [0, -0.1, 0.2, -0.3])],
)
def test_badness_sorts_from_the_best(name, best_first):
    assert sorted(best_first[1:] + best_first[:1], key=METRICS[name].badness) == best_first


@pytest.mark.parametrize(
    ("name", "exact"),
    [("roc_auc", theirs.roc_auc_score), ("average_precision", theirs.average_precision_score)],
)
def test_a_ranking_metrics_terms_are_its_slope_in_each_rows_weight(name, exact):
    scored, step = classified(3, 2, rows=25), 1e-6
    nudged = [
        exact(scored.truth, scored.probabilities[:, 1], sample_weight=1 + step * row)
        for row in np.eye(25)
    ]
    ours = statistic(name, scored)
    np.testing.assert_allclose(ours.terms[:, 0], (np.array(nudged) - ours.value) / step, atol=1e-6)


def test_undefined_metrics_are_none():
    no_positives = predictions([0, 0, 0], [[1, 0]] * 3)
    assert set(
        values(["precision", "recall", "f1", "roc_auc", "average_precision"], no_positives).values()
    ) == {None}
    assert values(["r2"], predictions([0.1, 0.1, 0.1], [1, 2, 3])) == {"r2": None}
    assert values(["mape", "bias"], predictions([0.0, 0], [1, 2])) == {"mape": None, "bias": None}
    assert values(["mape"], predictions([0.0, 4], [1, 5], weight=[0, 1])) == {"mape": 0.25}


@pytest.mark.parametrize("name", METRICS)
def test_rows_without_any_weight_have_no_score(name):
    some = (
        classified(0, 3) if METRICS[name].task == "classification" else predictions([1, 2], [2, 4])
    )
    weightless = replace(some, about=some.about.assign(weight=0.0))
    assert scores_with_intervals([name], weightless)[0][name]["value"] is None


def test_values_whose_squares_vanish_are_scored_as_any_others():
    truth, predicted = np.random.RandomState(0).lognormal(size=(2, 40))
    usual = values(["rmse", "r2"], predictions(truth, predicted))
    tiny = values(["rmse", "r2"], predictions(1e-300 * truth, 1e-300 * predicted))
    assert [tiny["rmse"] * 1e300, tiny["r2"]] == pytest.approx([usual["rmse"], usual["r2"]])


@pytest.mark.parametrize("name", [name for name in METRICS if name != "bias"])
def test_a_metrics_own_loss_prefers_the_predictions_that_the_metric_does(name):
    random = np.random.RandomState(0)
    if METRICS[name].task == "regression":
        truth = random.lognormal(size=200)
        perfect, guesses = truth[:, None], random.lognormal(size=(200, 1))
    else:
        truth = random.randint(3, size=200)
        perfect, guesses = np.eye(3)[truth], random.dirichlet(np.ones(3), 200)
    worsening = [(1 - share) * perfect + share * guesses for share in (0, 0.7, 1)]
    losses = [loss_of(name)(truth, outputs).mean() for outputs in worsening]
    scores = [statistic(name, predictions(truth, one, naive_error=1.0)).value for one in worsening]
    assert 0 == losses[0] < losses[1] < losses[2]
    assert sorted(scores, key=METRICS[name].badness) == scores
