"""Numbers with something around them, and digits that are no numbers."""

import numpy as np
import pytest

from mlassess.errors import UserError

AMOUNTS = [7.25 * step + 1 for step in range(30)]


def written(form, amounts=AMOUNTS):
    return [form.format(amount) for amount in amounts]


@pytest.mark.parametrize(
    "form",
    [
        *("R$ {:.2f}", "CHF {:.2f}", "Rs. {:.2f}", "XOF {:.2f}", "US${}", "{} €", "{} zł"),
        *("{} kW", "{}kg", "{}°C", "{} km/h", "{} m2", "${}/hr", '{}""'),
    ],
)
def test_one_unit_throughout_is_taken_off(files, form):
    data = files.load(files.table(*written(form), "n/a"))
    assert files.values(data.columns["x"]) == [*AMOUNTS, None]
    assert files.predict(data, files.table(*written(form)[:2]))["x"].tolist() == AMOUNTS[:2]


@pytest.mark.parametrize("form", ["CHF {}", "{}V", "{} months", "{},-"])
def test_whole_amounts(files, form):
    assert files.load(files.table(*written(form, range(30)))).columns["x"].tolist() == [*range(30)]


def test_a_unit_is_the_same_in_the_singular(files):
    cells = ["1 year", *written("{} years", range(2, 30))]
    data = files.load(files.table(*cells))
    assert data.columns["x"].tolist() == [*range(1, 30)]
    assert files.predict(data, files.table("1 year"))["x"].tolist() == [1]


def test_a_minus_may_follow_the_number(files):
    cells = ["12.50-", "3.25", "1,200.00-"]
    assert files.load(files.table(*cells)).columns["x"].tolist() == [-12.5, 3.25, -1200]


@pytest.mark.parametrize(
    "form", ["{}h {}m", "{} hours, {} min", "{}:{:02}", "{}:{:02}:00", "0 days {:02}:{:02}:00"]
)
def test_durations_and_times_of_day_are_seconds(files, form):
    cells = [form.format(step, 2 * step) for step in range(20)]
    data = files.load(files.table(*cells, ""))
    assert files.values(data.columns["x"]) == [*range(0, 20 * 3720, 3720), None]
    assert files.predict(data, files.table("1:30 PM", "50m"))["x"].tolist() == [48_600, 3000]
    with pytest.raises(UserError, match="'90' has no unit, and the training rows were durations"):
        files.predict(data, files.table("90"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([*written("{} kW"), "null kW"], "row 32, column 'x': 'null kW' is not a number"),
        ([*written("{} kW"), "12"], "row 32, column 'x': '12' is in another unit"),
        ([*written("{} kW"), "90 PS"], "row 32, column 'x': '90 PS' is not a number"),
        (written("{} kg") + written("{} g"), "not each one number in the same unit"),
        (written("{}K", range(15)) + written("{}M", range(15)), "not each one number"),
        (written("CHF {}") + written("EUR {}"), "not each one number"),
        ([f"{feet}ft {inches}in" for feet in (5, 6) for inches in range(12)], "not each one"),
        (written("{} out of 500 points"), "not each one number"),
        (written("{}/100", range(30)), "not each one number"),
        ([f"{whole} {part}/4" for whole in range(10) for part in (1, 3)], "not each one number"),
        ([*written("{}:30", range(20)), "1:02:03"], "Write all the times with three parts"),
    ],
)
def test_quantities_that_cannot_be_read_are_refused(files, cells, expected):
    assert expected in files.refusal(files.table(*cells))
    assert files.load(files.table(*cells), categorical=["x"]).columns["x"].dtype == "category"


@pytest.mark.parametrize(
    "cells",
    [
        written("A{}", range(30)),
        written("Store {}", range(30)),
        written("SKU-{}", range(1000, 1030)),
        [f"{row}{seat}" for row in range(1, 12) for seat in "ABCK"],
        [f"{letter}{number}.9" for letter in "EIJ" for number in range(10, 22)],
        [f"{number} {name} St" for number, name in enumerate("abcdefghijklmnopqrstuvwxyz")],
        [f"{low}-{low + 4}" for low in range(0, 100, 5)],
        written("{}/24", range(100, 130)),
        ["36 months", "60 months"],
        ["02134", "10001", "94105"],
        [str(10**18 + kind) for kind in range(8)],
        ["5", "9007199254740993", "9007199254740992"],
    ],
)
def test_codes_stay_as_written(files, cells):
    data = files.load(files.table(*cells * 3))
    assert (data.columns["x"].tolist(), data.features) == (cells * 3, ["x"])


def test_padded_months_are_numbers_and_padded_amounts_can_be(files):
    assert files.load(files.table("01", "12")).columns["x"].tolist() == [1, 12]
    padded = files.table(*written("{:06}", range(30)) * 2)
    assert "dataset.numeric" in files.load(padded).warnings[0]
    assert files.load(padded, numeric=["x"]).columns["x"].tolist() == [*range(30)] * 2


@pytest.mark.parametrize(
    ("trained_on", "new", "expected"),
    [
        ("{}%", "12", "'12' has no unit, and the training rows were in '%'"),
        ("{}", "12%", "'12%' is in '%', and the training rows had none"),
        ("${}", "¥12", "'¥12' is in '¥', and the training rows were in '$'"),
        ("${}", "R$ 12", "'R$ 12' is in 'R$', and the training rows were in '$'"),
        ("${}", "12", "'12' has no unit"),
        ("{}", "$12", "'$12' is in '$'"),
        ("{} kg", "12", "'12' has no unit"),
        ("{} kg", "12 lb", "'12 lb' is not a number"),
    ],
)
def test_new_rows_in_another_unit_are_refused(files, trained_on, new, expected):
    data = files.load(files.table(*written(trained_on)))
    with pytest.raises(UserError) as caught:
        files.predict(data, files.table("", new))
    assert f"row 3, column 'x': {expected}" in str(caught.value)


def test_the_check_of_units_spares_missing_values_and_can_be_waived(files):
    data = files.load(files.table("12%", "50%"))
    assert np.isnan(files.predict(data, files.table("", "n/a"))["x"]).all()
    assert files.predict(data, files.table("0.5"), ignore_units=["x"])["x"].tolist() == [0.5]


def test_a_lone_point_is_no_thousands_mark_for_being_one_in_training(files):
    data = files.load(files.table("2,5", "1.234,5"))
    with pytest.raises(UserError, match=r"'1\.234' could have a decimal mark"):
        files.predict(data, files.table("1.234"))
    assert files.predict(data, files.table("1.234"), decimal=",")["x"].tolist() == [1234]
    assert files.predict(data, files.table("1.234", "2,5"))["x"].tolist() == [1234, 2.5]
