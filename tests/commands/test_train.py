import csv
import io
import os
import pty
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.experiment.runs import train_here
from tests.tables import AUCTIONS, DIGITS, customers, predictions_of, write_experiment


def test_report_prints_what_train_did_without_the_data_from_a_moved_run(cli):
    printed = cli(
        "train", write_experiment(cli, "grade", split={"folds": 3}), "model.oob_score=true"
    ).stdout
    [run] = cli.json("list")
    (cli.folder / "table.csv").unlink()
    for reference in (run["id"], run["id"][:-2], "config", "latest"):
        assert cli("report", reference).stdout == printed
    shutil.move(cli.folder / run["path"], cli.folder / "elsewhere")
    assert cli("report", "elsewhere").stdout == printed
    for word in ("baseline", "out-of-bag", "f1-score", "weighted avg", "Confusion matrix", "mean"):
        assert word in printed


@pytest.mark.parametrize("config", [AUCTIONS, DIGITS])
def test_a_report_fits_80_columns_with_no_escape_codes(cli, config):
    result = cli("train", config, "model.n_estimators=10", "gates=[]")
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert "\x1b" not in result.stdout + result.stderr


def test_report_imports_nothing_heavy(cli):
    train_here(cli, write_experiment(cli))
    imports = cli.start("report", "latest", env={"PYTHONPROFILEIMPORTTIME": "1"}).communicate()[1]
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "yaml", "filelock", "mlassess.config.schema"}


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_bars_and_no_color_holds(cli, no_colour):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", "NO_COLOR": no_colour}
    arguments = ["train", write_experiment(cli, model="scratch_forest", split={"folds": 2})]
    process = cli.start(*arguments, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    screen = subprocess.run(["cat"], stdin=ours, capture_output=True, text=True).stdout
    assert process.wait() == 0
    assert "Trees" in screen and "Folds, seeds and refit" in screen
    assert ("\x1b[33m" in screen) != bool(no_colour)


def test_folds_are_reported_and_the_kept_model_saw_all_but_the_test_rows(cli):
    run = train_here(cli, write_experiment(cli, split={"folds": 4, "test": 40}))
    rows = predictions_of(cli, run)
    errors = (rows["truth"] - rows["prediction"]).abs().groupby(rows["fold"]).mean()
    assert [fold["mae"] for fold in run["folds"]] == pytest.approx(errors.tolist())
    assert run["fold_summary"]["mae"] == pytest.approx({"mean": errors.mean(), "sd": errors.std()})
    assert run["rows"] == {"train": 360, "validation": 360, "test": 40, "fitted": 360}


@pytest.mark.parametrize("log_target", [False, True])
def test_the_baseline_is_the_training_mean(cli, log_target):
    run = train_here(
        cli, write_experiment(cli, dataset={"log_target": log_target}, metrics=["mae", "mse"])
    )
    train = predictions_of(cli, run, "predictions-train.parquet")["truth"]
    mean = np.expm1(np.log1p(train).mean()) if log_target else train.mean()
    expected = (predictions_of(cli, run)["truth"] - mean).abs().mean()
    assert run["metrics"]["baseline"]["mae"]["value"] == pytest.approx(expected)
    assert run["metrics"]["validation"]["mae"]["value"] < expected
    squares = (predictions_of(cli, run)["truth"] - train.mean()) ** 2
    assert run["metrics"]["baseline"]["mse"]["value"] == pytest.approx(squares.mean())


@pytest.mark.parametrize(
    ("model", "metric"),
    [
        ({"type": "auto", "effort": "quick"}, "rmsle"),
        ({"type": "auto", "effort": "quick"}, "mae"),
        ({"type": "gradient_boosting", "loss": "absolute_error"}, "mae"),
    ],
)
@pytest.mark.slow
def test_estimating_another_average_than_the_mean_is_no_skill(cli, model, metric):
    random = np.random.RandomState(0)
    table = pd.DataFrame({"x": random.rand(2000), "amount": np.exp(random.normal(10, 1.5, 2000))})
    table[:1500].to_csv(cli.folder / "old.csv", index=False)
    config = write_experiment(cli, "amount", table, model, metrics=[metric], repeats=1)
    trained = cli.json("train", config, "dataset.path=old.csv", "dataset.id=null")
    for run in trained, cli.json("evaluate", "latest", "table.csv"):
        scores = {part: run["metrics"][part][metric]["value"] for part in run["metrics"]}
        assert scores["validation"] > 0.99 * scores["baseline"]
        assert "no-better-than-baseline" in [finding["code"] for finding in run["findings"]]


def test_without_a_split_only_training_rows_are_scored(cli):
    run = train_here(cli, write_experiment(cli, "bought", split={"type": "none"}))
    assert list(run["metrics"]) == ["baseline", "train"]
    assert "no validation rows" in cli.refusal("compare", "latest", "latest")


def test_the_record_holds_the_git_commit(cli):
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for command in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "x"]):
        subprocess.run([*git, *command], cwd=cli.folder, check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], cwd=cli.folder, text=True).strip()
    assert cli.json("train", write_experiment(cli))["git"] == {"commit": commit, "dirty": False}


def test_list_sorts_by_validation_score_only(cli):
    config = write_experiment(cli)
    for overrides in (
        ["name=stump", "model.max_depth=1"],
        ["name=unsplit", "split=none"],
        ["name=deep"],
    ):
        train_here(cli, config, *overrides)
    assert [run["name"] for run in cli.json("list")] == ["stump", "unsplit", "deep"]
    for metric in ("rmse", "r2"):
        assert [run["name"] for run in cli.json("list", "--sort", metric)] == [
            "deep",
            "stump",
            "unsplit",
        ]
    assert "rmse (train)" in cli("list").stdout


@pytest.mark.parametrize(
    ("change", "target", "expected"),
    [
        (lambda t: t.assign(bought="No"), "bought", "one class"),
        (lambda t: t.assign(bought=t["size"]), "bought", "regression"),
        (lambda t: t.assign(amount=t["size"]), "amount", "is negative"),
        (lambda t: t.assign(amount=t["amount"] * 1e200), "amount", "limit of 1e+38"),
        (lambda t: t[:1], "amount", "no training rows"),
        (lambda t: t[:2], "amount", "one row"),
        (lambda t: t[["id", "amount"]], "amount", "no column left to learn from"),
    ],
)
def test_hard_cases_get_a_clear_message(cli, change, target, expected):
    metrics = ["rmsle"] if target == "amount" else []
    assert expected in cli.refusal(
        "train", write_experiment(cli, target, change(customers()), metrics=metrics)
    )


@pytest.mark.parametrize("model", ["sgd", "scratch_forest", "gradient_boosting"])
def test_a_class_seen_only_in_validation_counts_as_errors(cli, model):
    table = customers()
    table.loc[table["day"] > "2024-03-25", "grade"] = "brand new"
    run = train_here(
        cli,
        write_experiment(cli, "grade", table, model, split={"type": "time", "column": "day"}),
        "repeats=1",
    )
    assert run["class_reports"]["validation"]["per_class"][0]["recall"] == 0
    assert "'brand new'" in run["warnings"][0]


def test_rows_without_a_target_are_counted(cli):
    table = customers()
    table.loc[:9, "amount"] = np.nan
    assert (
        "10 left out for having no target" in cli("train", write_experiment(cli, table=table)).text
    )


def test_ten_thousand_columns(cli):
    values = np.random.RandomState(0).randint(0, 9, (60, 10_000))
    table = pd.DataFrame(values).add_prefix("c").assign(amount=values[:, 77] * 10.5)
    run = cli.json("train", write_experiment(cli, table=table, model="tree", repeats=1))
    assert run["metrics"]["validation"]["r2"]["value"] > 0.9


def test_users_text_stays_text(cli):
    hostile = "=[bold]x[/] \x1b[31m<b>|*a*|@team ../$y$"
    table = customers().replace({"Yes": hostile})
    config = write_experiment(
        cli, "bought", table, name=hostile, gates=[{"metric": "f1", "min": 0}]
    )
    printed = cli("train", config, "--junit", "j.xml").stdout + cli("list").stdout
    assert "=[bold]x[/] \\x1b[31m<b>" in printed and "\x1b" not in printed
    assert (
        ElementTree.parse(cli.folder / "j.xml").find("testsuite").get("name").startswith("=[bold]")
    )
    markdown = cli("report", "latest", "--markdown").stdout
    assert r"&lt;b&gt;\|\*a\*\|@&ZeroWidthSpace;team" in markdown and "<b>" not in markdown
    [row] = csv.DictReader(io.StringIO(cli("list", "--csv").stdout))
    assert row["name"].startswith("'=")
    assert cli.json("report", hostile)["path"] == f"runs/{row['id']}"
    assert "\x1b" not in cli.refusal("report", "\x1b[2J")


@pytest.mark.parametrize("column", ["day", "year"])
def test_a_year_is_a_row_count_unless_it_is_quoted(cli, column):
    table = customers(3000)[["size", "amount"]].assign(year=2009 + np.arange(3000) // 750)
    table["day"] = pd.to_datetime(table["year"].astype(str) + "-06-01")
    config = write_experiment(
        cli, table=table, model="tree", repeats=1, split={"type": "time", "column": column}
    )
    counted = train_here(cli, config, "split.validation=2012")
    assert "from 2010" in counted["split"] and 'quotes: "2012"' in counted["warnings"][0]
    assert train_here(cli, config, 'split.validation="2012"')["rows"]["validation"] == 750


def test_first_mistakes_get_their_remedy(cli):
    config = write_experiment(cli, split={"validation": 0.3})
    assert "mlassess init table.csv --target" in cli.refusal("train", "table.csv")
    assert "newest run" in cli.refusal("train", config, "name=latest")
    assert train_here(cli, config, "split.folds=2")["warnings"] == []
    [warning] = train_here(cli, config, "split.folds=2", "split.validation=9")["warnings"]
    assert warning.startswith("split.validation has no effect")
