import pytest

from mlassess.errors import suggest
from mlassess.metrics import METRICS

KEYS = ["ordered", "separator", "dataset.sheet", "rmse", "rmsle", "SalePrice", "n_estimators", "x"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("orderd", "ordered"),
        ("rsme", "rmse"),
        ("RMSLE", "rmsle"),
        ("seperater", "separator"),
        ("sep", "separator"),
        ("sale price", "SalePrice"),
        ("price", "SalePrice"),
        ("n-estimator", "n_estimators"),
    ],
)
def test_a_slip_gets_a_suggestion(typed, meant):
    assert suggest(typed, KEYS) == f"Did you mean '{meant}'?"


@pytest.mark.parametrize("typed", ["derive", "dataset.target", "mape", "operator", "y", ""])
def test_another_word_gets_the_choices(typed):
    assert suggest(typed, KEYS).startswith("Choose from 'ordered', 'separator'")


def test_only_a_very_long_list_is_cut_short():
    assert all(f"'{name}'" in suggest("", METRICS) for name in METRICS)
    assert suggest("", map(str, range(5000))).endswith("'99' and 4,900 more.")
