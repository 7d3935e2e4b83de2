"""A DataFrame is read as the Parquet file that it would be saved as."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from mlassess.config.dataset import Reading
from mlassess.errors import UserError
from mlassess.reading.files import File
from mlassess.reading.frame import frame_checksum, open_frame
from mlassess.reading.parquet import open_parquet


def contents(source):
    """Each column's cells as text, by name."""
    columns = {name: [] for name in source.names.all}
    for block in source.read():
        for name, cells in zip(columns, block.columns, strict=True):
            text = cells.as_text()
            columns[name] += [text.at(row) for row in range(len(text))]
    return columns


def read(frame, **keys):
    return contents(open_frame(frame, Reading(**keys)))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.array([1, None], "Int64"), ["1", ""]),
        (np.array([0.1, np.nan], "float32"), ["0.1", ""]),
        (pd.array([True, None], "boolean"), ["True", ""]),
        ([" a ", None], ["a", ""]),
        (pd.Categorical(["b", None], ["a", "b"]), ["b", ""]),
        (pd.PeriodIndex(["2024-03", None], freq="M"), ["2024-03-01 00:00:00", ""]),
        (pd.to_timedelta(["26h", None]), ["93600", ""]),
        (
            pd.DatetimeIndex(["2024-07-01 00:30", None], tz="Europe/London"),
            ["2024-07-01 00:30:00+01:00", ""],
        ),
        (pd.arrays.IntervalArray.from_tuples([(0.5, 1.5), None]), ["(0.5, 1.5]", ""]),
        ([Decimal("1.50"), None], ["1.50", ""]),
        ([date(2024, 1, 31), None], ["2024-01-31", ""]),
    ],
)
def test_a_frame_and_its_parquet_file_give_the_same_cells(tmp_path, column, expected):
    frame = pd.DataFrame({"x": column})
    frame.to_parquet(tmp_path / "t.parquet")
    saved = contents(open_parquet(File.at(tmp_path / "t.parquet"), Reading()))
    assert read(frame) == saved == {"x": expected}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1, "two", 3.5, None, np.nan, pd.NA, pd.NaT], ["1", "two", "3.5", "", "", "", ""]),
        ([1, 2.5, np.int64(3)], ["1", "2.5", "3"]),
        ([True, 2], ["True", "2"]),
        ([2**70, 2**70 + 1], [str(2**70), str(2**70 + 1)]),
        ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"]),
        ([date(2024, 1, 1), datetime(2024, 1, 2, 3)], ["2024-01-01", "2024-01-02T03:00:00"]),
        ([timedelta(minutes=2), "n/a"], ["120", "n/a"]),
        ([None, None], ["", ""]),
    ],
)
def test_objects_of_mixed_types_lose_nothing(cells, expected):
    assert read(pd.DataFrame({"x": pd.Series(cells, dtype=object)})) == {"x": expected}


def test_bins_and_sparse_columns():
    frame = pd.DataFrame({"bin": pd.cut([1, 9], [0, 5]), "few": pd.arrays.SparseArray([0, 2])})
    assert read(frame) == {"bin": ["(0, 5]", ""], "few": ["0", "2"]}


def test_an_index_is_a_column_if_it_has_a_name_or_holds_dates():
    frame = pd.DataFrame({0: [5, 6], "lot": [7, 8]}, index=[3, 1])
    assert list(read(frame)) == ["0", "lot"]
    assert read(frame.set_index("lot")) == {"0": ["5", "6"], "lot": ["7", "8"]}
    assert list(read(frame.set_index("lot", drop=False))) == ["0", "lot"]
    assert list(read(frame.set_index("lot", append=True))) == ["0", "lot"]
    assert list(read(frame.set_index(pd.date_range("2024", periods=2)))) == ["0", "lot", "column 3"]


@pytest.mark.usefixtures("small_blocks")
def test_empty_rows_keep_their_place_across_blocks():
    half = pd.DataFrame({"x": [1, None, None, 4], "s": ["a", None, None, "d"]})
    source = open_frame(pd.concat([half, half]), Reading())
    assert [block.numbers.tolist() for block in source.read()] == [[1, 2, 3], [4, 5, 6], [7, 8]]
    assert contents(source) == {"x": ["1", "", "", "4"] * 2, "s": ["a", "", "", "d"] * 2}


def test_a_column_that_no_file_could_hold_is_named():
    with pytest.raises(UserError, match="the DataFrame, column 'z' cannot be read"):
        read(pd.DataFrame({"z": [1j, 2j]}))


def test_the_checksum_follows_the_content_alone():
    when = pd.to_datetime(["2024-01-01", "2024-01-02"])
    frame = pd.DataFrame({"x": [1, 2], "s": ["a", "b"], "t": when, "f": [0.5, None]})
    stored_otherwise = frame.astype({"x": "Int8", "s": "category", "t": "datetime64[s]"})
    assert frame_checksum(stored_otherwise.set_axis([8, 9])) == frame_checksum(frame)
    others = [
        frame,
        frame[::-1],
        frame.assign(x=[1, 3]),
        frame.assign(f=[0.5, 0]),
        frame.assign(t=when.tz_localize("UTC")),
        frame.assign(s=[["a"], ["b"]]),
        frame.rename(columns={"s": "r"}),
        frame.rename_axis("lot"),
    ]
    assert len(set(map(frame_checksum, others))) == len(others)
