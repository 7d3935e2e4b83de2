"""The shipped configs on the real data, against scikit-learn's scores and the published ones."""

import pandas as pd
import pytest

from tests.command import ROOT
from tests.tables import codes

CONFIGS = ROOT / "configs"


@pytest.fixture
def mnist(cli, real_data):
    folder = real_data("mnist")
    return lambda name: cli.json("train", CONFIGS / f"{name}.yaml", f"dataset.path={folder}")


@pytest.fixture
def blue_book(cli, real_data):
    path = f"dataset.path={real_data('bulldozers/TrainAndValid_sample.csv')}"
    return lambda name, *keys: cli.json("train", CONFIGS / f"bulldozers-{name}.yaml", path, *keys)


def scores(run, part):
    return {name: estimate["value"] for name, estimate in run["metrics"][part].items()}


def test_five_against_the_rest(mnist):
    run = mnist("mnist-5-sgd")
    assert [one["support"] for one in run["class_reports"]["train"]["per_class"]] == [54_579, 5_421]
    assert scores(run, "baseline")["accuracy"] == pytest.approx(0.90965)
    train = scores(run, "train")
    assert [train["accuracy"], train["roc_auc"]] == pytest.approx([0.974, 0.976], abs=0.01)
    assert [train["precision"], train["recall"]] == pytest.approx([0.91, 0.80], abs=0.03)
    assert codes(run) == {"imbalance"}


def test_five_against_the_rest_in_three_folds(mnist):
    accuracies = [fold["accuracy"] for fold in mnist("mnist-5-sgd-folds")["folds"]]
    assert accuracies == pytest.approx([0.973, 0.972, 0.969], abs=0.01)


@pytest.mark.parametrize(
    ("name", "metric", "train", "test", "tolerance"),
    [
        ("mnist-sgd", "accuracy", 0.920, 0.918, 0.01),
        ("mnist-5-forest", "roc_auc", 1, 0.9988, 0.001),
        ("mnist-forest", "accuracy", 1, 0.9705, 0.004),
    ],
)
def test_the_official_test_images(cli, mnist, name, metric, train, test, tolerance):
    assert mnist(name)["rows"] == {"train": 60_000, "validation": 0, "test": 10_000}
    run = cli.json("test", "latest")
    measured = [scores(run, part)[metric] for part in ("train", "test")]
    assert measured == pytest.approx([train, test], abs=tolerance)


# The references are means over seeds, with SalesID as a feature. The tolerance is one seed's room.
@pytest.mark.parametrize(
    ("name", "rmsle", "r2_log", "tolerance"),
    [
        ("tree-depth-3", 0.583, 0.37, 0.002),
        ("tree", 0.480, 0.57, 0.02),
        ("10-trees", 0.331, 0.80, 0.012),
        ("40-trees", 0.315, 0.815, 0.007),
        ("leaf-3", 0.314, 0.816, 0.007),
        ("forest", 0.315, 0.817, 0.007),
        ("scratch-forest", 0.315, 0.817, 0.007),
        ("no-ids", 0.309, 0.824, 0.007),
        ("extra-trees", 0.339, 0.79, 0.012),
        ("boosting", 0.268, 0.867, 0.007),
    ],
)
def test_blue_book(blue_book, name, rmsle, r2_log, tolerance):
    run = blue_book(name, *["dataset.id=null"] * (name != "no-ids"))
    assert run["rows"] == {"train": 14_820, "validation": 11_573, "test": 0}
    assert scores(run, "baseline")["rmsle"] == pytest.approx(0.736, abs=0.001)
    assert scores(run, "validation")["rmsle"] == pytest.approx(rmsle, abs=tolerance)
    assert scores(run, "validation")["r2_log"] == pytest.approx(r2_log, abs=2 * tolerance)
    if name == "40-trees":
        assert scores(run, "oob")["r2_log"] == pytest.approx(0.866, abs=0.005)


@pytest.mark.parametrize("name", ["forest", "scratch-forest"])
def test_blue_book_as_shipped_shifts_in_time_and_gives_a_submission(
    cli, blue_book, real_data, name
):
    run = blue_book(name)
    assert 0.305 <= scores(run, "validation")["rmsle"] <= 0.322
    assert codes(run) == {"drift", "time-shift"}
    assert "MachineID" in next(one for one in run["findings"] if one["code"] == "drift")["columns"]
    new = real_data("bulldozers/Test.csv")
    cli("predict", "latest", new, "-o", "submission.csv")
    submission = pd.read_csv(cli.folder / "submission.csv")
    assert list(submission) == ["SalesID", "SalePrice"] and len(submission) == 12_457
    assert submission["SalesID"].equals(pd.read_csv(new, usecols=["SalesID"])["SalesID"])
    assert submission["SalePrice"].between(4_000, 150_000).all()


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
    run = cli.json("train", "config.yaml", "model.n_estimators=20")
    return [(one["code"], one["columns"]) for one in run["findings"]]


def test_the_registered_riders_leak_the_count(cli, real_data):
    found = findings_of_table(cli, real_data("tables/bike_hour.csv"), "cnt")
    assert [columns for code, columns in found if code == "leakage"] == [["registered"]]


def test_the_churn_table_is_clean(cli, real_data):
    found = findings_of_table(cli, real_data("tables/Telco-Customer-Churn.csv"), "Churn")
    assert not {code for code, _ in found} & {"leakage", "drift"}
