import pandas as pd
import pytest

from tests.experiment.runs import train_here
from tests.tables import customers, predictions_of, write_experiment

SPLIT = {"type": "time", "column": "day", "validation": "2024-03-01", "test": "2024-03-20"}


def predicted(cli, run):
    cli("predict", run["id"], "table.csv", "-o", "out.parquet")
    return pd.read_parquet(cli.folder / "out.parquet")["amount"]


@pytest.mark.slow
def test_the_scores_are_the_validated_models_and_the_saved_one_learnt_from_more(cli):
    config = write_experiment(cli, model="tree", repeats=1, split=SPLIT)
    plain, refitted = (train_here(cli, config, f"refit={on}") for on in ("false", "true"))
    by_hand = train_here(cli, config, "split.type=none")
    assert refitted["metrics"] == plain["metrics"]
    rows = plain["rows"]
    assert rows["fitted"] == rows["train"]
    assert refitted["rows"]["fitted"] == rows["train"] + rows["validation"] == 400 - rows["test"]
    assert predicted(cli, refitted).equals(predicted(cli, by_hand))
    assert not predicted(cli, refitted).equals(predicted(cli, plain))
    assert "refitted with the validation rows" in cli("report", refitted["id"]).text

    tested = predictions_of(cli, cli.json("test", refitted["id"]), "predictions-test.parquet")
    assert tested["prediction"].tolist() == predicted(cli, by_hand)[tested["row"]].tolist()
    explained = [cli.json("explain", run["id"])["importance"] for run in (plain, refitted)]
    assert explained[0] == explained[1]


def test_no_sealed_row_reaches_the_refit(cli):
    table, models = customers(), []
    for _ in range(2):
        config = write_experiment(
            cli, table=table, model="tree", repeats=1, split=SPLIT, refit=True
        )
        models.append(train_here(cli, config)["files"]["model.npz"])
        table.loc[table["day"] >= "2024-03-20", "amount"] += 100
    assert models[0] == models[1]


def test_a_sweeps_trials_skip_the_refit(cli):
    cli(
        "sweep", write_experiment(cli, model="tree", repeats=1, split=SPLIT, refit=True), "seed=0,1"
    )
    assert [run["rows"]["fitted"] == run["rows"]["train"] for run in cli.json("list")] == [True] * 2
