import shutil

import numpy as np
import pandas as pd
import pytest

from tests.experiment.runs import train_here
from tests.tables import codes, customers, predictions_of, write_experiment


def test_only_test_scores_them_and_looks_add_up_across_runs(cli):
    config = write_experiment(cli, "bought", split={"test": 0.2})
    first = train_here(cli, config)
    assert "test" not in first["metrics"]
    assert (first["rows"]["test"], first["test_looks"]) == (80, 0)
    shown = {
        i
        for p in (cli.folder / first["path"]).glob("predictions*")
        for i in predictions_of(cli, first, p.name)["id"]
    }

    tested = cli.json("test", first["id"])
    rows = predictions_of(cli, tested, "predictions-test.parquet")
    score = tested["metrics"]["test"]["accuracy"]
    assert (
        score["low"]
        < score["value"]
        == (rows["truth"] == rows["prediction"]).mean()
        < score["high"]
    )
    assert not shown & set(rows["id"])
    assert tested["test_looks"] == 1
    assert "test-reused" not in codes(tested)

    assert train_here(cli, config, "seed=1")["test_looks"] == 1
    assert "test-reused" in codes(cli.json("test", "latest"))
    assert "(2 looks)" in cli("report", first["id"]).text
    assert train_here(cli, config, "split.test=0.1")["test_looks"] == 2  # they overlap
    assert "test" not in cli.json("report", first["id"], "--threshold", 0.3)["metrics"]


def test_looks_outlast_a_change_to_the_training_rows(cli):
    split, table = {"type": "time", "column": "day", "test": "2024-03-20"}, customers()
    train_here(cli, write_experiment(cli, table=table, split=split))
    cli("test", "latest")
    cleaned = table[table["day"] > "2024-01-05"][::-1]
    assert train_here(cli, write_experiment(cli, table=cleaned, split=split))["test_looks"] == 1
    assert cli.json("test", "latest")["test_looks"] == 2


def test_looks_at_once_are_all_counted(cli):
    run = train_here(cli, write_experiment(cli, model="sgd", split={"test": 0.2}))
    started = [cli.fork("test", run["id"]) for _ in range(4)]
    assert [running.result().status for running in started] == [0] * 4
    assert cli.json("report", run["id"])["test_looks"] == 4


def test_changed_data_is_refused_and_costs_no_look(cli):
    train_here(cli, write_experiment(cli, split={"test": 0.2}))
    shutil.copy(cli.folder / "table.csv", cli.folder / "original.csv")
    customers(seed=1).to_csv(cli.folder / "table.csv", index=False)
    assert "has changed" in cli.refusal("test", "latest")
    assert cli.json("test", "latest", "--data", "original.csv")["test_looks"] == 1


def test_a_run_without_sealed_rows_says_so(cli):
    train_here(cli, write_experiment(cli))
    assert "split.test" in cli.refusal("test", "latest")


def test_reproduce_names_what_changed(cli):
    run = train_here(cli, write_experiment(cli, "grade", split={"folds": 2}))

    def changes(status):
        return [one["kind"] for one in cli.json("reproduce", "latest", status=status)["changes"]]

    assert changes(status=0) == []
    table = customers()
    table.assign(size=table["age"] - table["size"]).to_csv(cli.folder / "table.csv", index=False)
    assert changes(status=1) == ["data"]
    table.to_csv(cli.folder / "table.csv", index=False)
    path = cli.folder / run["path"] / "config.yaml"
    path.write_text(path.read_text().replace("\nseed: 0", "\nseed: 4"))
    assert changes(status=1) == ["config"]
    assert len(cli.json("list")) == 1


def test_reproduce_names_a_library_that_changed(cli):
    run = train_here(cli, write_experiment(cli))
    path = cli.folder / run["path"] / "run.json"
    path.write_text(
        path.read_text().replace(f'"numpy": "{run["versions"]["numpy"]}"', '"numpy": "0.9"')
    )
    assert "library changed numpy was 0.9" in cli("reproduce", "latest").text


def test_rows_that_another_run_validates_on_or_scores_are_looked_at(cli):
    split = {"type": "time", "column": "day", "test": "2024-03-20"}
    sealing = train_here(cli, write_experiment(cli, model="tree", split=split))

    def looks():
        return cli.json("report", sealing["id"])["test_looks"]

    train_here(cli, "config.yaml", "seed=1")
    assert looks() == 0
    assert "counts as a look" in cli("train", "config.yaml", "split.test=null").text
    assert looks() == 1
    customers().assign(guess=50).to_csv(cli.folder / "other.csv", index=False)
    cli("score", "other.csv", "--truth", "amount", "--prediction", "guess", "--id", "id")
    assert looks() == 2
    unrelated = write_experiment(cli, table=customers(seed=5), model="tree", split={"folds": 2})
    train_here(cli, unrelated)  # the same ids, of other rows
    assert looks() == 2


STABLE = {"stable": True, "test": 0.2}


@pytest.mark.parametrize("ids", [None, np.arange(400.0), pd.date_range("2020", periods=400)])
def test_a_table_saved_as_parquet_keeps_its_sides(cli, ids):
    table = customers().drop(columns="id").assign(size=lambda rows: rows["size"] * np.pi)
    table = table if ids is None else table.assign(id=ids)
    config = write_experiment(cli, table=table, split=STABLE)
    first = train_here(cli, config)
    table.assign(size=np.nextafter(table["size"], 9)).to_parquet(cli.folder / "t.parquet")
    second = train_here(cli, config, f"dataset.path={cli.folder / 't.parquet'}")
    assert second["fingerprints"]["test"] == first["fingerprints"]["test"]
    assert not any("sealed" in warning for warning in second["warnings"])
    assert cli.json("compare", first["id"], second["id"])["rows"] == first["rows"]["validation"]


def test_learning_from_rows_that_another_run_sealed_is_announced(cli):
    config = write_experiment(cli, table=customers().assign(id=np.arange(400.0)), split=STABLE)
    sealing = train_here(cli, config, "split.hash_as_written=true")
    sealed = predictions_of(cli, cli.json("test", sealing["id"]), "predictions-test.parquet")
    later = train_here(cli, config)
    learnt = predictions_of(cli, later, "predictions-train.parquet")["row"].isin(sealed["row"])
    [warning] = [one for one in later["warnings"] if "learns from" in one]
    assert f"{learnt.sum()} rows that run {sealing['id']} sealed" in warning
    assert "split.hash_as_written" in warning
