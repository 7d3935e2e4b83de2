"""Numbers with bounds, ranges, codes or stray words among them."""

from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets.survey import survey_table
from mlassess.errors import UserError

PLAIN = list(range(2, 32))


@pytest.mark.parametrize(
    ("unit", "cell", "value"),
    [
        ("{}", "<1", 0.5),
        ("{}", "< 0.05", 0.045),
        ("{}", ">40", 40.5),
        ("{}", ">=40", 40),
        ("{}", "40+", 40),
        ("{}", "~12", 12),
        ("{}", "2100 - 2850", 2475),
        ("{}", "1,5-2,5", 2),
        ("{}", "-4 to -2", -3),
        ("{}%", "10-20%", 0.15),
        ("${}", "$900 \u2013 $1,200", 1050),
        ("{} years", "40+ years", 40),
        ("{} years", "< 1 year", 0.5),
    ],
)
def test_a_bound_or_a_range_among_numbers_is_a_number(files, unit, cell, value):
    table = files.table(*map(unit.format, PLAIN), cell, "")
    data = files.load(table)
    assert files.values(data.columns["x"])[-2:] == [pytest.approx(value), None]
    assert f"'{cell}' as {value}." in data.warnings[0]
    assert files.predict(data, files.table(cell))["x"].tolist() == [pytest.approx(value)]
    assert files.load(table, numeric=["x"]).columns.equals(data.columns)


@pytest.mark.parametrize("words", [("BHK", "Bedroom", "RK"), ("yrs", "Years", "year")])
def test_a_unit_may_have_several_spellings(files, words):
    data = files.load(files.table(*(f"{n} {word}" for n in PLAIN for word in words[:2]), "NA"))
    assert files.values(data.columns["x"]) == [*sorted(PLAIN * 2), None]
    assert "taken for one unit" in data.warnings[0]
    assert files.predict(data, files.table(f"40 {words[2]}"))["x"].tolist() == [40]
    with pytest.raises(UserError, match="'3 weeks' is not a number"):
        files.predict(data, files.table("3 weeks"))


def test_a_letter_that_may_be_a_unit_is_asked_about(files):
    assert "'12k' is not a number" in files.refusal(files.table(*[*PLAIN, "12k"] * 3))


def test_new_rows_may_have_bounds_only_if_training_had(files):
    with pytest.raises(UserError, match="'>40' is not a number"):
        files.predict(files.load(files.table(*PLAIN)), files.table(">40"))


@pytest.mark.parametrize(
    ("cells", "is_noted"),
    [
        ([*range(10_000, 10_040), "1227 MM", "WX1 6LT", "S-844 67"], True),
        ([*range(10_000, 10_040), "12345-6789", "106-0032", "1000-205"], True),
        ([f"{count} {word}" for count in range(1, 15) for word in ("days", "weeks")], True),
        ([1, 2, 3, 3, 5, "U"], True),
        ([*range(100, 140), "207a", "207b"], True),
        (["<18", "18-24", "25-34", "35+"], False),
        (["0", "1-2", "3-5", ">5"], False),
    ],
)
def test_codes_and_bands_are_categories(files, cells, is_noted):
    cells = list(map(str, cells)) * 3
    data = files.load(files.table(*cells))
    assert (data.columns["x"].tolist(), len(data.warnings)) == (cells, is_noted)
    assert files.predict(data, files.table(cells[0]))["x"].tolist() == cells[:1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$67,349", "$7,013"], [67_349, 7013]),
        (["1,230", *(f"2,{n}" for n in range(101, 111)), "850", "851", "999"], [1230, 2101]),
    ],
)
def test_a_column_may_show_that_its_commas_part_thousands(files, cells, expected):
    data = files.load(files.table(*cells))
    assert data.columns["x"].tolist()[:2] == expected
    assert "mark between thousands" in data.warnings[0]
    assert files.predict(data, files.table(cells[1]))["x"].tolist() == expected[1:]


@pytest.mark.parametrize("cells", [["1,659 €"], ["R$ 1,659"], ["1,230", "0", "-200"]])
def test_other_commas_may_be_decimal_marks(files, cells):
    assert "dataset.decimal" in files.refusal(files.table(*cells))


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("01JAN21", datetime(2021, 1, 1)),
        ("9feb2021", datetime(2021, 2, 9)),
        ("31DEC1999:23:59:58", datetime(1999, 12, 31, 23, 59, 58)),
    ],
)
def test_dates_as_sas_and_stata_write_them(files, cell, moment):
    data = files.load(files.table(cell))
    assert (data.columns["x"][0], files.predict(data, files.table(cell))["x"][0]) == (moment,) * 2
    assert f"'{cell}' as {moment:%Y-%m-%d}" in data.warnings[0]


@pytest.mark.parametrize("last", ["U", "6+"])
@pytest.mark.parametrize("task", [None, "classification"])
def test_class_labels_may_be_mostly_digits(files, last, task):
    path = files.write(files.table(*["1", "2", "3", "3", "5", last] * 5))
    found = survey_table(DatasetConfig(path=str(path), target="x"), task)
    assert found.dataset.classes == ["1", "2", "3", "5", last]
    assert f"the class '{last}' beside numbers" in found.dataset.warnings[0]


def spoilt():
    table = pd.DataFrame({"id": PLAIN, "area": PLAIN, "y": PLAIN}).astype(str)
    table["day"] = [f"{day}/01/2024" for day in PLAIN]
    table.loc[[3, 4, 5, 6], "area"] = ["34Sq. Meter", "ask", "10 - 20", "inf"]
    table.loc[7, "day"] = "TBD"
    return table


def test_all_refusals_of_a_file_come_in_one_message(files):
    table = spoilt()
    table.loc[8, "y"], table.loc[9, "id"] = "sold", "2"
    message = files.refusal(table.to_csv(index=False), id="id")
    places = [line.split(":")[0] for line in message.splitlines()[1:]]
    rows = {"y": 10, "area": 5, "day": 9, "id": 11}
    assert places == [f"- t.csv, row {row}, column '{name}'" for name, row in rows.items()]
    assert "3 rows have such cells: '34Sq. Meter', 'ask', 'inf'" in message
    assert message.count("dataset.coerce") == 1
    with pytest.raises(UserError, match="There are 3 problems"):
        survey_table(DatasetConfig(path=str(files.folder / "t.csv"), target="y"), None)


def test_all_rows_of_another_width_are_named_at_once(files):
    assert "list 3, 5 in dataset.skip_rows" in files.refusal("x,y\n1,1\n2,2,2\n3,3\n4\n5,5\n")


def test_one_key_reads_stray_cells_as_missing_in_training_and_after(files):
    table = spoilt().to_csv(index=False)
    data = files.load(table, coerce=["Area", "day"])
    assert files.values(data.columns["Area"])[2:8] == [4, None, None, 15, None, 9]
    assert files.values(data.columns["day"])[6:8] == [datetime(2024, 1, 8), None]
    assert ["read as missing" in warning for warning in data.warnings] == [True, True]
    assert files.predict(data, table).equals(data.columns)
    assert "Did you mean 'area'" in files.refusal(table, coerce=["aera"])


def test_that_key_also_serves_new_rows_alone(files):
    new = files.predict(files.load(files.table(*PLAIN)), files.table("ask", "4"), coerce=["x"])
    assert files.values(new["x"]) == [None, 4]


@pytest.mark.parametrize("nothing", ["NA", "No comment"])
@pytest.mark.parametrize("start", ["the parcel came late", "किताब मिली नहीं थी"])
def test_free_text_stays_text_when_most_rows_have_none(files, nothing, start):
    cells = [f"{start} {row}" if row % 10 == 0 else nothing for row in range(400)]
    assert files.load(files.table(*cells)).text == ("x",)


@pytest.mark.parametrize("is_sliced", [False, True])
def test_a_dictionary_of_string_views(files, is_sliced):
    levels = pa.array(["a", "b"], pa.string_view())
    column = pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays([0, None, 1], levels))
    frame = pd.DataFrame({"x": column, "y": [1, 2, 3]})
    frame = frame.iloc[1:] if is_sliced else frame
    assert files.values(files.load(frame).columns["x"])[-2:] == [None, "b"]


def test_dollars_keep_their_thousands_among_decimal_commas(files):
    table = "x;z;y\n$53,689;2,5;1\n$7,013;1,5;2\n"
    for data in (files.load(table), files.load(table.replace("2,5", "2.5").replace("1,5", "1.5"))):
        assert data.columns["x"].tolist() == files.predict(data, table)["x"].tolist()
        assert data.columns["x"].tolist() == [53_689, 7013]
