import numpy as np
import pandas as pd
import pytest

from mlassess.features.arrays import Arrays
from mlassess.features.matrix import Columns, fit_columns


def fitted(training, ordered=None):
    return fit_columns(Arrays.of(pd.DataFrame(training)), list(training), ordered or {})


def encode(training, new, linear=False, ordered=None):
    features, _ = fitted(training, ordered)
    features = Columns(features.encoders, linear)
    matrix = features.transform(pd.DataFrame(new))
    return matrix.toarray() if linear else dict(zip(features.names, matrix.T.tolist(), strict=True))


def test_date_parts():
    days = pd.to_datetime(["2024-12-31", "2023-04-01", None])
    assert encode({"d": days}, {"d": days[:2]}) == {
        "d_year": [2024, 2023],
        "d_month": [12, 4],
        "d_week": [1, 13],
        "d_day": [31, 1],
        "d_weekday": [1, 5],
        "d_day_of_year": [366, 91],
        "d_is_month_start": [0, 1],
        "d_is_month_end": [1, 0],
        "d_is_quarter_start": [0, 1],
        "d_is_quarter_end": [1, 0],
        "d_is_year_start": [0, 0],
        "d_is_year_end": [1, 0],
        "d_days_since_1970": [20088, 19448],
        "d_na": [0, 0],
    }


def test_date_parts_agree_with_pandas_on_both_sides_of_1970():
    days = pd.date_range("1899-12-01 23:30", "2101-02-01", freq="D")
    encoded = encode({"d": days}, {"d": days})
    assert encoded.pop("d_week") == days.isocalendar().week.tolist()
    assert encoded.pop("d_days_since_1970") == (days - pd.Timestamp(0)).days.tolist()
    assert set(encoded.pop("d_time_of_day")) == {23.5}
    assert encoded.pop("d_weekday") == days.day_of_week.tolist()
    assert len(encoded) == 10
    for name, values in encoded.items():
        assert values == getattr(days, name.removeprefix("d_")).tolist(), name


def test_time_of_day_is_a_feature_only_if_training_has_one():
    timed, midnight = pd.to_datetime(["2024-01-01 18:30"]), pd.to_datetime(["2024-01-01"])
    assert encode({"d": timed}, {"d": timed})["d_time_of_day"] == [18.5]
    assert "d_time_of_day" not in encode({"d": midnight}, {"d": timed})


def test_missing_values_take_the_training_median_and_a_flag():
    encoded = encode({"x": [1, 2, 9, np.nan]}, {"x": [np.nan, 100]})
    assert encoded == {"x": [2, 100], "x_na": [1, 0]}


def test_missing_and_unseen_levels_share_code_zero_and_order_is_kept():
    training = {"c": pd.Categorical(["low", "high"], ["low", "held out", "high"])}
    new = {"c": pd.Categorical(["high", "low", "held out", None])}
    assert encode(training, new) == {"c": [1, 2, 0, 0]}
    assert encode(training, new, ordered={"c": ["low", "mid", "high"]}) == {"c": [3, 1, 0, 0]}


def test_linear_models_get_one_hot_columns_and_scaling():
    training = {"c": pd.Categorical(["a", "b"]), "x": [10.0, 30.0]}
    matrix = encode(training, {"c": pd.Categorical(["b", "z"]), "x": [30.0, 0.0]}, linear=True)
    assert matrix.tolist() == [[0, 0, 1, 1], [1, 0, 0, -2]]


def test_numbers_with_a_large_offset_stay_apart_in_float32():
    stamps = {"x": 1.7e9 + np.arange(5.0)}
    assert len(set(encode(stamps, stamps)["x"])) == 5


@pytest.mark.parametrize("useless", [[np.nan] * 30, pd.Categorical([f"n{i}" for i in range(30)])])
def test_a_column_that_can_teach_nothing_is_left_out_with_a_warning(useless):
    features, warnings = fitted({"x": np.arange(30.0), "u": useless})
    assert features.columns == ["x"]
    assert "'u'" in warnings[0]
