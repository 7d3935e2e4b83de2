"""A metric is one file and one entry of the table."""

import pytest

import mlassess
from mlassess.commands.compare import compare
from mlassess.metrics import METRICS, Metric
from tests.tables import customers

WITHIN_FIVE = Metric(
    formula="tests.assessment.toy_metric:within_five",
    needs="values",
    direction="higher",
    bounds=(0, 1),
    meaning="The share of predictions that are off by 5 at most.",
)


def test_a_new_metric_gets_scores_intervals_and_verdicts(monkeypatch, tmp_path):
    monkeypatch.setitem(METRICS, "within_five", WITHIN_FIVE)
    customers(1000).to_csv(tmp_path / "table.csv", index=False)
    config = {
        "task": "regression",
        "dataset": {"path": str(tmp_path / "table.csv"), "target": "amount"},
        "split": {"type": "random"},
        "model": {"type": "tree", "min_samples_leaf": 20},
        "metrics": ["within_five"],
    }
    base = mlassess.train(config, runs_dir=tmp_path)
    stump = mlassess.train(config, {"model.max_depth": 1}, runs_dir=tmp_path)
    score = base.metrics["validation"]["within_five"]
    assert base.metrics["baseline"]["within_five"]["value"] < score["low"] < score["value"]
    assert compare(base, stump)["verdict"] == "worse"


def test_a_metric_without_a_formula_cannot_exist():
    with pytest.raises(TypeError, match="formula"):
        Metric(needs="values", direction="lower", bounds=(0, 1), meaning="Nothing.")
