import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from mlassess.assessment import noise
from mlassess.assessment.comparison import difference, verdict
from mlassess.assessment.predictions import decide
from mlassess.assessment.statistics import values
from tests.assessment.test_metrics import predictions
from tests.experiment.runs import train_here
from tests.tables import customers, write_experiment


@pytest.fixture(scope="module")
def runs(module_cli):
    """The command, in a folder with runs of these names."""
    config = write_experiment(
        module_cli, table=customers(1200), model={"type": "random_forest", "n_estimators": 20}
    )
    for name, *overrides in (
        ["base"],
        ["again"],
        ["reseeded", "seed=1"],
        ["stump", "model.max_depth=1"],
        ["resplit", "split.seed=1", "model=tree", "repeats=1"],
        ["sgd", "model={type: sgd}"],
        ["repeated", "model={type: sgd}", "repeats=2"],
        ["mae-only", "metrics=[mae]", "model=tree", "repeats=1"],
    ):
        train_here(module_cli, config, f"name={name}", *overrides)
    return module_cli


@pytest.mark.parametrize(
    ("arguments", "expected", "status"),
    [
        ("base stump", "worse", 1),
        ("stump base", "better", 0),
        ("stump base --metric r2 --require better", "better", 0),
        ("base reseeded", "inconclusive", 0),
        ("base reseeded --require not-worse", "inconclusive", 1),
        ("base reseeded --margin 2 --require not-worse", "equivalent", 0),
        ("base reseeded --margin 2 --require better", "equivalent", 1),
        ("base again --require not-worse", "equivalent", 0),
    ],
)
def test_verdicts_and_exit_statuses(runs, arguments, expected, status):
    result = runs.json("compare", *arguments.split(), "--junit", "c.xml", status=status)
    change = result["difference"]
    assert result["verdict"] == expected
    assert change["value"] == pytest.approx(result["new"]["value"] - result["base"]["value"])
    assert change["low"] <= change["value"] <= change["high"]
    assert ElementTree.parse(runs.folder / "c.xml").getroot().get("failures") == str(status)


def test_the_report_names_the_keys_that_differ(runs):
    assert "model.max_depth null 1" in runs("compare", "base", "stump", status=1).text
    assert (
        "| model.max_depth | null | 1 |"
        in runs("compare", "base", "stump", "--markdown", status=1).stdout
    )


def test_another_model_is_one_change(runs):
    changes = runs.json("compare", "base", "sgd")["config_changes"]
    assert [change["key"] for change in changes] == ["model.type"]


def test_no_firm_verdict_rests_on_unknown_seed_noise(runs):
    measured = runs.json("compare", "base", "sgd")
    assert (measured["verdict"], measured["new"]["seed_noise"]) == ("better", "repeats")
    train_here(runs, "config.yaml", "name=once", "model=sgd", "repeats=1")
    once = runs.json("compare", "base", "once")
    assert once["verdict"] == "inconclusive" and "repeats: 1" in once["notes"][0]
    result = runs.json("compare", "base", "repeated")
    assert (result["base"]["seed_noise"], result["new"]["seed_noise"]) == ("jackknife", "repeats")
    assert not result["notes"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("base resplit", "validation rows differ"),
        ("base mae-only", "has no rmse"),
        ("base again --metric f1", "does not suit"),
        ("base again --margin inf", "finite"),
        ("base again --margin nan", "--margin"),
        ("base bsae", "'base'"),
    ],
)
def test_nothing_passes_by_default(runs, arguments, expected):
    assert expected in runs.refusal("compare", *arguments.split())


def test_runs_pair_after_a_column_is_added_but_not_after_a_truth_changes(cli):
    table = customers()
    base = train_here(cli, write_experiment(cli, table=table))
    train_here(cli, write_experiment(cli, table=table.assign(extra=table["size"] ** 2)))
    assert cli.json("compare", base["id"], "latest")["rows"] == 80
    train_here(cli, write_experiment(cli, table=table.assign(amount=table["amount"] + 1)))
    assert "true values differ" in cli.refusal("compare", base["id"], "latest")


def test_a_committed_baseline_gates_training(cli):
    config = write_experiment(cli, table=customers(1000).drop(columns="day"))
    base = cli.json("train", config)
    shutil.move(cli.folder / base["path"], cli.folder / "main")
    (cli.folder / "main/model.npz").unlink()
    assert cli.json("report", "main")["metrics"] == base["metrics"]
    assert "model.npz" in cli.refusal("predict", "main", "table.csv", "-o", "p.csv")

    gate = "gates=[{metric: rmse, not_worse_than: main, margin: 0.1}]"
    assert cli.json("train", config, gate)["gates"][0]["passed"]
    assert (
        "worse"
        in cli.json("train", config, gate, "model.max_depth=1", status=1)["gates"][0]["message"]
    )
    assert "do not pair" in cli.refusal("train", config, gate, "split.seed=1")
    assert cli.json("report", "latest")["gates"][0]["passed"] is False
    assert "no run 'mian'" in cli.refusal("train", config, gate.replace("main", "mian"))


def test_a_failed_gate_exits_1_with_the_run_saved(cli):
    gates = [
        {"metric": "r2", "min": 0.3},
        {"metric": "mse", "max": 0.1},
        {"finding": "random-split-on-time"},
    ]
    result = cli(
        "train", write_experiment(cli, gates=gates), "--markdown", "--junit", "out/j.xml", status=1
    )
    assert "**FAILED**: mse at most 0.1" in result.stdout
    assert [gate["passed"] for gate in cli.json("report", "latest")["gates"]] == [
        True,
        False,
        False,
    ]
    assert len(ElementTree.parse(cli.folder / "out/j.xml").findall(".//failure")) == 2


def test_an_undefined_metric_fails_its_gate_and_its_comparison(cli):
    options = {
        "metrics": ["precision"],
        "threshold": 1.0,
        "gates": [{"metric": "precision", "min": 0}],
    }
    run = cli.json(
        "train", write_experiment(cli, "bought", model="gradient_boosting", **options), status=1
    )
    assert run["metrics"]["validation"]["precision"]["value"] is None
    assert "undefined" in cli.refusal("compare", "latest", "latest")


def test_four_changed_rows_decide_nothing():
    truth = np.arange(1000) % 2
    worse = np.where(np.arange(1000) < 4, 1 - truth, truth)
    change, _ = difference("accuracy", *(predictions(truth, np.eye(2)[p]) for p in (truth, worse)))
    assert verdict("accuracy", change, 0) == "inconclusive"


@pytest.mark.parametrize("name", ["brier", "accuracy"])
def test_the_jackknife_finds_the_spread_over_real_reseedings(name):
    random, rows = np.random.RandomState(0), 500
    chance = random.beta(2, 2, rows)
    scored = predictions((random.rand(rows) < chance).astype(int), np.zeros((rows, 2)))

    def forest():
        votes = np.clip(chance + random.normal(0, 0.25, (30, rows)), 0, 1)
        return np.stack([1 - votes, votes], axis=2)

    def scoring(mean):
        return scored.with_outputs(mean, decide(mean))

    actual = np.std([values([name], scoring(forest().mean(axis=0)))[name] for _ in range(200)])
    estimates = [noise.from_members([name], forest(), scoring)["sd"][name] for _ in range(10)]
    assert np.mean(estimates) == pytest.approx(actual, rel=0.25)


def test_a_name_that_has_come_to_mean_new_is_refused(cli):
    config = write_experiment(cli)
    first = train_here(cli, config)["id"]
    assert "Train NEW first" in cli.refusal("compare", "config", "latest")
    train_here(cli, config, "model.max_depth=1")
    assert f"such as {first}" in cli.refusal("compare", "config", "latest")
    assert cli.json("compare", first, first)["notes"] == ["BASE and NEW are the same run."]


def test_a_verdict_across_splits_says_so(cli):
    config = write_experiment(cli)
    swept = cli.json("sweep", config, "split.folds=2,4")
    assert swept["best"] is None and len(swept["groups"]) == 2
    ids = [trial["id"] for trial in swept["trials"]]
    assert "The splits differ (split.folds)" in cli("compare", *ids, status=None).text
