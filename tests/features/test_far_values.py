"""A mistyped number or date neither throws a prediction nor decides a fit."""

import numpy as np
import pandas as pd
import pytest

from mlassess.features.numbers import winsorised
from tests.fits import fit, predict, rmse, rows_of

MODELS = {
    "linear": {"type": "linear", "alpha": 1},
    "sgd": {"type": "sgd"},
    "splines": {"type": "sgd", "features": {"splines": 4}},
    "gaussian_process": {"type": "gaussian_process", "max_iter": 5},
    "trend": {"type": "gradient_boosting", "trend": True, "n_estimators": 20},
    "auto": {"type": "auto", "effort": "quick"},
}
DAYS = 300
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def growing(clock):
    """Columns and a target that rises by 3 over the table. The clock is a date or a count."""
    random, steps = np.random.RandomState(0), np.arange(DAYS)
    x = random.normal(size=DAYS)
    time = np.datetime64("2023-01-01", "us") + steps.astype("m8[D]") if clock == "date" else steps
    return pd.DataFrame({"time": time, "x": x}), 10 + steps / 100 + x + random.normal(0, 0.1, DAYS)


def fitted(name, table, target):
    return fit(MODELS[name], rows_of(table, target, times=table["time"].to_numpy()))


FAR_TIMES = {
    "date": np.array(["2042-09-01", "9999-12-31", "1900-01-01"], "M8[us]"),
    "count": [1e4, 1e300, -1e300],
}


@pytest.mark.parametrize("clock", FAR_TIMES)
@pytest.mark.parametrize("name", MODELS)
def test_far_values_in_new_rows_get_bounded_predictions(name, clock):
    table, target = growing(clock)
    predictor = fitted(name, table, target)
    far_times = predict(predictor, {"time": FAR_TIMES[clock], "x": 0.0})
    far_numbers = predict(predictor, {"time": table["time"][:3], "x": [1e6, 1e308, -1e308]})
    reach = 1.1 * np.ptp(target)
    for predicted in (far_times, far_numbers):
        assert target.min() - reach < predicted.min() <= predicted.max() < target.max() + reach


@pytest.mark.parametrize("name", ["linear", "sgd", "trend"])
def test_a_trend_is_still_followed_for_as_long_as_training_lasted(name):
    predictor = fitted(name, *growing("count"))
    soon, later, far, farther = predict(predictor, {"time": [330, 590, 700, 9000], "x": 0.0})
    assert later - soon == pytest.approx(2.6, rel=0.25)
    assert far == farther


@pytest.mark.parametrize("name", MODELS)
def test_typos_in_training_do_not_decide_the_fit(name):
    table, target = growing("date")
    mistyped = table.astype({"time": "M8[us]"})
    mistyped.loc[150, "time"], mistyped.loc[40, "x"] = pd.Timestamp("2203-10-28"), 1e9
    clean, upset = (
        rmse(predict(fitted(name, t, target), table), target) for t in (table, mistyped)
    )
    assert upset < clean + 0.15 * target.std()


@pytest.mark.parametrize("size", [1e-300, 1e-30, 1e30])
@pytest.mark.parametrize("name", ["linear", "gaussian_process", "trend", "auto"])
def test_the_targets_unit_does_not_matter(name, size):
    table, target = growing("count")
    assert rmse(predict(fitted(name, table, target * size), table) / size, target) < 0.3


@pytest.mark.parametrize("name", ["linear", "sgd", "gaussian_process", "trend"])
def test_a_columns_unit_does_not_matter(name):
    table, target = growing("count")
    table["x"] *= 1e-300
    predictor = fitted(name, table, target)
    assert rmse(predict(predictor, table), target) < 0.3
    assert predict(predictor, {"time": [0], "x": 1e300}) < 3 * target.max()


@pytest.mark.parametrize(
    "values",
    [
        np.random.RandomState(0).normal(size=1000),
        np.random.RandomState(0).exponential(size=1000),
        np.append(np.zeros(997), [1, 50, 900]),  # a column that is nearly always 0
        np.append(np.arange(990), [-9999] * 10),  # a code that a model can learn
        np.array([1, 2, 3, 1e9]),  # too few to tell
    ],
)
def test_ordinary_columns_have_no_outliers(values):
    assert winsorised(values) is values


def test_outliers_move_to_the_nearest_ordinary_value():
    values = np.append([-1e308, 1e308, 5000, np.nan], np.arange(100))
    np.testing.assert_array_equal(winsorised(values)[:5], [0, 99, 99, np.nan, 0])
