import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

from tests.experiment.runs import train_here
from tests.tables import DIGITS, codes, customers, write_experiment

FOREST = {"type": "scratch_forest", "n_estimators": 30}
BY_TIME = {"type": "time", "column": "day"}
AT_RANDOM = {"type": "random"}


def train(cli, table, target="amount", model=FOREST, split=BY_TIME, **sections):
    return train_here(cli, write_experiment(cli, target, table, model, split=split, **sections))


def columns(run, code):
    return [name for one in run["findings"] if one["code"] == code for name in one["columns"]]


@pytest.mark.parametrize("target", ["amount", "bought", "grade"])
@pytest.mark.parametrize("split", [BY_TIME, AT_RANDOM, {"group": "shop", "folds": 3}], ids=str)
def test_clean_data_and_a_fully_grown_forest_raise_nothing(cli, target, split):
    table = customers(1000).drop(columns=[] if "column" in split else "day")
    assert train(cli, table, target, split=split)["findings"] == []


def test_digits_raise_nothing(cli):
    assert train_here(cli, DIGITS, "model.n_estimators=30")["findings"] == []


def test_noise_is_overfitted_and_no_better_than_the_baseline(cli):
    table = customers(1000).assign(amount=np.random.RandomState(5).normal(size=1000))
    run = train(cli, table)
    assert codes(run) == {"no-better-than-baseline", "overfitting"}
    assert all(one["advice"] and one["evidence"] for one in run["findings"])


def test_a_shift_in_time_is_not_called_overfitting(cli):
    table = customers(1000)
    late = table["day"] >= "2024-03-14"
    table["amount"] += 8 * late
    table["age"] += 25 * late
    table["counter"] = table["day"].rank()  # which only follows time
    run = train(cli, table)
    assert codes(run) == {"time-shift", "drift"}
    assert columns(run, "drift") == ["age"]
    with_visits = table.assign(visits=np.arange(1000) % 7 + 9 * late)
    assert columns(train(cli, with_visits, silence=["drift:age"]), "drift") == ["visits"]
    assert train(cli, table, silence=["drift", "time-shift"])["findings"] == []


def test_duplicated_rows_are_found_and_are_no_leak(cli):
    table = pd.concat([customers(60)] * 30).drop(columns=["id", "day"])
    assert codes(train(cli, table, split=AT_RANDOM)) == {"duplicate-rows"}


def test_a_random_split_of_dated_rows(cli):
    assert columns(train(cli, customers(), split=AT_RANDOM), "random-split-on-time") == ["day"]
    for scored in (True, False):
        config = write_experiment(cli, split="none")
        run = train_here(cli, config, f"model.oob_score={scored}")
        assert ("random-split-on-time" in codes(run)) == scored


def test_accuracy_under_imbalance(cli):
    table = customers(1000)
    table["bought"] = np.where(table["amount"] > 74, "Yes", "No")
    assert "imbalance" in codes(train(cli, table, "bought"))
    assert "imbalance" not in codes(train(cli, table, "bought", metrics=["f1"]))


def test_sgd_that_stops_early(cli):
    config = write_experiment(cli, "bought", model="sgd")
    result = cli("train", config, "model.max_iter=2")
    assert "not-converged" in result.stdout
    assert "Warning" not in result.stderr
    assert "not-converged" not in codes(train_here(cli, config))


def patients():
    """Ten nearly equal rows each, and a label that is a coin flip for each patient."""
    random = np.random.RandomState(0)
    table = pd.DataFrame(random.normal(size=(100, 4)).repeat(10, axis=0)).add_prefix("x")
    table += random.normal(0, 0.001, table.shape)
    labels = random.choice(["No", "Yes"], 100).repeat(10)
    return table.round(5).assign(patient=np.arange(1000) // 10, bought=labels)


def test_groups_leave_no_out_of_bag_score_to_flatter(cli):
    config = write_experiment(cli, "bought", patients(), split={"group": "patient"})
    run = train_here(cli, config, "model.oob_score=true")
    assert "oob" not in run["metrics"] and "own group" in run["warnings"][0]
    assert codes(run) == {"no-better-than-baseline", "overfitting"}
    gated = ["model.oob_score=true", "split.type=none", "gates=[{metric: f1, min: 0.9}]"]
    assert "no validation rows" in cli.refusal("train", config, *gated)
    assert "own group" in cli.refusal("sweep", config, "seed=0,1", "--on", "oob")


def test_a_gate_on_a_shift_that_the_model_cannot_show_is_refused(cli):
    settings = {"split": {"type": "time", "column": "day"}, "gates": [{"finding": "time-shift"}]}
    assert "out-of-bag" in cli.refusal("train", write_experiment(cli, model="sgd", **settings))


def test_small_early_folds_and_calendar_columns_are_no_shift(cli):
    X, y = make_friedman1(1200, 6, noise=0.3, random_state=0)
    days = pd.date_range("2020-01-01", periods=len(y))
    table = (
        pd.DataFrame(X).add_prefix("x").assign(amount=y, day=days, yr=days.year, mnth=days.month)
    )
    split = {"type": "time", "column": "day", "folds": 5}
    config = write_experiment(cli, table=table, split=split)
    assert not codes(train_here(cli, config, "model.n_estimators=30"))
