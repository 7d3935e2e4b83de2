import numpy as np
import pandas as pd
import pytest

from mlassess.config.loading import load_config
from mlassess.experiment.resamples import load_data, make_resamples
from mlassess.experiment.running import Runtime, fit_all
from mlassess.forecasting.lags import Lags, whole_horizons
from mlassess.forecasting.periods import Calendar, find_calendar
from mlassess.forecasting.series import SeriesSpec, as_series
from mlassess.progress import SILENT

EQUAL = [0.25] * 4


def random_table(random, n_periods=90, first=0):
    """Ragged series of very different sizes, with missing periods and runs of zeros."""
    parts = []
    for name in "abcd":
        times = np.arange(first + random.integers(0, 30), first + n_periods)
        times = times[random.random(len(times)) < 0.9]
        values = 10.0 ** random.integers(0, 5) * (2 + np.sin(times) + random.random(len(times)))
        values *= random.random(len(times)) < (0.4 if name == "a" else 1)
        others = {"price": random.random(len(times)), "visits": values + random.random(len(times))}
        parts.append(pd.DataFrame({"shop": name, "t": times * 1.0, "y": values, **others}))
    return pd.concat(parts, ignore_index=True).astype({"shop": "category"})


def with_another_future(table, origin, random):
    """Other values, periods and series from the origin on."""
    later = random_table(random, 120).query("t >= @origin")
    later["shop"] = later["shop"].cat.rename_categories({"d": "new"})
    return pd.concat([table.query("t < @origin"), later]).astype({"shop": "category"})


def lags_at(table, origin, seasons, horizon=9):
    spec = SeriesSpec("y", ["t"], ["shop"], [], ["visits"], horizon, Calendar("number", 1), seasons)
    return Lags(as_series(spec, table), whole_horizons(np.arange(4), np.full(4, origin), horizon))


@pytest.mark.parametrize("seed", range(8))
def test_nothing_from_the_origin_on_changes_a_feature(seed):
    random = np.random.default_rng(seed)
    table, origin = random_table(random), int(random.integers(35, 85))
    seasons = [[], [4], [3, 12], [7, 400]][seed % 4]
    tables = table, table.query("t < @origin"), with_another_future(table, origin, random)
    whole, *others = (lags_at(one, origin, seasons).frame(pd.DataFrame(), EQUAL) for one in tables)
    for other in others:
        assert whole.astype({"shop": str}).equals(other.astype({"shop": str}))
    earlier = table.assign(y=table["y"] + (table["t"] < origin))
    assert not lags_at(earlier, origin, seasons).frame(pd.DataFrame(), EQUAL).equals(whole)


@pytest.mark.parametrize("seed", range(3))
def test_nothing_from_the_origin_on_changes_its_backtest_forecast(seed, tmp_path):
    random = np.random.default_rng(seed)
    table = random_table(random)
    settings = {
        "task": "regression",
        "dataset": {"target": "y", "sample": 500},
        "split": {"column": "t", "validation": "70", "folds": 2},
        "forecast": {"horizon": 6, "series": ["shop"], "seasons": [6]},
        "model": {"type": "auto", "effort": "quick"},
        "repeats": 1,
    }
    config = load_config(settings, has_frame=True)

    def forecasts(frame):
        resamples = make_resamples(config, load_data(config, SILENT, frame))
        rows = fit_all(config, resamples, Runtime(tmp_path, 1)).parts["validation"].to_frame()
        return rows.query("origin == 70").astype({"series": str}).set_index(["series", "step"])

    changed = with_another_future(table, 70, random)
    both = forecasts(table).join(forecasts(changed).add_suffix("_changed"), how="inner")
    assert len(both) > 10 and (both["truth"] != both["truth_changed"]).any()
    assert both["prediction"].tolist() == both["prediction_changed"].tolist()


def test_the_rules_equal_a_naive_loop():
    table = random_table(np.random.default_rng(0))
    lags = lags_at(table, 70, [4])
    for row, (series, origin, step) in enumerate(zip(*lags.targets, strict=True)):
        own = table[(table["shop"] == "abcd"[series]) & (table["t"] < origin)].set_index("t")["y"]
        places = [t for t in range(origin - 1, 0, -1) if (origin + step - 1 - t) % 4 == 0][:4]
        expected = {
            "last_value": own.iloc[-1],
            "recent_mean": own[own.index >= origin - 4].mean(),
            "last_season_4": own.get(places[0], own.iloc[-1]),
            "seasonal_median": own.reindex(places).median(),
        }
        assert {name: one[row] for name, one in lags.rules.items()} == pytest.approx(expected)
        naive = np.mean([abs(own[t] - own[t - 4]) for t in own.index if t - 4 in own.index])
        assert lags.naive_error[row] == pytest.approx(naive)


def test_local_models_continue_a_trend_with_its_season():
    times = np.arange(60)
    truth = (100 + 2 * times) * np.array([0.7, 1.0, 1.5, 0.8])[times % 4]
    rows = {"t": times[:52] * 1.0, "y": truth[:52], "visits": 0.0}
    table = pd.concat(pd.DataFrame({"shop": name, **rows}) for name in "abcd")
    theta, smoothing, *_ = lags_at(table, 52, [4], horizon=8).local[:8].T
    assert smoothing == pytest.approx(truth[52:], rel=0.02)
    assert theta == pytest.approx(truth[52:], rel=0.05)


@pytest.mark.parametrize(
    ("frequency", "words", "seasons"),
    [
        ("15min", "15 minutes", [96, 672, 34944]),
        ("h", "1 hour", [24, 168, 8736]),
        ("bh", "1 hour (40 a week)", [8, 40, 2080]),
        ("D", "1 day", [7, 364]),
        ("B", "1 day (5 a week)", [5, 260]),
        ("W-WED", "1 week", [52]),
        ("4W", "4 weeks", [13]),
        ("MS", "1 month", [12]),
        ("ME", "1 month", [12]),
        ("QE", "1 quarter", [4]),
        ("YS", "1 year", []),
    ],
)
def test_a_calendar_goes_on_as_its_times_do(frequency, words, seasons):
    times = pd.date_range("2001-03-05", periods=220, freq=frequency, unit="us").to_numpy()
    seen = np.delete(times[:200], [7, 8, 50])
    calendar = find_calendar(np.zeros(len(seen), int), seen, "date")
    assert (calendar.describe(), calendar.seasons) == (words, seasons)
    assert (calendar.times(calendar.periods(seen)[0][0] + np.arange(220)) == times).all()
