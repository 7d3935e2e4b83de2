"""MLflow's model, its real servers on loopback, and the page that leads from a query to them."""

import json
import os
import shlex
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import pytest

import mlassess
from tests.command import ROOT
from tests.manual import blocks, follow
from tests.servers import free_port
from tests.tables import customers, write_experiment

mlflow = pytest.importorskip("mlflow", reason="needs the extra `mlflow`")
requests = pytest.importorskip("requests")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
QUICK_FORECAST = ["model.effort=quick", "split.folds=2", "repeats=1"]
ROW = {"id": "a1", "kind": "b", "size": 1.2, "age": None}


def shown(language):
    return [text for own, text in blocks("docs/export.md") if own == language]


@contextmanager
def serving(cli, arguments, port, **environment):
    """`mlflow ARGUMENTS`, from when it listens until the block ends."""
    command = [sys.executable, "-m", *arguments]
    options = {"cwd": cli.folder, "env": cli.environment | environment, "start_new_session": True}
    with subprocess.Popen(command, **options) as server:
        try:
            for _ in range(3000):
                assert server.poll() is None
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)  # its workers too


def loaded(folder):
    """MLflow puts the model's copy of the code first on the path; later tests need it gone."""
    path = sys.path
    try:
        return mlflow.pyfunc.load_model(str(folder))
    finally:
        sys.path = path


def output_of(cli, *command):
    return subprocess.check_output(command, cwd=cli.folder, env=cli.environment, text=True)


@pytest.fixture(scope="module")
def tutorial(module_cli):
    """The run that the page trains and exports."""
    pytest.importorskip("onnxruntime", reason="needs the extra `onnx`")
    pytest.importorskip("sqlalchemy", reason="needs the extra `sql`")
    with closing(sqlite3.connect(module_cli.folder / "shop.db")) as database:
        customers().to_sql("customers", database)
    module_cli.environment["MLASSESS_DATABASE"] = "sqlite:///shop.db"
    module_cli.write("customers.sql", shown("sql")[0])
    quick = ["model.effort=quick", "split={type: random, validation: 0.25}", "repeats=1"]

    def run(command, *arguments):
        return module_cli(command, *arguments, *(quick if command == "train" else []))

    follow(run, shown("sh")[0])
    return mlassess.load_run("production", runs_dir=module_cli.folder / "runs")


def test_the_page_serves_what_predict_gives(module_cli, tutorial):
    port = free_port()
    serve, ask = (text.replace("5001", str(port)) for text in shown("sh")[1:])
    with serving(module_cli, shlex.split(serve), port) as address:

        def post(rows, **params):
            body = {"dataframe_split": json.loads(rows.to_json(orient="split")), "params": params}
            return requests.post(f"{address}/invocations", json=body)

        [answer] = json.loads(output_of(module_cli, "sh", "-c", ask))["predictions"]
        assert answer == pytest.approx(tutorial.predict(ROW).iloc[0].to_dict())
        rows = customers(30, seed=3)[["kind", "size", "age"]]
        rows.loc[:3, "kind"], rows.loc[4:6, "kind"] = "unseen", None
        served = pd.DataFrame(post(rows, reasons=1).json()["predictions"])
        expected = tutorial.predict(rows, reasons=1)
        pd.testing.assert_frame_equal(served, expected, check_dtype=False)
        refused = post(rows.assign(size="large"))
        assert refused.status_code == 400 and "large" in refused.text
        assert post(rows[["kind"]]).status_code == 400


@pytest.mark.parametrize("language", ["python", "js"])
def test_the_page_runs_the_onnx_file(module_cli, tutorial, language):
    command = [sys.executable, "-c"]
    if language == "js":
        package = os.path.join(os.environ.get("NODE_PATH", ""), "onnxruntime-web")
        if not (shutil.which("node") and os.path.isdir(package)):
            pytest.skip("needs Node.js, and onnxruntime-web in NODE_PATH, which .ci/run installs")
        command = ["node", "-e"]
    label, probability = output_of(module_cli, *command, shown(language)[0]).split()
    expected = tutorial.predict(ROW).iloc[0]
    assert label == expected["bought"]
    assert float(probability) == pytest.approx(expected["probability_Yes"], abs=1e-9)


def test_the_folder_has_a_signature_pins_and_no_pickle(module_cli, tutorial):
    folder = module_cli.folder / "model"
    signature = mlflow.models.Model.load(str(folder)).signature
    assert signature.inputs.required_input_names() == ["kind", "size", "age"]
    assert signature.outputs.input_names() == list(tutorial.predict(ROW))
    pins = (folder / "requirements.txt").read_text().split()
    assert f"numpy=={np.__version__}" in pins and all("==" in pin for pin in pins)
    assert any(pin.startswith("mlflow") for pin in pins)
    data = [path for path in (folder / "data").rglob("*") if path.is_file()]
    assert {path.suffix for path in data} <= {".json", ".yaml", ".txt", ".npz"}
    assert not list(folder.rglob("*.pkl")) and not any(p.read_bytes()[:1] == b"\x80" for p in data)


def test_only_an_exported_model_is_replaced(module_cli, tutorial, tmp_path):
    def refusal(folder, **options):
        with pytest.raises(mlassess.UserError) as caught:
            tutorial.export(folder, "mlflow", **options)
        return str(caught.value)

    tutorial.export(tmp_path, "mlflow")
    assert "--force" in refusal(tmp_path)
    tutorial.export(tmp_path, "mlflow", force=True)
    (tmp_path / "notes.txt").write_text("mine")
    assert "something other" in refusal(tmp_path, force=True)
    assert "saved runs" in refusal(tutorial.path / "inside", force=True)
    assert (tmp_path / "notes.txt").exists() and (tmp_path / "MLmodel").exists()


def test_log_sends_the_run_to_a_tracking_server(module_cli, tutorial, monkeypatch):
    pytest.importorskip("alembic", reason="needs the tracking server's libraries, from `dev`")
    port = free_port()
    export = ["export", "production", "--format", "mlflow", "-o", "logged", "--log"]
    assert "MLFLOW_TRACKING_URI" in module_cli.refusal(*export, env={"MLFLOW_TRACKING_URI": ""})
    server = f"mlflow server --backend-store-uri store --workers 1 --port {port}".split()
    settings = {"MLFLOW_ALLOW_FILE_STORE": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving(module_cli, server, port, **settings) as address:
        result = module_cli.json(*export, env={"MLFLOW_TRACKING_URI": address})
        client = mlflow.MlflowClient(address)
        logged = client.get_run(result["mlflow_run"])
        kept = {one.path for one in client.list_artifacts(result["mlflow_run"])}
    assert kept == {"config.yaml", "model", "report.html"} and logged.info.status == "FINISHED"
    assert logged.data.params["model.type"] == "auto"
    for metric, estimate in tutorial.metrics["validation"].items():
        assert logged.data.metrics[f"validation.{metric}"] == estimate["value"]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", address.replace("//", "//me:secret@"))  # now stopped
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    shutil.rmtree(module_cli.folder / "logged")
    with pytest.raises(mlassess.UserError, match="--log") as caught:
        tutorial.export(module_cli.folder / "logged", "mlflow", log=True)
    assert "secret" not in str(caught.value)
    assert not (module_cli.folder / "logged").exists()


def test_text_dates_and_intervals_outlive_the_run(cli):
    table = customers().assign(note=lambda rows: "item " + rows["kind"] + " no " + rows["id"])
    table["age"] = table["age"].fillna(40).astype(int)
    config = write_experiment(
        cli, table=table, model={"type": "linear"}, dataset={"text": ["note"]}
    )
    run = mlassess.train(config, {"repeats": 1}, runs_dir=cli.folder / "runs", jobs=1)
    run.export(cli.folder / "model", "mlflow")
    expected = run.predict(table, interval=0.8)
    shutil.rmtree(cli.folder / "runs")
    found = loaded(cli.folder / "model").predict(table, params={"interval": 0.8})
    pd.testing.assert_frame_equal(found, expected)


def test_an_old_run_of_an_estimator(tmp_path):
    run = mlassess.load_run(ROOT / "tests/saved_runs/format-2/estimator", runs_dir=tmp_path)
    run.export(tmp_path / "model", "mlflow")
    assert not list((tmp_path / "model").rglob("*.parquet"))
    rows = pd.read_csv(ROOT / "tests/saved_runs/format-2/new.csv")
    pd.testing.assert_frame_equal(loaded(tmp_path / "model").predict(rows), run.predict(rows))


def test_another_package_is_imported_only_if_the_server_names_it(cli, monkeypatch):
    model = {"type": "estimator", "class": "lightgbm.LGBMRegressor", "params": {"n_estimators": 3}}
    write_experiment(cli, model=model, repeats=1)
    cli("train", "config.yaml", "--trust", "lightgbm", "--jobs", 1)
    export = ["export", "latest", "--format", "mlflow", "-o", "model"]
    assert "--trust" in cli.refusal(*export)
    assert "MLASSESS_TRUST=lightgbm" in cli(*export, "--trust", "lightgbm").stderr
    with pytest.raises(mlassess.UserError, match="MLASSESS_TRUST"):
        loaded(cli.folder / "model")
    monkeypatch.setenv("MLASSESS_TRUST", "lightgbm")
    assert loaded(cli.folder / "model").predict(customers(5))["amount"].notna().all()


def test_a_forecast_takes_newer_history(cli):
    sales = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=130).astype(str)})
    sales["units"] = 50 + sales.index % 7 + np.random.RandomState(0).rand(130)
    sales[:120].to_csv(cli.folder / "sales.csv", index=False)
    cli("init", "sales.csv", "--target", "units", "--horizon", 3)
    folder = cli.json("train", "sales.yaml", *QUICK_FORECAST, "--jobs", 1)["path"]
    run = mlassess.load_run(cli.folder / folder)
    run.export(cli.folder / "model", "mlflow")
    found = loaded(cli.folder / "model").predict(sales[120:], params={"interval": 0.8})
    pd.testing.assert_frame_equal(found, run.forecast(sales[120:], interval=0.8))
