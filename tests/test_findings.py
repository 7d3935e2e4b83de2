import numpy as np
import pandas as pd
import pytest

from tests.tables import DIGITS, codes, customers, write_experiment

FOREST = {"type": "random_forest", "n_estimators": 30}
BY_TIME = {"type": "time", "column": "day"}


def train(cli, table, target="amount", model=FOREST, split=BY_TIME, **sections):
    return cli.json("train", write_experiment(cli, target, table, model, split=split, **sections))


def columns(run, code):
    return [name for one in run["findings"] if one["code"] == code for name in one["columns"]]


@pytest.mark.parametrize("target", ["amount", "bought", "grade"])
@pytest.mark.parametrize("split", [BY_TIME, {}, {"group": "shop", "folds": 3}], ids=str)
def test_clean_data_and_a_fully_grown_forest_raise_nothing(cli, target, split):
    table = customers(1000).drop(columns=[] if "column" in split else "day")
    assert train(cli, table, target, split=split)["findings"] == []


def test_digits_raise_nothing(cli):
    assert cli.json("train", DIGITS, "model.n_estimators=30")["findings"] == []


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
    table["counter"] = table["day"].rank()
    run = train(cli, table)
    assert codes(run) == {"time-shift", "drift"}
    assert columns(run, "drift") == ["counter", "age"]
    assert columns(train(cli, table, silence=["drift:counter"]), "drift") == ["age"]
    assert train(cli, table, silence=["drift", "time-shift"])["findings"] == []


@pytest.mark.parametrize("target", ["amount", "bought"])
@pytest.mark.parametrize("form", ["number", "gap or category"])
def test_a_column_that_gives_the_target_away(cli, target, form):
    table = customers(1000)
    if target == "amount":
        leak = (
            -(table["amount"] ** 3)
            if form == "number"
            else "band " + (table["amount"] // 4).astype(str)
        )
    else:
        leak = (table["size"] + 50).where(
            table["bought"] == "Yes", 0 if form == "number" else np.nan
        )
    assert columns(train(cli, table.assign(leak=leak), target), "leakage") == ["leak"]


def test_duplicated_rows_are_found_and_are_no_leak(cli):
    table = pd.concat([customers(60)] * 30).drop(columns=["id", "day"])
    assert codes(train(cli, table, split={})) == {"duplicate-rows"}


def test_rows_that_repeat_by_chance_are_not_duplicates(cli):
    table = customers(1000)[["kind", "bought"]]
    assert "duplicate-rows" not in codes(train(cli, table, "bought", split={}))


def test_a_random_split_of_dated_rows(cli):
    assert columns(train(cli, customers(), split={}), "random-split-on-time") == ["day"]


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
    assert "not-converged" not in codes(cli.json("train", config))
