"""What `train` saves for the page, and what happens when it is damaged."""

import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.tree import DecisionTreeRegressor

from mlassess.store.diagnostics import nodes
from tests.tables import customers, predictions_of, write_experiment

BY_DAY = {"type": "time", "column": "day", "validation": "2024-03-01", "test": "2024-03-20"}


def diagnosed(cli, *arguments, **options):
    config = write_experiment(cli, *arguments, **{"repeats": 1, **options})
    run = cli.json("train", config)
    return run, json.loads((cli.folder / run["path"] / "diagnostics.json").read_text())


def test_the_tree_is_scikit_learns(cli):
    table = customers()[["size", "amount"]].assign(other=np.arange(400) % 17)
    _, found = diagnosed(cli, table=table, model="tree", split={"type": "none"})
    theirs = DecisionTreeRegressor(max_depth=3).fit(table[["size", "other"]], table["amount"]).tree_
    ours = [node for node, _ in nodes(found["tree"]["root"])]
    assert [node["rows"] for node in ours] == theirs.n_node_samples.tolist()
    assert [node["value"] for node in ours] == pytest.approx(theirs.value.ravel())
    assert [node["error"] ** 2 for node in ours] == pytest.approx(theirs.impurity)


@pytest.mark.parametrize("model", ["tree", "scratch_forest", "gradient_boosting"])
def test_a_tree_speaks_in_names_dates_and_prices(cli, model):
    table = customers(1000)[["day", "kind"]]
    table["amount"] = np.where(
        table["kind"] == "c", 9000, np.where(table["day"] < "2024-02-11", 100, 300)
    )
    dataset = {"dates": ["day"], "log_target": True}
    diagnosed(cli, table=table, model=model, dataset=dataset, split={"type": "none"})
    root = cli.json("explain", "latest", "--tree")["tree"]["root"]
    values = {node["rule"]: node["value"] for node, _ in nodes(root)}
    assert values["kind is c"] == pytest.approx(9000)
    # Three parts of the date part the rows alike, and a tree may pick any of them.
    early = {"day before 2024-02-11", "day day of year at most 41"} & set(values)
    assert [values[rule] for rule in early] == [pytest.approx(100)]
    assert "9,000 " in cli("explain", "latest", "--tree").stdout


def test_a_rule_says_where_missing_values_go(cli):
    table = customers()[["age"]]
    table["amount"] = 100 * (table["age"] > 70)
    _, found = diagnosed(cli, table=table, model="tree", split={"type": "none"})
    sides = [
        (node["rule"], node["rows"], node["leaf"]) for node in found["tree"]["root"]["children"]
    ]
    old = (table["age"] > 70).sum()
    assert sides == [("age at most 70 or missing", 400 - old, True), ("age over 70", old, True)]


def test_a_boosted_tree_of_many_classes_shows_the_one_it_serves(cli):
    _, found = diagnosed(cli, "grade", model="gradient_boosting")
    every = [node for node, _ in nodes(found["tree"]["root"])]
    assert {node["label"] for node in every} == {"low"}
    assert np.ptp([node["value"] for node in every]) > 0.8


def test_the_forests_figures_are_those_of_scikit_learns_trees(cli):
    table = customers()[["size", "amount"]].assign(other=np.arange(400) % 17)
    run, found = diagnosed(cli, table=table)
    held = table.index.isin(predictions_of(cli, run)["row"])
    X, y = table[["size", "other"]].to_numpy(), table["amount"].to_numpy()
    forest = RandomForestRegressor(6, random_state=0).fit(X[~held], y[~held])
    each = np.array([tree.predict(X[held]) for tree in forest.estimators_])

    ensemble = found["ensemble"]
    assert ensemble["sizes"] == [1, 2, 3, 4, 5, 6]
    scores = [root_mean_squared_error(y[held], each[:n].mean(axis=0)) for n in ensemble["sizes"]]
    assert ensemble["scores"] == pytest.approx(scores)
    pairs = np.corrcoef(each - y[held])[np.triu_indices(6, 1)]
    assert ensemble["error_correlations"] == pytest.approx(pairs, abs=1e-3)
    spread = ensemble["spread"]
    mean = np.average(spread["spread"], weights=spread["rows"])
    assert mean == pytest.approx(each.std(axis=0).mean())


def test_the_timeline_counts_every_row_in_its_part(cli):
    run, found = diagnosed(cli, split={**BY_DAY, "gap": "5d"})
    timeline, days = found["timeline"], customers()["day"]
    totals = {part: sum(counts) for part, counts in timeline["rows"].items()}
    assert totals.pop("gap") > 0 and totals == {part: run["rows"][part] for part in totals}
    daily = days.value_counts().reindex(pd.to_datetime(timeline["edges"][:-1]), fill_value=0)
    assert np.sum([*timeline["rows"].values()], axis=0).tolist() == daily.tolist()
    assert timeline["spans"]["validation"][0] == "2024-03-01"


def test_dates_from_both_ends_of_the_calendar_can_be_drawn(cli):
    table = customers().astype({"day": str})
    table.loc[:40, "day"], table.loc[41:60, "day"] = "9999-12-31", "0001-01-01"
    split = {"type": "time", "column": "day", "validation": 0.3}
    _, found = diagnosed(cli, table=table, model="tree", split=split)
    assert len(found["timeline"]["edges"]) <= 301
    cli("report", "latest", "--html", "page.html")


@pytest.fixture(scope="module")
def explained(module_cli):
    run, _ = diagnosed(module_cli, split=BY_DAY)
    module_cli("explain", "latest")
    return module_cli.folder / run["path"]


def rewrite(folder, name, content):
    """An edit that also mends the checksum."""
    (folder / name).write_text(content)
    record = json.loads((folder / "run.json").read_text())
    record["files"][name] = hashlib.sha256(content.encode()).hexdigest()
    (folder / "run.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("diagnostics", ["tree", "root", "children"], 3),
        ("diagnostics", ["tree", "root", "value"], float("nan")),
        ("diagnostics", ["tree", "root", "value"], 10**400),
        ("diagnostics", ["timeline", "edges", 0], "2024-13-01"),
        ("diagnostics", ["timeline", "rows", "train"], [1]),
        ("diagnostics", ["ensemble", "metric"], "f1"),
        ("diagnostics", ["ensemble", "sizes"], []),
        ("diagnostics", ["image"], {"height": 28, "width": 28, "full_scale": 255}),
        ("explanation", ["importance"], []),
        ("explanation", ["partial_dependence", 0, "grid", 0], "small"),
        ("explanation", ["partial_dependence", 0, "curves"], []),
        ("explanation", ["pixel_map"], {"patch": 1, "values": [[1], [1, 2]]}),
    ],
)
def test_an_edited_field_is_refused(cli, explained, name, place, value):
    folder = shutil.copytree(explained, cli.folder / "run")
    inner = document = json.loads((folder / f"{name}.json").read_text())
    for key in place[:-1]:
        inner = inner[key]
    inner[place[-1]] = value
    rewrite(folder, f"{name}.json", json.dumps(document))
    assert f"{name}.json: this file is damaged" in cli.refusal("report", folder, "--html", "p.html")
    assert not (cli.folder / "p.html").exists()


def test_a_damaged_or_lost_file_is_refused(cli, explained):
    folder = shutil.copytree(explained, cli.folder / "run")
    (folder / "explanation.json").write_text("{}")
    assert "checksum" in cli.refusal("report", folder, "--html", "page.html")
    cli("explain", folder)
    assert cli("report", folder, "--plots", "plots").stderr.count("importance.png") == 1

    for content in ("[" * 100_000, '{"tree": '):
        rewrite(folder, "diagnostics.json", content)
        assert "damaged" in cli.refusal("explain", folder, "--tree")
    (folder / "diagnostics.json").unlink()
    assert "missing" in cli.refusal("report", folder, "--html", "page.html")
    cli("report", folder)
