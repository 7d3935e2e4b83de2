import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as theirs

from mlassess.assessment import resampling
from mlassess.assessment.classes import class_report
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.statistics import statistic, values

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


@given(st.integers(0, 10_000), st.sampled_from([0, 1e9]))
def test_regression_metrics_agree_with_scikit_learn(seed, offset):
    truth, predicted = np.random.RandomState(seed).lognormal(size=(2, 40)) + offset
    expected = {
        "mae": theirs.mean_absolute_error(truth, predicted),
        "mse": theirs.mean_squared_error(truth, predicted),
        "rmse": theirs.root_mean_squared_error(truth, predicted),
        "rmsle": theirs.root_mean_squared_log_error(truth, predicted),
        "r2": theirs.r2_score(truth, predicted),
        "r2_log": theirs.r2_score(np.log1p(truth), np.log1p(predicted)),
    }
    assert values(expected, predictions(truth, predicted)) == pytest.approx(expected)


@given(st.integers(0, 10_000), st.integers(2, 5))
def test_classification_metrics_agree_with_scikit_learn(seed, k):
    scored = classified(seed, k)
    truth, predicted, outputs = scored.truth, scored.predicted, scored.probabilities
    options = {"average": "binary" if k == 2 else "macro", "zero_division": 0}
    ranked = (truth, outputs[:, 1]) if k == 2 else (np.eye(k)[truth], outputs)
    expected = {
        "accuracy": theirs.accuracy_score(truth, predicted),
        "balanced_accuracy": theirs.balanced_accuracy_score(truth, predicted),
        "precision": theirs.precision_score(truth, predicted, **options),
        "recall": theirs.recall_score(truth, predicted, **options),
        "f1": theirs.f1_score(truth, predicted, **options),
        "roc_auc": theirs.roc_auc_score(*ranked),
        "average_precision": theirs.average_precision_score(*ranked),
        "log_loss": theirs.log_loss(truth, outputs),
        "brier": ((outputs - np.eye(k)[truth]) ** 2).sum(axis=1).mean() / (2 if k == 2 else 1),
    }
    assert values(expected, scored) == pytest.approx(expected)

    report = class_report(scored)
    table = theirs.classification_report(truth, predicted, output_dict=True, zero_division=0)
    assert report["confusion_matrix"] == theirs.confusion_matrix(truth, predicted).tolist()
    for line in [*report["per_class"], report["macro"], report["weighted"]]:
        ours = [line[key] or 0 for key in ("precision", "recall", "f1", "support")]
        assert ours == pytest.approx(list(table[line["label"]].values()))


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


def interval(name, scored):
    scores, method = scores_with_intervals([name], scored)
    return scores[name]["low"], scores[name]["high"], method


def test_an_accuracy_interval_is_wilsons_for_independent_rows():
    low, high, method = interval("accuracy", predictions([0] * 180 + [1] * 20, [[1, 0]] * 200))
    assert (low, high) == pytest.approx((0.8506, 0.9343), abs=0.004)
    assert method == "bootstrap over 200 rows"


@pytest.mark.parametrize(("key", "words"), [("group", "20 groups"), ("time", "blocks of time")])
def test_copies_of_a_row_add_no_certainty(key, words):
    errors = np.repeat(np.random.RandomState(0).normal(size=20), 50)
    low, high, _ = interval("rmse", predictions(errors, errors * 0))
    together = predictions(errors, errors * 0, **{key: np.repeat(np.arange(20), 50)})
    wide_low, wide_high, method = interval("rmse", together)
    assert wide_high - wide_low > 5 * (high - low)
    assert words in method


def test_a_few_large_errors_stretch_the_interval_to_the_bad_side():
    errors, rows = np.random.RandomState(0).normal(size=300), pd.DataFrame({"row": range(300)})

    def reach(errors):
        made = Predictions(rows, np.zeros(300), errors, [])
        score = scores_with_intervals(["rmse"], made)[0]["rmse"]
        return np.log(score["high"] / score["value"]) / np.log(score["value"] / score["low"])

    assert reach(errors) == pytest.approx(1, abs=0.1)
    assert reach(np.sinh(2 * errors)) > 1.1


def test_no_certainty_is_claimed_at_the_edges():
    truth = np.array([1] * 4 + [0] * 96)
    flawless = predictions(truth, np.eye(2)[truth])
    assert interval("accuracy", flawless)[:2] == pytest.approx((0.963, 1), abs=1e-3)
    for name in ("recall", "precision", "f1", "roc_auc", "average_precision", "balanced_accuracy"):
        assert interval(name, flawless)[0] < 0.85
    assert (
        interval("accuracy", predictions(truth, np.eye(2)[truth], group=np.arange(100) % 4))[0]
        < 0.6
    )
    assert interval("rmse", predictions([1.0, 2, 3], [1, 2, 3]))[:2] == (None, None)
    assert interval("rmse", predictions([1.0, 2, 3], [0, 0, 0], time=[5, 5, 5]))[:2] == (None, None)


@pytest.mark.parametrize("name", ["mse", "recall", "roc_auc"])
def test_little_bootstraps_match_the_full_one_even_with_rare_cases(name, monkeypatch):
    random, rows = np.random.RandomState(0), 20_000
    truth = (np.arange(rows) < 40).astype(int)
    chance = np.clip(random.normal(0.3 + 0.25 * truth, 0.15), 0, 1)
    scored = predictions(truth, np.column_stack([1 - chance, chance]))
    if name == "mse":
        scored = predictions(random.normal(size=rows) * (1 + 50 * truth), np.zeros(rows))
    low, high, _ = interval(name, scored)
    monkeypatch.setattr(resampling, "LITTLE_BOOTSTRAPS_FROM", 1000)
    little_low, little_high, method = interval(name, scored)
    assert "Bag of Little Bootstraps" in method
    assert little_high - little_low == pytest.approx(high - low, rel=0.12)
