"""Where a library's own behaviour would give a wrong result."""

import numpy as np
import pandas as pd
import pytest

import mlassess


def scores(tmp_path, table, task, model, metric):
    config = {"task": task, "dataset": {"target": "y"}, "model": model, "split": "random"}
    run = mlassess.train(config, {"metrics": [metric], "repeats": 1}, data=table, runs_dir=tmp_path)
    return {part: found[metric]["value"] for part, found in run.metrics.items()}


@pytest.mark.slow
@pytest.mark.parametrize("model", ["tree", "gradient_boosting", "sgd"])
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "y_zero"), [(1e-10, 1, 0), (1, 1e-12, 0), (1, 0.05, 1.7e9)]
)
def test_results_do_not_depend_on_units(tmp_path, model, x_unit, y_unit, y_zero):
    random = np.random.RandomState(0)
    x = random.uniform(1, 99, 400)
    table = pd.DataFrame({"z": random.rand(400), "x": x, "y": 2 * x + random.normal(0, 9, 400)})
    other = table.assign(x=table["x"] * x_unit, y=table["y"] * y_unit + y_zero)
    usual, odd = (scores(tmp_path, one, "regression", model, "r2") for one in (table, other))
    assert odd["validation"] == pytest.approx(usual["validation"], abs=0.01)


def test_balanced_classes_leave_rare_rows_out_of_bag(tmp_path):
    random = np.random.RandomState(0)
    table = pd.DataFrame(random.normal(size=(2000, 3))).add_prefix("x")
    table["y"] = (random.rand(2000) < 0.02).astype(int)  # which nothing predicts
    model = {"type": "random_forest", "n_estimators": 20, "min_samples_leaf": 5}
    model |= {"class_weight": "balanced", "oob_score": True}
    assert scores(tmp_path, table, "classification", model, "balanced_accuracy")["oob"] < 0.6
