import csv
import hashlib
import json
import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlassess
from mlassess.commands import predict
from mlassess.datasets import new_rows
from tests.command import ROOT
from tests.experiment.runs import train_here
from tests.tables import MODELS, customers, write_experiment

QUICK = {"type": "auto", "effort": "quick"}


def read(cli, name="p.csv"):
    return pd.read_csv(cli.folder / name, dtype={"id": str})


def trained(cli, *arguments, **sections):
    """A run made in this process, and its model."""
    config = write_experiment(cli, *arguments, **{"repeats": 1, **sections})
    run = mlassess.train(config, runs_dir=cli.folder / "runs", jobs=1)
    return run, predict.SavedModel(run)


def test_rows_keep_their_order_and_ids_whatever_the_columns(cli):
    trained(cli, "bought")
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


def test_unseen_categories_and_new_missing_values_are_counted(cli):
    trained(cli, dataset={"log_target": True})
    new = customers(20)
    new.loc[:2, "kind"], new.loc[:4, "size"], new.loc[:1, "age"] = "never seen", np.nan, 1e6
    new.to_csv(cli.folder / "new.csv", index=False)
    warnings = cli("predict", "latest", "new.csv", "-o", "p.csv", "--spread").stderr
    assert "'kind' 3" in warnings and "'size' 5" in warnings
    assert "check them (2 in all): 'age' 2" in warnings
    assert read(cli)["amount"].between(15, 100).all()
    assert read(cli)["spread"].between(0.01, 30).all()


def test_a_refusal_loses_nothing(cli):
    trained(cli, model="tree")
    cli("predict", "latest", "table.csv", "-o", "p.csv")
    kept = (cli.folder / "p.csv").read_text()
    customers().drop(columns="size").to_csv(cli.folder / "new.csv", index=False)
    assert "'size'" in cli.refusal("predict", "latest", "new.csv", "-o", "p.csv")
    for flags, words in [
        (["--spread"], "no trees or bagged members"),
        (["--interval", 90], "give 0.9"),
        (["--interval", "nan"], "give 0.9"),
        (["--interval", 0.999], "at least 999 rows"),
        (["--reasons", -1], "not a count"),
    ]:
        assert words in cli.refusal("predict", "latest", "table.csv", "-o", "p.csv", *flags)
    assert "overwrite" in cli.refusal("predict", "latest", "table.csv", "-o", "table.csv")
    assert "no/p.csv" in cli.refusal("predict", "latest", "table.csv", "-o", "no/p.csv")
    assert (cli.folder / "p.csv").read_text() == kept
    assert not list(cli.folder.glob(".*"))


@pytest.mark.parametrize("name", ["p.csv", "p.parquet"])
def test_batches_give_the_same_file(cli, monkeypatch, name):
    run, _ = trained(cli, "grade")
    customers(60_000).to_csv(cli.folder / "large.csv", index=False)
    cli("predict", "latest", "large.csv", "-o", "whole.csv")
    monkeypatch.setattr(new_rows, "BATCH_CELLS", 1000)
    to = predict.Destination(cli.folder / name)
    predict.predict(run, cli.folder / "large.csv", to, predict.Options(), cli.folder, 1)
    batched = read(cli) if name == "p.csv" else pd.read_parquet(cli.folder / name)
    pd.testing.assert_frame_equal(batched, read(cli, "whole.csv"), check_dtype=False)


@pytest.mark.parametrize("spelling", [("t", "f"), (1, 0)])
def test_true_and_false_as_databases_export_them(cli, spelling):
    table = customers().assign(kind=lambda table: table["kind"] == "b")
    trained(cli, table=table, model="sgd")
    cli("predict", "latest", "table.csv", "-o", "p.csv")
    expected = read(cli)
    table.assign(kind=np.where(table["kind"], *spelling)).to_csv(cli.folder / "new.csv")
    assert not cli.json("predict", "latest", "new.csv", "-o", "p.csv")["warnings"]
    assert read(cli).equals(expected)


@pytest.mark.parametrize(
    ("learnt", "new", "refused"),
    [
        (None, "UTC", False),
        ("Asia/Tokyo", "UTC", True),
        (None, "America/New_York", True),
        ("Asia/Tokyo", None, True),
    ],
)
def test_local_times_do_not_mix_with_zoned_ones(cli, learnt, new, refused):
    def in_zone(zone):
        return customers().assign(day=lambda table: table["day"].dt.tz_localize(zone))

    trained(cli, table=in_zone(learnt), model="tree")
    in_zone(new).to_csv(cli.folder / "new.csv")
    in_zone(new).to_parquet(cli.folder / "new.parquet")
    for name in ("new.csv", "new.parquet"):
        result = cli("predict", "latest", name, "-o", "p.csv", status=2 * refused)
        assert ("column 'day'" in result.stderr) == refused


@pytest.mark.parametrize(("name", "separator"), [("p.csv", ","), ("p.tsv", "\t")])
def test_text_stays_text(cli, name, separator):
    ids = ["=1+1", "@a", "-5", 'a,"b"', "two\nlines", "a\tb", "é"]
    table = customers().rename(columns={"size": "+size", "bought": "=y"})
    table["=y"] = table["=y"].replace("Yes", "=Yes")
    table.loc[: len(ids) - 1, "id"] = ids
    trained(cli, "=y", table, "tree", task="classification")

    def written(*flags):
        cli("predict", "latest", "table.csv", "-o", name, "--reasons", 1, *flags)
        with open(cli.folder / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file, delimiter=separator))

    rows = written()
    assert [row["id"] for row in rows[: len(ids)]] == ["'=1+1", "'@a", *ids[2:]]
    assert {row["'=y"] for row in rows} == {"'=Yes", "No"}
    assert {row["reason_1"].split(" = ")[0] for row in rows} >= {"'+size", "kind"}
    rows = written("--verbatim")
    assert [row["id"] for row in rows[: len(ids)]] == ids
    assert {row["=y"] for row in rows} == {"=Yes", "No"}


def test_it_says_which_rows_the_model_learnt_from(cli):
    config = write_experiment(cli, model="tree", split="random")
    for refit, words in [("false", "the 320 training rows, not"), ("true", "400 rows: refitted")]:
        train_here(cli, config, f"refit={refit}")
        assert f"learnt from {words}" in cli("predict", "latest", "table.csv", "-o", "p.csv").stderr


def test_a_name_passes_over_a_run_that_failed_its_gates(cli):
    config = write_experiment(cli, model="tree", name="mine")
    good = train_here(cli, config)["id"]
    bad = cli.json("train", config, "gates=[{metric: rmse, max: 0}]", status=1)["id"]
    for reference, used in [("mine", good), ("latest", bad), (bad, bad)]:
        result = cli.json("predict", reference, "table.csv", "-o", "p.csv")
        assert result["id"] == used
        assert f"Run {bad} failed its gates" in result["warnings"][0]


def noisy_for_b(rows, seed):
    table = customers(rows, seed)
    noise = np.random.RandomState(seed + 9).normal(0, 12, rows) * (table["kind"] == "b")
    return table.assign(amount=(table["amount"] + noise).abs())


@pytest.mark.parametrize(
    "sections",
    [
        {"refit": True},
        {"split": {"type": "random", "folds": 3}, "dataset": {"log_target": True}},
        {"split": "none", "model": {**MODELS["bagged_sgd"], "oob_score": True}},
        {"split": {"type": "time", "column": "day", "validation": 0.4}},
    ],
    ids=["refit", "folds-logs", "out-of-bag", "time"],
)
def test_intervals_hold_new_rows_as_the_report_says(cli, sections):
    sections = {"model": "sgd", "split": {"type": "random", "validation": 0.4}, **sections}
    run, model = trained(cli, "amount", noisy_for_b(2500, 0), repeats=1, **sections)
    new = noisy_for_b(3000, 1)
    table, warnings = model.frame(new, predict.Options(interval=0.9), 1)
    assert list(table) == ["id", "amount", "amount_low", "amount_high"]
    inside = new["amount"].between(table["amount_low"], table["amount_high"])
    width = table["amount_high"] - table["amount_low"]
    assert inside.mean() == pytest.approx(0.9, abs=0.03)
    assert width[new["kind"] == "b"].mean() > 1.5 * width[new["kind"] != "b"].mean()
    assert run["prediction_intervals"]["coverage"] == pytest.approx(0.9, abs=0.03)
    assert run["prediction_intervals"]["width"] == pytest.approx(width.mean(), rel=0.12)
    by_time = run["config"]["split"]["type"] == "time"
    report = cli("report", "latest").text
    assert "rows that did not set them" in report
    assert ("cannot be promised" in report) == ("cannot be promised" in str(warnings)) == by_time


@pytest.mark.parametrize(
    ("target", "split", "words"),
    [("bought", "random", "for regression"), ("amount", "none", "had not seen")],
)
def test_intervals_need_a_regression_with_unseen_rows(cli, target, split, words):
    _, model = trained(cli, target, model="tree", split=split)
    with pytest.raises(mlassess.errors.UserError, match=words):
        model.frame(customers(5), predict.Options(interval=0.9), 1)
    assert model.frame(customers(5), predict.Options(reasons=1), 1)[0]["reason_1"].notna().all()


BLEND = {"type": "blend", "members": [MODELS["sgd"], MODELS["tree"]], "weights": [0.5, 0.5]}


@pytest.mark.parametrize(
    ("target", "model", "sections"),
    [
        ("amount", "gradient_boosting", {"dataset": {"log_target": True}}),
        ("amount", BLEND, {}),
        ("bought", MODELS["bagged_tree"] | {"max_depth": 3}, {"calibrate": True}),
        ("grade", "tree", {}),
    ],
)
def test_reasons_add_up_to_the_prediction(cli, target, model, sections):
    _, model = trained(cli, target, customers(800), model, repeats=1, split="random", **sections)
    new = customers(60, seed=1).set_axis(range(100, 160))
    table, _ = model.frame(new, predict.Options(reasons=2), 2)
    output = {
        "amount": lambda: table["amount"],
        "bought": lambda: table["probability_Yes"],
        "grade": lambda: table.filter(like="probability_").max(axis=1),
    }[target]()
    parts = table[["reason_1_effect", "reason_2_effect", "reason_other", "reason_base"]]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(output.to_numpy())
    assert (table["reason_1_effect"].abs() >= table["reason_2_effect"].abs()).all()
    size, kind = "size = " + new["size"].astype(str), "kind = " + new["kind"]
    assert ((table["reason_1"] == size) | (table["reason_1"] == kind)).mean() > 0.9
    pd.testing.assert_frame_equal(
        model.frame(new[7:8], predict.Options(reasons=2), 1)[0], table[7:8]
    )


def test_a_column_that_moved_nothing_is_no_reason(cli):
    trained(cli, model={"type": "tree", "max_depth": 1})
    said = cli("predict", "latest", "table.csv", "-o", "p.csv", "--reasons", 99).stderr
    assert "add up to the predicted 'amount'" in said
    table = read(cli)
    assert list(table)[-3:] == ["reason_5_effect", "reason_other", "reason_base"]
    assert table["reason_1"].str.startswith("size = ").all()
    assert table["reason_2"].isna().all()


# The values are those of the releases that saved the runs.
@pytest.mark.parametrize(
    ("name", "low", "high", "effect", "base"),
    [
        ("format-1/random_forest", 56.8354902, 81.6254510, 17.2848022, 54.6675078),
        ("format-2/auto", 62.0629877, 74.0004005, 12.3166525, 56.7761735),
    ],
)
def test_old_runs_give_the_intervals_and_reasons_that_they_gave(cli, name, low, high, effect, base):
    folder = ROOT / "tests/saved_runs" / name
    run = shutil.copytree(folder, cli.folder / "run")
    cli("predict", run, folder.parent / "new.csv", "-o", "p.csv", "--interval", 0.8, "--reasons", 2)
    first = read(cli).loc[0, ["amount_low", "amount_high", "reason_1_effect", "reason_base"]]
    assert first.tolist() == pytest.approx([low, high, effect, base])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["format-1/bagged_sgd", "format-2/auto"])
def test_old_runs_bound_their_trends(name):
    run = mlassess.load_run(ROOT / "tests/saved_runs" / name)
    new = pd.read_csv(run.path.parent / "new.csv", dtype=str)[:1]
    far = pd.concat([new.assign(day="9999-12-31"), new.assign(size="1e9")])
    assert run.predict(far)["amount"].between(-300, 500).all()


@pytest.fixture(scope="module")
def auto(module_cli):
    """A blend of every form of features, by time."""
    sections = {"split": {"type": "time", "column": "day"}, "model": QUICK, "refit": True}
    return trained(module_cli, **sections)[0]


def test_a_predictor_needs_no_other_file_of_its_run(auto, tmp_path):
    options = {"interval": 0.8, "reasons": 2}
    folder = shutil.copytree(auto.path, tmp_path / "run")
    for path in folder.iterdir():
        if path.name not in ("run.json", "predictor.json") and not path.name.startswith("model"):
            path.unlink()
    with pytest.warns(UserWarning, match="cannot be promised"):
        whole, bare = (
            r.predict(customers(9), **options) for r in (auto, mlassess.load_run(folder))
        )
    pd.testing.assert_frame_equal(bare, whole)
    saved = json.loads((folder / "predictor.json").read_text())
    assert {one["name"] for one in saved["background"]} == {"day", "shop", "kind", "size", "age"}


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved["background"].pop(),
        lambda saved: saved["background"][0]["values"].pop(),
        lambda saved: saved["intervals"]["ratios"].pop(),
        lambda saved: saved["intervals"]["log_size"]["effects"][0].update(column="nowhere"),
        lambda saved: saved.update(proxy={"pipeline": 99, "model_walks": 2}),
    ],
)
def test_a_predictor_whose_parts_do_not_fit_is_refused(auto, tmp_path, damage):
    folder = shutil.copytree(auto.path, tmp_path / "run")
    saved, record = (json.loads((folder / n).read_text()) for n in ("predictor.json", "run.json"))
    damage(saved)
    content = json.dumps(saved).encode()
    (folder / "predictor.json").write_bytes(content)
    record["files"]["predictor.json"] = hashlib.sha256(content).hexdigest()
    (folder / "run.json").write_text(json.dumps(record))
    with pytest.raises(mlassess.errors.UserError, match="damaged"):
        mlassess.load_run(folder).predict(customers(1))


NUMBERS = st.one_of(
    st.floats(-5, 90),
    st.integers(-5, 90),
    st.sampled_from([None, np.nan, 1e308, 2**70, np.float32(0.1), "12.50", " 7", "1.250", "NA"]),
)
ROWS = st.fixed_dictionaries(
    {
        "day": st.sampled_from(["2024-02-03", "2042-02-03", None]),
        "shop": st.sampled_from(["s1", "s24", "S3 ", "never seen", "", None, np.nan]),
        "kind": st.sampled_from(["a", "b", "NA", 7, None]),
        "size": NUMBERS,
        "age": NUMBERS,
    }
)


@pytest.fixture(scope="module")
def undated(module_cli):
    return trained(module_cli, "grade", customers().drop(columns="day"), QUICK)[0]


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@given(rows=st.lists(ROWS, min_size=2, max_size=4))
def test_one_row_is_predicted_as_it_is_in_a_batch(auto, undated, rows):
    for run in (auto, undated):
        with mock.patch.object(new_rows, "READY_CELLS", 0):  # as in a large table
            batch = run.predict(rows)
        pd.testing.assert_frame_equal(run.predict(rows), batch)
        for place, row in enumerate(rows):
            alone = run.predict(row).set_axis([place])
            pd.testing.assert_frame_equal(alone, batch.iloc[[place]], rtol=1e-9)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"day": pd.Timestamp("2042-01-01")}, "far outside the range"),
        ({"age": np.where(np.arange(40) < 3, 30, np.nan)}, "now mostly missing (37 in all): 'age'"),
        ({"age": np.where(np.arange(40) < 25, 30, np.nan)}, None),
        ({"day": pd.Timestamp("2024-05-01")}, None),
    ],
)
def test_far_dates_and_columns_gone_empty_are_reported(auto, change, words):
    model = predict.SavedModel(auto)
    _, warnings = model.frame(customers(40).assign(**change), predict.Options(), 1)
    assert [words in warning for warning in warnings] == [True] * bool(words)
    assert not model.frame(customers(1).assign(age=np.nan), predict.Options(), 1)[1]
