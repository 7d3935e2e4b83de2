"""`init`: from a table to a config that trains as it stands."""

import csv
import io
from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlassess.commands.init import scaffold
from mlassess.config.dataset import DatasetConfig
from mlassess.config.examples import example_names
from mlassess.config.loading import load_config
from mlassess.errors import UserError

ROWS = range(60)
DAYS = [date(2024, 1, 1) + timedelta(row) for row in ROWS]
SIZES = [row * 7 % 11 for row in ROWS]
PRICES = [100.5 + row for row in ROWS]


def table(separator=",", **columns):
    text = io.StringIO()
    rows = zip(*columns.values(), strict=True)
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([columns, *rows])
    return text.getvalue()


def draft(folder, text, task=None, **keys):
    """The config that `init` would write, as `train` would load it."""
    (folder / "t.csv").write_bytes(text.encode())
    settings = DatasetConfig(path=str(folder / "t.csv"), **{"target": "y", **keys})
    written = scaffold(settings, task, folder / "t.yaml")
    (folder / "t.yaml").write_bytes(written.text.encode())
    return load_config(folder / "t.yaml"), written


@pytest.mark.parametrize(
    ("values", "task", "positive", "primary"),
    [
        (PRICES, "regression", None, "rmse"),
        ([1.2**row for row in ROWS], "regression", None, "rmsle"),
        ([1.2**row - 2 for row in ROWS], "regression", None, "rmse"),
        ([10, 200, 3000] * 20, "regression", None, "rmse"),
        ([1, 2, 3] * 20, "classification", None, "accuracy"),
        ([1, 1, 0] * 20, "classification", "1", "roc_auc"),
        (["Yes", "Yes", "No"] * 20, "classification", "Yes", "roc_auc"),
        (["fraud", "ok", "ok"] * 20, "classification", "fraud", "roc_auc"),
    ],
)
def test_the_target_decides_the_task_and_metrics(tmp_path, values, task, positive, primary):
    config, _ = draft(tmp_path, table(x=SIZES, y=values))
    assert (config.task, config.dataset.positive, config.metrics[0]) == (task, positive, primary)
    assert config.dataset.log_target == (primary == "rmsle")


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("SalesID", [row * 3 + 50 for row in ROWS], True),
        ("order_id", [*range(59), "A1"], True),
        ("instant", [row + 1 for row in ROWS], True),
        ("customer", [f"C{row}" for row in ROWS], True),
        ("shop_id", SIZES, False),
        ("paid", [row * 3 for row in ROWS], False),
        ("year", [1950 + row for row in ROWS], False),
        ("day", [f"{day:%d %b %Y}" for day in DAYS], False),
    ],
)
def test_the_id(tmp_path, name, values, is_id):
    config, _ = draft(tmp_path, table(**{name: values}, x=SIZES, y=PRICES))
    assert config.dataset.id == (name if is_id else None)


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"joined": DAYS[::-1], "sold": DAYS}, "sold"),
        ({"birth_date": DAYS, "sold": DAYS[::-1]}, "sold"),
        ({"sold": ["", *DAYS[1:]]}, None),
        ({"sold": DAYS[:1] * 60}, None),
    ],
)
def test_dated_rows_are_split_by_time(tmp_path, columns, time):
    config, written = draft(tmp_path, table(**columns, y=PRICES))
    assert (config.split.time_column, config.dataset.dates) == (time, list(columns))
    assert any("The split is random" in warning for warning in written.warnings) == (time is None)


def test_a_code_for_gaps_is_pointed_out(tmp_path):
    text = table(x=[-999, -999, *SIZES[2:]], y=PRICES)
    assert "dataset.na_values=[-999]" in draft(tmp_path, text)[1].warnings[0]
    assert draft(tmp_path, text, na_values=["-999"])[1].warnings == []


@pytest.mark.parametrize(
    ("values", "keys", "expected"),
    [
        (["a"] * 60, {}, "nothing to learn"),
        (["a", "b"] * 30, {"positive": "c"}, "there is no class 'c'"),
        ([-price for price in PRICES], {"log_target": True}, "from 0 up"),
    ],
)
def test_no_config_is_written_that_could_not_train(tmp_path, values, keys, expected):
    with pytest.raises(UserError, match=expected):
        draft(tmp_path, table(x=SIZES, y=values), **keys)


AWKWARD = ["null", "No", "010", "1e3", "a: b", "#", "*a", "[x]", "~", "2024-01-01", '"', "\\n"]


@given(st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), min_size=1, max_size=8))
def test_any_text_comes_back_from_the_config_unchanged(tmp_path_factory, text):
    config, _ = draft(
        tmp_path_factory.mktemp("t"),
        "x,y\n5,a\n7,b\n",
        na_values=[text + "!", *{text} - {"a", "b"}],
    )
    assert config.dataset.na_values == [text + "!", *{text} - {"a", "b"}]


def test_a_table_goes_from_init_to_predictions(cli):
    days = [f"{month:02}/{day:02}/2024" for month in range(1, 7) for day in range(1, 11)]
    columns = {"Id": [f"{row:03}" for row in ROWS], "sold: on": days, "[red]size": SIZES}
    cli.write("in/sales.csv", table(";", **columns, no=["Yes" if s > 5 else "No" for s in SIZES]))
    init = ("init", "in/sales.csv", "--target", "NO", "-o", "configs/sales.yaml")
    assert "dataset.date_format" in cli.refusal(*init)
    assert not (cli.folder / "configs").exists()

    shown = cli(*init, "dataset.date_format=%m/%d/%Y").text
    assert "sold: on time date 60 0 [red]size feature number 11 0" in shown
    assert "path: ../in/sales.csv" in (cli.folder / "configs/sales.yaml").read_text()
    run = cli.json("train", "configs/sales.yaml")
    assert (run["rows"]["train"], run["rows"]["validation"]) == (48, 12)
    cli("predict", "latest", "in/sales.csv", "-o", "out.csv")
    predicted = pd.read_csv(cli.folder / "out.csv", dtype=str)
    assert predicted["Id"].tolist() == columns["Id"]
    assert set(predicted["no"]) == {"Yes", "No"}


def test_nothing_is_overwritten_unasked(cli):
    data = cli.write("t.csv", table(x=SIZES, y=PRICES))
    config = cli.write("t.yaml", "mine")
    assert "--force" in cli.refusal("init", "t.csv", "--target", "y")
    assert "--force" in cli.refusal("init", "--example", "digits", "-o", "t.yaml")
    assert "the table itself" in cli.refusal("init", data, "--target", "y", "-o", data, "--force")
    assert config.read_text() == "mine"
    result = cli.json("init", "t.csv", "--target", "y", "--force")
    assert (result["config"], result["rows"], result["task"]) == ("t.yaml", 60, "regression")
    assert [column["role"] for column in result["columns"]] == ["target", "feature"]
    assert load_config(config).dataset.path == str(data)


def test_examples(cli):
    cli("init", "--example", "auctions")
    assert len(pd.read_csv(load_config(cli.folder / "auctions.yaml").dataset.path)) > 0
    message = cli.refusal("init", "--example", "other")
    assert all(name in message for name in example_names())


@pytest.mark.parametrize(
    ("name", "arguments", "rows", "predictions", "score"),
    [
        ("AirQualityUCI", ["CO(GT)", "dataset.na_values=[-200]"], 7_674, 9_357, None),
        ("Telco-Customer-Churn", ["Churn"], 7_043, 7_043, ("roc_auc", 0.84)),
        ("bike_hour", ["cnt"], 17_379, 17_379, None),
        ("house_prices_train", ["SalePrice"], 1_460, 1_459, ("rmsle", 0.145)),
    ],
)
def test_real_tables(cli, real_data, name, arguments, rows, predictions, score):
    new = real_data(f"tables/{name.replace('_train', '_test')}.csv")
    cli("init", real_data(f"tables/{name}.csv"), "--target", *arguments)
    run = cli.json("train", f"{name}.yaml")
    assert run["rows"]["train"] + run["rows"]["validation"] == rows
    if score:  # out of bag, since a fifth of these rows is too few to score so closely
        assert run["metrics"]["oob"][score[0]]["value"] == pytest.approx(score[1], abs=0.01)
    assert cli.json("predict", "latest", new, "-o", "out.csv")["rows"] == predictions
