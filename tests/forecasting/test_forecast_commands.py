import numpy as np
import pandas as pd
import pytest
import yaml

import mlassess
from tests.manual import blocks, follow_page

CHEAP = ["model.effort=quick", "dataset.sample=1500", "split.folds=2", "repeats=1"]


@pytest.fixture(scope="module")
def tutorial(module_cli):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(module_cli.folder)
        exec(dict(blocks("docs/forecasting.md"))["python"], {})
    quick = ["model.effort=quick", "dataset.sample=2000", "split.folds=5", "repeats=2"]

    def run(command, *arguments):
        return module_cli(command, *arguments, *(quick if command == "train" else []))

    return follow_page(run, "docs/forecasting.md")


def read(cli, name):
    return pd.read_csv(cli.folder / name)


def trained(cli, table, horizon, *settings):
    table.to_csv(cli.folder / "t.csv", index=False)
    cli("init", "t.csv", "--target", "y", "--horizon", horizon, *settings)
    return cli.json("train", "t.yaml", *CHEAP)


def test_the_guide_s_commands(module_cli, tutorial):
    cli = module_cli
    written = yaml.safe_load((cli.folder / "sales.yaml").read_text())
    shown = yaml.safe_load(dict(blocks("docs/forecasting.md"))["yaml"])
    assert shown["forecast"] == written["forecast"]
    assert cli.json("compare", "sales", "planned")["verdict"] == "better"
    later, plain, planned = (read(cli, name) for name in ("later.csv", "next.csv", "planned.csv"))
    assert list(plain) == ["store", "date", "units", "units_low", "units_high"]
    assert plain[["store", "date"]].equals(later[["store", "date"]])
    assert (planned["units"] - later["units"]).abs().sum() < 0.07 * later["units"].sum()
    assert later["units"].between(plain["units_low"], plain["units_high"]).mean() > 0.7
    assert ((plain["units_high"] - plain["units_low"]).diff()[1:14] > 0).all()
    assert read(cli, "january.csv")["date"].min() == "2024-12-30"


def test_the_backtest_is_scored_as_its_words_say(module_cli, tutorial):
    record = module_cli.json("report", "sales")
    rows = pd.read_parquet(module_cli.folder / "runs" / record["id"] / "predictions.parquet")
    sales = read(module_cli, "sales.csv").astype({"date": "datetime64[us]"})
    naive = [
        sales.query("store == @store and date < @origin")["units"].diff(7).abs().mean()
        for store, origin in rows[["series", "origin"]].drop_duplicates().to_numpy()
    ]
    errors = (rows["truth"] - rows["prediction"]).abs()
    scaled, scores = errors / np.repeat(naive, 14), record["metrics"]["validation"]
    assert scores["mase"]["value"] == pytest.approx(scaled.mean())
    assert scores["wape"]["value"] == pytest.approx(errors.sum() / rows["truth"].sum())
    backtest = record["backtest"]
    assert backtest["by_step"] == pytest.approx(scaled.groupby(rows["step"]).mean().tolist())
    assert backtest["origins"][-1] == "2024-12-02"
    assert backtest["baseline"] == "the median of the last 4 seasons"
    assert backtest["worst_series"][0]["series"] == scaled.groupby(rows["series"]).mean().idxmax()


def test_evaluate_scores_what_forecast_wrote(module_cli, tutorial):
    cli = module_cli
    pd.concat([read(cli, "later.csv"), read(cli, "sales.csv")]).to_csv(cli.folder / "all.csv")
    record = cli.json("evaluate", "sales", "all.csv")
    errors = (read(cli, "next.csv")["units"] - read(cli, "later.csv")["units"]).abs()
    assert record["metrics"]["validation"]["mae"]["value"] == pytest.approx(errors.mean())
    assert (record["rows"]["validation"], record["rows"]["learnt"]) == (42, 1050)
    assert "learnt from all" in cli.refusal("evaluate", "sales", "sales.csv")
    compared = cli.json("compare", "sales", "planned", "--on", "later.csv", status=None)
    assert compared["difference"]["value"] < 0


def test_the_other_commands(module_cli, tutorial):
    cli = module_cli
    assert cli.json("explain", "planned")["importance"][0]["column"].startswith("promotion")
    cli("report", "planned", "--html", "page.html")
    page = (cli.folder / "page.html").read_text()
    assert "Error by step" in page and "The worst series" in page
    assert "promotion" in cli.refusal("forecast", "planned", "-o", "x.csv")
    read(cli, "plan.csv")[1:].to_csv(cli.folder / "part.csv", index=False)
    short = cli.refusal("forecast", "planned", "-o", "x.csv", "--future", "part.csv")
    assert "'north' at 2024-12-16" in short
    assert "split.test" in cli.refusal("train", "sales.yaml", "split.test=0.1")
    assert "Shorten the horizon" in cli.refusal("train", "sales.yaml", "forecast.horizon=400")

    cheap = [
        "sales.yaml",
        "dataset.sample=500",
        "split.folds=2",
        "repeats=1",
        "name=other",
        "model=tree",
    ]
    swept = cli.json("sweep", *cheap, "model.type=linear,tree")
    assert len({trial["value"] for trial in swept["trials"]}) == 2
    assert cli.json("reproduce", swept["best"])["reproduced"]
    cli("train", *cheap, "gates=[{finding: no-better-than-baseline}]", status=1)


def test_python_gives_the_commands_forecasts(module_cli, tutorial):
    run = mlassess.load_run("sales", runs_dir=module_cli.folder / "runs")
    later = read(module_cli, "later.csv")
    opened = pd.DataFrame({"store": ["east"], "date": "2024-12-29", "promotion": 0, "units": 70})
    found = run.forecast(history=pd.concat([later, opened]))
    assert found["units"][:42].tolist() == pytest.approx(read(module_cli, "january.csv")["units"])
    assert found.query("store == 'east'")["units"].between(35, 140).sum() == 14


def test_an_ordinary_run_on_series_shows_a_simple_rule(module_cli, tutorial):
    cli = module_cli
    cli(
        "init",
        "sales.csv",
        "--target",
        "units",
        "-o",
        "flat.yaml",
        "split.type=time",
        "split.column=date",
    )
    weak = ["flat.yaml", "model={type: tree, max_depth: 1}", "repeats=1"]
    record = cli.json("train", *weak)
    assert record["series_baseline"]["series"] == ["store"]
    assert "no-better-than-baseline" in [one["code"] for one in record["findings"]]
    assert "only one is a forecast" in cli.refusal("compare", "sales", "flat")

    events = read(cli, "sales.csv").sample(1500, replace=True, random_state=0)
    events.to_csv(cli.folder / "events.csv", index=False)
    assert "series_baseline" not in cli.json("train", *weak, "dataset.path=events.csv")


def test_init_finds_the_series_and_what_is_filled_in_ahead(cli):
    random = np.random.default_rng(0)
    levels = [[11, 12, 13], list("uvwx"), range(2015, 2021), range(1, 13)]
    table = pd.MultiIndex.from_product(levels).to_frame(False, ["shop", "item", "year", "month"])
    table["region"] = np.where(table["shop"] > 11, "south", "north")
    table["offer"], table["visits"] = random.integers(0, [[2], [30]], (2, len(table)))
    table["y"] = 10.0 * table["shop"] + 30 * table["offer"] + table["visits"]
    table.loc[table.eval("year == 2020 and month > 9"), ["y", "visits"]] = np.nan
    record = trained(cli, table, 3)
    assert record["config"]["forecast"]["series"] == ["shop", "item"]
    assert (record["backtest"]["known"], record["backtest"]["past"]) == (
        ["offer"],
        ["region", "visits"],
    )
    cli("forecast", "latest", "-o", "next.csv")
    assert (cli.folder / "next.csv").read_text().startswith("shop,item,year,month,y\n11,u,2020,10,")

    pd.concat([table, table[5:6]]).to_csv(cli.folder / "t.csv", index=False)
    for command in (["train", "t.yaml"], ["init", "t.csv", "--target=y", "--horizon=3", "--force"]):
        message = " ".join(cli.refusal(*command).split())
        assert "row 866" in message and "row 7" in message and "forecast.series" in message


@pytest.mark.parametrize("with_offsets", [True, False])
def test_seasons_follow_the_clock_when_it_changes(cli, with_offsets):
    times = pd.date_range("2023-10-01", "2023-11-05 23:00", freq="h", tz="Europe/Berlin")
    written = times if with_offsets else times.tz_localize(None)
    trained(cli, pd.DataFrame({"time": written, "y": 10.0 + 50 * (times.hour == 8)}), 24)
    cli("forecast", "latest", "-o", "next.csv")
    peak = read(cli, "next.csv").nlargest(1, "y").iloc[0]
    assert peak["time"] == "2023-11-06 08:00:00" + "+01:00" * with_offsets
    assert peak["y"] == pytest.approx(60, rel=0.05)


def test_a_short_series_of_numbered_periods(cli):
    noise = np.random.default_rng(0).normal(0, 1, 30)
    table = pd.DataFrame({"period": range(30), "y": np.tile([-20, 0, 9, 30, 4], 6) + noise})
    assert trained(cli, table, 5)["backtest"]["seasons"] == [5]
    cli("forecast", "latest", "-o", "next.csv")
    found = read(cli, "next.csv")
    assert found["period"].tolist() == [30, 31, 32, 33, 34]
    assert found["y"].tolist() == pytest.approx([-20, 0, 9, 30, 4], abs=3)


def test_a_joined_calendar_is_known_ahead_and_events_are_not(cli):
    random = np.random.default_rng(0)
    days = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=207)})
    days["holiday"] = ((random.random(207) < 0.2) | (days.index == 203)).astype(int)
    days.to_csv(cli.folder / "days.csv", index=False)
    table = days[:200].assign(y=50 + 30 * days["holiday"] + random.normal(size=207), shop="a")
    table[["date", "shop"]].to_csv(cli.folder / "calls.csv", index=False)
    joins = "dataset.join=[{path: days.csv, key: date}, {path: calls.csv, key: shop, time: date}]"
    trained(
        cli,
        table.drop(columns="holiday"),
        7,
        joins,
        "split.column=date",
        "forecast.known=[days_holiday]",
    )
    days[["date"]].to_csv(cli.folder / "plan.csv", index=False)
    cli("forecast", "latest", "-o", "next.csv", "--future", "plan.csv")
    assert (read(cli, "next.csv")["y"] > 65).tolist() == (days["holiday"][200:] == 1).tolist()
    refusal = cli.refusal("train", "t.yaml", "forecast.known=[calls_days_since_last]")
    assert "later than the origin" in " ".join(refusal.split())


def test_a_quantile_of_intermittent_demand(cli):
    random = np.random.default_rng(0)
    days = pd.bdate_range("2024-01-01", periods=150)
    table = pd.MultiIndex.from_product([range(20), days]).to_frame(False, ["part", "day"])
    table["y"] = random.gamma(2, 5, 3000) * (random.random(3000) < 0.4) * (table["part"] > 0)
    record = trained(cli, table, 10, "quantile=0.9")
    rows = pd.read_parquet(cli.folder / "runs" / record["id"] / "predictions.parquet")
    assert 0.84 < (rows["truth"] <= rows["prediction"]).mean() < 0.96
    cli("forecast", "latest", "-o", "next.csv")
    found = read(cli, "next.csv")
    assert pd.to_datetime(found["day"]).dt.day_of_week.max() == 4
    assert found.query("part == 0")["y"].max() == 0


@pytest.mark.parametrize("first_hour", [0, 1])
def test_a_date_and_its_hour_are_one_time(cli, first_hour):
    times = pd.date_range("2024-03-01", periods=24 * 12, freq="h")
    table = pd.DataFrame({"day": times.date, "hr": times.hour + first_hour})
    trained(cli, table.assign(y=10.0 + 50 * (times.hour == 8))[:-24], 24)
    table[-24:].to_csv(cli.folder / "plan.csv", index=False)
    printed = cli("forecast", "t", "-o", "out.csv", "--future", "plan.csv").stderr
    out = read(cli, "out.csv")
    assert out.drop(columns="y").equals(read(cli, "plan.csv")) and out["y"].argmax() == 8
    assert "--future was not used" in printed


def test_joined_and_derived_columns_can_be_known_ahead(cli):
    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=160)})
    weather = days.assign(heat=np.random.default_rng(0).integers(0, 30, 160))
    weather.to_csv(cli.folder / "weather.csv", index=False)
    sales = days.assign(y=10 + 50 * (weather["heat"] > 15))
    days[-7:].to_csv(cli.folder / "plan.csv", index=False)
    settings = ["dataset.derive.hot=weather_heat > 15", "forecast.known=[hot]"]
    trained(cli, sales[:-7], 7, "--join", "weather.csv", *settings)
    cli("forecast", "t", "-o", "out.csv", "--future", "plan.csv")
    assert list(read(cli, "out.csv")["y"] > 35) == list(sales["y"][-7:] > 35)
    assert "with the columns day, for" in cli.refusal("forecast", "t", "-o", "out.csv")
    assert "--json" in cli.refusal("forecast", "t", "-o", "-", "--future", "plan.csv", "--json")
    weather[:-2].to_csv(cli.folder / "short.csv", index=False)
    short = ["--future", "plan.csv", "dataset.tables.weather=short.csv"]
    assert "missing in 2 rows" in cli("forecast", "t", "-o", "out.csv", *short).stderr
    cli.refusal("forecast", "t", "-o", "weather.csv", "--future", "plan.csv", "--force")
    assert read(cli, "weather.csv")["heat"].equals(weather["heat"])
