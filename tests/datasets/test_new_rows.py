"""Rows to predict, saved another way than the training rows were."""

from datetime import datetime, time

import numpy as np
import pandas as pd
import pytest

from mlassess.config.dataset import DatasetConfig, Reading
from mlassess.datasets.loading import load_dataset
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError


def test_columns_may_be_reordered_extra_or_in_another_case(files):
    trained = files.load("id,a,b,y\n1,1,u,1\n", id="id")
    path = files.write("note,note,B,ID,A\nx,x,v,007,2\nx,x,,007,\n")
    (batch,) = read_new_rows(path, trained.layout, Reading())
    assert {name: files.values(column) for name, column in batch.columns.items()} == {
        "a": [2, None],
        "b": ["v", None],
    }
    assert batch.ids.tolist() == ["007", "007"]
    assert next(read_new_rows(files.write("a,b\n1,u\n"), trained.layout, Reading())).ids is None


def test_missing_columns_are_named(files):
    trained = files.load("area,rooms,floor,y\n1,2,3,4\n")
    with pytest.raises(UserError, match=r"lacks the columns 'area', 'floor'.*'areas'"):
        files.predict(trained, "areas,rooms\n1,2\n")


@pytest.mark.parametrize(
    ("trained_on", "new", "expected"),
    [
        (["12", "A"], ["12.0", "12,0", "B"], ["12", "12", "B"]),
        (["02134", "10001"], ["2134", "10001.0"], ["02134", "10001"]),
        (["1.1", "1.10"], ["1.10", "1.1"], ["1.10", "1.1"]),
        (["23.5", "A"], ["23,5", "23,50"], ["23.5", "23.5"]),
        (["True", "False"], ["TRUE", "false"], ["True", "False"]),
        (["Yes", "No"], ["yes", "YES", "n", "TRUE", "Maybe"], ["Yes", "Yes", "No", "Yes", "Maybe"]),
        (["New York", "Rome"], ["new  york", "ROME."], ["New York", "Rome"]),
        (["AA", "Aa", "B"], ["Aa", "aa", "b"], ["Aa", "aa", "B"]),
        (["18.00.00"], ["18:00"], ["18.00.00"]),
        (["DE", "NA", ""], ["NA", ""], ["NA", None]),
        (["DE", "FR"], ["NA", ""], [None, None]),
    ],
)
def test_categories_are_spelled_as_in_training(files, trained_on, new, expected):
    trained = files.load(files.table(*trained_on), categorical=["x"])
    assert files.values(files.predict(trained, files.table(*new))["x"]) == expected


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_typed_cells_find_their_categories(files, suffix):
    trained = files.load("a,b,c,y\n012,true,18.00.00,1\n", categorical=["a"])
    frame = pd.DataFrame({"a": [12.0], "b": [True], "c": [time(18)]})
    path = files.folder / f"new{suffix}"
    (frame.to_parquet if suffix == ".parquet" else frame.to_excel)(path, index=False)
    assert files.predict(trained, path).iloc[0].tolist() == ["012", "true", "18.00.00"]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("trained_on", "new", "first"),
    [
        ("31/01/2024", ["01/02/2024"], datetime(2024, 2, 1)),
        ("1/31/2024", ["01/02/2024"], datetime(2024, 1, 2)),
        ("31/01/2024", [*["01/02/2024"] * 20, "01/31/2024"], datetime(2024, 1, 2)),
        ("31/01/2024", ["2024-01-02"], datetime(2024, 1, 2)),
        ("2,5", ["1,234"], 1.234),
        ("2.5", ["1,234"], 1234),
        ("2.5", [*["1,234"] * 20, "2,5"], 1.234),
    ],
)
def test_the_file_settles_what_it_can_and_training_the_rest(files, trained_on, new, first):
    values = files.predict(files.load(files.table(trained_on)), files.table(*new))["x"]
    assert (values[0], len(values)) == (first, len(new))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("trained_on", "new", "expected"),
    [
        ("2024-01-31", ["01/02/2024"], "dataset.date_format"),
        ("31.01.2024", ["1/2/2024"], "dataset.date_format"),
        ("31/01/2024", [*["31/01/2024"] * 20, "01/31/2024"], "row 22"),
        ("2.5", ["1,234"], "dataset.decimal"),
        ("2.5", ["1", "many"], "row 3, column 'x': 'many' is not a number"),
        ("a", ["a", "Total"], "dataset.totals_row"),
    ],
)
def test_what_neither_settles_is_refused(files, trained_on, new, expected):
    trained = files.load(files.table(trained_on, separator=","))
    with pytest.raises(UserError, match=expected):
        files.predict(trained, files.table(*new))


def test_settings_carry_over_unless_overridden(files):
    table = "x,z,y\nö,-200,1\nö,1,1\n"
    trained = files.load(table.encode("cp1252"), encoding="cp1252", na_values=["-200"])
    assert files.values(files.predict(trained, table.encode("cp1252")).iloc[0]) == ["ö", None]
    new = files.predict(trained, table, encoding="utf-8", na_values=["1"])
    assert (new["x"][0], files.values(new["z"])) == ("ö", [None, None])


def test_a_column_that_was_empty_in_training_takes_anything(files):
    trained = files.load("x,z,y\n,1,1\n")
    assert files.values(files.predict(trained, "x,z\nword,2\n").iloc[0]) == [None, 2]


def test_a_row_of_units_in_an_unread_column_gets_no_prediction(files):
    trained = files.load("a,b,c,d,e,y\n1,2,3,4,5,6\n")
    table = "a,b,c,d,e,y\n-,,,,,kg\n1,2,3,4,5,6\n"
    with pytest.raises(UserError, match="row 2, column 'y': 'kg' is in a row that has no value"):
        files.predict(trained, table)
    assert len(files.predict(trained, table, skip_rows=[2])) == 1


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_long_file_comes_in_order_in_small_batches(files, suffix):
    trained = files.load("x,y\n1,1\n")
    frame, path = pd.DataFrame({"x": range(100)}), files.folder / f"new{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path, index=False)
    batches = list(read_new_rows(path, trained.layout, Reading(totals_row=True)))
    assert max(len(batch.columns) for batch in batches) < 20
    assert pd.concat(batch.columns["x"] for batch in batches).tolist() == list(range(99))


def test_an_image_run_reads_a_table_of_pixels(files):
    digits = load_dataset(DatasetConfig(type="digits"), task="classification")
    some = digits.columns[:3]
    pd.testing.assert_frame_equal(files.predict(digits, some.to_csv(index=False)), some)
    with pytest.raises(UserError, match="whole numbers from 0 to 16"):
        files.predict(digits, (some / 16).to_csv(index=False))


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("x,z\n1,a\n,\n\n3,a\n,\n\n", [1, None, 3, None]),
        ('x,z\n1,"a\nb"\n\n,\n  \n3,a\n', [1, None, 3]),
        ('x\n\n1\n""\n3\n\n', [None, 1, None, 3, None]),
    ],
)
def test_a_row_of_gaps_is_a_row_and_a_blank_line_only_in_one_column(files, new, expected):
    assert files.values(files.predict(files.load("x,y\n1,1\n"), new)["x"]) == expected


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
def test_rows_keep_their_places_for_any_pattern_of_missing_cells(files, form):
    rng = np.random.default_rng(0)
    full = pd.DataFrame(
        {
            "size": np.arange(12) + 0.5,
            "shop": list("abcdefghijkl"),
            "day": pd.date_range("2024-01-01", periods=12, unit="us"),
            "note": "seen",
            "y": np.arange(12) % 3,
        }
    )
    layout = files.load(full.to_csv(index=False), drop=["note"]).layout
    for _ in range(15):
        features = list(rng.permutation(layout.feature_names)[: rng.integers(1, 4)])
        new = full[features + ["note", "y"][: rng.integers(3)]][: rng.integers(1, 13)]
        new = new.mask(rng.random(new.shape) < rng.choice([0.3, 0.7, 1]))
        rows = new if form == "frame" else files.folder / f"new.{form}"
        if form != "frame":
            getattr(new, f"to_{form}")(rows, index=False)
        batches = read_new_rows(rows, layout.keeping(features), Reading())
        read = pd.concat(batch.columns for batch in batches)
        for name in features:
            assert files.values(read[name]) == files.values(new[name])


def test_totals_are_left_out_above_empty_rows(files):
    new = files.predict(files.load("x,y\n1,1\n"), "x,z\n1,a\n1,Total\n,\n", totals_row=True)
    assert new["x"].tolist() == [1]


def test_recurring_dates_are_the_same_in_every_batch(files, monkeypatch):
    monkeypatch.setattr("mlassess.reading.sheet.BLOCK_ROWS", 20)
    monkeypatch.setattr("mlassess.datasets.new_rows.BATCH_CELLS", 20)
    days = pd.Series(pd.date_range("2024-01-01", periods=15).repeat(7)).mask(
        lambda x: x.index % 9 == 0
    )
    new = pd.DataFrame({"x": days.dt.strftime("%d/%m/%Y")})
    batches = list(read_new_rows(new, files.load(files.table("31/01/2024")).layout, Reading()))
    assert len(batches) == 6
    assert files.values(pd.concat(batch.columns["x"] for batch in batches)) == files.values(days)


def test_a_stray_that_looks_like_a_duration_is_missing_in_a_batch_of_any_size(files):
    trained = files.load(files.table(5, 20, "soon", 45), coerce=["x"])
    assert files.values(files.predict(trained, "x\n1:30\n")["x"]) == [None]
    assert files.values(files.predict(trained, "x\n1:30\n7\n8\n")["x"]) == [None, 7, 8]
