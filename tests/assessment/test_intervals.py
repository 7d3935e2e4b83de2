from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from mlassess.assessment import resampling
from mlassess.assessment.comparison import difference
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.summary import score_parts
from mlassess.metrics import METRICS
from tests.assessment.test_metrics import classified, predictions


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
    assert interval("rmse", predictions([1.0, 2, 3], [0, 0, 0], group=[5] * 3))[:2] == (None, None)


@pytest.mark.slow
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


def width(name, scored):
    low, high, _ = interval(name, scored)
    return high - low


def swinging(random, rows, carried=0.99):
    """Standard normals, each correlated with the one before."""
    steps = np.sqrt(1 - carried**2) * random.normal(size=rows)
    return lfilter([1], [1, -carried], steps, zi=[carried * random.normal()])[0]


@pytest.mark.slow
def test_slow_swings_are_covered_and_cause_few_false_verdicts():
    random, rows, covered, firm = np.random.default_rng(0), 1000, [], []
    for _ in range(200):
        base, new = (
            predictions(np.zeros(rows), swinging(random, rows), time=np.arange(rows))
            for _ in range(2)
        )
        low, high, _ = interval("rmse", base)
        covered.append(low <= 1 <= high)
        change, _ = difference("rmse", base, new)
        firm.append(not change["low"] <= 0 <= change["high"])
    assert np.mean(covered) >= 0.92
    assert np.mean(firm) <= 0.06


def test_a_series_without_swings_is_not_much_widened():
    random, rows, ratios = np.random.default_rng(0), 1000, []
    for _ in range(30):
        errors = random.normal(size=rows)
        by_time = predictions(np.zeros(rows), errors, time=np.arange(rows))
        by_group = predictions(np.zeros(rows), errors, group=np.arange(rows) // 100)
        ratios.append(width("rmse", by_time) / width("rmse", by_group))
    assert 1 <= np.median(ratios) < 1.1


def test_groups_that_reach_across_time_count_too():
    random, rows = np.random.default_rng(0), 2000
    group, time = np.arange(rows) % 20, np.arange(rows)
    errors = random.normal(size=20)[group] + 0.1 * random.normal(size=rows)
    both = predictions(np.zeros(rows), errors, time=time, group=group)
    grouped = predictions(np.zeros(rows), errors, group=group)
    assert width("mae", both) == pytest.approx(width("mae", grouped), rel=0.1)
    assert interval("mae", both)[2].endswith("blocks of time and 20 groups")


def test_pooled_folds_are_widened_and_one_fold_is_not():
    errors = np.random.default_rng(0).normal(size=1000)
    plain = width("mae", predictions(errors, errors * 0))
    pooled = predictions(errors, errors * 0, fold=np.arange(1000) % 5)
    assert width("mae", pooled) == pytest.approx(1.5**0.5 * plain, rel=0.01)
    assert width("mae", predictions(errors, errors * 0, fold=1)) == plain


@pytest.mark.parametrize("name", ["accuracy", "roc_auc", "log_loss"])
def test_rows_with_next_to_no_weight_add_no_certainty(name):
    scored = classified(1, 2, rows=1000)
    weights = np.where(np.arange(1000) < 200, 1e6, 1e-3)
    weighted = replace(scored, about=scored.about.assign(weight=weights))
    expected = interval(name, scored.take(np.arange(200)))[:2]
    assert interval(name, weighted)[:2] == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("name", METRICS)
def test_no_bound_lies_beyond_what_the_values_allow(name):
    """Two groups give a t of 12.7, which would carry every bound far out."""
    group = [0, 0, 0, 1, 1, 1]
    if METRICS[name].task == "regression":
        truth = [1.0, 2, 3, 1, 2, 3]
        base = predictions(truth, [1, 2, 2.9, 3, 3, 1], group=group, naive_error=1.0)
        new = predictions(truth, [3, 3, 3, 1, 2, 2.9], group=group, naive_error=1.0)
    else:
        truth, chances = [0, 1, 0, 1, 0, 1], np.array([0.1, 0.9, 0.1, 0.1, 0.9, 0.2])
        base = predictions(truth, np.column_stack([1 - chances, chances]), group=group)
        new = predictions(truth, np.column_stack([chances, 1 - chances]), group=group)
    least, most = {
        "mae": (0, 2),
        "mse": (0, 4),
        "rmse": (0, 2),
        "rmsle": (0, np.log(2)),
        "r2": (-5, 1),
        "r2_log": (1 - np.log(2) ** 2 / np.log1p(truth).var(), 1),
        "mape": (0, 2),
        "bias": (-2 / 3, 2),
        "log_loss": (0, -np.log(0.1)),
        "poisson_deviance": (0, 2 * (3 * np.log(3) - 2)),
        "tweedie_deviance": (0, 4 * (3**0.5 - 1) ** 2),
        "gini": (-1, 1),
        "wape": (0, 2),
        "mase": (0, 2),
    }.get(name, (0, 1))
    low, high, _ = interval(name, base)
    assert least - 1e-9 <= low < high <= most + 1e-9
    change, _ = difference(name, base, new)
    assert least - most - 1e-9 <= change["low"] < change["high"] <= most - least + 1e-9


def test_the_interval_of_bias_covers_skewed_amounts():
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        truth = random.lognormal(size=200)
        low, high, _ = interval("bias", predictions(truth, np.ones(200)))
        covered.append(low <= np.exp(-0.5) - 1 <= high)
    assert 0.92 <= np.mean(covered) < 1


def test_the_baseline_ranks_nothing_though_its_folds_differ():
    truth, fold = np.array([1, 1, 0, 0, 1, 0, 0, 0]), np.repeat([1, 2], 4)
    chances = np.repeat([0.25, 0.5], 4)  # the other fold's share of positives
    guessed = predictions(truth, np.column_stack([1 - chances, chances]), fold=fold)
    names = ["roc_auc", "average_precision", "brier"]
    scores = score_parts(names, {"validation": guessed}, lambda name: guessed)["metrics"]
    baseline = [scores["baseline"][name]["value"] for name in names]
    assert baseline == [0.5, 3 / 8, scores["validation"]["brier"]["value"]]
