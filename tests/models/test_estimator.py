import hashlib
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import mlassess
from tests.tables import MODELS, customers, predictions_of, write_experiment

PREDICT = ["predict", "latest", "table.csv", "-o", "out.parquet"]
CONFIG = {"task": "classification", "dataset": {"target": "bought"}, "split": "random"}
# Importing it leaves a mark.
SPY = "open('imported', 'w').close()\nfrom sklearn.linear_model import Ridge\n"


def experiment(cli, name, target="amount", params=None, **sections):
    model = {"type": "estimator", "class": name, "params": params or {}}
    return write_experiment(cli, target, model=model, split="random", **{"repeats": 1, **sections})


def assert_predicts_as_it_was_scored(cli, run, target, *flags):
    cli(*PREDICT, *flags)
    saved = predictions_of(cli, run)
    again = pd.read_parquet(cli.folder / "out.parquet").iloc[saved["row"]]
    assert again[target].tolist() == pytest.approx(saved["prediction"].tolist())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "params"),
    [
        ("sklearn.svm.SVC", "grade", {"C": 3}),
        ("sklearn.neighbors.KNeighborsRegressor", "amount", {}),
        ("sklearn.ensemble.HistGradientBoostingClassifier", "bought", {"max_iter": 40}),
        (
            "sklearn.ensemble.BaggingRegressor",
            "amount",
            {"estimator": {"class": "sklearn.svm.SVR"}},
        ),
    ],
)
def test_a_class_of_scikit_learn_needs_no_trust(cli, name, target, params):
    run = cli.json("train", experiment(cli, name, target, params, repeats=None))
    assert "no-better-than-baseline" not in [one["code"] for one in run["findings"]]
    assert run["seed_noise"]["method"] != "unknown"
    assert_predicts_as_it_was_scored(cli, run, target)


def test_its_own_predict_decides_the_class_in_every_command(cli):
    params = {"estimator": {"class": "sklearn.linear_model.LogisticRegression"}, "threshold": 0.05}
    name = "sklearn.model_selection.FixedThresholdClassifier"
    config = experiment(cli, name, "bought", params, metrics=["recall"])
    run = cli.json("train", config, "split.test=0.2")

    def assert_cut_at(threshold, rows, column="prediction"):
        assert rows["probability_Yes"].between(0.05, 0.5).any()
        assert list(rows[column] == "Yes") == list(rows["probability_Yes"] >= threshold)

    cli("test", "latest")
    for part in ("", "-train", "-test"):
        assert_cut_at(0.05, predictions_of(cli, run, f"predictions{part}.parquet"))
    cli(*PREDICT)
    assert_cut_at(0.05, pd.read_parquet(cli.folder / "out.parquet"), "bought")
    fresh = customers(seed=1).assign(id=lambda table: "n" + table["id"])
    fresh.to_csv(cli.folder / "fresh.csv", index=False)
    assert_cut_at(0.05, predictions_of(cli, cli.json("evaluate", run["id"], "fresh.csv")))
    recall = run["metrics"]["validation"]["recall"]["value"]
    assert cli.json("explain", run["id"])["value"] == pytest.approx(recall)
    assert_cut_at(0.3, predictions_of(cli, cli.json("train", config, "threshold=0.3")))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["auto", "sgd", "random_forest"])
def test_set_config_leaves_the_built_in_models_alone(tmp_path, model):
    section = {"type": model} | {"auto": {"effort": "quick"}, **MODELS}[model]
    config = CONFIG | {"model": section, "repeats": 1, "refit": False}
    config["split"] = {"type": "random", "validation": 0.3}
    table = customers(120)[["kind", "size", "age", "bought"]]
    usual = mlassess.train(config, data=table, runs_dir=tmp_path, jobs=1).metrics
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=True):
        assert mlassess.train(config, data=table, runs_dir=tmp_path, jobs=1).metrics == usual


@pytest.mark.slow
def test_set_config_reaches_a_pipeline_from_python_and_its_saved_run(tmp_path):
    by_name = make_column_transformer(("passthrough", ["standardscaler__size"]))
    scaled = make_column_transformer((StandardScaler(), ["size"]))
    pipeline = make_pipeline(scaled, by_name, LogisticRegression())
    table = customers()[["size", "bought"]]
    with sklearn.config_context(transform_output="pandas"):
        run = mlassess.train(CONFIG, data=table, model=pipeline, runs_dir=tmp_path)
    scored = run.predictions()
    again = mlassess.load_run(run.path).predict(table.iloc[scored["row"]])
    np.testing.assert_allclose(again["probability_Yes"], scored["probability_Yes"])


@pytest.mark.slow
def test_an_outsider_is_imported_only_with_trust(cli):
    config = experiment(cli, "xgboost.XGBClassifier", "bought", {"n_estimators": 10})
    assert "--trust xgboost" in cli.refusal("train", config)
    run = cli.json("train", config, "--trust", "xgboost")
    assert run["metrics"]["validation"]["roc_auc"]["value"] > 0.85
    assert cli.json("compare", "latest", "latest")["verdict"] == "equivalent"
    assert "--trust xgboost" in cli.refusal(*PREDICT)
    assert_predicts_as_it_was_scored(cli, run, "bought", "--trust", "xgboost")


@pytest.mark.parametrize(
    "name",
    [
        "spy.Ridge",
        "sklearn_spy.Ridge",
        "os.system",
        "sklearn.utils._testing.Ridge",
        "sklearn.base.copy",
        "sklearn.base.inspect.os.system",
    ],
)
def test_a_config_cannot_import_anything_else(cli, name):
    for module in ("spy", "sklearn_spy"):
        cli.write(f"{module}.py", SPY)
    first = f"import sys; sys.path.append({str(cli.folder)!r})"
    result = cli.fork("train", experiment(cli, name), first=first).result()
    assert result.status == 2 and "model.class" in result.stderr
    assert not (cli.folder / "imported").exists()


@pytest.mark.slow
@pytest.mark.parametrize("tampered", ["model", "record"])
def test_a_tampered_run_cannot_import_anything(cli, tampered):
    folder = cli.folder / cli.json("train", experiment(cli, "sklearn.linear_model.Ridge"))["path"]
    cli.write("spy.py", SPY)
    record = json.loads((folder / "run.json").read_text())
    if tampered == "model":
        edited = io.BytesIO()
        with zipfile.ZipFile(folder / "model.skops") as old, zipfile.ZipFile(edited, "w") as new:
            for name in old.namelist():
                new.writestr(name, old.read(name).replace(b"sklearn.linear_model._ridge", b"spy"))
        (folder / "model.skops").write_bytes(edited.getvalue())
        record["files"]["model.skops"] = hashlib.sha256(edited.getvalue()).hexdigest()
    else:
        record["config"]["model"]["class"] = "spy.Ridge"
    (folder / "run.json").write_text(json.dumps(record))
    first = f"import sys; sys.path.append({str(cli.folder)!r})"
    statuses = [
        cli.fork(*command, first=first).result().status
        for command in (PREDICT, ["evaluate", "latest", "table.csv"])
    ]
    assert statuses == [2 * (tampered == "model"), 2]
    assert not (cli.folder / "imported").exists()
    cli.fork("evaluate", "latest", "table.csv", "--trust", "spy", first=first).result()
    assert (cli.folder / "imported").exists()


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("sklearn.linear_model.Ridge", {"alpha": -1}, "Ridge could not fit: The 'alpha'"),
        ("sklearn.linear_model.Ridge", {"alhpa": 1}, "Did you mean 'alpha'?"),
        ("sklearn.linear_model.Rigde", {}, "Did you mean 'Ridge'?"),
        ("sklearn.svm.SVC", {}, "no model for regression"),
        ("sklearn.cluster.KMeans", {}, "no model for regression"),
        ("sklearn.pipeline.Pipeline", {"memory": "."}, "pickle"),
    ],
)
def test_a_mistake_is_exit_2_with_its_message(cli, name, params, expected):
    assert expected in cli.refusal("train", experiment(cli, name, params=params))


@pytest.mark.slow
def test_a_pipeline_from_python_gets_the_raw_columns(tmp_path):
    table = customers()[["kind", "size", "bought"]]
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), (StandardScaler(), ["size"]))
    pipeline = make_pipeline(columns, LogisticRegression())
    run = mlassess.train(CONFIG, data=table, model=pipeline, runs_dir=tmp_path)
    assert not hasattr(pipeline, "classes_")
    held_out, learnt = (table.iloc[run.predictions(p)["row"]] for p in ("validation", "train"))
    theirs = pipeline.fit(learnt[["kind", "size"]], learnt["bought"]).predict_proba(held_out)
    ours = mlassess.load_run(run.path).predict(held_out)["probability_Yes"]
    np.testing.assert_allclose(ours, theirs[:, 1])


@pytest.mark.slow
def test_a_model_that_cannot_be_saved_still_reports_and_compares(cli):
    pipeline = make_pipeline(FunctionTransformer(lambda X: X), Ridge())
    config = write_experiment(cli, split="random")
    run = mlassess.train(config, model=pipeline, runs_dir=cli.folder / "runs")
    assert "rmse" in cli("report", "latest").text
    assert cli.json("compare", run.id, run.id)["verdict"] == "equivalent"
    assert "skops could not save" in cli.refusal(*PREDICT)
    assert "object in Python" in cli.refusal("reproduce", "latest")


@pytest.mark.slow
@pytest.mark.parametrize("kind", [object, "category"])
def test_a_pipeline_that_picks_columns_by_type_finds_the_categories(tmp_path, kind):
    def scores(columns):
        encoder = make_column_transformer((OneHotEncoder(), columns))
        model = make_pipeline(encoder, LogisticRegression())
        table = customers()[["kind", "size", "bought"]]
        return mlassess.train(CONFIG, data=table, model=model, runs_dir=tmp_path).metrics

    assert scores(make_column_selector(dtype_include=kind)) == scores(["kind"])
