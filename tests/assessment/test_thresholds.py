import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, precision_recall_curve, precision_score, recall_score

from mlassess.assessment.thresholds import tune
from mlassess.config.threshold import ThresholdRule
from tests.tables import customers, predictions_of, write_experiment


@given(st.integers(0, 1000))
def test_tuning_finds_the_best_point_of_the_precision_recall_curve(seed):
    random = np.random.RandomState(seed)
    scores = np.append(random.rand(50).round(1), 1.1)
    truth = (random.rand(51) < scores).astype(int)
    precision, recall, _ = precision_recall_curve(truth, scores)

    def called(**rule):
        return scores >= tune(ThresholdRule(**rule), truth, scores)[0]

    assert f1_score(truth, called(maximize="f1")) == pytest.approx(
        (2 * precision * recall / (precision + recall)).max()
    )
    assert recall_score(truth, called(min_precision=0.8)) == recall[precision >= 0.8].max()
    assert precision_score(truth, called(min_recall=0.8)) == precision[recall >= 0.8].max()


@pytest.mark.parametrize(
    ("model", "source"), [("random_forest", "out-of-bag"), ("sgd", "inner folds")]
)
def test_the_one_threshold_holds_everywhere(cli, model, source):
    config = write_experiment(
        cli, "bought", customers(1500), model, threshold={"min_recall": 0.9}, metrics=["recall"]
    )
    run = cli.json("train", config, *["model.n_estimators=40"] * (model != "sgd"))
    threshold, rows = run["threshold"]["value"], predictions_of(cli, run)
    assert source in run["threshold"]["chosen"]
    assert run["metrics"]["validation"]["recall"]["value"] == pytest.approx(0.9, abs=0.07)
    assert ((rows["probability_Yes"] >= threshold) == (rows["prediction"] == "Yes")).all()
    confusion = pd.crosstab(rows["truth"], rows["prediction"]).loc[run["classes"], run["classes"]]
    assert run["class_reports"]["validation"]["confusion_matrix"] == confusion.to_numpy().tolist()
    cli("predict", "latest", "table.csv", "-o", "p.parquet")
    new = pd.read_parquet(cli.folder / "p.parquet")
    assert ((new["probability_Yes"] >= threshold) == (new["bought"] == "Yes")).all()


def test_report_shows_another_threshold_as_training_with_it_would(cli):
    config = write_experiment(cli, "bought")
    trained = cli.json("train", config, "threshold=0.2")
    plain = cli.json("train", config)
    shown = cli.json("report", "latest", "--threshold", 0.2)
    assert shown["metrics"] == trained["metrics"] != plain["metrics"]
    assert cli.json("report", "latest") == plain


def test_a_threshold_needs_two_classes(cli):
    config = write_experiment(cli, "grade")
    assert "dataset.positive" in cli.refusal("train", config, "threshold=0.3")
    assert cli.json("train", config, "threshold=0.3", "dataset.positive=mid")["classes"] == [
        "not mid",
        "mid",
    ]


@pytest.mark.parametrize(
    ("column", "count"),
    [("KIND", 3), ("size", 5), ("age", 6), ("day", 3), ("shop", 25), ("bought", 2)],
)
def test_slices_cover_every_validation_row(cli, column, count):
    table = customers(1000)
    run = cli.json("train", write_experiment(cli, table=table, model="sgd"))
    (cli.folder / "table.csv").unlink()
    slices = cli.json("report", "latest", "--by", column)["by"]["slices"]
    assert len(slices) == count
    pooled = sum(one["rows"] * one["metrics"]["mae"]["value"] for one in slices) / 200
    assert pooled == pytest.approx(run["metrics"]["validation"]["mae"]["value"])
    if column == "KIND":
        rows = predictions_of(cli, run)
        own = rows[(table["kind"] == "a").to_numpy()[rows["row"]]]
        first = slices[0]["metrics"]["mae"]
        assert first["value"] == pytest.approx((own["truth"] - own["prediction"]).abs().mean())
        assert first["low"] < first["value"] < first["high"]


def test_a_threshold_changes_no_ranking(cli):
    config = write_experiment(cli, "bought", metrics=["roc_auc"])
    runs = [cli.json("train", config, f"threshold={value}")["id"] for value in (0.2, 0.9)]
    assert cli.json("compare", *runs, "--require", "not-worse")["verdict"] == "equivalent"


def test_nothing_is_judged_by_the_rows_that_tuned_the_threshold(cli):
    config = write_experiment(cli, "bought", threshold={"maximize": "f1"}, metrics=["f1"])
    oob = ["split=none", "model.oob_score=true"]
    assert "flatters" in cli.refusal("train", config, *oob, "gates=[{metric: f1, min: 0.5}]")
    assert "flatters" in cli.refusal("sweep", config, "seed=0,1", "--on", "oob")
    assert "flatters" in cli("train", config, *oob, "gates=[{metric: roc_auc, min: 0.5}]").text
