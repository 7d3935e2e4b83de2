import hashlib
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, roc_auc_score

import mlassess
from tests.command import ROOT
from tests.manual import follow_page
from tests.tables import codes, customers, write_experiment

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def orders(rows, seed):
    random = np.random.default_rng(seed)
    price, age, noise = random.normal(size=(3, rows))
    plan = random.choice(["basic", "plus", "<b>gold</b>"], rows, p=[0.6, 0.3, 0.1])
    odds = -2 * price + 0.7 * age + (plan == "plus")
    bought = (random.logistic(size=rows) < odds).astype(int)
    columns = {"age": 40 + 8 * age, "noise": noise, "plan": plan, "price": 30 * np.exp(price / 3)}
    return pd.DataFrame(columns).round(2).assign(bought=bought)


def train(folder, table, target="bought", **sections):
    task = "classification" if target == "bought" else "regression"
    config = {"task": task, "dataset": {"target": target}, "model": {"type": "linear"}}
    config |= {"split": {"type": "random"}, "repeats": 1, **sections}
    return mlassess.train(config, data=table, runs_dir=folder / "runs", jobs=1)


@pytest.fixture(scope="module")
def run(module_cli):
    gates = [{"metric": "roc_auc", "min": 0.8}]
    metrics = ["roc_auc", "accuracy"]
    return train(module_cli.folder, orders(3000, 0), name="shop", gates=gates, metrics=metrics)


def failed(result):
    return [gate["rule"] for gate in result["gates"] if not gate["passed"]]


def test_dearer_prices_fail_in_every_form_and_the_usual_ones_pass(module_cli, run):
    cli, new = module_cli, orders(400, 8).drop(columns="bought")
    new.to_csv(cli.folder / "same.csv", index=False)
    new.assign(price=new["price"] * 1.3, plan="<b>gold</b>").to_csv(cli.folder / "up.csv")
    same = cli.json("monitor", "shop", "same.csv")
    assert same == run.monitor(cli.folder / "same.csv")
    assert (same["run"], same["rows"], same["findings"]) == (run.id, 400, [])

    files = ["--junit", "up.xml", "--html", "up.html"]
    printed = cli("monitor", "shop", "up.csv", "--markdown", *files, status=1).stdout
    assert "ALARM" in printed and "| price | yes |" in printed and "cannot see" in printed
    assert "'price', 'plan'" in ElementTree.parse(cli.folder / "up.xml").find(".//failure").get(
        "message"
    )
    page = (cli.folder / "up.html").read_text()
    assert "&lt;b&gt;gold" in page and "<b>gold" not in page + printed
    assert "'price'" in cli.refusal("monitor", "shop", "up.csv", "--ignore", "prize")
    assert "overwrite" in cli.refusal("monitor", "shop", "up.csv", "--html", "up.csv")


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("price", lambda old: old.mask(old.index % 8 == 0, old * 100), "far outside"),
        ("age", lambda old: old * np.nan, "missing: from 0% of the rows to 100%"),
        ("plan", lambda old: old.replace("plus", "premium"), "new levels"),
        ("plan", lambda old: old.replace({"plus": "basic", "basic": "plus"}), "'basic'"),
    ],
)
def test_a_broken_column_is_named_with_what_changed(run, column, change, words):
    new = orders(300, 2)
    result = run.monitor(new.assign(**{column: change(new[column])}))
    [shift] = [one for one in result["columns"] if one["drifted"]]
    assert shift["column"] == column and words in shift["change"] and not result["passed"]


def test_drift_is_ranked_by_importance_and_fails_only_where_it_matters(run):
    new = orders(1000, 3)
    noisy = new.assign(noise=new["noise"] + 1)
    assert codes(run.monitor(noisy)) == {"drift"} and run.monitor(noisy)["passed"]
    assert not run.monitor(noisy, ignore="noise")["findings"]
    result = run.monitor(noisy.assign(price=new["price"] * 1.2))
    assert result["findings"][0]["columns"] == ["price", "noise"]
    assert codes(result) == {"drift", "prediction-drift"}


def test_the_configs_gates_and_silence_apply(tmp_path):
    settings = {"gates": [{"finding": "drift"}], "silence": ["drift:price", "prediction-drift"]}
    strict, new = train(tmp_path, orders(1000, 0), **settings), orders(500, 3)
    assert strict.monitor(new.assign(price=new["price"] * 2))["passed"]
    assert failed(strict.monitor(new.assign(noise=5))) == ["no column may drift"]


def test_the_expected_score_follows_a_narrower_population(run):
    new = orders(8000, 4)
    new = new[new["price"].between(27, 33)]
    result, predicted = run.monitor(new.drop(columns="bought")), run.predict(new)
    for name, actual in {
        "roc_auc": roc_auc_score(new["bought"], predicted["probability_1"]),
        "accuracy": accuracy_score(new["bought"], predicted["bought"]),
    }.items():
        expected = result["expected"][name]
        assert expected["low"] < actual < expected["high"] < result["validated"][name]["value"]
    assert "expected roc_auc at least 0.8" in failed(result)


def test_a_large_table_is_sampled_evenly_and_a_slight_change_is_no_alarm(
    run, monkeypatch, tmp_path
):
    monkeypatch.setattr("mlassess.datasets.new_rows.BATCH_CELLS", 1)
    new = orders(60_000, 5)
    new["age"] += 0.3
    new.loc[50_000:, "plan"] = "late"
    new.to_parquet(tmp_path / "large.parquet", row_group_size=10_000)
    result = run.monitor(tmp_path / "large.parquet")
    assert (result["rows"], result["sampled"]) == (60_000, 20_000)
    assert result["findings"][0]["evidence"]["distance"] == {"plan": pytest.approx(1 / 6, abs=0.02)}


def test_another_season_is_no_drift_but_dearer_prices_are(tmp_path):
    table = orders(7300, 6).drop(columns="bought")
    days = np.arange(len(table)) // 10
    table["day"] = pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D")
    table["heat"] = table.pop("noise") + 10 * np.cos(days / 58)
    table["sales"] = table["heat"] - table["price"] / 5 + table["age"] % 1
    run = train(tmp_path, table[days < 440], "sales", split={"type": "time", "column": "day"})
    for start in range(440, 700, 60):
        month = table[(start <= days) & (days < start + 30)]
        assert not run.monitor(month)["findings"]
        dearer = run.monitor(month.assign(price=month["price"] * 1.3))
        assert dearer["findings"][0]["columns"] == ["price"]


def test_a_few_new_groups_are_no_drift(tmp_path):
    table = orders(4000, 7).assign(shop=np.arange(4000) // 80)
    table["price"] *= np.random.default_rng(0).lognormal(0, 0.4, 50)[table["shop"]]
    run = train(tmp_path, table[table["shop"] < 40], split={"type": "random", "group": "shop"})
    for first in range(40, 50, 2):
        new = table[table["shop"].isin([first, first + 1])]
        assert not run.monitor(new)["findings"] + run.monitor(new.drop(columns="shop"))["findings"]
    assert run.monitor(new.assign(age=new["age"] + 10))["findings"][0]["columns"] == ["age"]


@pytest.mark.parametrize("form", ["s{}", "{}"])
def test_new_groups_of_a_column_that_stays_a_feature_are_no_drift(tmp_path, form):
    table = orders(1400, 7).assign(shop=[form.format(row // 7) for row in range(1400)])
    run = train(tmp_path, table[:700], split={"type": "random", "together": ["shop"]})
    new = table[700:]
    assert not run.monitor(new)["findings"] and "drift" not in codes(run.evaluate(new))
    assert run.monitor(new.assign(age=new["age"] + 10))["findings"][0]["columns"] == ["age"]


@pytest.mark.parametrize(
    ("target", "sections"),
    [
        ("grade", {"refit": True}),
        ("amount", {"split": {"validation": None}}),
        ("bought", {"model": "sgd"}),
    ],
)
def test_other_kinds_of_run(cli, target, sections):
    config = write_experiment(cli, target, repeats=1, **sections)
    run = mlassess.train(config, runs_dir=cli.folder / "runs", jobs=1)
    new = customers(seed=1)
    assert not run.monitor(new)["findings"] + run.monitor(new[:1])["findings"]
    result = run.monitor(new.assign(size=new["size"] + 1))
    assert result["findings"][0]["columns"] == ["size"]
    assert bool(result["expected"]) == (target != "amount")


@pytest.mark.parametrize("saved", ["format-1/tree", "format-2/tree", "format-2/auto"])
def test_old_runs(saved, tmp_path):
    folder = ROOT / "tests/saved_runs" / saved
    copy = shutil.copytree(folder, tmp_path / "run")
    record = json.loads((copy / "run.json").read_text())
    if (profile := copy / "training.json").exists():  # these samples record an earlier checksum
        record["files"][profile.name] = hashlib.sha256(profile.read_bytes()).hexdigest()
    (copy / "run.json").write_text(json.dumps(record))
    run = mlassess.load_run(copy, runs_dir=tmp_path)
    table = pd.read_csv(folder.parent / "table.csv")
    assert not run.monitor(table)["findings"]
    assert run.monitor(table.assign(size=table["size"] + 3))["findings"][0]["columns"] == ["size"]


def test_images(tmp_path):
    run = mlassess.train(
        ROOT / "configs/digits.yaml", ["model=tree", "repeats=1", "gates=[]"], runs_dir=tmp_path
    )
    images = pd.read_parquet(run.path / "rows.parquet")
    assert run.monitor(images)["passed"] and not run.monitor(16 - images)["passed"]


def test_the_guide(cli):
    *_, printed = follow_page(cli, "docs/monitor.md").values()
    assert "no alarm" in printed and (cli.folder / "monitor.html").exists()


def test_exposure_and_joined_columns(tmp_path):
    table = orders(1500, 9).rename(columns={"bought": "claims"})
    table["years"] = 1 + table.index % 3
    table["town"] = table.index % 50
    towns = pd.DataFrame({"town": range(50), "risk": np.arange(50) % 5})
    table["claims"] += table["town"] % 5
    towns.to_csv(tmp_path / "towns.csv", index=False)
    joins = [{"path": str(tmp_path / "towns.csv"), "key": "town"}]
    dataset = {"target": "claims", "exposure": "years", "join": joins}
    run = train(tmp_path, table[:1000], "claims", dataset=dataset)
    assert not run.monitor(table[1000:])["findings"]
    lost = run.monitor(table[1000:].assign(town=99))
    assert any("risk" in name for name in lost["findings"][0]["columns"]) and lost["warnings"]
