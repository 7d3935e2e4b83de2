import json
import shlex
import signal

import pytest

from mlassess.commands import sweep
from mlassess.config.grid import load_grid
from mlassess.experiment.running import Runtime
from mlassess.workflow import training
from tests.processes import start_paused
from tests.tables import customers, predictions_of, write_experiment

QUICK = {"model": "tree", "repeats": 1}


def by_overrides(result):
    return {tuple(trial["overrides"].values()): trial for trial in result["trials"]}


def test_ties_are_what_compare_cannot_tell_from_the_best(cli):
    config = write_experiment(cli, split={"test": 40})
    axes = ["model.max_depth=1,4,5", "model.n_estimators=20,60"]
    result = cli.json("sweep", config, *axes)
    trials = result["trials"]
    assert len(trials) == 6 and result["best"] == trials[0]["id"]
    assert [trial["value"] for trial in trials] == sorted(trial["value"] for trial in trials)
    for trial in trials:
        verdict = cli.json("compare", result["best"], trial["id"], status=None)["verdict"]
        assert trial["tied_with_best"] == (verdict != "worse")
    tied = [trial for trial in trials if trial["tied_with_best"]]
    assert len(tied) > 1 and all(trial["overrides"]["model.max_depth"] > 1 for trial in tied)
    assert result["recommended"] == min(tied, key=lambda trial: trial["seconds"])["id"]

    again = cli.json(*shlex.split(result["command"])[1:])
    recommended = cli.json("report", result["recommended"])
    assert predictions_of(cli, again).equals(predictions_of(cli, recommended))
    assert all("test" not in run["metrics"] and not run["test_looks"] for run in cli.json("list"))
    printed = cli("sweep", config, *axes)
    assert "optimistic" in printed.text and "(6 reused)" in printed.text
    assert max(len(line) for line in printed.stdout.splitlines() if "train" not in line) <= 80


def test_the_model_type_varies_and_parameters_go_where_they_fit(cli):
    axes = ["model.type=sgd,random_forest", "model.alpha=1e-4,1e-2"]
    result = cli.json("sweep", write_experiment(cli), *axes)
    assert set(by_overrides(result)) == {("sgd", 1e-4), ("sgd", 1e-2), ("random_forest",)}
    assert cli.json(*shlex.split(result["command"])[1:])["status"] == "finished"


def test_a_sweep_block_and_a_draw_that_grows(cli):
    block = {"model.max_depth": [1, 2, 3, 4], "model": {"min_samples_leaf": [1, 5]}, "trials": 2}
    config = write_experiment(cli, sweep=block, **QUICK)
    first, second = cli.json("sweep", config), cli.json("sweep", config, "--trials", 3)
    assert len(first["trials"]) == 2
    assert sorted(trial["reused"] for trial in second["trials"]) == [False, True, True]


def test_a_trial_never_takes_the_name_of_a_trained_run(cli):
    config = write_experiment(cli, **QUICK)
    trained = cli.json("train", config, "name=main")
    trials = by_overrides(cli.json("sweep", config, "name=main", "model.max_depth=4,1"))
    assert (trials[4,]["id"], trials[4,]["reused"]) == (trained["id"], True)
    assert [run["name"] for run in cli.json("list")] == ["main", "main:max_depth=1"]


def test_ranking_out_of_bag_needs_no_validation_rows(cli):
    config = write_experiment(cli, split={"type": "none"})
    assert "--on oob" in cli.refusal("sweep", config, "model.max_depth=1,5")
    trials = cli.json("sweep", config, "model.max_depth=1,5", "--on", "oob")["trials"]
    assert [trial["tied_with_best"] for trial in trials] == [True, False]
    for trial in trials:
        assert trial["value"] == cli.json("report", trial["id"])["metrics"]["oob"]["rmse"]["value"]


def test_trials_on_different_rows_are_ranked_apart(cli):
    config = write_experiment(cli, **QUICK)
    result = cli.json("sweep", config, "split.seed=0,1", "model.max_depth=1,5")
    assert result["best"] is None and len(result["groups"]) == 2
    assert all(trial["group"] == trial["overrides"]["split.seed"] + 1 for trial in result["trials"])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("model.max_depth=1,2,0", "model.max_depth: 0"),
        ("model.max_dept=1,2", "'max_depth'"),
        ("model.type=tree,sgd --on oob", "no row out of bag"),
        ("seed=1,2 --on test", "--on"),
        ("metrics=[mae],[rmse]", "primary metrics differ"),
        ("", "nothing to sweep"),
        (" ".join(f"model.k{n}=0,1,2,3,4,5,6,7,8,9" for n in range(12)), "10,000 trials"),
    ],
    ids=lambda text: text[:20],
)
def test_the_whole_grid_is_checked_before_any_trial(cli, arguments, expected):
    assert expected in cli.refusal("sweep", write_experiment(cli), *arguments.split())
    assert not (cli.folder / "runs").exists()


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ("dataset.drop=[bought,grade],[nonesuch]", "nonesuch"),
        ("model.criterion=poisson,squared_error", "is for counts"),
    ],
)
def test_a_failed_trial_is_reported_and_the_rest_go_on(cli, axis, expected):
    table = customers().assign(amount=lambda table: table["amount"] - 50)
    result = cli.json("sweep", write_experiment(cli, table=table), axis, status=1)
    good, bad = result["trials"]
    assert result["best"] == good["id"] and expected in bad["error"] and bad["value"] is None


def test_finished_trials_survive_a_kill_but_not_a_change(cli):
    arguments = ["sweep", write_experiment(cli, **QUICK), "model.max_depth=1,2,3,4"]

    def reused():
        trials = by_overrides(cli.json(*arguments))
        return [depth for depth in (1, 2, 3, 4) if trials[depth,]["reused"]]

    running = start_paused(cli, *arguments, at="mlassess.experiment.running.assess", call=3)
    running.send(signal.SIGKILL)
    running.result()
    assert reused() == [1, 2]

    first, second = (cli.folder / run["path"] for run in cli.json("list")[:2])
    record = json.loads((first / "run.json").read_text())
    record["versions"]["scikit-learn"] = "0.1"
    (first / "run.json").write_text(json.dumps(record))
    (second / "model.npz").unlink()
    assert reused() == [3, 4]

    write_experiment(cli, table=customers(seed=1), **QUICK)
    assert reused() == []


def test_data_is_loaded_and_prepared_once(cli, monkeypatch):
    calls = []

    def count(module, name):
        original = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: calls.append(name) or original(*given))

    count(sweep, "load_data")
    count(sweep, "make_resamples")
    count(training, "fit_features")
    grid = load_grid(write_experiment(cli), ["model.max_depth=1,2,3", "split.seed=0,1"], None, None)
    assert len(sweep.sweep(grid, Runtime(cli.folder / "runs", 1))["trials"]) == 6
    assert calls == [
        "load_data",
        "make_resamples",
        "fit_features",
        "make_resamples",
        "fit_features",
    ]
