"""What a run says unasked, and what it gives for acting on a classifier."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from tests.pages import page_of
from tests.tables import AUCTIONS, customers, predictions_of, write_experiment


@pytest.fixture(scope="module")
def bought(module_cli):
    gates = [{"gap": "positive_rate", "by": "kind", "max": limit} for limit in (0.1, 0.9)]
    sections = {
        "gates": gates,
        "repeats": 1,
        "dataset": {"drop": ["amount", "grade", "shop", "day"]},
    }
    model = {"type": "sgd", "loss": "log_loss"}
    config = write_experiment(module_cli, "bought", customers(1500), model, **sections)
    run = module_cli.json("train", config, status=1)
    rows = predictions_of(module_cli, run).merge(customers(1500), on="id")
    return run, rows.assign(called=rows["prediction"] == "Yes", positive=rows["truth"] == "Yes")


def test_the_auctions_are_weak_in_excellent_condition(cli):
    text = cli("train", AUCTIONS).text
    assert "Where condition is excellent (39 rows), predictions are typically 14% too low" in text
    assert "relies most on machine, age" in text


def test_a_table_with_no_weak_spot_says_so(module_cli, bought):
    assert bought[0]["weak_spots"] == []
    assert "Weak spots None" in module_cli("report", bought[0]["id"]).text


def test_importance_is_left_to_explain_where_it_is_much_work(cli):
    wide = pd.DataFrame(np.random.default_rng(0).random((100, 80))).add_prefix("x")
    table = wide.assign(amount=wide["x0"])
    assert "importance" not in cli.json(
        "train", write_experiment(cli, table=table, model="tree", repeats=1)
    )


def test_gains_are_what_each_threshold_would_pick(bought):
    run, rows = bought
    assert len(run["gains"]) == 6
    for line in run["gains"]:
        picked = rows[rows["probability_Yes"] >= line["threshold"]]["positive"]
        assert line["picked"] == pytest.approx(len(picked) / len(rows))
        assert line["recall"] == pytest.approx(picked.sum() / rows["positive"].sum())
        assert line["precision"] == pytest.approx(picked.mean())
        assert line["lift"] == pytest.approx(picked.mean() / rows["positive"].mean())


def test_each_group_has_its_rates_and_a_gate_bounds_their_gap(module_cli, bought):
    run, rows = bought
    for group in module_cli.json("report", run["id"], "--by", "kind")["by"]["slices"]:
        own = rows[rows["kind"] == group["slice"]]
        expected = [own["called"].mean(), *own.groupby("positive")["called"].mean()]
        assert [rate["value"] for rate in group["rates"].values()] == pytest.approx(expected)
        assert all(rate["low"] < rate["value"] < rate["high"] for rate in group["rates"].values())
    gap = np.ptp(rows.groupby("kind")["called"].mean())
    assert [gate["passed"] for gate in run["gates"]] == [False, True]
    assert run["gates"][0]["message"].startswith(f"{gap:.4f}")


def test_a_gap_that_cannot_be_measured_is_refused(cli):
    config = write_experiment(cli, "grade", model="tree")
    for gate, problem in (
        ("gap: recall, by: knd", "Did you mean"),
        ("gap: positive_rate, by: kind", "needs two classes"),
        ("gap: rate, by: kind", "is not a metric"),
    ):
        assert problem in cli.refusal("train", config, f"gates=[{{{gate}, max: 0.1}}]")


def test_coefficients_are_in_the_columns_own_units(bought):
    run, rows = bought
    rows = rows.dropna(subset="age")
    terms = np.column_stack([rows["size"], rows["age"], pd.get_dummies(rows["kind"])]).astype(float)
    size, age, a, b, c = np.linalg.lstsq(terms, logit(rows["probability_Yes"]))[0]
    found = {(one["column"], one["term"]): one["values"][0] for one in run["coefficients"]}
    levels = {"a": a, "b": b, "c": c}
    for (column, term), value in found.items():
        expected = {"size": size, "age": age}.get(column) or levels[term[0]] - levels[term[-1]]
        assert value == pytest.approx(expected, rel=1e-3)
    assert len(found) == 4


def test_a_classifiers_worst_rows_give_the_probability_of_the_positive_class(module_cli, bought):
    run, rows = bought
    page = page_of(module_cli, "report", run["id"])
    assert "actual predicted probability of Yes size kind age" in page.text
    missed = rows[rows["positive"]].nsmallest(1, "probability_Yes").iloc[0]
    shown = page.text.split(f"{missed['id']} Yes No ")[1].split("%")[0]
    assert float(shown) == pytest.approx(100 * missed["probability_Yes"], abs=0.5)
    assert "gains" in page.figures and "positives caught" in page.text and "per unit" in page.text


@pytest.mark.parametrize(("direction", "sign"), [("up", 1), ("down", -1)])
def test_reasons_can_be_of_one_sign(module_cli, bought, direction, sign):
    flags = ["--reasons", 2, "--direction", direction, "-o", f"{direction}.csv"]
    module_cli("predict", bought[0]["id"], "table.csv", *flags)
    rows = pd.read_csv(module_cli.folder / f"{direction}.csv")
    effects = sign * rows[["reason_1_effect", "reason_2_effect"]].to_numpy()
    assert (effects[:, 0] >= effects[:, 1]).all() and (effects >= 0).all() and effects.any()
    assert (rows["reason_2"].isna() == (effects[:, 1] == 0)).all()
    total = sign * effects.sum(axis=1) + rows["reason_other"] + rows["reason_base"]
    assert total.to_numpy() == pytest.approx(rows["probability_Yes"], abs=1e-6)
