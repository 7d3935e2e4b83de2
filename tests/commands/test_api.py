import subprocess
import sys

import mlassess
from tests.command import ROOT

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
    config = {"dataset": {"type": "digits"}, "model": {"type": "tree"}}
    run = mlassess.train(config, "model.max_depth=2", runs_dir=tmp_path)
    assert run["config"]["model"]["max_depth"] == 2


def test_the_package_runs_as_a_module():
    command = [sys.executable, "-m", "mlassess", "--version"]
    assert subprocess.check_output(command, text=True) == f"mlassess {mlassess.__version__}\n"
