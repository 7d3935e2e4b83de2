"""Tutorials and shipped configs on the real data, against scikit-learn's and published scores."""

import shutil

import pandas as pd
import pytest

from mlassess.config.loading import load_config
from tests.command import ROOT
from tests.manual import follow_page
from tests.tables import codes

CONFIGS = ROOT / "configs"
# By config: scikit-learn's mean RMSLE and R² of the logs over seeds, and the room for one seed.
BLUE_BOOK = {
    "tree-depth-3": (0.583, 0.37, 0.002),
    "tree": (0.480, 0.57, 0.02),
    "10-trees": (0.331, 0.80, 0.012),
    "40-trees": (0.315, 0.815, 0.007),
    "leaf-3": (0.314, 0.816, 0.007),
    "forest": (0.315, 0.817, 0.007),
    "scratch-forest": (0.315, 0.817, 0.007),
    "no-ids": (0.309, 0.824, 0.007),
    "extra-trees": (0.339, 0.79, 0.012),
}


def scores(run, part):
    return {name: estimate["value"] for name, estimate in run["metrics"][part].items()}


def assert_same_trees(name, run):
    """The run stands for that shipped config, which then need not be trained as well."""
    shipped, trained = load_config(CONFIGS / f"{name}.yaml").plain(), run["config"]
    for key in ("n_estimators", "max_depth", "min_samples_leaf", "max_features", "bootstrap"):
        assert shipped["model"].get(key) == trained["model"].get(key)
    for key in ("drop", "log_target", "positive"):
        assert shipped["dataset"][key] == trained["dataset"][key]


def assert_matches_reference(name, run):
    rmsle, r2_log, tolerance = BLUE_BOOK[name]
    assert_same_trees(f"bulldozers-{name}", run)
    assert (
        load_config(CONFIGS / f"bulldozers-{name}.yaml").plain()["split"] == run["config"]["split"]
    )
    assert run["rows"] == {"train": 14_820, "validation": 11_573, "test": 0, "fitted": 14_820}
    assert scores(run, "baseline")["rmsle"] == pytest.approx(0.736, abs=0.001)
    assert scores(run, "validation")["rmsle"] == pytest.approx(rmsle, abs=tolerance)
    assert scores(run, "validation")["r2_log"] == pytest.approx(r2_log, abs=2 * tolerance)


def test_the_mnist_tutorial(cli, real_data):
    cli.environment["MLASSESS_DATA"] = str(real_data("mnist").parent)
    follow_page(cli, "docs/tutorial-mnist.md", {"train mnist-5-sgd-folds.yaml": "repeats=2"})
    runs = {run["name"]: run for run in cli.json("list")}

    five = runs["mnist-5-sgd"]
    assert [one["support"] for one in five["class_reports"]["train"]["per_class"]] == [54579, 5421]
    assert scores(five, "baseline")["accuracy"] == pytest.approx(0.90965)
    train = scores(five, "train")
    assert [train["accuracy"], train["roc_auc"]] == pytest.approx([0.974, 0.976], abs=0.01)
    assert [train["precision"], train["recall"]] == pytest.approx([0.91, 0.80], abs=0.03)
    assert codes(five) == {"imbalance", "test-reused"}

    folds = [fold["accuracy"] for fold in runs["mnist-5-sgd-folds"]["folds"]]
    assert folds == pytest.approx([0.973, 0.972, 0.969], abs=0.01)
    comparison = cli.json("compare", "mnist-5-sgd-folds", "forest-folds", "--metric", "roc_auc")
    assert comparison["verdict"] == "better"

    linear = [scores(runs["mnist-sgd"], part)["accuracy"] for part in ("train", "test")]
    assert linear == pytest.approx([0.920, 0.918], abs=0.01)
    assert runs["mnist-forest"]["rows"] == {
        "train": 60_000,
        "validation": 0,
        "test": 10_000,
        "fitted": 60_000,
    }
    forest = [scores(runs["mnist-forest"], part)["accuracy"] for part in ("oob", "test")]
    assert forest == pytest.approx([0.965, 0.9705], abs=0.004)

    assert_same_trees("mnist-5-forest", runs["forest-folds"])
    ranking = scores(cli.json("test", "forest-folds"), "test")["roc_auc"]
    assert ranking == pytest.approx(0.9988, abs=0.001)


def test_the_blue_book_tutorial(cli, real_data):
    cli.environment["MLASSESS_DATA"] = str(cli.folder / "data")
    (cli.folder / "data/bulldozers").mkdir(parents=True)
    shutil.copy(real_data("bulldozers/TrainAndValid_sample.csv"), cli.folder / "data/bulldozers")
    new = pd.read_csv(shutil.copy(real_data("bulldozers/Test.csv"), cli.folder), usecols=[0])
    fewer_seeds = {
        "train tree.yaml name=full": "repeats=1",
        "train boosting.yaml name=boosting": "repeats=2",
        "train age.yaml name=auto model=auto model.effort=quick refit=true": "repeats=1",
    }
    printed = follow_page(cli, "docs/tutorial-blue-book.md", fewer_seeds)
    runs = {run["name"]: run for run in cli.json("list")}

    trial = "forest:min_samples_leaf={},max_features=1.0".format
    standing_for = {"tree-depth-3": "small", "tree": "full", "10-trees": "ten", "no-ids": "no-ids"}
    standing_for |= {"scratch-forest": "tuned", "40-trees": trial(1), "leaf-3": trial(3)}
    for config, name in standing_for.items():
        assert_matches_reference(config, runs[name])
    assert scores(runs[trial(1)], "oob")["r2_log"] == pytest.approx(0.866, abs=0.005)

    errors = {name: scores(run, "validation")["rmsle"] for name, run in runs.items()}
    told = {"small": 0.583, "full": 0.47, "ten": 0.33, "tuned": 0.313, "extra": 0.34}
    told |= {"age": 0.33, "auto": 0.275}
    assert {name: errors[name] for name in told} == pytest.approx(told, abs=0.012)
    assert 0.305 <= errors["tuned"] <= 0.322
    assert errors["boosting"] == pytest.approx(0.268, abs=0.007)
    assert scores(runs["boosting"], "validation")["r2_log"] == pytest.approx(0.867, abs=0.007)
    assert "overfitting" in codes(runs["full"]) and codes(runs["tuned"]) == {
        "drift",
        "time-shift",
        "biased-totals",
    }
    assert "MachineID" in runs["tuned"]["findings"][0]["columns"]

    verdicts = [
        text.split("Verdict ")[1].split(":")[0] for text in printed.values() if "Verdict" in text
    ]
    assert verdicts == ["inconclusive", "equivalent", "inconclusive", "inconclusive", "better"]
    assert cli.json("compare", "tuned", "age", status=1)["verdict"] == "worse"
    assert runs["auto"]["rows"]["fitted"] == 26_393
    [swept] = [text for command, text in printed.items() if command.startswith("sweep")]
    assert swept.count(" tied ") == 3

    submission = pd.read_csv(cli.folder / "submission.csv")
    assert list(submission) == ["SalesID", "SalePrice"] and len(submission) == 12_457
    assert submission["SalesID"].equals(new["SalesID"])
    assert submission["SalePrice"].between(3_000, 200_000).all()


@pytest.mark.parametrize("name", ["forest", "extra-trees"])
def test_the_forests_of_scikit_learn_on_the_blue_book(cli, real_data, name):
    path = f"dataset.path={real_data('bulldozers/TrainAndValid_sample.csv')}"
    run = cli.json("train", CONFIGS / f"bulldozers-{name}.yaml", path, "dataset.id=null")
    assert_matches_reference(name, run)


def test_kaggles_median_benchmark(cli, real_data):
    truth, median = (
        pd.read_csv(real_data(f"bulldozers/{name}.csv"))
        for name in ("ValidSolution", "median_benchmark")
    )
    truth.merge(median, on="SalesID").to_csv(cli.folder / "both.csv", index=False)
    columns = ["--truth", "SalePrice_x", "--prediction", "SalePrice_y"]
    run = cli.json("score", "both.csv", *columns, "--metrics", "rmsle")
    assert scores(run, "validation")["rmsle"] == pytest.approx(0.74414, abs=1e-5)


def findings_of_table(cli, path, target):
    cli("init", path, "--target", target, "-o", "config.yaml")
    run = cli.json("train", "config.yaml", "model=tree", "repeats=1")
    return [(one["code"], one["columns"]) for one in run["findings"]]


def test_the_two_kinds_of_rider_leak_the_count(cli, real_data):
    found = findings_of_table(cli, real_data("tables/bike_hour.csv"), "cnt")
    assert [columns for code, columns in found if code == "leakage"] == [["casual", "registered"]]


def test_the_churn_table_is_clean(cli, real_data):
    found = findings_of_table(cli, real_data("tables/Telco-Customer-Churn.csv"), "Churn")
    assert not {code for code, _ in found} & {"leakage", "drift"}
