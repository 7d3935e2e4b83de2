"""`init`: from a table to a config that trains as it stands."""

import csv
import io
import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlassess.commands.init import example_names, init
from mlassess.commands.init_text import config_text
from mlassess.config.document import read_document
from mlassess.config.loading import load_config
from mlassess.errors import UserError, quote
from mlassess.splits.plan import plan_split
from tests.splits import tables

ROWS = range(60)
DAYS = [date(2024, 1, 1) + timedelta(row) for row in ROWS]
SIZES = [row * 7 % 11 for row in ROWS]
PRICES = [100.5 + row for row in ROWS]


def table(separator=",", **columns):
    text = io.StringIO()
    rows = zip(*columns.values(), strict=True)
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows([columns, *rows])
    return text.getvalue()


def draft(folder, text, *overrides, **keys):
    """The config that `init` would write, as `train` would load it."""
    text = text if isinstance(text, str) else text.to_csv(index=False)
    (folder / "t.csv").write_bytes(text.encode())
    overrides += tuple(f"dataset.{key}={json.dumps(value)}" for key, value in keys.items())
    written = init(folder / "t.csv", "y", overrides, destination=folder / "t.yaml", force=True)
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
        ("line", [row * 7 % 60 for row in ROWS], True),
        ("dose", [f"{price / 777:.6e}" for price in PRICES], False),
        ("review", [f"we came {row} times and the soup was cold again" for row in ROWS], False),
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
        ({"sold": ["", *DAYS[1:]]}, "sold"),
        ({"sold": [""] * 30 + DAYS[30:]}, None),
        ({"sold": DAYS[:1] * 60}, None),
    ],
)
def test_dated_rows_are_split_by_time(tmp_path, columns, time):
    config, written = draft(tmp_path, table(**columns, y=PRICES))
    assert (config.split.time_column, config.dataset.dates) == (time, list(columns))
    assert any("The split is random" in warning for warning in written.warnings) == (time is None)


def test_codes_for_missing_values_are_written_down(tmp_path):
    wide = [-200, -200, *(size * 100 for size in SIZES[2:])]
    text = table(x=wide, z=[-999, -999, *SIZES[2:]], y=[*PRICES[:57], -200, -200, -200])
    config, written = draft(tmp_path, text)
    assert config.dataset.na_values == {"y": ["-200"], "x": ["-200"], "z": ["-999"]}
    assert (written.rows, written.without_target) == (57, 3)
    assert "-200 lies far from the other values of 'y', 'x'" in written.warnings[0]
    assert draft(tmp_path, text, na_values=["-200", "-999"])[1].warnings == []
    assert draft(tmp_path, text, numeric=["y", "z"])[0].dataset.na_values == []


@pytest.mark.parametrize(
    ("rows", "split"),
    [
        (tables.visits(), {"type": "random", "group": "customer_id", "folds": 5}),
        (tables.plain(4000), {"type": "random", "together": "copies", "validation": 0.2}),
        (tables.plain(500).reset_index(), {"type": "random", "folds": 5}),
        (
            tables.plain(4000).assign(day=tables.days(4000)),
            {"type": "time", "column": "day", "validation": 0.2},
        ),
        (
            tables.plain(4000).assign(y=np.arange(4000) < 40),
            {"type": "random", "together": "copies", "folds": 5},
        ),
    ],
    ids=["customers", "large", "small", "dated", "a rare class"],
)
def test_the_split_is_written_down_with_its_reason(tmp_path, rows, split):
    config, written = draft(tmp_path, rows)
    assert config.split.model_dump(exclude_defaults=True) == {**split, "stable": True}
    assert f"# {written.reason[:60]}" in (tmp_path / "t.yaml").read_text()
    assert (config.refit, config.model.type) == (True, "auto")


@pytest.mark.parametrize("rows", [6, 9, 14])
def test_a_tiny_table_gets_a_draw_that_can_be_trained_on(tmp_path, rows):
    tiny = pd.DataFrame({"x": np.arange(rows) * 1.5, "y": np.arange(rows) < 2})
    config, _ = draft(tmp_path, tiny)
    folds = plan_split(config.split, tables.read(tmp_path, tiny)).split.folds
    assert all(tiny["y"][fold.train].nunique() == 2 for fold in folds)


def test_a_sealed_part_is_written_so_that_it_cannot_slide(tmp_path):
    assert (
        draft(tmp_path, table(day=DAYS, y=PRICES), "split.test=0.1")[0].split.test == "2024-02-24"
    )
    assert draft(tmp_path, tables.plain(), "split.test=100")[0].split.test == 0.1


def test_any_key_may_be_given(tmp_path):
    text = table(x=SIZES, day=DAYS, y=PRICES)
    config, _ = draft(tmp_path, text, "metrics=[rmsle]", "model=sgd", "split=random", "seed=007")
    assert (config.metrics, config.dataset.log_target, config.seed) == (["rmsle"], True, 7)
    assert (config.model.type, config.split.type) == ("sgd", "random")
    (tmp_path / "t.yaml").unlink()
    with pytest.raises(UserError, match="does not suit regression"):
        draft(tmp_path, text, "metrics=[accuracy]")
    assert not (tmp_path / "t.yaml").exists()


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
    path = tmp_path_factory.mktemp("t") / "t.yaml"
    settings = {"dataset": {"na_values": {text: [text]}, "id": text}}
    path.write_bytes(config_text(settings, reason=quote(text)).encode())
    assert read_document(path).values == settings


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
    assert "The rows are dated by 'sold: on'" in shown
    run = cli.json("train", "configs/sales.yaml", "model=tree")
    assert (run["rows"]["fitted"], run["rows"]["validation"], len(run["folds"])) == (60, 30, 5)
    cli("predict", "latest", "in/sales.csv", "-o", "out.csv")
    predicted = pd.read_csv(cli.folder / "out.csv", dtype=str)
    assert predicted["Id"].tolist() == columns["Id"]
    assert set(predicted["no"]) == {"Yes", "No"}


def test_nothing_is_overwritten_unasked(cli):
    data = cli.write("t.csv", table(x=SIZES, y=PRICES))
    config = cli.write("t.yaml", "dataset: mine")
    notes = cli.write("notes.yaml", "mine")
    assert "--force" in cli.refusal("init", "t.csv", "--target", "y")
    assert "--force" in cli.refusal("init", "--example", "digits", "-o", "t.yaml")
    assert "--force" in cli.refusal("init", data, "--target", "y", "-o", notes)
    assert "overwrite" in cli.refusal("init", data, "--target", "y", "-o", data, "--force")
    assert "overwrite" in cli.refusal("init", "--example", "digits", "-o", data, "--force")
    assert (config.read_text(), notes.read_text()) == ("dataset: mine", "mine")
    result = cli.json("init", "t.csv", "--target", "y", "--force")
    assert (result["config"], result["rows"], result["task"]) == ("t.yaml", 60, "regression")
    assert [column["role"] for column in result["columns"]] == ["target", "feature"]
    assert load_config(config).dataset.path == str(data)


def test_examples(cli):
    cli("init", "--example", "auctions")
    assert len(pd.read_csv(load_config(cli.folder / "auctions.yaml").dataset.path)) > 0
    message = cli.refusal("init", "--example", "other")
    assert all(name in message for name in example_names())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "rows", "predictions", "split", "score"),
    [
        ("AirQualityUCI", "CO(GT)", 7_674, 9_471, "time", None),
        ("Telco-Customer-Churn", "Churn", 7_043, 7_043, "random", ("oob", "roc_auc", 0.84)),
        ("bike_hour", "cnt", 17_379, 17_379, "time", None),
        ("house_prices_train", "SalePrice", 1_460, 1_459, "random", ("validation", "rmsle", 0.145)),
    ],
)
def test_real_tables(cli, real_data, name, target, rows, predictions, split, score):
    new = real_data(f"tables/{name.replace('_train', '_test')}.csv")
    cli("init", real_data(f"tables/{name}.csv"), "--target", target)
    forest = "{type: scratch_forest, n_estimators: 60, min_samples_leaf: 5, oob_score: true}"
    model = forest if score else "{type: tree, max_depth: 4}"
    run = cli.json("train", f"{name}.yaml", f"model={model}", "repeats=1")
    assert (run["rows"]["fitted"], run["config"]["split"]["type"]) == (rows, split)
    leaks = [one["columns"] for one in run["findings"] if one["code"] == "leakage"]
    assert leaks == ([["casual", "registered"]] if name == "bike_hour" else [])
    if score:
        part, metric, expected = score
        assert run["metrics"][part][metric]["value"] == pytest.approx(expected, abs=0.01)
    assert cli.json("predict", "latest", new, "-o", "out.csv")["rows"] == predictions
