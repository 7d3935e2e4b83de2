"""`promote` and `prune`, on copies of one small run."""

import json
import shutil
import signal

import pytest

import mlassess
from tests.processes import start_paused
from tests.tables import customers, write_experiment


@pytest.fixture(scope="module")
def original(module_cli):
    config = write_experiment(module_cli, model="tree", name="shop", split={"test": 40}, repeats=1)
    return module_cli.folder / module_cli.json("train", config)["path"]


@pytest.fixture
def add(cli, original):
    """Adds a later run to the folder, with these fields changed, and gives its id."""
    for name in ("table.csv", "config.yaml"):
        shutil.copy(original.parents[1] / name, cli.folder)
    ids = []

    def add(gates=(), passed=True, **fields):
        day = len(ids) + 1
        ids.append(f"202001{day:02}-000000-abcd")
        record = shutil.copytree(original, cli.folder / "runs" / ids[-1]) / "run.json"
        saved = json.loads(record.read_text())
        saved["config"]["gates"] = list(gates)
        saved["gates"] = [{"passed": passed, "rule": "rmse at most 1", "message": ""}]
        created = f"2020-01-{day:02}T00:00:00+00:00"
        record.write_text(json.dumps(saved | {"id": ids[-1], "created": created, **fields}))
        return ids[-1]

    return add


def meaning(cli, name):
    return mlassess.load_run(name, runs_dir=cli.folder / "runs").id


def folders(cli):
    return {path.parent.name for path in cli.folder.glob("runs/*/run.json")}


def test_training_never_moves_a_promoted_name(cli, add):
    first = add()
    assert cli.json("promote", "shop", "shop")["run"] == first
    trained = cli("train", "config.yaml", "--json")
    assert f"still means run {first}" in trained.stderr
    assert cli.json("predict", "shop", "table.csv", "-o", "out.csv")["run"] == first
    assert cli.json("compare", "shop", "latest")["base"]["id"] == first
    assert [run.get("promoted") for run in cli.json("list")] == [["shop"], None]
    assert f"shop is run {first}" in cli("list").text
    header, promoted, other = cli("list", "--csv").stdout.splitlines()
    assert header.endswith(",promoted") and promoted.endswith(",shop") and other.endswith(",")

    assert cli.json("promote", "--undo", "shop")["run"] is None
    assert meaning(cli, "shop") == trained.json["id"]
    assert "undone already" in cli.refusal("promote", "--undo", "shop")


def test_undo_walks_back_and_the_history_stays(cli, add):
    first, second, third = add(), add(), add()
    for run in (first, second, second, third):
        cli("promote", run, "live")
    for expected in (second, first):
        assert cli.json("promote", "--undo", "live")["run"] == meaning(cli, "live") == expected
    steps = cli.json("promote", "--history", "live")["history"]
    assert [step["run"] for step in steps] == [first, second, third, third, second]
    assert [step["action"] for step in steps] == ["promote"] * 3 + ["undo"] * 2


def test_what_is_refused_changes_nothing(cli, add, original):
    good, broken, failed = add(), add(), add(passed=False)
    next((cli.folder / "runs" / broken).glob("model*")).write_text("")
    evaluation = add(name="march", evaluates=good, passed=False)
    cli("promote", good, "live")
    for arguments, words in [
        ([failed, "live"], "failed its gates: rmse at most 1"),
        (["shop", "live"], f"{failed} failed its gates"),
        ([evaluation, "live"], f"{evaluation} failed its gates"),
        ([broken, "live"], "damaged"),
        ([original, "live"], "Copy it there"),
        ([good, "latest"], "cannot be a promoted name"),
        ([good, "../live"], "cannot be a promoted name"),
        ([good, failed], "cannot be a promoted name"),
        ([good], "RUN NAME"),
        (["--undo", "lvie"], "Did you mean"),
    ]:
        assert words in cli.refusal("promote", *arguments)
    assert len(cli.json("promote", "--history", "live")["history"]) == 1


def test_a_promoted_name_never_falls_back_on_another_run(cli, add):
    promoted, other = add(), add()
    cli("promote", promoted, "shop")
    shutil.rmtree(cli.folder / "runs" / promoted)
    assert "is gone" in cli.refusal("report", "shop")
    cli.write("runs/.promotions.json", "{")
    assert "damaged" in cli.refusal("report", "shop")
    assert "damaged" in cli.refusal("prune", "--keep", 0, "--yes")
    assert meaning(cli, other) == other


def test_promotions_at_once_are_all_kept_and_a_killed_one_leaves_no_trace(cli, add):
    first, *others = (add() for _ in range(7))
    cli("promote", first, "live")
    halted = start_paused(cli, "promote", others[0], "live", at="os.fsync", call=1)
    racing = [cli.fork("promote", run, "live") for run in others[1:]]
    assert meaning(cli, "live") == first
    halted.send(signal.SIGKILL)
    halted.result()
    while any(one.process.is_alive() for one in racing):
        assert meaning(cli, "live") in (first, *others[1:])
    assert [one.result().status for one in racing] == [0] * 5
    steps = cli.json("promote", "--history", "live")["history"]
    assert sorted(step["run"] for step in steps) == [first, *others[1:]]


def test_prune_deletes_only_what_nothing_needs(cli, add):
    undone, earlier, promoted, model, deep = (add() for _ in range(5))
    baseline = add(gates=[{"metric": "rmse", "not_worse_than": deep}])
    renamed, old, old_failure = add(), add(), add(passed=False)
    newest = add(gates=[{"metric": "rmse", "not_worse_than": baseline}])
    failure, evaluation = add(passed=False), add(name="march", evaluates=model)
    (cli.folder / "runs" / renamed).rename(cli.folder / "runs/mine")
    cli.write("runs/damaged/run.json", "{")
    for run in (earlier, promoted, undone):
        cli("promote", run, "live")
    cli("promote", "--undo", "live")
    before = folders(cli)

    assert cli.json("prune")["runs"] == [undone, old, old_failure]
    assert "--yes deletes 3 runs" in cli("prune").text
    assert not cli.json("prune", "--older-than", 36_500, "--yes")["runs"]
    assert folders(cli) == before
    assert {newest, failure, evaluation} < cli.json("prune", "--yes")["kept"].keys()
    assert before - folders(cli) == {undone, old, old_failure}
    cli("prune", "--keep", 0, "--yes")
    assert folders(cli) == {earlier, promoted, "mine", "damaged"}
    assert cli.json("promote", "--undo", "live")["run"] == earlier
    run = mlassess.load_run("live", runs_dir=cli.folder / "runs")
    assert len(run.predict(customers())) == 400


def test_prune_spares_a_running_run_and_the_count_of_looks(cli, add):
    add(test_looks=2)
    running = start_paused(
        cli, "train", "config.yaml", at="mlassess.store.writing.git_state", call=1
    )
    assert list(cli.json("prune", "--keep", 0, "--yes")["kept"].values()) == ["running"]
    running.send(signal.SIGKILL)
    running.result()
    cli("prune", "--keep", 0, "--yes")
    assert not folders(cli)
    assert cli.json("train", "config.yaml")["test_looks"] == 2
