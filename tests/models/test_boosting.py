import sys

import numpy as np
import pandas as pd
import pytest

from mlassess.errors import UserError
from mlassess.models.base import Training
from mlassess.models.boosted import BoostedModel, lightgbm
from mlassess.models.boosting import GradientBoosting
from mlassess.progress import SILENT
from mlassess.threads import in_threads
from tests.fits import fit, predict, rmse, rows_of, typed
from tests.tables import write_experiment

BOOSTING = {"type": "gradient_boosting", "n_estimators": 60}


def rounds(predictor):
    return predictor.single.model.boosters[0].num_trees()


def reloaded_outputs(predictor, columns):
    pipeline = predictor.single
    model = BoostedModel.from_files(pipeline.model.to_files())
    return pipeline.target.decode(model.predict(pipeline.features.transform(typed(columns)), 1))


def test_by_default_it_stops_before_it_learns_noise_and_a_stated_count_is_obeyed():
    random = np.random.RandomState(0)
    columns = {name: random.normal(size=300) for name in "abc"}
    noise = rows_of(columns, random.normal(size=300))
    assert rounds(fit("gradient_boosting", noise)) < 10
    assert rounds(fit("gradient_boosting", rows_of(columns, columns["a"] * columns["b"]))) > 100
    assert rounds(fit(BOOSTING, noise)) == 60
    assert rounds(fit({"type": "gradient_boosting", "early_stopping": False}, noise)) == 100


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("leaf", [5, 28])  # with 28, many rounds draw too few rows for a split
def test_a_shared_path_gives_the_models_that_lightgbm_trains_afresh(n_classes, leaf, capfd):
    random = np.random.RandomState(0)
    X = random.normal(size=(100, 3)).astype(np.float32)
    y = np.digitize(X[:, 0], [0, 0.5][: n_classes - 1]) if n_classes else X[:, 0].copy()
    training = Training(X, y, n_classes, [], 7, 1, SILENT)
    settings = GradientBoosting(type="gradient_boosting", subsample=0.6, min_samples_leaf=leaf)
    settings = settings.with_defaults("classification" if n_classes else "regression")
    path = settings.path(training)
    list(in_threads(lambda step: path.outputs_at(step, X, 1), [40], 2))
    assert capfd.readouterr() == ("", "")
    theirs = lightgbm().train(settings.parameters(training), lightgbm().Dataset(X, y), 20)
    expected = theirs.predict(X).reshape(100, -1)
    for ours in (path.outputs_at(20, X, 1), path.model(settings.settled(20, 1)).predict(X, 1)):
        np.testing.assert_allclose(ours[:, -expected.shape[1] :], expected)


def test_a_missing_value_goes_its_own_way_and_one_that_training_never_had_takes_the_median():
    x = np.tile([1, 2, 3, np.nan], 50)
    columns = {"x": x, "z": np.arange(200) + 100}
    predictor = fit(BOOSTING, rows_of(columns, 10 * np.isnan(x) + (columns["z"] > 150)))
    assert predictor.single.features.names == ["x", "z"]
    new = {"x": [2, np.nan, 2], "z": [200, 200, np.nan]}
    np.testing.assert_allclose(reloaded_outputs(predictor, new)[:, 0], [1, 11, 1], atol=0.05)


@pytest.mark.parametrize(
    ("loss", "centre"),
    [("squared_error", 4), ("absolute_error", 1), ("poisson", 4), ("gamma", 4)],
)
def test_each_loss_finds_its_own_centre(loss, centre):
    scale = np.repeat([1, 10], 150)
    rows = rows_of({"x": scale}, scale * np.tile([1, 1, 10], 100))
    outputs = reloaded_outputs(
        fit(BOOSTING | {"loss": loss, "learning_rate": 0.3}, rows), {"x": [1, 10]}
    )
    np.testing.assert_allclose(outputs[:, 0], [centre, 10 * centre], rtol=0.05)


@pytest.mark.parametrize(("loss", "least"), [("poisson", -1), ("gamma", 0)])
def test_a_target_that_a_loss_cannot_take_is_refused(loss, least):
    with pytest.raises(UserError, match=f"model.loss: {loss} is for .* has {least}. Use"):
        fit(BOOSTING | {"loss": loss}, rows_of({"x": [1, 2, 3]}, [least, 2, 3]))


def test_categories_are_split_on_a_small_table():
    shop = np.tile(list("abcde"), 30)
    rows = rows_of({"shop": shop}, np.tile([10, 50, 20, 80, 30], 30))
    assert rmse(predict(fit(BOOSTING, rows), {"shop": shop}), rows.target) < 1


@pytest.mark.parametrize("subsample", [1e-9, 0.001, 0.02])
def test_a_tiny_subsample_does_not_crash(subsample):
    x = np.arange(100)
    predictor = fit(
        BOOSTING | {"subsample": subsample, "min_samples_leaf": 2}, rows_of({"x": x}, x)
    )
    assert rmse(predict(predictor, {"x": x}), x) < 10


def test_random_thresholds_can_split_a_column_of_two_positive_values():
    x = np.tile([36, 60], 50)
    predictor = fit(BOOSTING | {"extra_trees": True}, rows_of({"x": x}, x))
    assert rmse(predict(predictor, {"x": x}), x) < 0.1


@pytest.mark.parametrize("more", [{}, {"bagging": {"n_estimators": 2}}])
def test_with_trend_it_goes_on_rising_past_the_last_training_row(more):
    days = pd.date_range("2020-01-01", periods=900)
    truth = 1000 + np.arange(900) + 50 * (days.day_of_week == 6)
    rows = rows_of({"day": days[:700]}, truth[:700], times=days[:700].to_numpy())
    later = {"day": days[700:]}
    assert rmse(predict(fit(BOOSTING | more, rows), later), truth[700:]) > 100
    following = fit(BOOSTING | more | {"trend": True}, rows)
    assert rmse(reloaded_outputs(following, later)[:, 0], truth[700:]) < 15


def test_a_half_life_favours_the_latest_rows():
    rows = rows_of({"x": np.ones(200)}, np.repeat([0, 1], 100), times=np.arange(200))
    predictor = fit(BOOSTING | {"half_life": 0.5}, rows)
    assert predict(predictor, {"x": [1]})[0] == pytest.approx(2 / 3)
    assert (
        "no effect"
        in fit(BOOSTING | {"half_life": 0.5}, rows_of({"x": [1, 2]}, [1, 2])).warnings[0]
    )


def test_a_missing_openmp_library_is_named(monkeypatch, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    with pytest.raises(UserError, match=r"OpenMP.*brew install libomp"):
        lightgbm()


@pytest.mark.parametrize(
    ("target", "model", "words"),
    [
        ("bought", BOOSTING | {"loss": "poisson"}, "is not for classification"),
        ("bought", BOOSTING | {"trend": True}, "model.trend"),
        ("amount", BOOSTING | {"features": {"splines": 4}}, "for sgd and linear"),
        ("amount", {"type": "auto", "half_life": 1}, "has none of its own"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(cli, target, model, words):
    assert words in cli.refusal("train", write_experiment(cli, target, model=model))
