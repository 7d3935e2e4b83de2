"""What the config says of the columns, and the hard cases."""

import numpy as np
import pytest

from mlassess.config.dataset import Reading
from mlassess.errors import UserError
from mlassess.reading.selection import column_names, read_columns

SALES = "shop,units,y\nA,1,10\nB,2,20\nA,3,30\nB,4,40\n"


def test_names_are_spelled_as_the_config_spells_them(files):
    data = files.load("SHOP ,Units,Note,Y\nA,1,n,2\n", categorical=["shop"], drop=["note"])
    assert (list(data.columns), data.features) == (["shop", "Units", "note"], ["shop", "Units"])


def test_names_that_differ_in_case_are_two_columns(files):
    data = files.load("t,T,y\n1,2,3\n", drop=["T"])
    assert (data.features, data.columns["t"][0]) == (["t"], 1)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"drop": ["unit"]}, "no column 'unit' (dataset.drop). Did you mean 'units'?"),
        ({"group": "shops"}, "no column 'shops' (split.group)"),
        ({"drop": ["Y"]}, "in both dataset.target and dataset.drop"),
        ({"drop": ["shop", "units"]}, "no column left"),
        ({"id": "shop"}, "row 4, column 'shop': 'A' is also the id of row 2"),
        ({"target": "shop"}, "set task: classification"),
        ({"time": "shop"}, "row 2, column 'shop': 'A' is not a date"),
        ({"ordered": {"shop": ["A"]}}, "row 3, column 'shop': 'B' is not among"),
        ({"na_values": ["10", "20", "30", "40"]}, "no row has a target"),
    ],
)
def test_refusals(files, keys, expected):
    assert expected in files.refusal(SALES, **keys)


def test_an_empty_id_is_refused(files):
    assert "row 3, column 'id': an empty cell" in files.refusal("id,x,y\n1,1,1\n,2,2\n", id="id")


@pytest.mark.parametrize("role", ["time", "group"])
def test_an_id_that_the_split_needs_is_a_column_but_no_feature(files, role):
    data = files.load(SALES, id="units", **{role: "units"})
    assert (data.columns["units"].tolist(), data.features) == ([1, 2, 3, 4], ["shop"])
    assert data.ids.tolist() == ["1", "2", "3", "4"]


def test_long_group_numbers_stay_apart(files):
    data = files.load(files.table(10**18, 10**18 + 1), group="x")
    assert data.columns["x"].nunique() == 2


def test_ordered_levels_are_spelled_as_listed(files):
    data = files.load(files.table("1.50", "NA", "2.0", ""), ordered={"x": ["NA", "1.5", "02"]})
    assert files.values(data.columns["x"]) == ["1.5", "NA", "02", None]


def test_rows_without_a_target_cause_no_refusal_and_leave_no_level(files):
    data = files.load(SALES + "Source: tills,see note,\n")
    assert (data.without_target, list(data.columns["shop"].cat.categories)) == (1, ["A", "B"])


@pytest.mark.parametrize("last", ["Total,,7", ",10,100", "All shops,,100"])
def test_a_totals_row_is_refused_until_settled(files, last):
    table = f"{SALES}{last}\n"
    assert "t.csv, row 6" in files.refusal(table)
    assert "dataset.totals_row to true" in files.refusal(table)
    assert len(files.load(table, totals_row=True).target) == 4
    assert len(files.load(table, totals_row=False).target) == 5


@pytest.mark.parametrize("setting", [None, True])
def test_totals_above_a_footnote_are_not_missed(files, setting):
    table = f"{SALES},10,100\nSource: tills,,\n"
    assert "List 6 in dataset.skip_rows" in files.refusal(table, totals_row=setting)


def test_a_category_called_total_is_data(files):
    assert len(files.load("loss,y\nTotal,1\nPartial,2\nTotal,4\n").target) == 3


def test_text_unique_to_each_row_is_left_out_with_a_warning(files):
    table = "name,x,y\n" + "".join(f"n{row},1,{row % 2}\n" for row in range(30))
    data = files.load(table)
    assert data.features == ["x"]
    assert "'name'" in data.warnings[0]
    assert files.load(table, categorical=["name"]).features == ["name", "x"]


def test_a_saved_row_index_is_no_feature(files):
    data = files.load(",x,y\n0,5,1\n1,6,2\n")
    assert (data.features, len(data.warnings)) == (["x"], 1)
    assert files.load(",x,y\n0,5,1\n1,6,2\n", id="column 1").ids.tolist() == ["0", "1"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([row / 4 for row in range(30)] * 5, "Set task: regression"),
        (range(1000, 1040), "Set task: regression"),
        ([f"c{row}" for row in range(1001)], "1,001 classes, past the limit of 1,000"),
    ],
)
def test_a_target_that_is_no_set_of_classes(files, cells, expected):
    assert expected in files.refusal(files.table(*cells), task="classification", target="x")


def test_half_star_ratings_are_classes(files):
    table = files.table(*[star / 2 for star in range(1, 11)] * 3)
    assert len(files.load(table, task="classification", target="x").classes) == 10


@pytest.mark.slow
def test_ten_thousand_columns(files):
    values = np.arange(30_000).reshape(3, -1) / 4
    lines = [",".join(f"c{index}" for index in range(10_000))]
    lines += [",".join(map(str, row)) for row in values]
    data = files.load("\n".join(lines), target="c0")
    np.testing.assert_array_equal(data.columns.to_numpy(), values[:, 1:])


def test_chosen_columns(files):
    path = files.write("Scores\nID;Truth;Said;P;Day\n007;TRUE;true;0,5;31.01.2024\n8;FALSE;;1;\n")
    kinds = {"id": "id", "truth": "label", "said": "auto", "p": "auto", "day": "time"}
    table = read_columns(path, kinds, Reading())
    assert column_names(path, Reading()) == ["ID", "Truth", "Said", "P", "Day"]
    assert files.values(table.columns.iloc[0])[:4] == ["007", "TRUE", "TRUE", 0.5]
    assert files.values(table.columns.iloc[1]) == ["8", "FALSE", None, 1, None]
    assert (table.columns["day"][0].day, table.places(1)) == (31, "t.csv, row 4")
    with pytest.raises(UserError, match="row 3, column 'truth': 'TRUE' is not a number"):
        read_columns(path, {"truth": "number"}, Reading())


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("All,100 a,10 b,20 c,30 d,40", [2]),
        ("N,10 N,20 N_Total,30 S,5 S,1 S_Total,6", [4, 7]),
        ("Subtotal:N,30 N,10 N,20 Subtotal:S,6 S,5 S,1", [2, 5]),
    ],
)
def test_totals_above_or_among_the_rows_are_refused(files, rows, totals):
    table = "\n".join(["shop,y", *rows.split()])
    assert f"List {', '.join(map(str, totals))} in dataset.skip_rows" in files.refusal(table)
    assert len(files.load(table, skip_rows=totals).target) == 4
    assert len(files.load(table, totals_row=False).target) == 4 + len(totals)
