import numpy as np
import pandas as pd
import pytest

from benchmarks.weak_spots import share_named
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.slices import plain_value
from mlassess.assessment.weak_spots import weak_spots


def regression(errors, **about):
    truth = np.full(len(errors), 100.0)
    return Predictions(
        pd.DataFrame({"row": range(len(errors)), **about}), truth, truth + errors, []
    )


@pytest.mark.parametrize("noise", ["heavy tails", "proportional", "groups", "time", "classes"])
def test_a_planted_tenth_is_named_and_noise_is_not(noise):
    assert share_named(noise, "none", 40) <= 0.05
    assert share_named(noise, "one-sided", 10) >= 0.9
    assert share_named(noise, "larger", 10) >= 0.9


def test_a_spot_is_named_once_with_its_rows_and_size():
    random = np.random.default_rng(0)
    size = np.where(np.arange(1000) < 100, np.nan, random.random(1000))
    errors = random.normal(size=1000) - 3 * np.isnan(size)
    [spot] = weak_spots("mae", regression(errors), pd.DataFrame({"size": size, "twin": 2 * size}))
    assert spot == {
        "column": "size",
        "level": "(missing)",
        "rows": 100,
        "value": pytest.approx(np.abs(errors[:100]).mean()),
        "kind": "too_low",
        "predicted": pytest.approx(100 + errors[:100].mean()),
        "actual": pytest.approx(100),
    }


def test_one_group_is_not_many_rows_and_rows_without_weight_are_none():
    random = np.random.default_rng(0)
    group = np.arange(1000) // 100
    errors = random.normal(size=1000) + np.linspace(-1, 1, 10)[group]
    columns = pd.DataFrame({"kind": pd.Categorical(np.where(group == 9, "a", "b"))})
    assert weak_spots("mae", regression(errors), columns)[0]["level"] == "a"
    assert weak_spots("mae", regression(errors, group=group), columns) == []
    assert weak_spots("mae", regression(errors, weight=1.0 * (group != 9)), columns) == []


def test_a_perfect_model_and_columns_that_never_vary_have_none():
    never = pd.Categorical([None] * 60, ["a"])
    columns = pd.DataFrame({"x": np.arange(60.0), "one": 1.0, "none": np.nan, "never": never})
    assert weak_spots("rmse", regression(np.zeros(60)), columns) == []


def test_values_are_written_as_a_person_would():
    values = [
        3 / 7,
        0.1 + 0.2,
        2008.0,
        1889.5,
        52000 / 3,
        -1 / 3e4,
        0.0,
        pd.Timestamp("2024-05-01"),
    ]
    written = ["0.4286", "0.3", "2008", "1889.5", "17333.33", "-0.00003333", "0", "2024-05-01"]
    assert [*map(plain_value, values)] == written
