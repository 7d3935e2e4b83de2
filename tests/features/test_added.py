"""The features that `model.features` adds, and free text."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mlassess.config.features import FeatureSettings, Recipe
from mlassess.features.arrays import Arrays
from mlassess.features.blocks import Features
from mlassess.features.cells import CategoryKey, TargetMeans
from mlassess.features.quantities import find_clock
from mlassess.features.recipes import fit_features
from mlassess.features.target import Responses
from mlassess.store.documents import document_bytes, parse_document
from tests.fits import fit, predict, rmse, rows_of, typed
from tests.tables import customers

EVERYTHING = FeatureSettings(target_encoding=True, crosses=3, ratios=3, ages=True)
TREE = {"type": "tree", "max_depth": 1}


def encoded(rows, form="trees", trend=False, **settings):
    return fit_features(Recipe(form, FeatureSettings(**settings), trend=trend), rows, {}, False, 1)


def arrays(columns):
    return Arrays.of(typed(columns))


def dense(matrix):
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def reviews(count, seed=0):
    random = np.random.RandomState(seed)
    liked = random.rand(count) < 0.5
    filler = [" ".join(f"w{n}" for n in random.randint(0, 60, 6)) for _ in liked]
    # Both kinds have the same words; only their order tells them apart.
    verdicts = np.where(liked, "not bad but good", "not good but bad")
    return {"review": [f"{a} {b}" for a, b in zip(filler, verdicts, strict=True)]}, liked


def test_a_rows_own_target_never_enters_its_target_encoding():
    random = np.random.RandomState(0)
    rows = rows_of({"c": random.randint(0, 300, 900).astype(str)}, random.normal(size=900))
    own = encoded(rows, target_encoding=True)
    assert abs(np.corrcoef(own.matrix[:, 1], rows.target)[0, 1]) < 0.1
    as_new_rows = own.features.transform(rows.columns)
    assert np.corrcoef(as_new_rows[:, 1], rows.target)[0, 1] > 0.4


def test_a_groups_rows_are_not_encoded_by_each_other():
    groups = np.repeat(np.arange(100), 6)
    target = np.random.RandomState(0).normal(size=100)[groups]
    rows = rows_of({"c": groups.astype(str)}, target, groups=groups)
    assert not encoded(rows, target_encoding=True).matrix[:, 1].any()


def test_target_means_are_weighted_and_an_unseen_level_gets_the_overall_mean():
    weights = np.tile([1.0, 1, 0], 200)
    rows = rows_of({"c": np.tile(["a", "b", "b"], 200)}, np.tile([0, 2, 99], 200), weights=weights)
    table = Arrays.of(rows.columns)
    keys = [CategoryKey.fit("c", table)]
    means, _ = TargetMeans.fit_transform(keys, table, Responses.of(rows, log=False))
    found = means.transform(arrays({"c": ["a", "b", "new", None]}))
    np.testing.assert_allclose(found[:, 0], [-1, 1, 0, 0], atol=0.01)


def test_whole_number_codes_are_target_encoded():
    random = np.random.RandomState(0)
    codes, effects = random.randint(0, 40, 800), random.choice([-1.0, 1.0], 40)
    rows = rows_of({"code": codes}, effects[codes])
    stump = fit(TREE | {"features": {"target_encoding": True}}, rows)
    assert rmse(predict(stump, {"code": np.arange(40)}), effects) < 0.05


def test_a_cross_shows_what_neither_column_shows_alone():
    random = np.random.RandomState(0)
    columns = {name: random.choice(["x", "y"], 400) for name in "abcd"}
    rows = rows_of(columns, columns["b"] == columns["d"])
    stump = fit(TREE | {"features": {"crosses": 1}}, rows)
    assert rmse(predict(stump, columns), rows.target) < 0.01


def test_a_deep_cross_shows_what_no_pair_shows():
    random = np.random.RandomState(0)
    columns = {name: random.choice(["x", "y"], 600) for name in "abcde"}
    rows = rows_of(columns, (columns["a"] == columns["c"]) & (columns["b"] == columns["e"]))
    pairs, deep = (fit(TREE | {"features": {key: 1}}, rows) for key in ("crosses", "deep_crosses"))
    assert rmse(predict(pairs, columns), rows.target) > 0.3
    assert rmse(predict(deep, columns), rows.target) < 0.01


def test_noise_gets_no_deep_cross():
    random = np.random.RandomState(0)
    columns = {name: random.choice(["x", "y", "z"], 600) for name in "abcde"}
    assert encoded(rows_of(columns, random.rand(600)), deep_crosses=9).features.width == 5


def test_wide_categories_are_counted_alone_and_in_pairs_and_a_row_never_counts_itself():
    levels = np.arange(120)
    columns = {"a": (levels % 40).astype(str), "b": (levels // 3).astype(str)}
    features, own, _ = encoded(rows_of(columns, levels), counts=True)
    new = features.transform(typed({"a": ["0", "0", "new"], "b": ["0", "1", "1"]}))
    assert new[:, -1].tolist() == [1, 0, 0]
    assert np.sort(new[:, [3, 5]]).tolist() == [[3, 3], [3, 3], [0, 3]]
    assert not own[:, -2:].any()


def test_tallies_count_the_levels_along_a_sequence_and_leave_a_short_run_alone():
    random = np.random.RandomState(0)
    bases = random.choice(list("ACGT"), (300, 16))
    columns = {f"at{place}": bases[:, place] for place in range(16)}
    rows = rows_of(columns, (bases[:, 4:8] == "G").sum(axis=1) > 1)
    assert (
        rmse(predict(fit(TREE | {"features": {"tallies": True}}, rows), columns), rows.target) == 0
    )
    short = rows_of(dict(list(columns.items())[:5]), rows.target)
    assert encoded(short, tallies=True).features.width == 5


def test_a_ratio_shows_a_slanting_boundary():
    random = np.random.RandomState(0)
    columns = {name: random.uniform(1, 9, 400) for name in "abc"}
    rows = rows_of(columns, columns["a"] > columns["c"])
    assert rmse(predict(fit(TREE | {"features": {"ratios": 2}}, rows), columns), rows.target) == 0


def test_an_age_is_the_rows_date_minus_a_year_and_a_stand_in_year_has_none():
    sold = pd.to_datetime(["2010-01-01", "2011-07-02", "2012-01-01"] * 2).sort_values()
    made = [2000, 2005, 2001, 2011, 1990, 1000]
    rows = rows_of({"made": made, "sold": sold}, np.arange(6), times=sold.to_numpy())
    recipe = Recipe("trees", FeatureSettings(ages=True), native_missing=True)
    ages = fit_features(recipe, rows, {}, False, 1).matrix[:, -1]
    np.testing.assert_allclose(ages, [10, 5, 10.5, 0.5, 22, np.nan], atol=0.01)


def test_the_clock_is_the_finest_column_that_follows_time():
    months = np.repeat(np.arange(24), 2)
    columns = {"month": months % 12, "year": months // 12, "serial": np.arange(48)}
    assert find_clock(arrays(columns), list(columns), months) == "year"
    assert find_clock(arrays(columns | {"t": months}), [*columns, "t"], months) == "t"
    assert find_clock(arrays(columns), list(columns), None) is None


def test_without_the_calendar_only_the_weekday_is_left_of_the_time():
    table = customers(60)
    rows = rows_of(table[["day", "size"]], table["amount"], times=table["day"].to_numpy())
    assert encoded(rows, calendar=False).features.names == ["day_weekday", "size"]


def daily(days, target):
    return rows_of({"day": days}, target, times=days.to_numpy())


def shop(days):
    """It is shut on 25 December and on the fourth Thursday of November."""
    feast = (days.month == 11) & (days.day_of_week == 3) & (days.day >= 22) & (days.day <= 28)
    shut = feast | (days.month == 12) & (days.day == 25)
    noise = np.random.RandomState(0).normal(size=len(days))
    return np.where(shut, 0, 50 + 10 * (days.day_of_week == 5) + noise)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [{"type": "linear", "features": {"holidays": True}}, {"type": "auto", "effort": "quick"}],
)
def test_holidays_are_learnt_by_date_and_by_weekday_of_the_month(model):
    days = pd.date_range("2014-01-01", "2021-12-31")
    fitted = fit(model, daily(days, shop(days)))
    later = pd.to_datetime(["2023-11-23", "2023-12-25", "2023-11-16", "2023-12-18"])
    predicted = predict(fitted, {"day": later})
    assert predicted[:2].max() < 20
    assert predicted[2:] == pytest.approx(50, abs=4)


def test_a_days_own_rows_never_make_it_a_holiday():
    days = pd.date_range("2014-01-01", "2021-12-31").repeat(5)
    target, odd = shop(days), days == "2018-03-07"
    own = encoded(daily(days, np.where(odd, 0, target)), holidays=True)
    holiday = own.matrix[:, -2]
    assert abs(holiday[odd]).max() < 0.02 * abs(holiday[days == "2018-12-25"]).min()
    assert (
        own.features.transform(typed({"day": days[odd]}))[:, -2].max()
        < -10 * abs(holiday[odd]).max()
    )


@pytest.mark.parametrize("frequency", ["D", "MS"])
def test_days_that_stand_out_only_once_add_no_column(frequency):
    days = pd.date_range("2014-01-01", "2021-12-31", freq=frequency)
    rows = daily(days.repeat(20), np.random.RandomState(0).normal(size=len(days)).repeat(20))
    assert encoded(rows, holidays=True).features.names == encoded(rows).features.names


@pytest.mark.parametrize("model", ["linear", {"type": "sgd", "features": {"splines": 8}}])
def test_splines_let_a_linear_model_bend(model):
    x = np.random.RandomState(0).uniform(-2, 2, 1500)
    grid = np.linspace(-2, 2, 50)
    assert (
        rmse(predict(fit(model, rows_of({"x": x}, x**2)), {"x": grid}), grid**2) < 0.5
    )  # a line: 1.2


def test_a_wild_value_neither_squeezes_its_column_nor_throws_a_prediction():
    x = np.append(np.random.RandomState(0).normal(size=300), [-9999] * 3)
    rows = rows_of({"x": x}, np.maximum(x, -3))
    assert encoded(rows, "distances").matrix[:300].std() > 0.3
    assert abs(predict(fit("linear", rows), {"x": [1e12]})[0]) < 20


@pytest.mark.parametrize("model", ["linear", "sgd", "tree", "gaussian_process"])
def test_every_kind_of_model_reads_free_text(model):
    predictor = fit(model, rows_of(*reviews(150), classify=True, text=("review",)))
    new, liked = reviews(50, seed=1)
    assert ((predict(predictor, new) > 0.5) == liked).mean() > 0.95
    assert np.isfinite(predict(predictor, {"review": ["", None, "unheard words"]})).all()


def test_a_rows_own_target_never_enters_its_texts_score():
    noise = np.random.RandomState(5).normal(size=400)
    own = encoded(rows_of(reviews(400)[0], noise, text=("review",)))
    assert abs(np.corrcoef(own.matrix[:, 0], noise)[0, 1]) < 0.15


@pytest.mark.parametrize("form", ["trees", "one_hot", "splines", "distances"])
def test_features_reload_and_encode_a_changed_column_as_they_would_afresh(form):
    table = customers(200).assign(**reviews(200)[0], made=np.arange(200) % 15 + 2000)
    target = table["amount"] + 30 * ((table["kind"] == "a") == (table["day"].dt.day_of_week > 2))
    columns = table[["day", "shop", "kind", "size", "age", "review", "made"]]
    rows = rows_of(columns, target, times=table["day"].to_numpy(), text=("review",))
    recipe = Recipe(form, EVERYTHING, trend=form == "trees")
    fitted = fit_features(recipe, rows, {}, False, 1).features
    matrix = fitted.transform(rows.columns)
    features = parse_document(Features, document_bytes(Features, fitted))
    assert features == fitted and matrix.shape == (200, features.width)
    for name, cells in rows.columns.items():
        changed = rows.columns.assign(**{name: cells.array[::-1]})
        updated = dense(features.updated(matrix, Arrays.of(changed), [name]))
        np.testing.assert_array_equal(updated, dense(features.transform(changed)))
        assert (updated != dense(matrix)).any()


def test_an_encoder_whose_parts_do_not_fit_together_is_refused():
    rows = rows_of({"c": list("abc") * 9}, np.arange(27))
    [means] = encoded(rows, target_encoding=True).features.blocks
    with pytest.raises(ValueError, match="one mean for each cell"):
        replace(means, means=[[0.0]])
