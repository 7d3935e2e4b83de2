"""A metric is one file and one entry of the table, as docs/architecture.md says."""

import re
from pathlib import Path

import pytest

import mlassess
from mlassess import metrics
from mlassess.assessment import formulas
from tests.tables import customers

PAGE = Path(__file__).parents[2] / "docs/architecture.md"


def test_the_documented_metric_gets_scores_intervals_and_verdicts(monkeypatch, tmp_path):
    section = PAGE.read_text().split("## Adding a metric")[1].split("\n## ")[0]
    formula, entry = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    (tmp_path / re.search(r"formulas/(\w+\.py)", section)[1]).write_text(formula)
    monkeypatch.setattr(formulas, "__path__", [*formulas.__path__, str(tmp_path)])
    [(name, metric)] = eval(f"{{{entry}}}", vars(metrics)).items()
    monkeypatch.setitem(metrics.METRICS, name, metric)

    config = {
        "task": "regression",
        "dataset": {"target": "amount"},
        "split": {"type": "random"},
        "model": {"type": "tree", "min_samples_leaf": 20},
        "metrics": [name],
    }
    options = {"data": customers(2000), "runs_dir": tmp_path}
    base = mlassess.train(config, **options)
    stump = mlassess.train(config, {"model.max_depth": 1}, **options)
    score = base.metrics["validation"][name]
    assert base.metrics["baseline"][name]["value"] < score["low"] < score["value"]
    assert mlassess.compare(base, stump)["verdict"] == "worse"


def test_a_metric_without_a_formula_cannot_exist():
    with pytest.raises(TypeError, match="formula"):
        metrics.Metric(needs="values", direction="lower", bounds=(0, 1), meaning="Nothing.")
