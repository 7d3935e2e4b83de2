"""A real scheduler and real workers on loopback. The workers run in a folder without the data."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client

from tests.processes import pausing, wait_until
from tests.tables import predictions_of, write_experiment


class Cluster:
    def __init__(self, folder, environment, stack):
        self.folder, self.environment, self.stack = folder, environment, stack
        details = folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", details)
        wait_until(lambda: details.exists() and details.read_text().strip().endswith("}"))
        self.address = json.loads(details.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def _start(self, *arguments, env=None):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *map(str, arguments), *local],
            cwd=self.folder,
            env=self.environment | (env or {}),
            stderr=subprocess.DEVNULL,
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def add_worker(self, env=None):
        before = set(self.client.nthreads())
        process = self._start("worker", self.address, "--nthreads", 1, "--no-nanny", env=env)
        wait_until(lambda: set(self.client.nthreads()) - before)
        return process

    def remove(self, worker):
        before = len(self.client.nthreads())
        worker.kill()
        wait_until(lambda: len(self.client.nthreads()) < before)


@pytest.fixture(scope="module")
def cluster(module_cli):
    with ExitStack() as stack:
        cluster = Cluster(module_cli.folder, module_cli.environment, stack)
        cluster.add_worker()
        yield cluster


def test_a_sweep_outlives_a_worker_and_equals_the_local_one(cli, cluster):
    kinds = "model.type=random_forest,scratch_forest,sgd,gradient_boosting"
    arguments = ["sweep", write_experiment(cli, "bought"), kinds, "seed=0,1"]
    environment, stuck = pausing(cli.folder / "pause", "mlassess.experiment.tasks.run_task")
    doomed = cluster.add_worker(environment)
    running = cli.fork(*arguments, "--scheduler", cluster.address, "--json")
    wait_until(lambda: stuck.exists() or not running.process.is_alive())
    assert stuck.exists(), running.result().stderr
    cluster.remove(doomed)
    swept = running.result()
    assert swept.status == 0 and not swept.stderr

    def predictions(result, folder):
        return {
            str(trial["overrides"]): predictions_of(cli, {"path": f"{folder}/{trial['id']}"})
            for trial in result["trials"]
        }

    remote = predictions(swept.json, "runs")
    local = predictions(cli.json(*arguments, "--runs-dir", "local"), "local")
    assert len(remote) == 8 and all(remote[trial].equals(local[trial]) for trial in local)


def test_folds_and_repeats_run_on_the_workers(cli, cluster):
    config = write_experiment(cli, split={"folds": 3}, repeats=2)
    tasks = cluster.client.get_task_stream
    before = len(tasks())
    remote, local = (
        cli.json("train", config, *on) for on in (["--scheduler", cluster.address], [])
    )
    names = [task["key"].split("-")[0] for task in tasks()[before:]]
    assert names == ["data"] + ["fit"] * 7
    assert predictions_of(cli, remote).equals(predictions_of(cli, local))
    assert remote["seed_noise"] == local["seed_noise"]
    cli("predict", remote["id"], "table.csv", "-o", "out.csv")


def test_a_worker_of_another_version_is_refused(cli, cluster):
    cli.write("old/sitecustomize.py", "import mlassess\nmlassess.__version__ = '0.0.1'\n")
    worker = cluster.add_worker({"PYTHONPATH": str(cli.folder / "old")})
    message = cli.refusal("train", write_experiment(cli), "--scheduler", cluster.address)
    cluster.remove(worker)
    assert "mlassess 0.0.1" in message and "same version" in message


def test_an_unreachable_scheduler(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        arguments = ["sweep", write_experiment(cli), "seed=0,1", "--scheduler", address]
        impatient = "from mlassess.tuning import cluster; cluster._CONNECT_SECONDS = 0.2"
        result = cli.fork(*arguments, first=impatient).result()
    message = result.stderr
    assert result.status == 2
    assert f"cannot reach '{address}'" in message and message.count("\n") == 1
