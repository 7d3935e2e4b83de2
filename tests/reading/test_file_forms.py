"""One table, saved in many ways."""

import csv
import gzip
import hashlib
import io
import pickle
import re
import zipfile
from datetime import date, datetime, time, timedelta
from types import SimpleNamespace

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mlassess import limits
from mlassess.errors import UserError

CLEAN = """\
id,sold,city,area,y
007,2024-01-31,Köln,1200.5,10
8,2024-02-01,None,,20
9,2024-03-02,Köln,3,5
"""
NAMES = ["id", "sold", "city", "area", "y"]
ROWS = [
    ["007", date(2024, 1, 31), "Köln", 1200.5, 10],
    ["8", date(2024, 2, 1), "None", None, 20],
    ["9", date(2024, 3, 2), "Köln", 3, 5],
]


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name.replace("_", "."), text)
    return buffer.getvalue()


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def parquet(table, **options):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(table, buffer, **options)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace("1200.5", "1.200,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n") + "\x1a",
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",Köln", ', "Köln"'),
    "padding with NUL": CLEAN.replace("None", "None\0\0"),
    "separate accents": CLEAN.replace("ö", "o\u0308", 1),
    "title": "Sales, by city\n\n" + CLEAN,
    "export details": "Exported,2024-05-01,,,\nTarget,y,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n8", "\n\n  \n,,,,\n8") + "\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows only": CLEAN.replace("\n", ",\n").replace("y,\n", "y\n"),
    "separator after header only": CLEAN.replace("y\n", "y,\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(sales_csv=CLEAN, readme_txt="About"),
    "parquet": parquet(pa.table(dict(zip(NAMES, zip(*ROWS, strict=True), strict=True)))),
    "workbook": workbook(notes=[["About"]], data=[["Sales"], [], NAMES, *ROWS]),
}


@pytest.mark.parametrize("blocks", ["one block", "many blocks"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(files, request, form, blocks):
    if blocks == "many blocks":
        request.getfixturevalue("small_blocks")
    data = files.load(FORMS[form], id="id")
    assert {name: files.values(data.columns[name]) for name in data.columns} == {
        "sold": [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 3, 2)],
        "city": ["Köln", "None", "Köln"],
        "area": [1200.5, None, 3],
    }
    assert list(map(str, data.columns.dtypes)) == ["datetime64[us]", "category", "float64"]
    assert (data.ids.tolist(), data.target.tolist()) == (["007", "8", "9"], [10, 20, 5])
    assert (data.rows.tolist(), data.without_target, data.warnings) == ([0, 1, 2], 0, [])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_new_rows(files, form):
    trained = files.load(CLEAN, id="id")
    rows = files.predict(trained, FORMS[form])
    if form == "empty rows":  # the line of separators is an empty row; blank lines are none
        assert rows.iloc[1].isna().all()
        rows = rows.drop(1).reset_index(drop=True)
    pd.testing.assert_frame_equal(rows, trained.columns)


def test_a_dataset_can_be_sent_to_a_worker_and_its_layout_saved(files):
    data = pickle.loads(pickle.dumps(files.load(CLEAN, id="id")))
    assert data.checksum == hashlib.sha256(CLEAN.encode()).hexdigest()
    assert type(data.layout).model_validate_json(data.layout.model_dump_json()) == data.layout
    assert data.place(2) == "t.csv, row 4"


@pytest.mark.usefixtures("small_blocks")
def test_rows_are_numbered_as_a_spreadsheet_shows_them(files):
    data = files.load('Title\n\nx,y\n"a\nb",1\n\n \nc,\nd,2\n')
    assert [data.place(0), data.place(1)] == ["t.csv, row 4", "t.csv, row 8"]
    assert (data.rows.tolist(), data.without_target) == ([0, 2], 1)


@pytest.mark.slow
@settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    cells=st.lists(st.text('ab,;"\n \t', max_size=30), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t"),
    last=st.booleans(),
)
@pytest.mark.usefixtures("small_blocks")
def test_any_quoted_text_survives_being_cut_into_blocks(files, cells, separator, last):
    text = io.StringIO()
    rows = [("x", "y"), *((cell, 1) for cell in cells)]
    csv.writer(text, delimiter=separator).writerows(row[::-1] if last else row for row in rows)
    data = files.load(text.getvalue(), categorical=["x"])
    assert files.values(data.columns["x"]) == [cell.strip() or None for cell in cells]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\n1,2\n3,4,5\n6,7\n", "t.csv, row 3 has 3 fields where the header has 2: '3,4,5'"),
        ("x,y\n1,2\n3\n6,7\n", "t.csv, row 3 has 1 field where the header has 2"),
        ("x,y\n1,2,5\n3,4,5\n", "t.csv, row 2 has 3 fields"),
        ('y,x\n1,a\n2,"b\n3,c\n', "t.csv, row 3: a quote opens and is not closed"),
        ('y,x\n1,a\n2,"b\n3,c\n4,"d\n5,e\n', "t.csv, row 3: a quote opens and is not closed"),
        ("x,y,x\n1,2,3\n", "the name 'x' is repeated, in columns 1, 3"),
        ("x,why\n1,2\n", "has no column 'y' (dataset.target)"),
        ("x y\n1 2\n", "set dataset.separator"),
        ("1,2\n3,4\n", "needs a row of column names"),
        ("", "t.csv is empty"),
        ("x,y", "has no rows"),
        (CLEAN.encode("cp1252"), "Set dataset.encoding"),
        (CLEAN.encode("utf-16"), "dataset.encoding"),
        (CLEAN.replace("ö", "o").encode("utf-16-le"), "dataset.encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        (zipped(a_csv=CLEAN, b_csv=CLEAN), "holds 'a.csv', 'b.csv'"),
        (FORMS["zip"][:-30], "damaged or cut short"),
        (FORMS["parquet"][:-30], "cannot be read as Parquet"),
        (workbook(a=[NAMES, *ROWS], b=[NAMES, *ROWS]), "Name one in dataset.sheet"),
        (parquet(pa.table({"x": [[1], [2]], "y": [1, 2]})), "List it in dataset.drop"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_faulty_file_is_refused_with_its_cause(files, content, expected):
    assert expected in files.refusal(content)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16", "separator": "tab"}),
        (CLEAN.replace(",", " "), {"separator": " "}),
        (CLEAN + "End of report\n", {"skip_rows": [5]}),
        ("id,a,b,c,y\n" + CLEAN, {"header_row": 2}),
        (workbook(a=[NAMES, ROWS[0]], b=[NAMES, *ROWS]), {"sheet": "B"}),
        (workbook(a=[NAMES, ROWS[0]], b=[NAMES, *ROWS]), {"sheet": "2"}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else "",
)
def test_a_key_settles_it(files, content, keys):
    assert files.load(content, **keys).columns["city"].tolist() == ["Köln", "None", "Köln"]


@pytest.mark.parametrize(
    "keys", [{"encoding": "klingon"}, {"encoding": "hex"}, {"separator": "::"}, {"header_row": 9}]
)
def test_a_senseless_key_is_named(files, keys):
    assert f"dataset.{next(iter(keys))}" in files.refusal(CLEAN, **keys)


def test_a_path_that_is_no_file(files):
    assert "does not exist" in files.refusal(files.folder / "absent.csv")
    assert "holds no table" in files.refusal(files.folder)


@pytest.mark.parametrize("form", ["gzip", "zip", "workbook"])
def test_an_archive_past_the_limit_is_refused(files, monkeypatch, form):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 50)
    assert "unpacks to more than the limit" in files.refusal(FORMS[form])


def test_a_gzip_bomb_is_refused_before_its_end_is_reached(files):
    bomb = gzip.compress(b"1,2\n" * 2**22) * 600
    assert "more than the limit of 8 GiB" in files.refusal(
        bomb[: len(bomb) // 2].ljust(len(bomb), b"x")
    )


def test_too_many_columns_are_refused(files):
    names = ",".join(f"c{index}" for index in range(limits.COLUMNS))
    assert "20,001 columns" in files.refusal(f"y,{names}\n" + "1," * limits.COLUMNS + "1\n")


def test_a_far_off_cell_is_refused_before_the_sheet_is_held_in_memory(files):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "y", 1
    book.save(files.folder / "far.xlsx")
    assert "row 1,048,576 and column 16,384" in files.refusal(files.folder / "far.xlsx")


def test_a_far_off_cell_that_is_only_coloured_is_ignored(files):
    book = openpyxl.load_workbook(io.BytesIO(workbook(data=[NAMES, *ROWS])))
    book.active["XFD1048576"].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
    book.save(files.folder / "far.xlsx")
    assert files.load(files.folder / "far.xlsx").target.tolist() == [10, 20, 5]


def with_sheet_edited(content, pattern, replacement):
    """The workbook, as another program would have written its first sheet."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, re.sub(pattern, replacement, text) if "sheet1" in name else text)
    return buffer.getvalue()


NO_VALUE = r"<v ?/>|<v></v>"


def test_a_formula_is_read_only_if_its_value_was_saved(files):
    content = workbook(data=[["=1+1"], ["x", "y"], [1, 1], ["=B4*2", 2], [5, 4]])
    assert "cell A4 holds a formula whose value was never saved" in files.refusal(content)
    assert "cell A4" in files.refusal(with_sheet_edited(content, NO_VALUE, "<v>0</v>"))
    assert files.load(content, skip_rows=[4]).columns["x"].tolist() == [1, 5]
    saved = with_sheet_edited(content, NO_VALUE, "<v>4</v>")
    assert files.load(saved).columns["x"].tolist() == [1, 4, 5]
    empty_text = with_sheet_edited(content, 'r="A4"', 'r="A4" t="str"')
    assert files.values(files.load(empty_text).columns["x"]) == [1, None, 5]


def test_durations_in_a_workbook_are_seconds(files):
    cells = [timedelta(hours=26), time(0, 30), "n/a", timedelta(seconds=90)]
    content = workbook(data=[["x", "y"], *([cell, row] for row, cell in enumerate(cells))])
    assert files.values(files.load(content).columns["x"]) == [93600, 1800, None, 90]


def test_a_panic_in_the_workbook_library_is_a_refusal(files, monkeypatch):
    class PanicException(BaseException):
        pass

    def panic(stream):
        raise PanicException("index out of bounds")

    failing = SimpleNamespace(from_filelike=panic)
    monkeypatch.setattr("mlassess.reading.workbook.CalamineWorkbook", failing)
    assert "cannot be read as a workbook (index out" in files.refusal(FORMS["workbook"])


MEASURES = "shop,x,y\nA,10.5,100\nB,20.25,230\nC,7,310\nD,90,55\nE,3,17\nF,41,400\n"


@pytest.mark.parametrize("last", ["Averages,29,185", "Avg.,,185", "Moyenne,28.63,185.33"])
def test_a_last_row_of_averages_is_no_data(files, last):
    assert "dataset.totals_row to true" in files.refusal(MEASURES + last)
    assert len(files.load(MEASURES + last, totals_row=True).target) == 6


@pytest.mark.parametrize("last", ["G,28.625,12", "G,29,185"])
def test_a_last_row_that_could_be_average_by_chance_is_data(files, last):
    assert len(files.load(MEASURES + last).target) == 7


def test_the_last_day_that_spark_writes_stays_in_9999(files):
    ends = [datetime(9999, 12, 31), datetime(2024, 1, 1)]
    table = pa.table({"x": pa.array(ends, pa.timestamp("us")), "y": [1, 2]})
    content = parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert files.load(content).columns["x"].tolist() == ends


@pytest.mark.usefixtures("small_blocks")
def test_a_pandas_index_of_consecutive_ids_is_a_column(files):
    frame = pd.DataFrame(
        {"x": range(5), "y": [3, 1, 4, 1, 5]}, pd.RangeIndex(10, 20, 2, name="lot")
    )
    assert files.load(frame.to_parquet(), id="lot").ids.tolist() == ["10", "12", "14", "16", "18"]
    filtered = parquet(pa.table(frame).slice(1))
    assert "no column 'lot'" in files.refusal(filtered, id="lot")


@pytest.mark.slow
def test_a_pandas_period_is_a_date_in_a_process_that_never_wrote_one(cli):
    months = pd.period_range("2020-01", periods=60, freq="M")
    pd.DataFrame({"month": months, "y": range(60)}).to_parquet(cli.folder / "t.parquet")
    cli.write("c.yaml", "task: regression\ndataset: {path: t.parquet, target: y}\nmodel: tree\n")
    split = "split={type: time, column: month, validation: '2024-01-01'}"
    assert cli.json("train", "c.yaml", "repeats=1", split)["rows"]["train"] == 48


def test_typed_numbers_in_a_workbook_owe_nothing_to_the_decimal_key(files):
    content = workbook(data=[["a", "b", "y"], [1.234, 1.234, 1], [2.5, "n/a", 2]])
    columns = files.load(content, decimal=",").columns
    assert (files.values(columns["a"]), files.values(columns["b"])) == ([1.234, 2.5], [1.234, None])


def test_parquet_types(files):
    table = pa.table(
        {
            "single": pa.array([0.1, None], pa.float32()),
            "flag": [True, None],
            "coded": pa.array(["a", None]).dictionary_encode(),
            "when": pa.array([0, None], pa.timestamp("ns", "Asia/Tokyo")),
            "nothing": pa.nulls(2),
            "y": [1, 2],
        }
    )
    columns = files.load(parquet(table)).columns
    assert files.values(columns.iloc[0]) == [0.1, "True", "a", datetime(1970, 1, 1, 9), None]
    assert columns.iloc[1].isna().all()


def test_a_parquet_date_out_of_range_is_refused(files):
    table = pa.table({"x": pa.array([0, 1, 2**30], pa.date32()), "y": [1, 2, 4]})
    assert "row 3, column 'x'" in files.refusal(parquet(table))


@pytest.mark.parametrize("form", ["title", "gzip", "zip", "parquet", "workbook"])
def test_a_damaged_byte_is_read_or_refused_but_never_a_crash(files, form):
    whole = FORMS[form].encode() if form == "title" else FORMS[form]
    refused = 0
    for place in range(0, len(whole), len(whole) // 40):
        try:
            files.load(whole[:place] + bytes([whole[place] ^ 0x95]) + whole[place + 1 :])
        except UserError:
            refused += 1
    assert refused
