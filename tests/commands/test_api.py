import inspect
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import mlassess
from tests.command import ROOT
from tests.tables import customers

AUCTIONS = ROOT / "configs/auctions.yaml"


def test_python_functions_do_what_the_commands_do(cli):
    runs = cli.folder / "runs"
    printed = cli.json("train", AUCTIONS, "model.n_estimators=5")
    run = mlassess.train(AUCTIONS, {"model.n_estimators": 5}, runs_dir=runs)
    assert run.metrics == run["metrics"] == printed["metrics"]
    assert run.passed
    assert len(run.predictions()) == printed["rows"]["validation"]
    assert dict(mlassess.load_run("latest", runs_dir=runs)) == cli.json("report", run.path)


def test_a_config_may_be_a_mapping_and_overrides_may_be_text(tmp_path):
    config = {"dataset": {"type": "digits"}, "model": {"type": "tree"}, "repeats": 1}
    run = mlassess.train(config, "model.max_depth=2", runs_dir=tmp_path)
    assert run["config"]["model"]["max_depth"] == 2


def test_the_package_runs_as_a_module():
    command = [sys.executable, "-m", "mlassess", "--version"]
    assert subprocess.check_output(command, text=True) == f"mlassess {mlassess.__version__}\n"


CONFIG = {
    "task": "classification",
    "dataset": {"target": "bought"},
    "model": "linear",
    "repeats": 1,
}
COLUMNS = ["day", "kind", "size", "age", "bought"]


@pytest.fixture(scope="module")
def run(module_cli):
    table, runs = customers()[COLUMNS], module_cli.folder / "runs"
    return mlassess.train(CONFIG, {"split.test": 0.1, "refit": True}, data=table, runs_dir=runs)


def test_a_dataframe_trains_and_predicts_as_its_file_does(module_cli, run):
    customers()[COLUMNS].to_csv(module_cli.folder / "t.csv", index=False)
    settings = {"split.test": 0.1, "refit": True}
    table = module_cli.folder / "t.csv"
    from_file = mlassess.train(CONFIG, settings, data=table, runs_dir=module_cli.folder / "other")
    assert from_file.metrics == run.metrics
    module_cli("predict", run.id, "t.csv", "-o", "out.parquet")
    frame = customers().set_index("id")
    expected = pd.read_parquet(module_cli.folder / "out.parquet").set_axis(frame.index)
    assert expected.pop("row").is_monotonic_increasing  # a frame has its index for that
    pd.testing.assert_frame_equal(run.predict(frame), expected, check_dtype=False)


def test_threads_may_share_a_loaded_run(run):
    loaded, frame = mlassess.load_run(run.path), customers()
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda at: loaded.predict(frame.iloc[[at]]), range(40)))
    pd.testing.assert_frame_equal(pd.concat(rows), loaded.predict(frame[:40]))


def test_a_mapping_is_one_row_and_a_list_of_them_is_several(run):
    frame = customers()[:30]
    expected, rows = run.predict(frame), frame.to_dict("records")
    assert frame["age"].isna().any()
    pd.testing.assert_frame_equal(run.predict(rows), expected)
    pd.testing.assert_frame_equal(run.predict(rows[0]), expected[:1])
    as_json = json.loads(frame.to_json(orient="records", date_format="iso"))
    pd.testing.assert_frame_equal(run.predict(as_json), expected)


def test_none_is_the_default_of_every_optional_argument(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where the default runs folder is

    def with_none(function, *given, **chosen):
        optional = list(inspect.signature(function).parameters)[len(given) :]
        return function(*given, **dict.fromkeys(optional) | chosen)

    frame = customers()[COLUMNS]
    loaded = with_none(mlassess.load_run, run.path)
    pd.testing.assert_frame_equal(with_none(loaded.predict, frame), run.predict(frame))
    assert with_none(loaded.evaluate, customers(50, seed=4))["rows"]["validation"] == 50
    assert with_none(mlassess.compare, run, run)["margin"] == 0
    tree = CONFIG | {"model": "tree"}
    assert with_none(mlassess.train, tree, data=frame, runs_dir=tmp_path).passed


def test_a_run_outlasts_pickling_and_a_change_of_folder(run, monkeypatch):
    monkeypatch.chdir(run.path.parent.parent)
    loaded = mlassess.load_run(run.id)
    monkeypatch.chdir(ROOT)
    expected = loaded.predict(customers())
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(loaded)).predict(customers()), expected)


@pytest.mark.parametrize("kind", [int, bool])
def test_predicted_classes_and_ids_can_be_matched_with_the_frames_own(tmp_path, kind):
    frame = customers()[COLUMNS].assign(id=range(400))
    frame["bought"] = (frame["bought"] == "Yes").astype(kind)
    settings = {"dataset.id": "id", "model": "tree", "split": "none"}
    predicted = mlassess.train(CONFIG, settings, data=frame, runs_dir=tmp_path).predict(frame)
    pd.testing.assert_frame_equal(predicted[["id", "bought"]], frame[["id", "bought"]])


def test_a_name_never_predicts_with_a_model_that_failed_its_gates(tmp_path):
    def trained(name, **settings):
        settings = {"name": name, "model": "tree", **settings}
        return mlassess.train(CONFIG, settings, data=customers()[COLUMNS], runs_dir=tmp_path)

    failing = {"model": "sgd", "gates": [{"metric": "accuracy", "min": 1}]}
    good, bad = trained("m"), trained("m", **failing)
    loaded = mlassess.load_run("m", runs_dir=tmp_path)
    assert (loaded.id, loaded.passed) == (bad.id, False)
    with pytest.warns(UserWarning, match=f"means run {good.id}"):
        pd.testing.assert_frame_equal(loaded.predict(customers()), good.predict(customers()))
    trained("never", **failing)
    with pytest.raises(mlassess.UserError, match="give its id"):
        mlassess.load_run("never", runs_dir=tmp_path).predict(customers())


def test_a_run_evaluates_tests_compares_and_shows_itself(run):
    new = customers(200, seed=3)
    later = run.evaluate(new)
    assert later["evaluates"] == run.id and later["rows"]["validation"] == 200
    assert run.test(customers()[COLUMNS])["test_looks"] == 1
    assert run.explain()["importance"][0]["column"] == "size"
    blind = {"dataset.drop": ["size", "kind"], "name": "blind"}
    worse = mlassess.train(CONFIG, blind, data=customers()[COLUMNS], runs_dir=run.path.parent)
    assert mlassess.compare(run, worse, on=new, metric="roc_auc")["verdict"] == "worse"
    assert "accuracy" in run._repr_html_()


@pytest.mark.parametrize(
    "call",
    [
        lambda run: mlassess.train(customers()),
        lambda run: mlassess.train(CONFIG | {"dataset": {"path": customers(), "target": "bought"}}),
        lambda run: mlassess.train(CONFIG, data=[1, 2]),
        lambda run: mlassess.train(CONFIG, data=customers(), model="forest"),
        lambda run: mlassess.train("absent.yaml"),
        lambda run: mlassess.compare(run, run, margin=-1),
        lambda run: run.predict(customers(), jobs=-1),
        lambda run: run.predict(customers().to_dict("list")),
        lambda run: run.predict([1, 2]),
        lambda run: run.predict(None),
        lambda run: run.predict({}),
        lambda run: run.predict([]),
        lambda run: run.predict(customers().drop(columns="size")),
        lambda run: run.evaluate(customers().drop(columns="bought")),
    ],
)
def test_bad_input_raises_the_one_public_error(run, call):
    with pytest.raises(mlassess.UserError):
        call(run)
