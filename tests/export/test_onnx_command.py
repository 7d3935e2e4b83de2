"""`export` to ONNX, through the command and from Python."""

import json

import numpy as np
import pandas as pd
import pytest

import mlassess
from tests.command import ROOT
from tests.tables import customers, write_experiment

onnxruntime = pytest.importorskip("onnxruntime", reason="needs the extra `onnx`")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
OLD = ROOT / "tests/saved_runs"


def train(cli, *arguments, **options):
    write_experiment(cli, *arguments, repeats=1, **options)
    return mlassess.train(cli.folder / "config.yaml", runs_dir=cli.folder / "runs", jobs=1)


def outputs_of(path, table, dates=("day",)):
    """As a program would get them that has only the file and the user's own columns."""
    session, feed = onnxruntime.InferenceSession(path), {}
    for one in session.get_inputs():
        cells = table[one.name]
        if one.name in dates:
            cells = (pd.to_datetime(cells) - pd.Timestamp("1970")) / pd.Timedelta(seconds=1)
        is_text = one.type == "tensor(string)"
        cells = cells.astype(object).fillna("").map(str) if is_text else pd.to_numeric(cells)
        feed[one.name] = cells.to_numpy(object if is_text else float)[:, None]
    names = [one.name for one in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def assert_agrees(run, path, table, dates=("day",), level=None):
    found, target = outputs_of(path, table, dates), run["data"]["target"]
    expected = run.predict(table, interval=level)
    if "probabilities" in found:
        probabilities = expected.filter(like="probability_")
        np.testing.assert_allclose(found["probabilities"], probabilities, atol=1e-8)
    if "classes" in run:
        assert list(found["prediction"]) == list(expected[target].astype(str))
    for end in () if "classes" in run else ("", "_low", "_high") if level else ("",):
        np.testing.assert_allclose(found["prediction" + end], expected[target + end], rtol=1e-7)


def new_rows():
    rows = customers(60, seed=5)
    rows.loc[:9, "kind"], rows.loc[5:14, "shop"] = "z", None
    rows.loc[10:19, "size"], rows.loc[20:24, "day"] = np.nan, pd.NaT
    rows.loc[25:29, "size"], rows.loc[30:34, "day"] = 1e6, pd.Timestamp("2090-01-01")
    return rows


@pytest.fixture(scope="module")
def default(module_cli):
    derive = {"month": "month(day)", "per_year": "size / age", "is_b": "kind == 'b'"}
    dataset = {"derive": derive, "categorical": ["month"], "log_target": True}
    dataset["drop"] = ["bought", "grade", "day", "kind"]
    return train(module_cli, model={"type": "auto", "effort": "quick"}, dataset=dataset)


def test_the_default_model_with_derived_columns_and_intervals(module_cli, default):
    result = module_cli.json("export", default.id, "-o", "model.onnx", "--interval", 0.8)
    assert set(result["inputs"]) == {"day", "shop", "kind", "size", "age"}
    assert result["outputs"] == ["prediction", "prediction_low", "prediction_high"]
    assert result["checked_rows"] > 300 and result["largest_difference"] < 1e-9
    assert not any("made-up" in warning for warning in result["warnings"])
    assert_agrees(default, module_cli.folder / "model.onnx", new_rows(), level=0.8)
    assert_agrees(default, module_cli.folder / "model.onnx", new_rows()[:1], level=0.8)
    about = onnxruntime.InferenceSession(module_cli.folder / "model.onnx").get_modelmeta()
    assert about.custom_metadata_map["run"] == default.id


def test_it_replaces_only_its_own_file(module_cli, default):
    path = module_cli.write("mine.onnx", "a model of my own")
    assert "--force" in module_cli.refusal("export", default.id, "-o", path)
    assert path.read_text() == "a model of my own"
    default.export(path, force=True)
    first = path.read_bytes()
    module_cli("export", default.id, "-o", path)
    assert path.read_bytes() == first
    assert "an input" in module_cli.refusal("export", default.id, "-o", "table.csv", "--force")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"format": "pmml"}, "Choose onnx or mlflow"),
        ({"log": True}, "--format mlflow"),
        ({"interval": 0.9999}, "Ask for a lower level"),
        ({"interval": 90}, "between 0 and 1"),
    ],
)
def test_bad_options(default, tmp_path, options, words):
    with pytest.raises(mlassess.UserError, match=words):
        default.export(tmp_path / "model.onnx", **options)
    assert not list(tmp_path.iterdir())


def test_a_file_that_differs_is_not_written(default, tmp_path, monkeypatch):
    from mlassess.export import features

    monkeypatch.setattr(features, "_as_float32", lambda values: values + 0.01)
    with pytest.raises(mlassess.UserError, match="differs from `predict`"):
        default.export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named(module_cli, default):
    hidden = "import sys; sys.modules['onnxruntime'] = None"
    result = module_cli.fork("export", default.id, "-o", "x.onnx", first=hidden).result()
    assert result.status == 2 and "mlassess[onnx]" in result.stderr


def test_calibration_a_threshold_and_an_input_called_prediction(cli):
    table = customers().rename(columns={"age": "prediction"})
    run = train(
        cli, "bought", table, {"type": "sgd", "loss": "hinge"}, calibrate=True, threshold=0.2
    )
    assert run.export(cli.folder / "m.onnx")["outputs"] == ["prediction_", "probabilities"]
    found, expected = outputs_of(cli.folder / "m.onnx", table), run.predict(table)
    np.testing.assert_allclose(found["probabilities"][:, 1], expected["probability_Yes"])
    assert list(found["prediction_"]) == list(expected["bought"])
    assert expected["probability_Yes"][expected["bought"] == "Yes"].min() < 0.5


def test_training_rows_and_a_lost_table_are_mentioned(cli):
    dataset = {"derive": {"twice": "2 * size"}, "drop": ["size", "bought", "grade"]}
    run = train(cli, model={"type": "gaussian_process", "max_iter": 2}, dataset=dataset)
    (cli.folder / "table.csv").unlink()
    said = cli("export", run.id, "-o", "m.onnx").stderr
    assert "training rows" in said and "made-up 'size'" in said
    assert_agrees(run, cli.folder / "m.onnx", new_rows())


def test_free_text_and_an_estimator_are_refused_by_name(cli):
    table = customers().assign(note=lambda rows: "item " + rows["kind"] + " no " + rows["id"])
    train(cli, table=table, model={"type": "linear"}, dataset={"text": ["note"]})
    message = cli.refusal("export", "latest", "-o", "m.onnx")
    assert "free text in 'note'" in message and "--format mlflow" in message
    message = cli.refusal("export", OLD / "format-2/estimator", "-o", "m.onnx")
    assert "estimator" in message and "--format mlflow" in message
    assert "no model" in cli.refusal("export", OLD / "format-1/scored", "-o", "m.onnx")
    assert not (cli.folder / "m.onnx").exists()


def test_exposure_and_joined_columns_are_inputs(cli):
    shops = pd.DataFrame(
        {"shop": [f"s{number}" for number in range(25)], "area": np.arange(25) % 7 * 1.5}
    )
    shops.to_csv(cli.folder / "shops.csv", index=False)
    table = customers().assign(years=lambda rows: 1 + rows.index % 3)
    dataset = {"join": [{"path": "shops.csv", "key": "shop"}], "exposure": "years"}
    run = train(cli, table=table, model={"type": "linear"}, dataset=dataset)
    inputs = run.export(cli.folder / "m.onnx")["inputs"]
    [area] = [name for name in inputs if "area" in name]
    found = outputs_of(cli.folder / "m.onnx", table.merge(shops).rename(columns={"area": area}))
    np.testing.assert_allclose(found["prediction"], run.predict(table)["amount"])


def test_a_forecast_takes_its_lag_columns(cli):
    days = pd.date_range("2024-01-01", periods=120)
    units = 50 + 9 * np.sin(np.arange(120) * 2 * np.pi / 7) + np.random.RandomState(0).rand(120)
    pd.DataFrame({"date": days, "units": units}).to_csv(cli.folder / "sales.csv", index=False)
    cli("init", "sales.csv", "--target", "units", "--horizon", 3)
    quick = ["model.effort=quick", "split.folds=2", "repeats=1"]
    folder = cli.json("train", "sales.yaml", *quick, "--jobs", 1)["path"]
    result = cli.json("export", "latest", "-o", "m.onnx")
    lags = pd.read_parquet(cli.folder / folder / "rows.parquet")
    scored = pd.read_parquet(cli.folder / folder / "predictions.parquet")
    assert set(result["inputs"]) <= set(lags)
    predicted = outputs_of(cli.folder / "m.onnx", lags)["prediction"]
    assert np.abs(predicted - scored["truth"]).mean() < 2


@pytest.mark.parametrize("name", ["format-1/category_sets", "format-1/images", "format-2/auto"])
def test_old_runs(name, tmp_path):
    run = mlassess.load_run(OLD / name, runs_dir=tmp_path)
    run.export(tmp_path / "m.onnx")
    rows = pd.read_csv((OLD / name).with_name("new-images.csv" if "images" in name else "new.csv"))
    assert_agrees(run, tmp_path / "m.onnx", rows)
    about = onnxruntime.InferenceSession(tmp_path / "m.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(about["classes"]) == run.get("classes", [])


def test_the_houses_as_their_file_has_them(cli, real_data):
    cli("init", real_data("tables/house_prices_train.csv"), "--target", "SalePrice", "-o", "h.yaml")
    quick = ["model.effort=quick", "split={type: random, validation: 0.7}", "repeats=1"]
    folder = cli.json("train", "h.yaml", *quick, "--jobs", 1)["path"]
    run = mlassess.load_run(cli.folder / folder, runs_dir=cli.folder / "runs")
    run.export(cli.folder / "m.onnx")
    path = real_data("tables/house_prices_test.csv")
    rows = pd.read_csv(path, keep_default_na=False, na_values=["NA"])
    assert_agrees(run, cli.folder / "m.onnx", rows, level=0.9)
