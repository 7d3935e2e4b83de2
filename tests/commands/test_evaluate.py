import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.command import ROOT
from tests.experiment.runs import train_here
from tests.tables import codes, customers, predictions_of, write_experiment


def later_rows(rows=300, seed=1):
    return customers(rows, seed).assign(id=[f"n{number}" for number in range(rows)])


def save(cli, table, name="new.csv"):
    table.to_csv(cli.folder / name, index=False)
    return name


def train(cli, target="amount", *overrides, **sections):
    sections = {
        "model": "tree",
        "split": {"type": "random"},
        "refit": True,
        "repeats": 1,
    } | sections
    return train_here(cli, write_experiment(cli, target, **sections), *overrides)


@pytest.fixture(scope="module")
def usual_run(module_cli):
    train(module_cli, gates=[{"metric": "rmse", "max": 9}])
    return module_cli.folder


@pytest.fixture
def trained(cli, usual_run):
    """The command, in a folder with a run named `config` that predicts `amount`."""
    shutil.copytree(usual_run, cli.folder, dirs_exist_ok=True)


def test_the_scores_are_scikit_learns_on_what_predict_writes(cli):
    names = ["f1", "roc_auc", "log_loss", "accuracy"]
    trained = train(cli, "bought", threshold=0.3, metrics=names)
    (cli.folder / "table.csv").unlink()
    new = later_rows()
    run = cli.json("evaluate", "config", save(cli, new))
    cli("predict", "latest", "new.csv", "-o", "out.csv")
    out, truth = pd.read_csv(cli.folder / "out.csv"), new["bought"] == "Yes"
    called, probability = out["bought"] == "Yes", out["probability_Yes"]
    assert {
        name: one["value"] for name, one in run["metrics"]["validation"].items()
    } == pytest.approx(
        {
            "f1": metrics.f1_score(truth, called),
            "roc_auc": metrics.roc_auc_score(truth, probability),
            "log_loss": metrics.log_loss(truth, probability),
            "accuracy": metrics.accuracy_score(truth, called),
        }
    )
    share = (customers()["bought"] == "Yes").mean()
    guessed = metrics.log_loss(truth, np.full(len(new), share))
    assert run["metrics"]["baseline"]["log_loss"]["value"] == pytest.approx(guessed)
    assert (run["evaluates"], run["run"]) == (trained["id"], trained["id"])
    assert run["threshold"]["value"] == 0.3
    assert cli.json("report", "config")["id"] == trained["id"]
    assert len(cli.json("report", "latest", "--by", "kind")["by"]["slices"]) == 3


@pytest.mark.parametrize("ids", ["kept", "none", "numbered again"])
def test_a_grown_table_is_scored_on_its_new_rows_alone(cli, ids):
    old, new = customers(), later_rows()
    grown = pd.concat([new, old]).sample(frac=1, random_state=0)
    if ids == "none":
        old, new, grown = (table.drop(columns="id") for table in (old, new, grown))
    elif ids == "numbered again":
        new, grown = (
            table.assign(id=[f"{n:04}" for n in range(len(table))]) for table in (new, grown)
        )
    else:
        grown.loc[grown["id"] == "0007", "amount"] += 1  # corrected since
    train(cli, table=old)
    alone = cli.json("evaluate", "config", save(cli, new))
    whole = cli.json("evaluate", "config", save(cli, grown[grown.columns[::-1]]))
    assert (whole["rows"]["validation"], whole["rows"]["learnt"]) == (300, 400)
    assert "learnt" not in alone["rows"]
    values = [run["metrics"]["validation"]["rmse"]["value"] for run in (alone, whole)]
    assert values[0] == pytest.approx(values[1])
    assert "learnt from all" in cli.refusal("evaluate", "config", "table.csv")


def test_a_learnt_row_is_known_after_its_target_has_changed(cli):
    old, new = (table.drop(columns="id") for table in (customers(), later_rows()))
    train(cli, table=old)
    grown = pd.concat([old.assign(amount=old["amount"] + old.index % 2), new])
    run = cli.json("evaluate", "config", save(cli, grown))
    assert (run["rows"]["validation"], run["rows"]["learnt"]) == (300, 400)


def test_learnt_rows_are_known_after_they_are_saved_with_fewer_digits(cli):
    old, new = (table.drop(columns="id") for table in (customers(), later_rows()))
    old = old.assign(size=old["size"] * np.pi, amount=old["amount"] / 3)
    train(cli, table=old)
    run = cli.json("evaluate", "config", save(cli, pd.concat([old, new]).round({"size": 5})))
    assert (run["rows"]["validation"], run["rows"]["learnt"]) == (300, 400)


@pytest.mark.parametrize(
    ("split", "units"),
    [({"type": "time", "column": "day"}, "blocks of time"), ({"group": "shop"}, "groups")],
)
def test_thinned_out_rows_are_not_new_and_intervals_follow_the_split(cli, split, units):
    split = {"type": "random", **split}
    trained = train(cli, "amount", "dataset.sample=200", split=split, refit=False)
    run = cli.json("evaluate", "config", "table.csv")
    assert run["metrics"]["validation"]["rmse"]["value"] == pytest.approx(
        trained["metrics"]["validation"]["rmse"]["value"]
    )
    assert not any("older" in warning for warning in run["warnings"])
    assert units in run["intervals"]["validation"]


def test_rows_from_the_learnt_period_get_a_note(cli):
    train(cli, split={"type": "time", "column": "day"})
    new = later_rows()
    older = (new["day"] < customers()["day"].max()).sum()
    run = cli.json("evaluate", "config", save(cli, new))
    assert f"{older} of these rows are older" in " ".join(run["warnings"])


def test_the_places_of_a_new_files_rows_are_no_times(cli):
    train(cli, split={"type": "time", "file_order": True})
    run = cli.json("evaluate", "config", save(cli, later_rows()))
    assert (run["split"], run["warnings"]) == ("new rows of new.csv", [])
    assert "blocks of time" in run["intervals"]["validation"]


@pytest.mark.parametrize("key", [{"group": "shop"}, {"together": ["shop"]}, {"id_parts": [1]}])
def test_rows_of_learnt_groups_get_a_note(cli, key):
    def visits(seed):
        shops = pd.Series([f"s{20 * seed + row // 10}" for row in range(300)])
        return customers(300, seed).assign(shop=shops, id=shops + shops.index.map("-{}".format))

    train(cli, table=visits(0), split={"type": "random", **key})
    [note] = cli.json("evaluate", "config", save(cli, visits(1)))["warnings"]
    assert note.startswith("100 of these rows have a") and "easier" in note
    assert note in cli.json("compare", "config", "config", "--on", "new.csv")["notes"]
    if "id_parts" in key:
        run = cli.json("evaluate", "config", save(cli, visits(1).drop(columns="id")))
        assert "too narrow" in run["warnings"][0]


def test_rows_that_are_equal_by_chance_are_not_taken_for_learnt_ones(cli):
    old, new = (customers(rows, rows)[["kind", "bought"]] for rows in (400, 150))
    train(cli, "bought", table=old)
    assert cli.json("evaluate", "config", save(cli, new))["rows"]["validation"] == 150
    grown = cli.json("evaluate", "config", save(cli, pd.concat([old, new])))
    assert grown["rows"]["validation"] == 150


def test_a_model_that_has_got_worse_is_named_with_the_drift_and_fails_its_gate(cli, trained):
    steady = cli.json("evaluate", "config", save(cli, later_rows()))
    assert steady["change"]["rmse"]["verdict"] != "worse" and "drift" not in codes(steady)
    new = later_rows()
    shifted = save(cli, new.assign(size=new["size"] + 2))
    run = cli.json("evaluate", "config", shifted, "--junit", "j.xml", status=1)
    change = run["change"]["rmse"]
    now = run["metrics"]["validation"]["rmse"]["value"]
    assert change["difference"]["value"] == pytest.approx(now - change["validated"]["value"])
    assert change["verdict"] == "worse" and change["difference"]["low"] > 0
    assert [one["columns"] for one in run["findings"] if one["code"] == "drift"] == [["size"]]
    assert "<failure" in (cli.folder / "j.xml").read_text()
    assert "Has the model got worse? Yes" in cli("report", "latest").text


def test_a_target_that_looks_like_a_missing_value_can_be_settled_either_way(cli, trained):
    new = later_rows()
    new.loc[:2, "amount"] = 999
    assert "dataset.ignore_units" in cli.refusal("evaluate", "config", save(cli, new))
    for setting, rows in ("dataset.ignore_units=[amount]", 300), ("dataset.na_values=[999]", 297):
        run = cli.json("evaluate", "config", "new.csv", setting, status=int(rows == 300))
        assert run["rows"]["validation"] == rows


def test_odd_rows_get_a_clear_outcome(cli):
    train(cli, "grade")
    new = later_rows()
    new.loc[:4, "grade"], new.loc[5:7, "grade"] = None, "super"
    run = cli.json("evaluate", "config", save(cli, new))
    assert (run["rows"]["without_target"], run["rows"]["validation"]) == (5, 295)
    assert "'super', so its 3 rows count as errors" in " ".join(run["warnings"])
    for column in ("size", "grade"):
        assert repr(column) in cli.refusal(
            "evaluate", "config", save(cli, new.drop(columns=column))
        )
    train(cli, "bought")
    new.loc[9, "bought"] = "Maybe"
    assert "row 11, column 'bought': 'Maybe'" in cli.refusal("evaluate", "config", save(cli, new))


def test_sealed_rows_count_as_a_look(cli):
    sealing = train(cli, split={"type": "random", "test": 0.2})
    cli("evaluate", "config", save(cli, later_rows()))
    assert cli.json("report", sealing["id"])["test_looks"] == 0
    for looks, dropped in enumerate([[], ["id", "grade"]], 1):
        run = cli.json("evaluate", "config", save(cli, customers().drop(columns=dropped)))
        assert run["rows"]["validation"] == 80
        assert cli.json("report", sealing["id"])["test_looks"] == looks


def test_two_models_are_compared_on_the_rows_that_neither_has_seen(cli):
    train(cli, "amount", "name=blind", "dataset.drop=[bought, grade, size]", repeats=2)
    both = pd.concat([customers(), later_rows()])
    train(cli, "amount", "name=full", table=both[:500], repeats=2)
    result = cli.json("compare", "blind", "full", "--on", save(cli, both))
    assert (result["verdict"], result["rows"]) == ("better", 200)
    scored = predictions_of(cli, cli.json("report", result["new"]["evaluation"]))
    assert scored["id"].tolist() == both["id"][500:].tolist()
    assert cli.json("compare", "full", "blind", "--on", "new.csv", status=1)["verdict"] == "worse"


def test_a_gate_on_another_run_scores_that_run_on_the_same_rows(cli):
    train(cli, "amount", "name=champion", repeats=2)
    gates = [{"metric": "rmse", "not_worse_than": "champion", "margin": 1}]
    config = write_experiment(cli, model="tree", split="random", gates=gates, repeats=2)
    stump = cli.json("train", config, "model.max_depth=1", status=1)
    run = cli.json("evaluate", stump["id"], save(cli, later_rows()), status=1)
    assert run["gates"][0]["message"].startswith("worse")


def test_it_says_which_run_it_used(cli, trained):
    result = cli("evaluate", "latest", save(cli, later_rows()))
    used = cli.json("report", "config")["id"]
    assert f"Used run {used}" in result.stderr and used in result.text


def test_later_dates_and_new_groups_are_no_drift_but_unseen_codes_are(cli):
    def visits(rows, seed, first_code=0):
        table, random = customers(rows, seed), np.random.default_rng(seed)
        shop = np.arange(rows) // 20
        return table.assign(
            id=table["id"] + f"-{seed}",
            day=table["day"] + pd.Timedelta(days=90 * seed),
            shop=[f"s{seed}-{number}" for number in shop],
            age=random.integers(18, 80, rows)[shop],
            kind=[f"k{code}" for code in first_code + random.integers(0, 400, rows)],
        )

    train(cli, table=visits(1600, 0), split={"group": "shop"})
    assert "drift" not in codes(cli.json("evaluate", "config", save(cli, visits(160, 1))))
    run = cli.json("evaluate", "config", save(cli, visits(160, 1, first_code=200)))
    assert [one["columns"] for one in run["findings"] if one["code"] == "drift"] == [["kind"]]


@pytest.mark.parametrize("columns", [[], ["id"]])
def test_a_run_of_format_2_knows_its_own_rows(cli, columns):
    saved = ROOT / "tests/saved_runs/format-2"
    run = shutil.copytree(saved / "tree", cli.folder / "old")
    # These runs' training.json gained a field after its checksum was recorded.
    record = json.loads((run / "run.json").read_text())
    summary = (run / "training.json").read_bytes()
    record["files"]["training.json"] = hashlib.sha256(summary).hexdigest()
    (run / "run.json").write_text(json.dumps(record))
    old = pd.read_csv(saved / "table.csv", dtype={"id": str}, parse_dates=["day"])
    grown = pd.concat([later_rows(), old]).drop(columns=columns)
    rows = cli.json("evaluate", run, save(cli, grown))["rows"]
    assert (rows["learnt"], rows["validation"]) == (rows["fitted"], len(grown) - rows["fitted"])


def test_a_run_of_format_1_needs_its_own_table(cli):
    saved = ROOT / "tests/saved_runs/format-1"
    run = shutil.copytree(saved / "tree", cli.folder / "old")
    assert "--data" in cli.refusal("evaluate", run, saved / "table.csv")
    evaluated = cli.json("evaluate", run, saved / "table.csv", "--data", saved / "table.csv")
    assert evaluated["rows"]["learnt"] == cli.json("report", run)["rows"]["train"]
