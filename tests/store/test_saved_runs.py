"""Runs saved in each released format must open for ever. Never regenerate those folders."""

import json
import shutil
import tempfile

import pandas as pd
import pytest

import mlassess
from mlassess.config.model import MODELS
from mlassess.record import FORMAT
from tests.command import ROOT
from tests.store import save_runs

RUNS = sorted(path.parent for path in ROOT.glob("tests/saved_runs/format-*/*/run.json"))


def saved_record(folder):
    return json.loads((folder / "run.json").read_text())


def test_every_kind_of_model_is_saved_in_the_current_format():
    assert {run.name for run in RUNS if saved_record(run)["format"] == FORMAT} >= set(MODELS)


@pytest.mark.parametrize("original", RUNS, ids=lambda run: f"{run.parent.name}-{run.name}")
def test_it_opens_and_predicts_the_same(cli, original):
    assert_opens_and_predicts_the_same(cli, original)


def assert_opens_and_predicts_the_same(cli, original):
    record, beside = saved_record(original), original.parent
    run = shutil.copytree(original, cli.folder / "run")
    reported = cli.json("report", run)
    assert reported.pop("rows").items() >= record["rows"].items()
    assert reported.items() >= {k: v for k, v in record.items() if k != "rows"}.items()
    primary, estimate = next(iter(record["metrics"]["validation"].items()))
    assert f"{primary} " in cli("report", run).stdout
    assert cli.json("compare", run, run)["new"]["value"] == pytest.approx(estimate["value"])
    assert len(mlassess.load_run(run).predictions()) == record["rows"]["validation"]
    if "explanation.json" in record["files"] or original.name in ("scored", "random_forest"):
        cli("report", run, "--html", "page.html")
        assert "<img" in (cli.folder / "page.html").read_text()
    if original.name == "scored":
        return

    images = original.name == "images"
    if "backtest" in record:
        cli("forecast", run, "-o", "out.csv")
    else:
        cli("predict", run, beside / ("new-images.csv" if images else "new.csv"), "-o", "out.csv")
    predicted, expected = map(
        pd.read_csv, (cli.folder / "out.csv", beside / f"{original.name}.csv")
    )
    if images:  # which have no id, so that today's output numbers them
        assert predicted.pop("row").is_monotonic_increasing
    pd.testing.assert_frame_equal(predicted, expected, rtol=1e-9, atol=1e-12)
    if "backtest" in record:  # which has no sealed rows
        return
    tested = cli.json("test", run, *["--data", beside / "table.csv"] * (not images))
    then = record["metrics"]["test"][primary]["value"]
    assert tested["metrics"]["test"][primary]["value"] == pytest.approx(then)


def test_the_script_saves_a_sound_run_that_names_no_local_folder(cli):
    assert set(save_runs.EXPERIMENTS) >= set(MODELS)
    saved = cli.folder / "saved"
    save_runs.save_runs(saved, ["tree"], version=max(save_runs.RELEASED) + 1)
    assert saved_record(saved / "tree")["data"]["source"] == "/example/table.csv"
    local = tempfile.gettempdir().encode()
    assert not [path for path in saved.glob("*/*") if local in path.read_bytes()]
    assert_opens_and_predicts_the_same(cli, saved / "tree")


def test_the_script_refuses_a_released_format_and_a_folder_that_exists(tmp_path):
    with pytest.raises(SystemExit, match="is released"):
        save_runs.save_runs(tmp_path / "new", version=2)
    with pytest.raises(SystemExit, match="exists"):
        save_runs.save_runs(tmp_path, version=99)
    assert not list(tmp_path.iterdir())


# One hold-out, and folds. The values are those of the release that saved the runs.
@pytest.mark.parametrize(("name", "importance"), [("sgd", 0.225), ("tree", 0.182353)])
def test_a_run_of_format_1_explains_as_it_did(cli, name, importance):
    beside = ROOT / "tests/saved_runs/format-1"
    run = shutil.copytree(beside / name, cli.folder / "run")
    explained = cli.json("explain", run, "--data", beside / "table.csv")
    first = explained["importance"][0]
    assert (first["column"], first["value"]) == ("size", pytest.approx(importance, abs=1e-6))
    assert cli.json("report", run)["format"] == 1
