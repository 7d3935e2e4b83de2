"""Numbers and labels, as people write them."""

from datetime import datetime

import pytest

from mlassess.reading.labels import same_label


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "+2", "-3.5", ".5", "1e3", "1.5E-02"], [1, 2, -3.5, 0.5, 1000, 0.015]),
        (["2,5", "1.234", "1.234.567,8"], [2.5, 1234, 1234567.8]),
        (["2.5", "1,234", "12,34,567"], [2.5, 1234, 1234567]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1 234,5", "2\u00a0000", "3'000"], [1234.5, 2000, 3000]),
        (["$1,200.50", "-$3", "($4.00)", "5"], [1200.5, -3, -4, 5]),
        (["12,3 %", "100%"], [0.123, 1]),
        (["\u22125", "5"], [-5, 5]),
        (["1", "NA", "n/a", "?", " ", "#DIV/0!", "None", "-", "nan"], [1, *[None] * 8]),
        (["NA", ""], [None, None]),
    ],
)
def test_numbers(files, cells, expected):
    column = files.load(files.table(*cells)).columns["x"]
    assert (column.dtype, files.values(column)) == ("float64", expected)


@pytest.mark.parametrize(
    ("cells", "row", "value", "key", "setting", "first"),
    [
        (["5", "1,234"], 3, "1,234", "decimal", ".", 5),
        (["1.234", "5"], 2, "1.234", "decimal", ",", 1234),
        (["1.234", "5"], 2, "1.234", "decimal", ".", 1.234),
        (["kg", "1", "2", "3"], 2, "kg", "skip_rows", [2], 1),
        (["1", "2", "soon", "3"], 4, "soon", "na_values", ["soon"], 1),
        (["1", "2", "3a", "1"], 4, "3a", "categorical", ["x"], "1"),
        ([*["unknown"] * 50, *range(30)], 2, "unknown", "na_values", ["unknown"], None),
        (["inf", "2"], 2, "inf", "na_values", ["inf"], None),
        (["1e999", "2"], 2, "1e999", "na_values", ["1e999"], None),
        (["1.5", "2.5", "3,5"], 4, "3,5", "categorical", ["x"], "1.5"),
        (["01/02/2024"], 2, "01/02/2024", "date_format", "%d/%m/%Y", datetime(2024, 2, 1)),
        (
            ["01.02.2024 9:30"],
            2,
            "01.02.2024 9:30",
            "date_format",
            "%m.%d.%Y",
            datetime(2024, 1, 2, 9, 30),
        ),
        (["13/02/24"], 2, "13/02/24", "date_format", {"X": "%y/%m/%d"}, datetime(2013, 2, 24)),
        (
            ["2024-01-31", "2024-02-01", "TBD"],
            4,
            "TBD",
            "na_values",
            ["TBD"],
            datetime(2024, 1, 31),
        ),
    ],
)
def test_an_ambiguity_names_its_place_and_the_key_that_settles_it(
    files, cells, row, value, key, setting, first
):
    table = files.table(*cells)
    message = files.refusal(table)
    assert message.startswith(f"t.csv, row {row}, column 'x': '{value}'")
    assert f"dataset.{key}" in message
    assert files.values(files.load(table, **{key: setting}).columns["x"])[0] == first
    files.load("z;" + table.replace("\n", "\n1;").removesuffix("1;"), drop=["x"])


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("other", "expected"), [("2,5", 1.234), ("2.5", 1234)])
def test_another_column_tells_the_decimal_mark_even_from_the_last_row(files, other, expected):
    table = "x;z;y\n" + "1,234;1;1\n" * 9 + f"1,234;{other};2\n"
    assert files.load(table).columns["x"].tolist() == [expected] * 10


def test_a_point_is_decimal_where_commas_part_the_fields(files):
    assert files.load("x,y\n1.234,1\n").columns["x"].tolist() == [1.234]
    assert "dataset.decimal" in files.refusal('x,y\n"1,234",1\n')


def test_a_given_decimal_mark_binds(files):
    assert "'1.5' is not a number with ','" in files.refusal(files.table("1.5"), decimal=",")
    assert files.load(files.table("1,234"), thousands=",").columns["x"].tolist() == [1234]


@pytest.mark.parametrize("cells", [["5%", "6"], ["$5", "€6"], ["$5", "$ -", "$6"]])
def test_mixed_units_are_refused(files, cells):
    assert "row 3" in files.refusal(files.table(*cells))


def test_a_missing_value_code_matches_however_it_is_written(files):
    data = files.load(files.table("-200", "-200,0", "2,5"), na_values=["-200"])
    assert files.values(data.columns["x"]) == [None, None, 2.5]


@pytest.mark.parametrize(
    "cells",
    [
        ["310", "310G", "580", "D6", "416", "PC300", "950", "T190", "580"],
        ["18.00.00", "19.00.00", "10.00.00"],
        ["1.2.3", "1.10.12", "2.0.1"],
        ["2011-12", "2012-13"],
        ["None", "None"],
    ],
)
def test_codes_stay_categories(files, cells):
    assert files.load(files.table(*cells)).columns["x"].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "classes", "codes"),
    [
        (["12.0", "12", "2", "1.2E+01", "NA"], ["2", "12"], [1, 1, 0, 1]),
        (["12,0", "12", "2,5"], ["2,5", "12"], [1, 1, 0]),
        (["007", "7", "1.10", "1.1"], ["1.1", "1.10", "007", "7"], [2, 3, 1, 0]),
        (["Yes", "No", " Yes ", "", "?", "None"], ["No", "None", "Yes"], [2, 0, 2, 1]),
        (["1E5", "100000"], ["100000", "1E5"], [1, 0]),
        (["TRUE", "FALSE"], ["FALSE", "TRUE"], [1, 0]),
        (["yes", "Yes", "No", "Yes", "YES", "no"], ["No", "Yes"], [1, 1, 0, 1, 1, 0]),
        (["True", "TRUE", "True", "False"], ["False", "True"], [1, 1, 1, 0]),
        ([">50K", "<=50K", ">50K."], ["<=50K", ">50K"], [1, 0, 1]),
    ],
)
def test_classes(files, cells, classes, codes):
    data = files.load(files.table(*cells), task="classification", target="x")
    assert (data.classes, data.target.tolist(), data.warnings) == (classes, codes, [])
    assert (data.target.dtype, data.without_target) == ("int32", len(cells) - len(codes))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["A", "a"], "differs only in case"), (["EU", "NA"], "class or missing")],
)
def test_doubtful_classes_are_refused_until_declared(files, cells, expected):
    keys = {"task": "classification", "target": "x"}
    message = files.refusal(files.table(*cells), **keys)
    assert "row 3" in message and expected in message and "dataset.categorical" in message
    assert files.load(files.table(*cells), categorical=["x"], **keys).classes == cells


@pytest.mark.parametrize("other", [["1.5", "NA", "2"], ["NA", "red", "blue"]])
def test_na_in_the_target_is_missing_where_another_column_writes_it_so(files, other):
    table = "x,y\n{},yes\n{},no\n{},NA\n".format(*other)
    data = files.load(table, task="classification")
    assert (data.classes, data.without_target) == (["no", "yes"], 1)


def test_na_among_country_codes_says_nothing_of_the_target(files):
    assert "class or missing" in files.refusal("x,y\nDE,EU\nNA,AF\nUS,NA\n", task="classification")


def test_case_tells_short_codes_apart(files):
    data = files.load(files.table("AA", "Aa", "aa"))
    assert data.columns["x"].tolist() == ["AA", "Aa", "aa"]
    assert "differ only in case" in data.warnings[0]


def test_na_is_a_category_only_where_missing_values_are_left_empty(files):
    assert files.values(files.load(files.table("DE", "NA")).columns["x"]) == ["DE", None]
    assert files.values(files.load(files.table("DE", "NA", "")).columns["x"]) == ["DE", "NA", None]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (5, "5.0", True),
        (True, "TRUE", True),
        ("0.50", ".5", True),
        ("yes", "Yes", True),
        (1, 10, False),
    ],
)
def test_same_label(first, second, same):
    assert same_label(first, second) is same
