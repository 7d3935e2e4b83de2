"""A run is whole or marked as not finished, whatever happens to the process or the files."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import threading

import numpy as np
import pytest

import mlassess
from mlassess.store.lookup import list_runs
from mlassess.store.writing import new_run
from tests.command import PROGRAM
from tests.processes import start_paused, wait_until
from tests.tables import customers, write_experiment

PREDICT = ["predict", "latest", "table.csv", "-o", "out.csv"]
STAGES = {
    "load": ("mlassess.commands.train.load_data", 1),
    "prepare": ("mlassess.workflow.training.fit_features", 1),
    "fit": ("mlassess.workflow.fitting.fit_single", 1),
    "assess": ("mlassess.experiment.running.assess", 1),
    "save, in the middle of a file": ("os.fsync", 4),
    "save, before the record": ("mlassess.store.writing.git_state", 1),
}


def statuses(cli):
    return [run["status"] for run in list_runs(cli.folder / "runs")[0]]


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_signal_at_each_stage(cli, stage, number, status):
    function, call = STAGES[stage]
    model = {"type": "gradient_boosting", "n_estimators": 2}
    config = write_experiment(cli, table=customers(60), model=model, repeats=1)
    running = start_paused(cli, "train", config, at=function, call=call)
    begun = stage != "load"
    assert statuses(cli) == ["running"] * begun
    running.send(number)
    result = running.result()
    assert (result.status, result.stdout) == (status, "") and "Traceback" not in result.stderr
    assert statuses(cli) == ["interrupted"] * begun
    assert ("interrupted" if begun else "no run") in cli.refusal("compare", "latest", "latest")


@pytest.mark.parametrize("model", ["random_forest", "scratch_forest", "gradient_boosting"])
def test_ctrl_c_stops_a_long_fit(cli, model):
    config = write_experiment(cli, table=customers(20_000), model=model)
    ours, theirs = os.openpty()
    arguments = ["train", config, "model.n_estimators=100000"]
    on_terminal = f"import sys; sys.stderr = open({os.ttyname(theirs)!r}, 'w')"
    running = cli.fork(*arguments, first=on_terminal, env={"TERM": "xterm"})
    screen = bytearray()
    wait_until(lambda: screen.extend(os.read(ours, 4096)) or screen.count(b"/100000") > 3)
    os.close(theirs)
    running.send(signal.SIGINT)
    screen += subprocess.run(["cat"], stdin=ours, capture_output=True, timeout=60).stdout
    assert running.result().status == 130 and b"Traceback" not in screen
    assert b"\x1b[?25h" in screen  # the cursor is back
    assert statuses(cli) == ["interrupted"]


@pytest.mark.parametrize(
    ("first", "status"), [(KeyboardInterrupt, "interrupted"), (KeyError, "failed")]
)
def test_an_error_that_follows_ctrl_c_is_no_failure(tmp_path, first, status):
    def broken_wait():
        try:
            raise first
        finally:
            threading.Lock().release()

    with pytest.raises(RuntimeError), new_run(tmp_path, "a", "regression", {}) as draft:
        broken_wait()
    assert json.loads((draft.folder / "run.json").read_text())["status"] == status


def no_file_over(size):
    """Code that makes a process's writes fail as on a full disk. It must cache no cut bytecode."""
    limit = f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    return f"import resource, sys; sys.dont_write_bytecode = True; {limit}"


@pytest.mark.parametrize(("room", "expected"), [(300, []), (3000, ["failed"])])
def test_a_disk_that_fills_up(trained, cli, room, expected):
    copy_of(trained, "sgd", cli)
    config = write_experiment(cli, model="sgd", repeats=1)
    result = cli.fork("train", config, first=no_file_over(room)).result()
    assert result.status == 2 and "free space" in result.stderr and result.stderr.count("\n") == 1
    assert statuses(cli) == ["finished", *expected]
    assert not list(cli.folder.glob("runs/*/.*.partial"))


def test_a_full_disk_keeps_the_earlier_predictions(trained, cli):
    copy_of(trained, "sgd", cli)
    earlier = cli.write("out.csv", "id,amount\n1,0.123456789012\n")
    result = cli.fork(*PREDICT, "--force", first=no_file_over(3000)).result()
    assert "out.csv: File too large" in result.stderr and result.status == 2
    assert earlier.read_text() == "id,amount\n1,0.123456789012\n"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_report_that_cannot_be_written_is_no_success(cli):
    config = write_experiment(cli, model="sgd", repeats=1)
    result = cli.fork(
        "train", config, first="import sys; sys.stdout = open('/dev/full', 'w')"
    ).result()
    assert "No space" in result.stderr and result.status == 2
    assert statuses(cli) == ["finished"]


def test_a_read_only_folder(cli):
    config = write_experiment(cli, model="sgd", repeats=1, split={"test": 40})
    cli("train", config)
    # Root writes anywhere, unless it gives that power up.
    bound = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)

    def run(*arguments):
        command = [*bound, PROGRAM, *arguments]
        options = {"capture_output": True, "text": True}
        return subprocess.run(command, cwd=cli.folder, env=cli.environment, **options)

    subprocess.run(["chmod", "-R", "a-w", cli.folder / "runs"], check=True)
    refused = run("train", config)
    assert refused.returncode == 2 and "--runs-dir" in refused.stderr
    unseen = run("test", "latest")  # a look that cannot be counted is not given
    assert (unseen.returncode, unseen.stdout) == (2, "") and "permissions" in unseen.stderr
    assert run("compare", "latest", "latest").returncode == 0
    subprocess.run(["chmod", "-R", "u+w", cli.folder / "runs"], check=True)


@pytest.mark.parametrize(("bound", "status"), [(1000, 0), (0, 1)])
def test_a_closed_pipe_keeps_the_run_and_the_exit_status(cli, bound, status):
    config = write_experiment(cli, model="sgd", repeats=1, gates=[{"metric": "rmse", "max": bound}])
    closed = "import os, sys; r, w = os.pipe(); os.close(r); sys.stdout = open(w, 'w')"
    result = cli.fork("train", config, first=closed).result()
    assert result.stderr.startswith("Saved") and result.status == status
    assert statuses(cli) == ["finished"]


def test_a_closed_pipe_raises_nothing_as_python_shuts_down(trained):
    process = trained.start("report", "latest")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_eight_trainings_at_once(cli):
    config = write_experiment(cli, table=customers(60), model="tree", repeats=1)
    started = [cli.fork("train", config, f"seed={seed}", "--json") for seed in range(8)]
    ids = [running.result().json["id"] for running in started]
    runs = {run["id"]: run for run in cli.json("list")}
    assert [runs[one]["config"]["seed"] for one in ids] == list(range(8))
    assert statuses(cli) == ["finished"] * 8


@pytest.fixture(scope="module")
def trained(module_cli):
    for model in ("random_forest", "sgd", "gradient_boosting"):
        module_cli("train", write_experiment(module_cli, model=model, name=model, repeats=1))
    return module_cli


def copy_of(trained, name, cli):
    shutil.copy(trained.folder / "table.csv", cli.folder)
    path = mlassess.load_run(name, runs_dir=trained.folder / "runs").path
    return shutil.copytree(path, cli.folder / "runs" / path.name)


def edited(**fields):
    return lambda text: json.dumps(json.loads(text) | fields)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda text: text[:200], "cannot read"),
        (lambda text: "[]", "damaged"),
        (lambda text: "[" * 100_000, "cannot read"),
        (edited(metrics={"validation": {"rmse": {"value": "good"}}}), "metrics"),
        (edited(metrics={}), "metrics"),
        (edited(rows=None), "rows"),
        (edited(format=99), "Upgrade"),
    ],
)
def test_one_damaged_record_breaks_nothing_else(trained, cli, change, expected):
    copy_of(trained, "random_forest", cli)
    record = copy_of(trained, "sgd", cli) / "run.json"
    record.write_text(change(record.read_text()))
    listed = cli("list", "--json")
    assert [run["name"] for run in listed.json] == ["random_forest"] and expected in listed.stderr
    for reference in (record.parent, "latest"):  # never quietly the run before it
        assert expected in cli.refusal("report", reference)
    cli("report", "random_forest")


def forge(folder, name):
    """Make an edited file's checksum fit, as someone who edits a run on purpose would."""
    record = json.loads((folder / "run.json").read_text())
    record["files"][name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    (folder / "run.json").write_text(json.dumps(record))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("random_forest", "model.npz"),
        ("random_forest", "predictor.json"),
        ("sgd", "model.npz"),
        ("gradient_boosting", "model.txt"),
    ],
)
def test_a_model_file_that_is_cut_short(trained, cli, model, name):
    folder = copy_of(trained, model, cli)
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: len(content) // 2])
    assert "checksum" in cli.refusal(*PREDICT)
    forge(folder, name)
    assert f"{name}: this file is damaged" in cli.refusal(*PREDICT)


@pytest.mark.parametrize("model", ["random_forest", "sgd"])
def test_every_array_of_a_model_is_checked(trained, cli, model):
    folder = copy_of(trained, model, cli)
    arrays, rows = dict(np.load(folder / "model.npz")), customers(5)
    for name, array in arrays.items():
        for wrong in (array.ravel()[:0], array.astype(object)):
            np.savez(folder / "model.npz", **arrays | {name: wrong})
            forge(folder, "model.npz")
            if array.size or wrong.dtype != array.dtype:
                with pytest.raises(mlassess.UserError, match="damaged"):
                    mlassess.load_run(folder).predict(rows)


@pytest.mark.parametrize("field", ["split_feature", "left_child", "right_child", "num_leaves"])
def test_an_index_out_of_range_never_reaches_lightgbm(trained, cli, field):
    model = copy_of(trained, "gradient_boosting", cli) / "model.txt"
    text = model.read_text().replace(f"\n{field}=-", f"\n{field}=", 1)
    model.write_text(text.replace(f"\n{field}=", f"\n{field}=9999", 1))
    forge(model.parent, "model.txt")
    assert "out of range" in cli.refusal(*PREDICT)


def test_a_model_of_another_run_does_not_fit(trained, cli):
    folder = copy_of(trained, "random_forest", cli)
    other = cli.json("train", write_experiment(cli, "grade", repeats=1), "--runs-dir", "other")
    shutil.copy(cli.folder / other["path"] / "model.npz", folder)
    forge(folder, "model.npz")
    assert "does not fit" in cli.refusal(*PREDICT)


def test_no_output_replaces_data_a_config_or_a_run(trained):
    cli, run = trained, trained.json("report", "latest")["path"]
    before = {path: path.read_bytes() for path in cli.folder.rglob("*") if path.is_file()}
    for command in (
        "report latest --html table.csv",
        "train config.yaml --junit config.yaml",
        f"compare latest latest --html {run}/run.json",
        f"predict latest table.csv -o {run}/predictions.parquet",
    ):
        assert "overwrite" in cli.refusal(*command.split())
    assert before == {path: path.read_bytes() for path in cli.folder.rglob("*") if path.is_file()}
