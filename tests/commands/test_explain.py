import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import partial_dependence, permutation_importance

from mlassess.assessment.importance import importances
from mlassess.assessment.predictions import Predictions
from tests.experiment.runs import train_here
from tests.tables import DIGITS, MODELS, TARGETS, customers, predictions_of, write_experiment

BY_DAY = {"type": "time", "column": "day", "validation": "2024-02-20", "test": "2024-03-15"}


def train(cli, *arguments, **options):
    return train_here(cli, write_experiment(cli, *arguments, repeats=1, **options))


def by_column(result):
    return {one["column"]: one for one in result["importance"]}


@pytest.mark.parametrize(
    ("target", "forest", "metric", "scoring"),
    [
        ("amount", RandomForestRegressor, "rmse", "neg_root_mean_squared_error"),
        ("bought", RandomForestClassifier, "roc_auc", "roc_auc"),
    ],
)
def test_importance_and_dependence_agree_with_scikit_learn(cli, target, forest, metric, scoring):
    random = np.random.RandomState(0)
    X = pd.DataFrame(random.randint(0, 40, (2500, 3)).astype(float), columns=["a", "b", "noise"])
    signal = X.a + 0.5 * X.b + random.normal(0, 4, len(X))
    y = signal.round(2) if target == "amount" else (signal > 30).astype(int)
    settings = {"n_estimators": 8, "min_samples_leaf": 5, "max_features": 1.0}
    model = {"type": "random_forest", **settings}
    run = train(cli, target, X.assign(**{target: y}), model, metrics=[metric])
    result = cli.json("explain", "latest")

    held = X.index.isin(predictions_of(cli, run)["row"])
    theirs = forest(**settings, random_state=0).fit(X[~held], y[~held])
    expected = permutation_importance(
        theirs, X[held], y[held], scoring=scoring, n_repeats=20, random_state=0
    )
    assert list(by_column(result)) == ["a", "b", "noise"]
    for ours, mean, sd in zip(
        result["importance"], expected.importances_mean, expected.importances_std, strict=True
    ):
        # Other shuffles were drawn: five here and twenty there.
        assert ours["value"] == pytest.approx(mean, abs=3 * sd * np.hypot(5**-0.5, 20**-0.5))
        assert ours["low"] < mean < ours["high"]

    dependence = result["partial_dependence"][0]
    whole = partial_dependence(theirs, X[held], ["a"], method="brute")
    shown = np.isin(whole["grid_values"][0], dependence["grid"])
    assert shown.sum() == len(dependence["grid"]) > 10
    assert_allclose(dependence["curves"][0]["values"], whole["average"][0][shown])


def test_intervals_cover_the_true_importance():
    """Shuffling x, where the model is 2x and x has variance 1, adds 8 to the squared error."""
    random, rows, covered = np.random.default_rng(0), 200, []
    about = pd.DataFrame({"row": np.arange(rows)})
    for _ in range(150):
        x = random.normal(size=rows)
        truth = 2 * x + random.normal(size=rows)
        orders = [random.permutation(rows) for _ in range(5)]
        shuffles = [Predictions(about, truth, 2 * x[order], []) for order in orders]
        original = Predictions(about, truth, 2 * x, [])
        [estimate], _ = importances("mse", original, orders, [shuffles])
        covered.append(estimate["low"] <= 8 <= estimate["high"])
    assert 0.91 <= np.mean(covered) < 1


@pytest.mark.parametrize(("model", "target"), list(zip(MODELS, [*TARGETS] * 3, strict=True)))
def test_every_model_is_explained_by_its_original_columns(cli, model, target):
    run = train(cli, target, customers(1500), model, dataset={"dates": ["day"]})
    result = cli.json("explain", "latest")
    found = by_column(result)
    assert set(found) == {"day", "shop", "kind", "size", "age"}
    assert result["importance"][0] == found["size"] and found["size"]["low"] > 0
    assert result["value"] == pytest.approx(run["metrics"]["validation"][result["metric"]]["value"])
    assert json.loads((cli.folder / run["path"] / "explanation.json").read_text()) == result
    if target == "amount":
        size, kind = result["partial_dependence"][:2]
        assert size["curves"][0]["values"][-1] > size["curves"][0]["values"][0] + 15
        assert kind["grid"][0] == "b"


@pytest.mark.parametrize("model", ["sgd", "tree"])
def test_a_missing_value_indicator_moves_with_its_column(cli, model):
    table = customers()
    table["amount"] = 50 + 40 * table["age"].isna() + table["size"]
    train(cli, table=table, model=model)
    found = cli.json("explain", "latest")["importance"]
    assert found[0]["column"] == "age" and found[0]["value"] > 5


@pytest.mark.parametrize("split", [BY_DAY, {**BY_DAY, "validation": None, "folds": 3}])
def test_sealed_rows_change_nothing(cli, split):
    table, seen = customers(), []
    for _ in range(2):
        run = train(cli, table=table, split=split)
        diagnostics = (cli.folder / run["path"] / "diagnostics.json").read_text()
        seen.append(({**cli.json("explain", run["id"]), "id": None}, diagnostics))
        table.loc[table["day"] >= "2024-03-15", ["size", "kind", "amount"]] = [1e6, "new", 0]
    assert seen[0] == seen[1]
    assert cli.json("report", "latest")["test_looks"] == 0


@pytest.mark.parametrize("split", [{}, {"folds": 3}])
def test_a_model_that_overfits_noise_relies_on_nothing(cli, split):
    table = customers(900).assign(amount=np.random.RandomState(1).normal(size=900))
    run = train(cli, table=table, model={"type": "tree"}, split=split)
    assert run["metrics"]["train"]["rmse"]["value"] < 1e-6
    result = cli.json("explain", "latest")
    assert result["value"] > 1.1
    assert max(one["value"] for one in result["importance"]) < 0.2
    if split:
        assert result["value"] == pytest.approx(run["folds"][-1]["rmse"])
        assert "fold 3 of 3" in result["notes"][0]


def test_importance_uses_the_tuned_threshold(cli):
    run = train(cli, "bought", threshold={"min_recall": 0.97}, metrics=["precision"])
    assert run["threshold"]["value"] < 0.4
    expected = run["metrics"]["validation"]["precision"]["value"]
    assert cli.json("explain", "latest")["value"] == pytest.approx(expected)


def test_images_get_a_pixel_map(cli):
    train_here(cli, DIGITS, "model.n_estimators=10", "model.oob_score=false")
    assert "Pixel map" in cli("explain", "latest").stdout
    result = json.loads(next(cli.folder.glob("runs/*/explanation.json")).read_text())
    pixels = np.array(result["pixel_map"]["values"])
    assert pixels.shape == (8, 8) and pixels.max() == result["importance"][0]["value"]
    # The digits leave the left edge blank, but not the top.
    assert np.abs(pixels[:, 0]).max() < 1e-3 < pixels[0].max()


def test_what_cannot_be_explained_is_refused(cli):
    train(cli, model="sgd", split={"type": "none"})
    assert "no validation rows" in cli.refusal("explain", "latest")
    assert "has no tree" in cli.refusal("explain", "latest", "--tree")

    cli("score", "table.csv", "--truth", "amount", "--prediction", "size")
    assert "has no model" in cli.refusal("explain", "latest")

    run = train(cli)
    for path in (cli.folder / run["path"]).glob("model.*"):
        path.unlink()
    assert "missing" in cli.refusal("explain", "latest")
    assert "all rows" in cli("explain", "latest", "--tree").stdout


def test_folds_need_no_data(cli):
    train(cli, split={"folds": 2})
    (cli.folder / "table.csv").unlink()
    result = cli.json("explain", "latest")
    assert (result["rows"], result["importance"][0]["column"]) == (200, "size")
