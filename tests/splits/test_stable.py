"""`split.stable`."""

import numpy as np
import pandas as pd
import pytest

from tests.splits.tables import days, plain, planned, visits


def sides(plan, table):
    """Each row's fold, or -1 for training and -2 for the sealed part, under the table's index."""
    side = np.full(len(table), -1)
    for number, fold in enumerate(plan.split.folds):
        side[fold.validation] = number
    side[plan.split.test] = -2
    return pd.Series(side, table.index)


@pytest.mark.parametrize("sizes", [{"validation": 0.2}, {"folds": 4}], ids=str)
@pytest.mark.parametrize(
    ("table", "dataset", "split"),
    [
        (plain(1500), {}, {}),
        (plain(1500), {}, {"together": "copies"}),
        (plain(1500).reset_index(), {"id": "index"}, {}),
        (visits(), {}, {"group": "customer_id"}),
        (visits(), {}, {"together": ["age", "income"]}),
    ],
    ids=["content", "copies", "id", "group", "attributes"],
)
def test_a_row_keeps_its_side_in_a_grown_and_shuffled_table(tmp_path, table, dataset, split, sizes):
    config = {"type": "random", "stable": True, "test": 0.25, **split, **sizes}
    grown = table.sample(frac=1, random_state=0)
    before = sides(planned(tmp_path, table[:900], dataset, **config), table[:900])
    after = sides(planned(tmp_path, grown, dataset, **config), grown)
    assert after[before.index].equals(before)
    shares = after.value_counts(normalize=True)
    # With 300 groups, a share's standard deviation is 0.027.
    assert shares[-2] == pytest.approx(0.25, abs=0.08)
    assert shares[0] == pytest.approx(0.1875 if "folds" in sizes else 0.2, abs=0.08)
    reseeded = sides(planned(tmp_path, grown, dataset, **config, seed=1), grown)
    assert (reseeded != after).mean() > 0.4


@pytest.mark.slow
@pytest.mark.parametrize("table", [plain(600), visits(120)], ids=["rows", "groups"])
def test_runs_from_init_pair_after_the_table_has_grown(cli, table):
    table[:500].to_csv(cli.folder / "t.csv", index=False)
    cli("init", "t.csv", "--target", "y", "model=tree", "split.test=0.2")
    before = cli.json("train", "t.yaml")
    table[::-1].to_csv(cli.folder / "t.csv", index=False)
    after = cli.json("train", "t.yaml")
    comparison = cli.json("compare", before["id"], after["id"], status=None)
    assert comparison["rows"] == before["rows"]["validation"] < after["rows"]["validation"]


def test_a_table_of_few_different_rows_is_still_split_row_by_row(tmp_path):
    table = visits().assign(old=lambda table: table["age"] > 50)[["old", "y"]]
    side = sides(planned(tmp_path, table, type="random", stable=True), table)
    held_out = (side == 0).groupby([table["old"], table["y"]]).mean()
    assert held_out.between(0.13, 0.27).all()


def test_sealed_rows_stay_when_validation_changes(tmp_path):
    plans = [
        planned(tmp_path, plain(), type="random", stable=True, test=0.2, **sizes)
        for sizes in ({}, {"validation": 50}, {"folds": 3})
    ]
    assert len({tuple(plan.split.test) for plan in plans}) == 1
    assert len(plans[1].split.validation) == 50
    assert not plans[0].warnings


@pytest.mark.parametrize(
    ("dated", "test", "remedy"), [(True, 0.2, "'2021-11-"), (False, 100, "0.1")]
)
def test_a_sealed_part_that_would_slide_is_pointed_out(tmp_path, dated, test, remedy):
    table = plain().assign(date=days(1000)) if dated else plain()
    (warning,) = planned(tmp_path, table, stable=True, test=test).warnings
    assert f"set split.test: {remedy}" in warning
