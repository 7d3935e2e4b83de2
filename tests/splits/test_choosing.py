"""`split.type: auto`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mlassess.config.split import GROUP_KEYS, SplitConfig
from mlassess.errors import UserError
from mlassess.splits.plan import plan_split
from tests.splits.tables import START, days, plain, planned, read, shared, visits

RANDOM = np.random.RandomState(1)
AREA = RANDOM.randint(0, 150, 1000)
AREA_EFFECT = RANDOM.normal(0, 2, 150)[AREA]


def chosen(plan):
    return plan.config.model_dump(
        include={"column", "file_order", "gap", *GROUP_KEYS}, exclude_none=True
    )


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize("name", ["customer_id", "PatientNo", "kunde"])
@pytest.mark.parametrize("form", ["C{}", "{}"])
def test_an_entitys_rows_stay_on_one_side(tmp_path, name, form, fixed):
    table = visits(name=name, fixed=fixed)
    table[name] = table[name].map(form.format)
    plan = planned(tmp_path, table, folds=3, test=0.2)
    only_names = fixed and (form, name) != ("{}", "kunde")  # a number may be more than a name
    assert chosen(plan) == ({"group": name} if only_names else {"together": [name]})
    assert shared(plan, table[name]) == 0
    assert plan.features == [name] * (not only_names) + ["age", "income", "spent"]
    assert repr(name) in plan.reason


@pytest.mark.parametrize("fixed", [True, False])
def test_an_entity_without_an_id_is_known_by_its_attributes(tmp_path, fixed):
    table = visits(fixed=fixed)
    plan = planned(tmp_path, table.drop(columns="customer_id"))
    assert shared(plan, table["customer_id"]) == 0
    assert plan.features == ["age", "income", "spent"]


@pytest.mark.parametrize("fixed", [True, False])
def test_attributes_may_each_be_coarse(tmp_path, fixed):
    table = visits(fixed=fixed)
    random = np.random.RandomState(2)
    answers = random.randint(0, 4, (300, 8))[table["customer_id"] - 1000]
    coarse = pd.DataFrame(answers).add_prefix("q").assign(channel=random.randint(0, 3, 1500))
    plan = planned(tmp_path, coarse.join(table[["spent", "y"]]))
    assert set(plan.config.together) <= {f"q{number}" for number in range(8)}
    assert plan.groups.max() > 280
    assert shared(plan, table["customer_id"]) == 0


def test_coarse_columns_that_go_together_and_explain_the_target_are_no_entity(tmp_path):
    random = np.random.RandomState(2)
    level = random.normal(size=(1500, 1))
    scores = pd.DataFrame((3 * level + random.normal(0, 0.5, (1500, 4))).round()).add_prefix("q")
    table = scores.assign(y=level[:, 0] + random.normal(0, 0.2, 1500))
    assert chosen(planned(tmp_path, table)) == {}


@pytest.mark.parametrize("form", ["one-hot", "code and label"])
def test_crossed_factors_are_no_entity_however_they_are_written(tmp_path, form):
    random = np.random.RandomState(2)
    levels = random.randint(0, 6, (1200, 3))
    codes = pd.DataFrame(levels, columns=["a", "b", "c"])
    labels = codes.map("uvwxyz".__getitem__).add_suffix(" label")
    table = pd.get_dummies(labels, dtype=int) if form == "one-hot" else codes.join(labels)
    effects = random.normal(size=(6, 6, 6))[tuple(levels.T)]
    assert chosen(planned(tmp_path, table.assign(y=effects + random.normal(0, 0.3, 1200)))) == {}


@pytest.mark.parametrize("readings", [False, True])
def test_an_unnamed_id_whose_rows_share_part_of_their_target(tmp_path, readings):
    table = visits(60 if readings else 300, name="kunde", fixed=False)
    table["kunde"] = table["kunde"].map("K{}".format)
    noise = np.random.RandomState(2).normal(0, 12, (len(table), 2))
    table[["age", "income"]] = table[["age", "income"]] * readings + noise
    assert chosen(planned(tmp_path, table)) == {"together": ["kunde"]}


def test_pairs_are_found_in_a_table_too_large_to_look_at_whole(tmp_path):
    table = plain(30_000)[["size", "y"]].assign(ref=np.arange(30_000))
    table = pd.concat([table, table.assign(size=table["size"].to_numpy()[::-1])])
    assert chosen(planned(tmp_path, table)) == {"together": ["ref"]}


def test_the_coarser_of_two_entities_is_kept_whole(tmp_path):
    table = visits()
    table.insert(0, "session_id", table["customer_id"] * 10 + np.arange(len(table)) % 2)
    assert chosen(planned(tmp_path, table)) == {"group": "customer_id"}


def test_rows_without_a_group_are_each_their_own(tmp_path):
    table = visits().astype({"customer_id": "Int64"})
    table.loc[:299, "customer_id"] = None
    for stable in (False, True):
        plan = planned(tmp_path, table, group="customer_id", stable=stable)
        assert 35 < (plan.split.validation < 300).sum() < 85
        assert shared(plan, table["customer_id"].fillna(-table.index.to_series())) == 0


@pytest.mark.parametrize(
    "columns",
    [
        {},
        {"postcode": AREA + 1000, "lat": AREA * 7 % 150 / 9, "lon": AREA * 11 % 150 / 9},
        {"product_type": [f"T{code}" for code in AREA]},
        {"customer_id": RANDOM.randint(0, 200, 1000)},
        {"weight": AREA_EFFECT.round(1), "volume": AREA_EFFECT.round(1) ** 3},
    ],
    ids=lambda columns: next(iter(columns), "plain"),
)
def test_values_that_recur_stay_features(tmp_path, columns):
    table = plain().assign(**columns)
    table["y"] += AREA_EFFECT
    plan = planned(tmp_path, table)
    assert (plan.config.type, chosen(plan), plan.groups) == ("random", {}, None)
    stated = planned(tmp_path, table, type="random")
    assert plan.split.validation.tolist() == stated.split.validation.tolist()


def test_a_kind_of_thing_may_settle_the_target(tmp_path):
    table = plain().assign(product_type=[f"T{code}" for code in AREA], y=AREA_EFFECT > 0)
    assert chosen(planned(tmp_path, table)) == {}
    assert chosen(planned(tmp_path, visits()[["customer_id", "y"]])) == {}


@pytest.mark.parametrize("extra", [None, "id", "batch", "stapel"])
@pytest.mark.parametrize("copied", [1000, 60])
def test_copies_stay_on_one_side(tmp_path, extra, copied):
    table = pd.concat([plain(), plain()[:copied]])
    original = table.index
    if extra:
        table[extra] = np.arange(len(table)) // (1 if extra == "id" else 1000)
    assert shared(planned(tmp_path, table, folds=5), original) == 0


def test_copies_among_columns_of_few_values_are_found_but_not_chance_repeats(tmp_path):
    answers = pd.DataFrame(RANDOM.randint(0, 4, (500, 13))).add_prefix("q")
    answers = answers.rename(columns={"q0": "y"})
    twice = pd.concat([answers.assign(batch=1), answers.assign(batch=2)])
    assert shared(planned(tmp_path, twice), twice.index) == 0
    assert chosen(planned(tmp_path, answers.iloc[:, :4])) == {}


WHEN = pd.Series(days(1000))


@pytest.mark.parametrize(
    "columns",
    [
        {"date": WHEN},
        {"date": WHEN.dt.strftime("%Y%m%d")},
        {"timestamp": (WHEN - pd.Timestamp(0)).dt.total_seconds().astype(int)},
        {"month": WHEN.dt.strftime("%Y-%m")},
        {"year": WHEN.dt.year, "month": WHEN.dt.month, "day": WHEN.dt.day},
        {"Year": WHEN.dt.year, "Month": WHEN.dt.strftime("%b")},
        {"Jahr": WHEN.dt.year, "Monat": WHEN.dt.month, "Tag": WHEN.dt.day},
        {"week_end": WHEN},
        {"year": WHEN.dt.year, "quarter": WHEN.dt.quarter},
        {"stay_year": WHEN.dt.year, "stay_month": WHEN.dt.month, "stay_day_of_month": WHEN.dt.day},
    ],
    ids=", ".join,
)
def test_the_latest_rows_are_held_out(tmp_path, columns):
    table = plain().assign(joined=days(1000, 4000, 1), opening=days(1000, 9000, 2), **columns)
    plan = planned(tmp_path, table)
    assert plan.config.time_columns == list(columns)
    assert WHEN[plan.split.kept.train].max() < WHEN[plan.split.validation].min()


@pytest.mark.parametrize(
    "columns",
    [
        {"joined": WHEN},
        {"DateOfBirth": WHEN},
        {"contract_end": WHEN},
        {"signup_date": WHEN},
        {"HIREDATE": WHEN},
        {"geburtstag": days(1000, 18_000) - pd.Timedelta(days=26_000)},
        {"through": WHEN.dt.strftime("%Y-%m-%d").mask(AREA < 40, "9999-12-31")},
        {"refunded": WHEN.mask(AREA < 100)},
        {"birth_year": WHEN.dt.year, "birth_month": WHEN.dt.month, "birth_day": WHEN.dt.day},
        {"year": 1990 + AREA // 10},
        {"revenue": 1_500_000_000 + RANDOM.randint(0, 10**8, 1000)},
    ],
    ids=", ".join,
)
def test_what_describes_the_subject_does_not_order_the_rows(tmp_path, columns):
    assert planned(tmp_path, plain().assign(**columns)).config.type == "random"


def test_the_last_of_four_quarters_is_held_out(tmp_path):
    quarters = pd.Series(days(1000, 365)).dt.to_period("Q").astype(str)
    plan = planned(tmp_path, plain().assign(period=quarters))
    assert plan.split.validation.tolist() == quarters.index[quarters == "2021Q4"].tolist()


def test_a_year_orders_a_file_that_follows_it(tmp_path):
    assert chosen(planned(tmp_path, plain().assign(year=1990 + np.sort(AREA) // 10))) == {
        "column": "year"
    }


def test_undated_rows_are_set_aside_and_counted(tmp_path):
    table = plain().assign(date=WHEN.mask(WHEN.index.isin([7, 9])))
    plan = planned(tmp_path, table)
    assert (plan.config.type, plan.undated, len(plan.refit)) == ("time", 2, 998)
    assert not np.isin([7, 9], [*plan.split.kept.train, *plan.split.validation]).any()
    assert "2 rows are set aside" in plan.warnings[0] and "row 9" in plan.warnings[0]
    with pytest.raises(UserError, match=r"row 2, column 'date': no time, as in 200 of 1,000"):
        planned(tmp_path, table.assign(date=WHEN.mask(WHEN.index < 200)), column="date")


@pytest.mark.parametrize(
    ("numbers", "first", "gap"),
    [
        (WHEN.dt.strftime("%Y%m%d"), "20211220", 7),
        ((WHEN - pd.Timestamp(0)).dt.total_seconds().astype(int), "1639958400", 7 * 86_400),
    ],
    ids=["packed", "unix"],
)
def test_dates_written_as_numbers_take_numbers_in_the_config(tmp_path, numbers, first, gap):
    plan = planned(tmp_path, plain().assign(date=numbers), column="date", validation=first, gap=gap)
    assert plan.split.validation.tolist() == WHEN.index[WHEN >= "2021-12-20"].tolist()
    assert plan.split.kept.train.tolist() == WHEN.index[WHEN < "2021-12-13"].tolist()


def test_a_day_that_does_not_exist_is_no_time(tmp_path):
    table = plain().assign(year=WHEN.dt.year, month=WHEN.dt.month, day=WHEN.dt.day)
    table.loc[0, ["month", "day"]] = 2, 30
    plan = planned(tmp_path, table, type="time", column=["YEAR", "month", "day"], gap="3d")
    assert plan.undated == 1
    assert (plan.times[1:] == WHEN[1:]).all()


def test_returning_customers_are_fair_in_time_unless_their_target_is_fixed(tmp_path):
    alike = visits(fixed=False).assign(date=days(1500))
    assert chosen(planned(tmp_path, alike)) == {"column": "date"}

    fixed = visits().assign(date=days(1500))
    plan = planned(tmp_path, fixed)
    assert (plan.config.type, chosen(plan)) == ("random", {"group": "customer_id"})

    arrival = pd.to_timedelta(fixed["customer_id"] - 1000, "D")
    passing = fixed.assign(date=days(1500, span=30) + arrival)
    plan = planned(tmp_path, passing, test=0.2)
    assert chosen(plan) == {"column": "date", "group": "customer_id"}
    assert shared(plan, passing["customer_id"]) == 0
    assert plan.times[plan.split.kept.train].max() < plan.times[plan.split.validation].min()


def test_rows_exported_again_later_are_copies_but_a_daily_round_is_not(tmp_path):
    exports = pd.concat([plain(200).assign(loaded=day) for day in pd.date_range(START, periods=6)])
    assert shared(planned(tmp_path, exports), exports.index) == 0
    rounds = exports.assign(y=RANDOM.rand(1200) < 0.02)
    assert chosen(planned(tmp_path, rounds)) == {"column": "loaded"}


def test_stated_keys_are_kept(tmp_path):
    table = plain().assign(date=WHEN, joined=days(1000, seed=3))
    assert chosen(planned(tmp_path, table, column="joined")) == {"column": "joined"}
    assert chosen(planned(tmp_path, table, group="age")) == {"group": "age"}
    plan = planned(tmp_path, table, validation="2021-12-01", gap="7d")
    assert plan.times[plan.split.kept.train].max() < START.replace(month=11, day=24)
    with pytest.raises(UserError, match=r"split\.column: a gap or a first date"):
        planned(tmp_path, plain(), gap="7d")


@pytest.mark.parametrize(
    "table",
    [visits(), visits().drop(columns="customer_id"), visits(fixed=False).assign(date=days(1500))],
    ids=["id", "attributes", "time"],
)
def test_neither_dropping_deriving_nor_thinning_moves_a_row(tmp_path, table):
    def held_out(plan):
        return plan.split.validation.tolist(), plan.split.test.tolist(), plan.keys.tolist()

    auto = SplitConfig(type="auto", test=0.1)
    data = read(tmp_path, table)
    plan = plan_split(auto, data)
    again = plan_split(plan.config, read(tmp_path, table, split=plan.config))
    dropped = read(tmp_path, table, drop=[n for n in table if n not in ("spent", "y")])
    clock = pd.date_range("2000", periods=len(table), unit="us")
    derived = replace(data, columns=data.columns.assign(clock=clock), derived=("clock",))
    trainable = np.arange(len(table)) % 2 == 0
    thinned = plan_split(auto, replace(data, trainable=trainable), sample=100)
    for other in (again, plan_split(auto, dropped), plan_split(auto, derived), thinned):
        assert held_out(other) == held_out(plan)
    for rows in (thinned.split.kept.train, thinned.refit):
        assert len(rows) == 100 and trainable[rows].all()
