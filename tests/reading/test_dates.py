"""Dates, as people and programs write them."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from mlassess.errors import UserError
from mlassess.reading.packed_dates import number_as_date

DAYS = pd.date_range("2023-11-20 08:30:15", periods=40, freq="37h")
UNIX = ((DAYS - pd.Timestamp(0)) // pd.Timedelta(seconds=1)).to_numpy()


def table(name, cells):
    return pd.DataFrame({name: cells, "y": np.arange(len(cells)) % 3}).to_csv(index=False)


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31",
        "31/01/2024",
        "1/31/2024",
        "31.01.2024",
        "31 Jan 2024",
        "2024/1/31",
        "January 31st, 2024",
        "31-Jan-24",
        "1/31/24",
        "Wed, 31 Jan 2024",
    ],
)
@pytest.mark.parametrize(
    ("clock", "expected"),
    [
        ("", (31, 0, 0)),
        (" 0:05", (31, 0, 5)),
        (" 1:05:09 PM", (31, 13, 5, 9)),
        (" 12:05 am", (31, 0, 5)),
        ("T13:05:09.25Z", (31, 13, 5, 9, 250_000)),
        (" 01:05:00+05:30", (30, 19, 35)),
        (" 01:05:00 -0800", (31, 9, 5)),
    ],
)
def test_dates(files, cell, clock, expected):
    moments = files.load(files.table(cell + clock, "n/a")).moments("x")
    assert moments.tolist() == [datetime(2024, 1, *expected), None]


def test_dotted_dates_that_share_a_time_of_day_are_no_quantities(files):
    midnights = DAYS.normalize()
    data = files.load(table("x", midnights.strftime("%d.%m.%Y %H:%M")))
    assert data.columns["x"].tolist() == midnights.tolist()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("last", "month"), [("13/02/2024", 2), ("02/13/2024", 1)])
def test_one_date_settles_the_whole_column(files, last, month):
    assert files.load(files.table(*["01/02/2024"] * 300, last)).columns["x"][0].month == month


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["31/01/2024", "30/01/2024", "01/31/2024"], "'01/31/2024' is written another way"),
        (["2024-01-31", "2024-01-30", "31/01/2024"], "'31/01/2024' is written another way"),
        (["2024-01-31", "2024-01-30", "2023-02-29"], "'2023-02-29' is not a date"),
        (["2024-01-31T10:00Z", "2024-01-31T10:00"], "has no time zone"),
        (["12292", "12293"], "serial number"),
    ],
)
def test_faulty_dates(files, cells, expected):
    assert expected in files.refusal(files.table(*cells), dates=["x"])


def test_a_given_date_format_binds(files):
    assert "does not fit" in files.refusal(files.table("1/31/2024"), date_format="%d/%m/%Y")
    assert "no date format" in files.refusal(files.table("1/31/2024"), date_format="dd/mm/yyyy")
    data = files.load(files.table("2024 day 032"), date_format="%Y day %j")
    assert data.columns["x"].tolist() == [datetime(2024, 2, 1)]


@pytest.mark.parametrize(
    ("cell", "form"),
    [("31 Jänner 2024", "%d Jänner %Y"), ("2024-01-31 00:00 CET", "%Y-%m-%d %H:%M CET")],
)
def test_dates_in_an_unknown_form_do_not_pass_for_categories(files, cell, form):
    assert "dataset.date_format" in files.refusal(files.table(cell))
    assert files.load(files.table(cell), date_format=form).columns["x"][0] == datetime(2024, 1, 31)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("x", DAYS.strftime("%Y%m%d"), DAYS.normalize()),
        ("x", DAYS.strftime("%Y%m%d.0"), DAYS.normalize()),
        ("x", DAYS.strftime("%Y%m%d%H%M%S"), DAYS),
        ("x", DAYS.strftime("%Y%m%dT%H%M%S"), DAYS),
        ("x", DAYS.strftime("%Y%m%dT%H%MZ"), DAYS.floor("min")),
        ("x", DAYS.strftime("%B %d, %Y"), DAYS.normalize()),
        ("x", UNIX, DAYS),
        ("createdAt", 1000 * UNIX[::-1], DAYS[::-1]),
        ("timestamp", 10**9 * UNIX, DAYS),
        ("day", [45292], [datetime(2024, 1, 1)]),
        ("saledate", [45292, 45293.5], [datetime(2024, 1, 1), datetime(2024, 1, 2, 12)]),
        *(
            ("month", DAYS.strftime(form), DAYS.to_period("M").start_time)
            for form in ("%Y-%m", "%Y%m", "%m/%Y", "%b %Y", "%YM%m")
        ),
        *(
            ("x", DAYS.to_period("Q").strftime(form), DAYS.to_period("Q").start_time)
            for form in ("%YQ%q", "%Y-Q%q", "Q%q %Y")
        ),
    ],
)
def test_short_and_numeric_dates_in_training_and_in_new_rows(files, name, cells, expected):
    data = files.load(table(name, cells))
    assert (data.columns[name].tolist(), data.warnings) == (list(expected), [])
    assert files.predict(data, table(name, cells[:1]))[name].tolist() == [expected[0]]
    assert files.predict(data, table(name, ["2024-02-03"]))[name][0] == datetime(2024, 2, 3)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", np.random.default_rng(0).permutation(UNIX)),
        ("revenue", UNIX),
        ("lifetime_value", UNIX),
        ("order_number", UNIX),
        ("x", range(20240101, 20240200)),
        ("x", range(202401, 202412)),
        ("salary", range(45292, 45310)),
        ("salary_at_hire", range(45292, 45310)),
        ("pay_to_date", range(45292, 45310)),
        ("time", range(45292, 45310)),
    ],
)
def test_amounts_and_codes_are_no_dates(files, name, cells):
    assert files.load(table(name, cells)).columns[name].tolist() == list(cells)


def test_the_config_can_say_that_digits_are_a_date_or_a_number(files):
    assert files.load(table("x", [20240131])).columns["x"][0] == 20240131
    assert files.load(table("x", [20240131]), dates=["x"]).columns["x"][0] == datetime(2024, 1, 31)
    assert files.load(table("date", [20240131]), numeric=["date"]).columns["date"][0] == 20240131
    assert files.load(table("x", [86_400]), date_format={"x": "unix"}).columns["x"][0].day == 2
    day_first = files.load(table("x", ["01022024"]), date_format={"x": "%d%m%Y"})
    assert day_first.columns["x"][0] == datetime(2024, 2, 1)


def test_a_zero_among_packed_dates_is_asked_about(files):
    cells = [0, *DAYS.strftime("%Y%m%d")]
    assert "row 2, column 'x': '0' is no date" in files.refusal(table("x", cells))
    assert files.load(table("x", cells), na_values={"x": ["0"]}).columns["x"].isna().sum() == 1


def test_a_split_can_still_speak_of_such_a_column_in_numbers(files):
    data = files.load(table("x", 1000 * UNIX[::-1]), time="x")
    assert data.number_steps == {"x": timedelta(milliseconds=1)}
    assert number_as_date(str(1000 * UNIX[3])) == DAYS[3]
    assert (number_as_date("20240101"), number_as_date("2024")) == (datetime(2024, 1, 1), None)


def test_seasons_are_no_months_and_a_month_with_two_digits_is_asked_about(files):
    assert files.load(table("x", ["2010-11", "2011-12"])).columns["x"].dtype == "category"
    months = table("x", ["Jan-15", "Feb-15"])
    assert "dataset.date_format" in files.refusal(months)
    assert files.load(months, date_format="%b-%y").columns["x"][1] == datetime(2015, 2, 1)


def test_the_message_names_the_parts_that_could_come_first(files):
    assert "first, the year or the day." in files.refusal(files.table("13/01/24"))
    assert "first, the day or the month." in files.refusal(files.table("03/01/2024"))


@pytest.mark.parametrize("keys", [{}, {"date_format": "%m/%d/%y"}])
@pytest.mark.parametrize(
    ("name", "first", "last"),
    [
        ("x", -86, -26),
        ("x", -96, -2),
        ("x", -76, -61),
        ("born", -98, -60),
        ("x", -3, 30),
        ("x", -45, 4),
        ("x", 2, 9),
        ("x", -10, 20),
    ],
)
def test_two_digit_years_fall_in_the_century_that_fits(files, name, first, last, keys):
    years = [2026 + ahead for ahead in range(first, last + 1)]
    cells = [f"01/31/{year % 100:02}" for year in years]
    data = files.load(table(name, cells), **keys)
    assert data.columns[name].dt.year.tolist() == years
    for position in (0, -1):
        new = files.predict(data, table(name, [cells[position]]))
        assert new[name][0].year == years[position]


def test_new_rows_with_two_digit_years_take_training_s_century(files):
    data = files.load(table("x", ["1940-05-01", "1990-05-01"]))
    assert files.predict(data, table("x", ["5/31/50"]))["x"][0] == datetime(1950, 5, 31)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_dates_show_the_local_clock_and_are_ordered_by_utc(files, suffix):
    days = pd.date_range("2024-01-01", periods=300, tz="Europe/London")
    frame, path = pd.DataFrame({"x": days, "y": np.arange(300) % 3}), files.folder / f"t{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path, index=False)
    data = files.load(path)
    assert data.columns["x"].tolist() == days.tz_localize(None).tolist()
    assert data.moments("x").tolist() == days.tz_convert(None).tolist()
    for new in ("2025-07-07T00:00:00+01:00", "2025-12-01T00:00:00+00:00"):
        assert files.predict(data, table("x", [new]))["x"][0] == pd.Timestamp(new[:10])
    with pytest.raises(UserError, match="is in UTC, and the model learnt hours"):
        files.predict(data, table("x", ["2025-07-06T23:00:00Z"]))


def test_a_model_that_learnt_from_utc_gets_utc(files):
    data = files.load(table("x", ["2024-01-31T10:00:00Z"]))
    assert files.predict(data, table("x", ["2024-01-31T12:00:00+02:00"]))["x"][0].hour == 10


def test_numbers_that_run_like_serial_dates_are_pointed_out(files):
    cells = table("sold", range(45292, 45310))
    assert "dataset.dates" in files.load(cells).warnings[0]
    assert files.load(cells, dates=["sold"]).columns["sold"][0] == datetime(2024, 1, 1)
    assert files.load(cells, numeric=["sold"]).warnings == []


@pytest.mark.parametrize(
    "cells",
    [["2020-W53", "2024W05"], ["2020-W53-1", "2024-W05"], ["2020年12月28日", "2024年1月29日"]],
)
def test_weeks_and_days_in_east_asian_form_are_dates(files, cells):
    days = files.load(files.table(*cells)).columns["x"].dt.strftime("%Y-%m-%d")
    assert days.tolist() == ["2020-12-28", "2024-01-29"]
