import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model

from mlassess.config.loading import load_config
from mlassess.config.model import model_class
from mlassess.metrics import METRICS
from mlassess.models.base import Training
from mlassess.progress import SILENT
from tests.tables import MODELS, TARGETS, customers, predictions_of, write_experiment


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("model", MODELS)
def test_it_learns_reloads_and_ignores_the_thread_count(cli, model, target):
    config = write_experiment(cli, target, model=model, repeats=1)
    run = cli.json("train", config, "--jobs", 1)
    name = "r2" if target == "amount" else "accuracy"
    scores = {part: run["metrics"][part][name]["value"] for part in ("baseline", "validation")}
    assert scores["validation"] > scores["baseline"] + 0.04
    saved = predictions_of(cli, run)
    assert saved.equals(predictions_of(cli, cli.json("train", config, "--jobs", 3)))

    cli("predict", run["id"], "table.csv", "-o", "again.parquet")
    again = pd.read_parquet(cli.folder / "again.parquet").iloc[saved["row"]]
    assert again[target].tolist() == saved["prediction"].tolist()
    for column in saved.filter(like="probability_"):
        assert again[column].tolist() == saved[column].tolist()


def fit(model, n_classes, rows=200):
    random = np.random.RandomState(0)
    X = random.normal(size=(rows, 5)).astype(np.float32)
    y = X[:, 0] + random.normal(size=rows)
    y = np.digitize(y, np.linspace(-1, 1, n_classes - 1)) if n_classes else y
    task = "classification" if n_classes else "regression"
    config = load_config({"task": task, "dataset": {"type": "digits"}, "model": model})
    return X, y, config.model.fit(Training(X, y, n_classes, [], 7, 2, SILENT))


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(
    ("kind", "family"), [("random_forest", "RandomForest"), ("extra_trees", "ExtraTrees")]
)
def test_the_library_forests_are_scikit_learns_own(kind, family, n_classes):
    parameters = {"n_estimators": 25, "max_samples": 120, "bootstrap": True, "oob_score": True}
    X, y, fitted = fit({"type": kind, **parameters}, n_classes)
    estimator = getattr(ensemble, family + ("Classifier" if n_classes else "Regressor"))
    theirs = estimator(**parameters, random_state=7).fit(X, y)
    outputs, oob = fitted.predict_with_oob(X, 2)
    expected = theirs.predict_proba(X) if n_classes else theirs.predict(X)[:, None]
    expected_oob = theirs.oob_decision_function_ if n_classes else theirs.oob_prediction_[:, None]
    np.testing.assert_allclose(outputs, expected, atol=1e-6)
    np.testing.assert_allclose(oob, expected_oob, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("loss", ["log_loss", "modified_huber", "hinge"])
def test_sgd_is_scikit_learns_own(loss, n_classes):
    X, y, fitted = fit({"type": "sgd", "loss": loss, "alpha": 0.05}, n_classes)
    theirs = linear_model.SGDClassifier(loss=loss, alpha=0.05, random_state=7).fit(X, y)
    ours = model_class("sgd").load(fitted.to_files()).predict(X, 1)
    if loss == "hinge":
        assert ours.argmax(axis=1).tolist() == theirs.predict(X).tolist()
    else:
        np.testing.assert_allclose(ours, theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kind", ["sgd", "tree", "gradient_boosting"])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_bagged_sample_may_lack_classes(kind, n_classes):
    bagging = {"n_estimators": 8, "max_samples": 2}
    X, _, fitted = fit({"type": kind, "bagging": bagging, "class_weight": "balanced"}, n_classes)
    outputs = model_class(kind).load(fitted.to_files()).predict(X, 1)
    assert outputs.shape == (200, n_classes)
    np.testing.assert_allclose(outputs.sum(axis=1), 1, atol=1e-6)


def test_a_bagged_models_oob_uses_only_members_that_missed_the_row():
    X, _, fitted = fit({"type": "sgd", "bagging": {"n_estimators": 4}}, 0)
    seen = np.unpackbits(fitted.in_bag, axis=1, count=len(X), bitorder="little").astype(bool)
    members = np.ma.array(fitted.predict_members(X, 1)[:, :, 0], mask=seen)
    oob = fitted.predict_with_oob(X, 1)[1][:, 0]
    np.testing.assert_allclose(oob, members.mean(axis=0).filled(np.nan))


@pytest.mark.parametrize("target", ["amount", "grade"])
@pytest.mark.parametrize("kind", ["random_forest", "scratch_forest"])
def test_oob_scores_every_metric_with_max_samples(cli, kind, target):
    names = [
        name
        for name, metric in METRICS.items()
        if metric.task == TARGETS[target] and not metric.best_at_zero and name != "mase"
    ]
    model = {"type": kind, "n_estimators": 10, "max_samples": 100, "oob_score": True}
    run = cli.json("train", write_experiment(cli, target, model=model, metrics=names))
    for name in names:
        train, oob = (
            METRICS[name].shortfall(run["metrics"][p][name]["value"]) for p in ("train", "oob")
        )
        assert train < oob


def test_sgd_survives_an_outlier_and_a_large_target(cli):
    table = customers(3000)
    table["amount"] *= 1e4
    table.loc[:3, "age"] = 1e7
    run = cli.json("train", write_experiment(cli, table=table, model="sgd", repeats=1))
    assert run["metrics"]["validation"]["r2"]["value"] > 0.85


def test_a_margin_loss_gives_no_probabilities(cli):
    run = cli.json("train", write_experiment(cli, "bought", model={"type": "sgd", "loss": "hinge"}))
    assert "log_loss" not in run["metrics"]["validation"]
    assert run["metrics"]["validation"]["roc_auc"]["value"] > 0.7
    assert cli.json("predict", "latest", "table.csv", "-o", "p.csv")["columns"] == ["id", "bought"]


def test_sgd_that_diverges_names_its_step(cli):
    model = {"type": "sgd", "learning_rate": "constant", "eta0": 5}
    assert "smaller model.eta0" in cli.refusal("train", write_experiment(cli, model=model))
