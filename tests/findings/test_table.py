"""What a table and its split show, whatever the model."""

import numpy as np
import pandas as pd
import pytest
import yaml

from mlassess.config.split import SplitConfig
from mlassess.findings.table import table_findings
from mlassess.splits.plan import plan_split, unsealed_structures
from tests.splits.tables import days, plain, read, visits
from tests.tables import customers


def findings(folder, table, target="y", dataset=None, out_of_bag=False, **split):
    config = SplitConfig(**split)
    data = read(folder, table, target, config, **dataset or {})
    plan = plan_split(config, data)
    structures = unsealed_structures(data, plan, data.target)
    return table_findings(data, plan, data.target, structures, (), out_of_bag)


def named(found):
    return [(one["code"], one["columns"]) for one in found]


def advised(finding):
    """The key of `split` that the advice ends with."""
    return yaml.safe_load(finding["advice"].rpartition("split.")[2].removesuffix("."))


@pytest.mark.parametrize(
    ("table", "code"),
    [
        (visits(), "repeated-entities"),
        (visits(fixed=False), "repeated-entities"),
        (visits().drop(columns="customer_id"), "repeated-entities"),
        (pd.concat([plain(), plain()]), "duplicate-rows"),
        (pd.concat([plain().assign(batch=1), plain().assign(batch=2)]), "duplicate-rows"),
    ],
    ids=["fixed target", "like targets", "no id", "copies", "batches"],
)
def test_a_stated_split_that_flatters_gets_advice_that_works(tmp_path, table, code):
    found = findings(tmp_path, table, type="random")
    assert code in [one["code"] for one in found]
    assert code in [one["code"] for one in findings(tmp_path, table, out_of_bag=True, type="none")]
    assert findings(tmp_path, table, type="random", **advised(found[-1])) == []
    assert findings(tmp_path, table) == []


def test_time_does_not_cure_a_target_that_is_fixed_for_each_customer(tmp_path):
    by_time = {"type": "time", "column": "day"}
    table = visits().assign(day=days(1500))
    assert named(findings(tmp_path, table, **by_time)) == [("repeated-entities", ["customer_id"])]
    assert findings(tmp_path, table) == []
    assert findings(tmp_path, visits(fixed=False).assign(day=days(1500)), **by_time) == []


def test_rows_that_are_copies_once_a_column_is_dropped(tmp_path):
    table = pd.concat([plain(), plain()[:20]]).assign(note=np.arange(1020) % 7)
    found = findings(tmp_path, table, dataset={"drop": ["note"]}, type="random", validation=0.5)
    assert [one["code"] for one in found] == ["duplicate-rows"]


def test_rows_that_repeat_by_chance_are_not_duplicates(tmp_path):
    assert findings(tmp_path, customers(1000)[["kind", "bought"]], "bought", type="random") == []


def test_a_random_split_of_rows_dated_in_parts(tmp_path):
    when = days(1000)
    table = plain().assign(year=when.year, month=when.month, day=when.day)
    (found,) = findings(tmp_path, table, type="random")
    assert found["code"] == "random-split-on-time"
    assert findings(tmp_path, table, type="time", **advised(found)) == []


def bills(rows=600):
    random = np.random.RandomState(0)
    table = pd.DataFrame(random.uniform(10, 99, (rows, 12)).round(2), columns=list("abcdefghijkl"))
    return table.assign(count=random.randint(0, 9, rows), off=random.choice([0, 0.1, 0.25], rows))


@pytest.mark.parametrize(
    "formula",
    [
        "a + b",
        "a - 1.2 * b + 5",
        "a + 0.05 * b",
        "a + b + c + d + e + f + g + h",
        "a * b",
        "a / b ** 2 * 1e4",
        "a * count * (1 - off)",
    ],
)
@pytest.mark.parametrize("spoilt", [False, True])
def test_a_target_that_is_a_sum_or_product(tmp_path, formula, spoilt):
    table = bills()
    used = [name for name in table if name in formula.replace(")", "").split()]
    table["y"] = table.eval(formula).round(3)
    table["near"] = (table["y"] * np.random.RandomState(1).lognormal(0, 0.5, 600)).round(2)
    if spoilt:
        table.loc[:9, "y"] += table["y"].std()
        table.loc[100:149, "a"] = np.nan
    assert named(findings(tmp_path, table, type="random")) == [("leakage", used)]


def test_a_discount_in_percent_is_part_of_a_product(tmp_path):
    table = bills().assign(off=lambda rows: 100 * rows["off"])
    table["y"] = table.eval("a * count * (1 - off / 100)").round(3)
    assert named(findings(tmp_path, table, type="random")) == [("leakage", ["a", "count", "off"])]


@pytest.mark.slow
@pytest.mark.parametrize("rows", [40, 600])
def test_a_close_fit_or_a_wide_table_is_no_formula(tmp_path, rows):
    random = np.random.RandomState(2)
    table = bills(rows).join(pd.DataFrame(random.rand(rows, 60)).add_prefix("x"))
    close = table["a"] + table["b"] + random.normal(0, 3, rows)
    for target in (close, random.rand(rows), (np.arange(rows) < 0.03 * rows) * close):
        assert findings(tmp_path, table.assign(y=target), type="random") == []


@pytest.mark.parametrize("target", ["amount", "bought"])
@pytest.mark.parametrize("form", ["number", "missing or category"])
def test_a_column_that_gives_the_target_away(tmp_path, target, form):
    table = customers(1000)
    bought = table["bought"] == "Yes"
    leak = {
        ("amount", "number"): -(table["amount"] ** 3),
        ("amount", "missing or category"): (table["amount"] // 4).map(
            lambda n: chr(65 + int(n) % 26)
        ),
        ("bought", "number"): (table["size"] + 50).where(bought, 0),
        ("bought", "missing or category"): (table["size"] + 50).where(bought),
    }[target, form]
    table = table[["day", "kind", "size", target]].assign(leak=leak)
    assert named(findings(tmp_path, table, target)) == [("leakage", ["leak"])]


def test_a_copy_of_the_target_with_missing_values(tmp_path):
    table = plain().assign(copy=lambda table: table["y"].mask(table.index < 200))
    assert named(findings(tmp_path, table)) == [("leakage", ["copy"])]


def test_a_leak_is_found_among_few_groups(tmp_path):
    table = customers()[["shop", "size", "bought"]]
    table["refund"] = (table["bought"] == "Yes") * 1
    assert named(findings(tmp_path, table, "bought", group="shop")) == [("leakage", ["refund"])]


def test_a_date_that_only_the_positives_have_leaks_and_dates_no_rows(tmp_path):
    table = customers()[["day", "size", "bought"]]
    table["born"], table["day"] = table["day"], table["day"].where(table["bought"] == "Yes")
    assert named(findings(tmp_path, table, "bought")) == [("leakage", ["day"])]


def test_a_leak_is_found_when_all_training_rows_share_one_time(tmp_path):
    table = plain(400).assign(year=np.arange(400) // 200, copy=lambda table: table["y"])
    found = findings(tmp_path, table, type="time", column="year", validation=0.5)
    assert named(found) == [("leakage", ["copy"])]
