"""The columns that `dataset.join` adds, in training and for new rows."""

import numpy as np
import pandas as pd
import pytest

from mlassess.config.dataset import DatasetConfig, Reading
from mlassess.config.split import SplitConfig
from mlassess.datasets.loading import load_dataset
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError
from mlassess.splits.plan import plan_split

START = pd.Timestamp("2024-01-01")
ORDERS = {"path": "orders.csv", "key": "who", "time": "at", "windows": ["1d", "7d"]}
SHOPS = {"path": "shops.csv", "key": {"who": "code"}}
ITSELF = {"path": "main.csv", "key": "who", "time": "when"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def moments(rng, n):
    """Few enough that many rows and events tie."""
    return START + pd.to_timedelta(rng.integers(0, 120, n) * 6, "h")


def draw_rows(rng, n=60):
    return pd.DataFrame({"who": rng.integers(0, 8, n), "when": moments(rng, n), "y": rng.random(n)})


def draw_orders(rng, n=300):
    amount = np.where(rng.random(n) < 0.1, np.nan, rng.normal(50, 20, n).round(2))
    kind = rng.choice(["app", "shop", "web"], n)
    return pd.DataFrame(
        {"who": rng.integers(1, 9, n), "at": moments(rng, n), "amount": amount, "kind": kind}
    )


def load(join, settings=None, **tables):
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)
    config = {"path": "main.csv", "target": "y", "join": [join], **(settings or {})}
    return load_dataset(DatasetConfig.model_validate(config), task="regression")


def new_columns(data, rows="main.csv", **reading):
    return pd.concat(one.columns for one in read_new_rows(rows, data.layout, Reading(**reading)))


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True, check_categorical=False)


def average(values):
    return sum(values) / len(values) if values else np.nan


@pytest.mark.parametrize("seed", range(4))
def test_summaries_equal_a_naive_loop(seed):
    rng = np.random.default_rng(seed)
    rows, orders, hours = draw_rows(rng), draw_orders(rng), 6 * seed
    data = load(ORDERS | {"delay": f"{hours}h"}, main=rows, orders=orders)
    events = list(orders.sort_values("at", kind="stable").itertuples())
    day, expected = pd.Timedelta(days=1), []
    for row in rows.itertuples():
        now = row.when - pd.Timedelta(hours=hours)
        known = [one for one in events if one.who == row.who and one.at < now]
        found = {
            "days_since_last": (now - known[-1].at) / day if known else np.nan,
            "days_since_first": (now - known[0].at) / day if known else np.nan,
            "amount_last": known[-1].amount if known else np.nan,
        }
        for suffix, days in {"_1d": 1, "_7d": 7, "": 999}.items():
            since = now - days * day
            recent = [one for one in known if one.at >= since]
            amounts = [one.amount for one in recent if not np.isnan(one.amount)]
            found[f"count{suffix}"] = len(recent)
            found[f"amount_sum{suffix}"] = sum(amounts)
            found[f"amount_mean{suffix}"] = average(amounts)
            for kind in ("app", "shop", "web"):
                found[f"kind_{kind}_share{suffix}"] = average([one.kind == kind for one in recent])
        expected.append(found)
    expected = pd.DataFrame(expected).add_prefix("orders_")
    assert set(data.features) == {"who", "when", "orders_kind_last", *expected}
    np.testing.assert_allclose(data.columns[list(expected)], expected, atol=1e-9)
    assert_same(new_columns(data), data.columns)
    assert_same(new_columns(data, rows.head(1)), data.columns.head(1))


@pytest.mark.parametrize("seed", range(4))
def test_nothing_at_or_after_a_rows_time_changes_its_features(seed):
    rng = np.random.default_rng(seed)
    rows, orders, others = draw_rows(rng), draw_orders(rng), draw_orders(rng, 600)
    data, now = load(ORDERS, main=rows, orders=orders), rows["when"].sort_values().iloc[30]
    others["amount"] *= 1e9
    changed = pd.concat([others[others["at"] >= now], orders[orders["at"] < now]])
    retrained, earlier = load(ORDERS, orders=changed), rows["when"] <= now
    for columns in (retrained.columns, new_columns(data)):
        assert_same(columns[earlier], data.columns[earlier])
        assert not columns[~earlier].equals(data.columns[~earlier])


@pytest.mark.parametrize("seed", range(4))
def test_no_outcome_at_or_after_a_rows_time_changes_its_features(seed):
    rng = np.random.default_rng(seed)
    rows = draw_rows(rng)
    data, now = load(ITSELF, main=rows), rows["when"].sort_values().iloc[30]
    mean = [rows["y"][(rows["who"] == r.who) & (rows["when"] < r.when)].mean() for r in rows.iloc]
    np.testing.assert_allclose(data.columns["earlier_y_mean"], mean)
    changed = load(ITSELF, main=rows.assign(y=rows["y"] + 100 * (rows["when"] >= now)))
    assert_same(changed.columns[rows["when"] <= now], data.columns[rows["when"] <= now])


def test_earlier_outcomes_need_a_split_by_time():
    rows = draw_rows(np.random.default_rng(0))
    data = load(ITSELF, main=rows)
    assert plan_split(SplitConfig(), data).config.time_columns == ["when"]
    with pytest.raises(UserError, match="train on held-out answers"):
        plan_split(SplitConfig(type="random"), data)
    with pytest.raises(UserError, match=r"delay .* such as 2d"):
        plan_split(SplitConfig(column="when", gap="2d"), data)
    assert plan_split(SplitConfig(type="random"), load(ITSELF | {"columns": []})).times is None
    with pytest.raises(UserError, match="their own outcome"):
        load(ITSELF | {"as_of": "2024-01-20"})
    assert not [name for name in load(ITSELF | {"time": None}).features if "_y" in name]


@pytest.mark.parametrize("id_column", [None, "who"])
@pytest.mark.parametrize("together", [None, "copies"])
def test_a_join_moves_no_row_of_a_stable_split(id_column, together):
    rng = np.random.default_rng(0)
    rows = draw_rows(rng).assign(who=range(60))
    data = load(ORDERS, {"id": id_column}, main=rows, orders=draw_orders(rng))
    alone = load(ORDERS, {"id": id_column, "join": []})
    split = SplitConfig(type="random", stable=True, together=together)
    joined, plain = plan_split(split, data), plan_split(split, alone)
    assert np.array_equal(joined.split.validation, plain.split.validation)
    assert np.array_equal(joined.keys, plain.keys)


def test_keys_match_as_ids_and_the_unmatched_share_is_reported():
    rows = {"who": ["7", "8.0", "ab", "AB", "", "zz"], "y": range(6)}
    with open("shops.csv", "w") as file:
        file.write("code;size\n007;1,5\n8;2,5\nab;3\nAB;4\n;5\n")
    data = load(SHOPS, {"derive": {"twice": "2 * shops_size"}, "drop": ["who"]}, main=rows)
    np.testing.assert_array_equal(data.columns["twice"], [3, 5, 6, 8, np.nan, np.nan])
    assert "2 of 6 rows (33.3%) have no match in shops.csv" in data.warnings[-1]
    assert data.joins[0]["unmatched"] == pytest.approx(1 / 3)
    assert "zz" not in data.layout.model_dump_json()
    assert_same(new_columns(data), data.columns[data.features])


def test_a_repeated_key_never_multiplies_rows():
    rows, shops = {"who": [1, 2, 3], "y": [1, 2, 3]}, {"code": [1, 1, 2], "size": [2, 4, 8]}
    data = load(SHOPS, main=rows, shops=shops)
    assert data.columns["shops_size_sum"].tolist() == [6, 8, 0]
    with pytest.raises(UserError, match=r"row 3: the key '1' is repeated.*dataset.join.0.time"):
        load(SHOPS, shops=shops | {"day": ["2024-01-01"] * 3})
    data = load(SHOPS, shops=shops | {"code": [1, 2, 3]})
    pd.DataFrame(shops).to_csv("later.csv", index=False)
    with pytest.raises(UserError, match=r"later.csv, row 3: the key '1' is repeated"):
        new_columns(data, tables={"shops": "later.csv"})


@pytest.mark.parametrize(
    ("when", "at", "count"),
    [
        ("2024-03-05 12:00", ["2024-03-04", "2024-03-05"], 1),
        ("2024-03-05T12:00+02:00", ["2024-03-05T09:00Z", "2024-03-05T11:00Z"], 1),
        ("2024-03-05 12:00", ["2024-03-04T09:00Z", "2024-03-05T11:00Z"], 1),
        (10.5, [9, 10, 10.5], 2),
    ],
)
def test_an_event_that_may_have_come_later_is_left_out(when, at, count):
    rows = {"who": [1, 1], "when": [when, ""], "y": [1, 2]}
    join = ORDERS | {"as_of": "when", "windows": []}
    data = load(join, main=rows, orders={"who": 1, "at": at})
    np.testing.assert_array_equal(data.columns["orders_count"], [count, np.nan])


def test_a_key_of_days_matches_any_time_of_the_day():
    rows = {"when": ["2024-03-15 12:00", "2024-03-16 00:30"], "y": [1, 2]}
    days = {"day": ["16/03/2024", "15/03/2024"], "rate": [7, 5]}
    data = load({"path": "days.csv", "key": {"when": "day"}}, main=rows, days=days)
    assert new_columns(data)["days_rate"].tolist() == [5, 7]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"key": "whom"}, "dataset.join.0: orders.csv has no column 'whom'.*Did you mean 'who'"),
        ({"key": {"y": "who"}}, "no row of main.csv has a match"),
        ({"path": "absent.csv"}, "dataset.join.0: .*absent.csv"),
        ({"as_of": "2020-01-01"}, "no row of main.csv has an event before '2020-01-01'"),
        ({"as_of": "wen"}, "'wen' is no date.*Did you mean 'when'"),
        ({"as_of": "who"}, "only one of 'who' and orders.csv's 'at' holds dates"),
        ({"delay": 2}, "durations such as 7d"),
        ({"numeric": ["kind"]}, "orders.csv, row 2, column 'kind'.*dataset.join.0."),
    ],
)
def test_a_wrong_join_is_refused_with_its_place(changes, message):
    rng = np.random.default_rng(0)
    with pytest.raises(UserError, match=message):
        load(ORDERS | changes, main=draw_rows(rng), orders=draw_orders(rng))
