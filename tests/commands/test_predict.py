import numpy as np
import pandas as pd
import pytest

import mlassess
from mlassess.commands import predict
from mlassess.config.dataset import Reading
from mlassess.datasets import new_rows
from tests.tables import customers, write_experiment


def read(cli, name="p.csv"):
    return pd.read_csv(cli.folder / name, dtype={"id": str})


def test_rows_keep_their_order_and_ids_whatever_the_columns(cli):
    cli("train", write_experiment(cli, "bought"))
    cli("predict", "latest", "table.csv", "-o", "p.csv")
    plain = read(cli)
    assert list(plain) == ["id", "bought", "probability_No", "probability_Yes"]
    assert plain["id"][7] == "0007"
    assert set(plain["bought"]) == {"Yes", "No"}

    other = customers().drop(columns="bought").iloc[::-1, ::-1].rename(columns=str.upper)
    other.assign(extra="x").to_csv(cli.folder / "new.csv", index=False, sep=";", decimal=",")
    (cli.folder / "table.csv").unlink()
    cli("predict", "latest", "new.csv", "-o", "p.csv", "--no-probabilities")
    assert read(cli).equals(plain[::-1].reset_index(drop=True)[["id", "bought"]])


def test_unseen_categories_and_new_gaps_are_counted(cli):
    cli("train", write_experiment(cli, dataset={"log_target": True}))
    new = customers(20)
    new.loc[:2, "kind"], new.loc[:4, "size"] = "never seen", np.nan
    new.to_csv(cli.folder / "new.csv", index=False)
    warnings = cli("predict", "latest", "new.csv", "-o", "p.csv", "--spread").stderr
    assert "'kind' 3" in warnings and "'size' 5" in warnings
    assert read(cli)["amount"].between(15, 100).all()
    assert read(cli)["spread"].between(0.01, 30).all()


def test_a_refusal_loses_nothing(cli):
    cli("train", write_experiment(cli, model="tree"))
    kept = cli.write("p.csv", "earlier work")
    customers().drop(columns="size").to_csv(cli.folder / "new.csv", index=False)
    assert "'size'" in cli.refusal("predict", "latest", "new.csv", "-o", "p.csv")
    assert "single model" in cli.refusal(
        "predict", "latest", "table.csv", "-o", "p.csv", "--spread"
    )
    assert "overwrite" in cli.refusal("predict", "latest", "table.csv", "-o", "table.csv")
    assert "no/p.csv" in cli.refusal("predict", "latest", "table.csv", "-o", "no/p.csv")
    assert kept.read_text() == "earlier work"
    assert not list(cli.folder.glob(".*"))


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_batches_give_the_same_file(cli, monkeypatch, name):
    run = mlassess.train(write_experiment(cli, "grade"), runs_dir=cli.folder / "runs")
    customers(60_000).to_csv(cli.folder / "large.csv", index=False)
    cli("predict", "latest", "large.csv", "-o", "whole.csv")
    monkeypatch.setattr(new_rows, "BATCH_CELLS", 1000)
    predict.predict(
        run, predict.Request(cli.folder / "large.csv", cli.folder / name, Reading(), True, False), 1
    )
    batched = read(cli) if name == "p.csv" else pd.read_parquet(cli.folder / name)
    pd.testing.assert_frame_equal(batched, read(cli, "whole.csv"), check_dtype=False)


@pytest.mark.parametrize("spelling", [("t", "f"), (1, 0)])
def test_true_and_false_as_databases_export_them(cli, spelling):
    table = customers().assign(kind=lambda table: table["kind"] == "b")
    cli("train", write_experiment(cli, table=table, model="sgd"))
    cli("predict", "latest", "table.csv", "-o", "p.csv")
    expected = read(cli)
    table.assign(kind=np.where(table["kind"], *spelling)).to_csv(cli.folder / "new.csv")
    assert not cli.json("predict", "latest", "new.csv", "-o", "p.csv")["warnings"]
    assert read(cli).equals(expected)


@pytest.mark.parametrize(
    ("trained", "given", "refused"),
    [
        (None, "UTC", False),
        ("Asia/Tokyo", "UTC", False),
        (None, "America/New_York", True),
        ("Asia/Tokyo", None, True),
    ],
)
def test_local_times_do_not_mix_with_zoned_ones(cli, trained, given, refused):
    def in_zone(zone):
        return customers().assign(day=lambda table: table["day"].dt.tz_localize(zone))

    cli("train", write_experiment(cli, table=in_zone(trained), model="sgd"))
    in_zone(given).to_csv(cli.folder / "new.csv")
    in_zone(given).to_parquet(cli.folder / "new.parquet")
    for name in ("new.csv", "new.parquet"):
        result = cli("predict", "latest", name, "-o", "p.csv", status=2 * refused)
        assert ("time zone" in result.stderr) == refused
