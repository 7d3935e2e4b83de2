"""`init --join`, and a joined run through every command."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

from mlassess.commands.init import init
from tests.manual import blocks, follow_page

JOINS = "--join orders.csv --join plans.csv dataset.as_of=2024-07-01"
INIT = f"init customers.csv --target left {JOINS}"
CHEAP = "model={type: gradient_boosting, n_estimators: 30}"


@pytest.fixture(scope="module")
def tutorial(module_cli):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(module_cli.folder)
        exec(dict(blocks("docs/joins.md"))["python"], {})
    follow_page(module_cli, "docs/joins.md", {INIT: "repeats=1", "train customers.yaml": CHEAP})
    return module_cli.json("report", "customers")


def test_the_tutorial(module_cli, tutorial):
    shown = next(text for language, text in blocks("docs/joins.md") if language == "yaml")
    written = yaml.safe_load((module_cli.folder / "customers.yaml").read_text())["dataset"]
    assert yaml.safe_load(shown)["dataset"].items() <= written.items()
    assert 0.7 < tutorial["metrics"]["validation"]["roc_auc"]["value"] < 0.95
    reasons = pd.read_csv(module_cli.folder / "risk.csv")["reason_1"]
    assert reasons.str.startswith("orders_days_since_last = ").any()


def test_commands_follow_the_joined_tables(module_cli, tutorial):
    cli, run = module_cli, tutorial["id"]

    def predicted(*arguments):
        result = cli.json("predict", run, "customers.csv", "-o", "out.csv", *arguments)
        return pd.read_csv(cli.folder / "out.csv").iloc[:, -1], " ".join(result["warnings"])

    assert cli.json("reproduce", run)["reproduced"]
    assert "orders.csv" in cli.refusal(
        "predict", run, "customers.csv", "-o", "orders.csv", "--force"
    )
    before, warnings = predicted()
    assert "as of 2024-07-01, as in training" in warnings
    assert "ends well before 600" in predicted("dataset.as_of=2025-06-01")[1]

    shutil.copy(cli.folder / "orders.csv", cli.folder / "old.csv")
    orders = pd.read_csv(cli.folder / "orders.csv")
    orders["customer_id"] += 1000 * (orders["customer_id"] < 60)
    orders.to_csv(cli.folder / "orders.csv", index=False)
    after, warnings = predicted()
    assert "60 of 600 rows (10.0%) have no match in orders.csv" in warnings
    assert after[60:].equals(before[60:]) and not after.equals(before)
    assert predicted("dataset.tables.orders=old.csv")[0].equals(before)
    [change] = cli.json("reproduce", run, status=1)["changes"]
    assert "orders.csv has changed" in change["message"]

    customers = pd.read_csv(cli.folder / "customers.csv")
    later = customers[:60].assign(customer_id=range(1000, 1060))
    pd.concat([customers, later]).to_csv(cli.folder / "grown.csv", index=False)
    evaluated = cli.json("evaluate", run, "grown.csv")
    assert (evaluated["rows"]["learnt"], evaluated["rows"]["validation"]) == (600, 60)
    assert evaluated["metrics"]["validation"]["roc_auc"]["value"] > 0.7


def test_init_asks_for_the_cut_off(module_cli, tutorial):
    command = ["init", "customers.csv", "--target", "left", "--join", "orders.csv", "-o", "x.yaml"]
    assert "dataset.as_of=" in module_cli.refusal(*command)


def trips(rng, n=400):
    hours = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 900, n)), "h")
    return pd.DataFrame(
        {
            "id": range(n),
            "date": hours,
            "hour": hours.hour,
            "origin": rng.choice(["EWR", "JFK", "LGA"], n),
            "driver_id": rng.integers(0, 40, n),
            "product": rng.integers(0, 5, n),
            "late": rng.random(n),
        }
    )


def others(rng):
    def grid(**levels):
        table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
        return table.assign(value=rng.random(len(table)))

    hours = pd.date_range("2024-01-01", periods=900, freq="h")
    weather = grid(airport=["EWR", "JFK", "LGA"], seen=hours)
    return {
        "weather": weather.assign(hour=weather["seen"].dt.hour, id=weather.index),
        "drivers": grid(id=range(40)).assign(origin="JFK"),
        "prices": grid(origin=["EWR", "JFK", "LGA"], product=range(5)),
        "sacked": grid(driver_id=range(9)).assign(on=hours[500]),
        "cars": grid(driver_id=range(40)).assign(bought="2020-01-01", expires="2030-01-01"),
        "holidays": grid(day=hours[::24]),
    }


@pytest.mark.parametrize(
    ("name", "key", "time"),
    [
        ("weather", {"origin": "airport"}, "seen"),
        ("drivers", {"driver_id": "id"}, None),
        ("prices", ["product", "origin"], None),
        ("holidays", {"date": "day"}, None),
        ("sacked", "driver_id", "on"),
        ("cars", "driver_id", None),
        ("trips", "driver_id", "date"),
    ],
)
def test_init_finds_the_key_and_the_time(tmp_path, name, key, time):
    rng = np.random.default_rng(0)
    tables = {"trips": trips(rng), **others(rng)}
    for stem in ("trips", name):
        tables[stem].to_csv(tmp_path / f"{stem}.csv", index=False)
    config = tmp_path / "config.yaml"
    init(tmp_path / "trips.csv", "late", destination=config, joins=[tmp_path / f"{name}.csv"])
    written = yaml.safe_load(config.read_text())
    [join] = written["dataset"]["join"]
    assert (join["path"], join["key"], join.get("time")) == (f"{name}.csv", key, time)
    assert written["split"]["column"] == written["dataset"].get("as_of", "date") == "date"
