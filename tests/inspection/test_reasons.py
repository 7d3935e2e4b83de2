import numpy as np
import pandas as pd
import pytest

from mlassess.features.arrays import Arrays
from mlassess.inspection import reasons
from mlassess.inspection.reasons import Explainer, in_words, representatives


def numbers(rows, columns, seed=0):
    return pd.DataFrame(np.random.RandomState(seed).normal(size=(rows, columns))).add_prefix("x")


def on_frames(function):
    return lambda table: np.asarray(function(table.frame(table.names)), float).reshape(
        len(table), -1
    )


def explainer_of(function, typical, proxy=None):
    predict = on_frames(function)
    outputs = predict(Arrays.of(typical))
    background = typical.iloc[representatives(typical, outputs, 32 if proxy else 16)]
    return Explainer(predict, background, proxy and on_frames(proxy))


def explain(function, typical, table, count, proxy=None):
    explainer = explainer_of(function, typical, proxy)
    return explainer, explainer.explain(table, np.zeros(len(table), int), count)


@pytest.mark.parametrize("width", [4, 60])
def test_a_sum_is_explained_by_its_terms(width):
    slopes = np.zeros(width)
    slopes[[-1, 1, 2]] = 5, -2, 1
    typical, table = numbers(500, width), numbers(40, width, seed=1)
    explainer, found = explain(lambda rows: rows @ slopes + 7, typical, table, 2)
    terms = ((table - explainer.background.mean()) * slopes).to_numpy()
    assert (found.columns == np.argsort(-np.abs(terms), axis=1)[:, :2]).all()
    assert found.effects == pytest.approx(np.take_along_axis(terms, found.columns, 1))
    assert found.base + found.effects.sum(axis=1) + found.other == pytest.approx(table @ slopes + 7)
    assert found.base == pytest.approx((typical @ slopes + 7).mean(), abs=0.15)


@pytest.mark.parametrize("width", [4, 30])
def test_a_proxy_spares_the_model_most_of_its_work_and_keeps_the_reasons(width):
    slopes, predicted = np.linspace(-1, 3, width) ** 3, []

    def proxy(rows):
        return 10 * np.tanh(rows @ slopes / 50)

    def model(rows):
        predicted.append(len(rows))
        return proxy(rows) + 0.3 * rows["x2"]

    typical, table = numbers(500, width), numbers(40, width, seed=1)
    _, alone = explain(model, typical, table, 3)
    work = sum(predicted) - len(typical)
    predicted.clear()
    _, helped = explain(model, typical, table, 3, proxy)
    assert sum(predicted) - len(typical) < 0.5 * work
    thorough = Explainer(on_frames(model), typical[:200]).explain(table, np.zeros(40, int), width)
    by_column = np.take_along_axis(thorough.effects, thorough.columns.argsort(axis=1), 1)
    helped_error, error = (
        np.abs(found.effects - np.take_along_axis(by_column, found.columns, 1)).mean()
        for found in (helped, alone)
    )
    assert helped_error < 1.1 * error
    assert helped.base + helped.effects.sum(axis=1) + helped.other == pytest.approx(model(table))


def test_two_columns_share_their_product_evenly():
    table = pd.DataFrame({"a": [2.0, 0.0], "b": [3.0, 0.0], "c": [9.0, 0.0]})
    _, found = explain(lambda rows: rows["a"] * rows["b"], table.loc[[1] * 20], table, 3)
    assert found.effects.tolist() == [[3, 3, 0], [0, 0, 0]]


def test_a_row_gets_the_same_reasons_whatever_it_comes_with(monkeypatch):
    def tangled(rows):
        return np.sin(rows).prod(axis=1) * 1e4 + rows["x3"] * rows["x4"] + rows.max(axis=1)

    table = numbers(30, 20, seed=1)
    explainer, together = explain(tangled, numbers(200, 20), table, 3)
    monkeypatch.setattr(reasons, "_CELLS_AT_ONCE", 1)
    alone = explainer.explain(table[:-4:-1], np.zeros(3, int), 3)
    for whole, part in zip(together, alone, strict=True):
        assert part == pytest.approx(whole[:-4:-1])


def test_each_row_has_its_own_class_explained():
    explainer = explainer_of(lambda rows: rows.to_numpy() * [1, 2, 3], numbers(100, 3))
    found = explainer.explain(numbers(3, 3, seed=1), np.array([2, 0, 1]), 1)
    assert found.columns[:, 0].tolist() == [2, 0, 1]
    assert found.other == pytest.approx(0)


def test_categories_dates_and_missing_values_are_named_as_the_user_knows_them():
    typical = pd.DataFrame({"kind": ["a", "b"], "day": pd.Timestamp("2020-01-01"), "n": 1.0})
    days = pd.to_datetime(["2020-01-01", "2024-03-09", "2020-01-01", "2020-01-01"])
    table = pd.DataFrame({"kind": ["new", "b", "a", "a"], "day": days, "n": [1, 1, np.nan, 2e6]})
    typical, table = (rows.astype({"kind": "category"}) for rows in (typical, table))

    def model(rows):
        return 1.0 * (rows["kind"] == "new") + rows["day"].dt.year + rows["n"].fillna(9)

    _, found = explain(model, typical, table, 1)
    words = ["kind = new", "day = 2024-03-09", "n = (missing)", "n = 2000000"]
    assert in_words(table, found.columns[:, 0]).tolist() == words
