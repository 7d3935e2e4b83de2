import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import f1_score, precision_recall_curve

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.thresholds import choose_threshold, expected_cost
from mlassess.config.loading import load_config
from mlassess.config.schema import Costs, ThresholdRule
from mlassess.workflow.fitting import fit_workflow
from mlassess.workflow.spec import Workflow
from tests.experiment.runs import train_here
from tests.fits import rows_of
from tests.tables import customers, predictions_of, write_experiment

COSTS = Costs(false_positive=1, false_negative=5)


def scored(truth, scores, **about):
    about = pd.DataFrame({"row": np.arange(len(truth)), **about})
    probabilities = np.column_stack([1 - scores, scores])
    return Predictions(about, truth.astype(int), (scores >= 0.5) * 1, ["no", "yes"], probabilities)


def uniform(rows, seed):
    """Calibrated scores: above t, precision is (1 + t) / 2 and recall 1 - t * t."""
    random = np.random.RandomState(seed)
    scores = random.rand(rows)
    return random.rand(rows) < scores, scores


def choose(predictions, **rule):
    return choose_threshold(ThresholdRule(**rule), predictions)


@given(st.integers(0, 1000))
def test_the_best_f1_is_that_of_the_precision_recall_curve(seed):
    truth, scores = uniform(50, seed)
    scores, weights = scores.round(1), np.random.RandomState(seed).randint(1, 4, 50)
    precision, recall, _ = precision_recall_curve(truth, scores, sample_weight=weights)
    called = scores >= choose(scored(truth, scores, weight=weights), maximize="f1").threshold
    best = (2 * precision * recall / np.maximum(precision + recall, 1e-9)).max()
    assert f1_score(truth, called, sample_weight=weights) == pytest.approx(best)


def test_a_minimum_is_met_by_the_wilson_bound():
    truth, scores = uniform(150, 0)

    def is_sure(threshold):
        called = truth[scores >= threshold]
        return binomtest(called.sum(), len(called)).proportion_ci(0.95, "wilson").low >= 0.7

    tuned = choose(scored(truth, scores), min_precision=0.7)
    lowest = min(filter(is_sure, scores))
    assert tuned.warning is None and is_sure(tuned.threshold)
    assert truth[scores >= tuned.threshold].sum() == truth[scores >= lowest].sum()


@pytest.mark.parametrize("copies", [1, 8])
def test_minimums_hold_on_new_rows_also_where_a_group_repeats_itself(copies):
    precisions, recalls = [], []
    for seed in range(100):
        truth, scores = (np.repeat(values, copies) for values in uniform(600, seed))
        inner = scored(truth, scores, group=np.arange(len(truth)) // copies)
        precisions.append((1 + choose(inner, min_precision=0.8).threshold) / 2)
        recalls.append(1 - choose(inner, min_recall=0.8).threshold ** 2)
    for reached in np.array([precisions, recalls]):
        assert (reached >= 0.8).mean() >= 0.9
        assert np.median(reached) < 0.8 + 2.5 * np.sqrt(0.8 * 0.2 / 200)  # and at no great price


def test_a_minimum_out_of_reach_is_a_warning():
    truth, scores = np.arange(12) >= 6, np.arange(12) / 12
    tuned = choose(scored(truth, scores), min_recall=0.95)
    assert "too few" in tuned.warning
    assert ((scores >= tuned.threshold) == truth).all()
    assert "No threshold" in choose(scored(~truth, scores), min_precision=0.9).warning


@pytest.mark.parametrize("odds", [1, 10])
def test_costs_cut_where_the_two_answers_break_even(odds):
    truth, scores = uniform(5000, 0)

    def skewed(p):  # as class weights would have it
        return odds * p / (odds * p + 1 - p)

    threshold = choose(scored(truth, skewed(scores)), costs=COSTS).threshold
    assert skewed(0.15) < threshold < skewed(0.185)
    assert (threshold == 1 / 6) == (odds == 1)


def test_costs_follow_the_rows_where_no_smooth_curve_fits_them():
    scores = np.random.RandomState(0).rand(4000)
    truth = (scores > 0.2) & (np.arange(4000) % 4 == 0)
    assert choose(scored(truth, scores), costs=COSTS).threshold == pytest.approx(0.2, abs=0.02)


def test_costs_may_call_no_row_positive():
    truth, scores = np.arange(400) % 4 == 0, (np.arange(400) % 2 == 0) * 1.0
    assert choose(scored(truth, scores), costs={"false_positive": 9, "false_negative": 1})[0] > 1


def test_the_expected_cost_stands_beside_the_cheaper_constant_answer():
    truth, scores = np.array([1, 1, 0, 0]), np.array([0.9, 0.1, 0.9, 0.1])
    assert expected_cost(COSTS, scored(truth, scores)) == {"value": 6 / 4, "baseline": 2 / 4}
    weighted = expected_cost(COSTS, scored(truth, scores, weight=[1, 1, 2, 16]))
    assert weighted == pytest.approx({"value": 7 / 20, "baseline": 10 / 20})


def test_by_time_a_threshold_is_not_tuned_on_rows_whose_neighbours_give_them_away():
    hours = np.arange(2400)
    labels = np.random.RandomState(0).randint(0, 2, 100)[hours // 24]  # drawn for each day
    rows = rows_of({"hour": hours}, labels, classify=True, times=hours)
    forest = {"type": "scratch_forest", "n_estimators": 40}
    config = load_config(
        {"dataset": {"type": "digits"}, "model": forest, "threshold": {"min_precision": 0.9}}
    )
    [warning] = fit_workflow(Workflow.of(config), rows).warnings
    assert "precision" in warning


@pytest.mark.parametrize(("trees", "source"), [(40, "out-of-bag"), (10, "inner folds")])
def test_the_one_threshold_holds_everywhere(cli, trees, source):
    config = write_experiment(
        cli, "bought", customers(1500), threshold={"min_recall": 0.9}, metrics=["recall"]
    )
    run = train_here(
        cli, config, "split=random", f"model.n_estimators={trees}", "model.min_samples_leaf=5"
    )
    threshold, rows = run["threshold"]["value"], predictions_of(cli, run)
    assert source in run["threshold"]["chosen"]
    assert 0.9 <= run["metrics"]["validation"]["recall"]["value"] < 0.99
    assert ((rows["probability_Yes"] >= threshold) == (rows["prediction"] == "Yes")).all()
    confusion = pd.crosstab(rows["truth"], rows["prediction"]).loc[run["classes"], run["classes"]]
    assert run["class_reports"]["validation"]["confusion_matrix"] == confusion.to_numpy().tolist()
    cli("predict", "latest", "table.csv", "-o", "p.parquet")
    new = pd.read_parquet(cli.folder / "p.parquet")
    assert ((new["probability_Yes"] >= threshold) == (new["bought"] == "Yes")).all()


def test_report_shows_another_threshold_as_training_with_it_would(cli):
    config = write_experiment(cli, "bought")
    trained = train_here(cli, config, "threshold=0.2")
    plain = cli.json("train", config)
    shown = cli.json("report", "latest", "--threshold", 0.2)
    assert shown["metrics"] == trained["metrics"] != plain["metrics"]
    assert cli.json("report", "latest") == plain


def test_a_threshold_needs_two_classes(cli):
    config = write_experiment(cli, "grade")
    assert "dataset.positive" in cli.refusal("train", config, "threshold=0.3")
    assert train_here(cli, config, "threshold=0.3", "dataset.positive=mid")["classes"] == [
        "not mid",
        "mid",
    ]


@pytest.fixture(scope="module")
def sliced(module_cli):
    config = write_experiment(module_cli, table=customers(1000), model="tree", split="random")
    run = train_here(module_cli, config)
    (module_cli.folder / "table.csv").rename(module_cli.folder / "moved.csv")
    return run


@pytest.mark.parametrize(
    ("column", "count"),
    [("KIND", 3), ("size", 5), ("age", 6), ("day", 3), ("shop", 25), ("bought", 2)],
)
def test_slices_cover_every_validation_row(module_cli, sliced, column, count):
    cli, run, table = module_cli, sliced, customers(1000)
    moved = ["--data", "moved.csv"] * (column == "bought")  # a run keeps no dropped column
    slices = cli.json("report", "latest", "--by", column, *moved)["by"]["slices"]
    assert len(slices) == count
    pooled = sum(one["rows"] * one["metrics"]["mae"]["value"] for one in slices)
    pooled /= run["rows"]["validation"]
    assert pooled == pytest.approx(run["metrics"]["validation"]["mae"]["value"])
    if column == "KIND":
        rows = predictions_of(cli, run)
        own = rows[(table["kind"] == "a").to_numpy()[rows["row"]]]
        first = slices[0]["metrics"]["mae"]
        assert first["value"] == pytest.approx((own["truth"] - own["prediction"]).abs().mean())
        assert first["low"] < first["value"] < first["high"]


def test_a_threshold_changes_no_ranking(cli):
    config = write_experiment(cli, "bought", metrics=["roc_auc"])
    runs = [train_here(cli, config, f"threshold={value}")["id"] for value in (0.2, 0.9)]
    assert cli.json("compare", *runs, "--require", "not-worse")["verdict"] == "equivalent"


def test_nothing_is_judged_by_the_rows_that_tuned_the_threshold(cli):
    config = write_experiment(cli, "bought", threshold={"maximize": "f1"}, metrics=["f1"])
    oob = ["split=none", "model.oob_score=true"]
    assert "flatters" in cli.refusal("train", config, *oob, "gates=[{metric: f1, min: 0.5}]")
    assert "flatters" in cli.refusal("sweep", config, "seed=0,1", "--on", "oob")
    assert "flatters" in cli("train", config, *oob, "gates=[{metric: roc_auc, min: 0.5}]").text


def test_the_report_gives_the_expected_cost_at_any_threshold(cli):
    rule = {"costs": COSTS.model_dump()}
    config = write_experiment(cli, "bought", customers(3000), {"type": "linear"}, threshold=rule)
    run = train_here(cli, config, "split={type: random, test: 0.2}")
    rows = predictions_of(cli, run)
    positive = rows["truth"] == "Yes"

    def cost(called):
        return ((called & ~positive) + 5 * (~called & positive)).mean()

    at_half = cli.json("report", "latest", "--threshold", 0.5)["costs"]["validation"]["value"]
    assert at_half == pytest.approx(cost(rows["probability_Yes"] >= 0.5))
    expected = {"value": cost(rows["prediction"] == "Yes"), "baseline": (~positive).mean()}
    assert run["costs"]["validation"] == pytest.approx(expected)
    assert expected["value"] < at_half
    assert "on the test rows, against" in cli("test", "latest").text
