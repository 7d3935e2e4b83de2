"""A retrain that does not finish takes nothing from the good run."""

import signal

import pytest

import mlassess
from mlassess.store.writing import new_run
from tests.processes import start_paused
from tests.tables import customers, write_experiment

PREDICT = ["table.csv", "-o", "out.csv"]


def test_a_name_and_latest_mean_the_last_finished_model(cli):
    config = write_experiment(cli, model="sgd", name="main", split={"test": 40}, repeats=1)
    good, runs = cli.json("train", config)["id"], cli.folder / "runs"

    def assert_passed_over(state):
        for reference in ("main", "latest"):
            result = cli("predict", reference, *PREDICT, "--json")
            assert result.json["run"] == good
            assert f"{state}, so '{reference}' means run {good}" in result.stderr

    retrain = start_paused(cli, "train", config, at="mlassess.store.writing.git_state", call=1)
    assert_passed_over("is still running")
    retrain.send(signal.SIGKILL)
    retrain.result()
    assert_passed_over("was interrupted")
    with pytest.raises(ZeroDivisionError), new_run(runs, "main", "regression", {}) as failed:
        _ = 1 / 0
    assert_passed_over("failed")

    assert f"Used run {good}" in cli("predict", "main", *PREDICT).stderr
    for command in ("report main", "explain latest", "test latest"):
        assert cli.json(*command.split())["id"] == good
    assert cli.json("report", "latest")["status"] == "failed"
    assert "no results" in cli.refusal("predict", failed.folder.name, *PREDICT)
    for reference in ("main", "latest"):
        with pytest.warns(UserWarning, match=f"means run {good}"):
            assert len(mlassess.load_run(reference, runs_dir=runs).predict(customers())) == 400
