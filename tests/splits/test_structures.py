"""What holding rows out in blocks costs decides the split, whatever the columns are called."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mlassess
from mlassess.commands.init import init
from tests.findings.test_table import findings, named
from tests.splits.tables import START, days, plain, planned, shared, visits
from tests.splits.test_choosing import chosen

FOREST = {"type": "scratch_forest", "n_estimators": 20}


def walk(rows, seed):
    """A level that forgets itself over about a hundred rows."""
    steps = np.random.RandomState(seed).normal(size=rows + 500)
    smooth = pd.Series(steps).ewm(alpha=0.012).mean()[500:].to_numpy()
    return (smooth / smooth.std()).round(3)


def wandering(rows=1500):
    table = pd.DataFrame({f"c{number}": walk(rows, number) for number in range(1, 5)})
    return table.assign(y=table["c1"] / 2 + walk(rows, 9))


def shuffled(table):
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def trained(folder, table, *overrides, model=FOREST):
    table.to_csv(folder / "t.csv", index=False)
    init(folder / "t.csv", "y", destination=folder / "t.yaml", force=True)
    return mlassess.train(
        folder / "t.yaml", [f"model={model}", *overrides], runs_dir=folder, jobs=1
    )


@pytest.mark.parametrize("name", ["joined", "c5"])
@pytest.mark.parametrize(
    "times",
    [pd.date_range(START, periods=1500, freq="8h"), np.arange(1500) // 7],
    ids=["date", "n"],
)
def test_what_the_level_wanders_along_is_the_time(tmp_path, name, times):
    table = shuffled(wandering().assign(**{name: times}))
    assert chosen(planned(tmp_path, table)) == {"column": name}


def test_the_order_of_the_file_may_be_the_only_time(tmp_path):
    plan = planned(tmp_path, wandering())
    assert chosen(plan) == {"file_order": True}
    assert plan.split.validation.tolist() == list(range(1200, 1500))
    assert named(findings(tmp_path, wandering(), type="random")) == [("random-split-on-time", [])]


@pytest.mark.parametrize("key", [["y"], ["size"], ["age"], ["kind", "y"], ["kind", "age"]])
@pytest.mark.parametrize("target", ["amount", "rough", "class"])
def test_a_file_that_is_merely_sorted_has_no_time(tmp_path, key, target):
    table = plain()
    rough = np.sin(3 * table["size"]) + table["y"] / 5
    table["y"] = {"amount": table["y"], "rough": rough, "class": table["y"] > 2.5}[target]
    assert chosen(planned(tmp_path, table.sort_values(key))) == {}


def test_a_sorted_number_called_time_orders_the_rows_only_in_even_steps(tmp_path):
    table = plain()
    survived = np.sort(np.random.RandomState(0).exponential(5000, len(table)).round())
    assert chosen(planned(tmp_path, table.assign(time=survived))) == {}
    assert chosen(planned(tmp_path, table.assign(time=table.index // 5))) == {"column": "time"}


def test_a_date_of_the_customer_does_not_order_the_rows(tmp_path):
    table = visits(fixed=False).rename(columns={"customer_id": "c1"})
    table["c2"] = days(300)[table["c1"] - 1000]
    assert chosen(planned(tmp_path, table)) == {"together": ["c1"]}
    assert chosen(planned(tmp_path, table.assign(c3=days(1500, seed=4)))) == {"column": "c3"}


def test_a_date_that_follows_the_outcome_does_not_order_the_rows(tmp_path):
    random = np.random.RandomState(0)
    left = random.rand(1000) < 0.3
    idle = np.where(left, random.randint(0, 600, 1000), random.poisson(9, 1000))
    table = plain().assign(c1=START - pd.to_timedelta(idle, "D"), y=left)
    assert chosen(planned(tmp_path, table)) == {}
    assert named(findings(tmp_path, table)) == [("leakage", ["c1"])]


def looking_ahead(weeks, ahead, amounts):
    """Weekly rows of 60 customers, whose label sums up what the next weeks bring."""
    random = np.random.RandomState(0)
    events = random.rand(60, weeks + ahead) < 0.6 / ahead
    events = random.normal(size=events.shape) if amounts else events
    sums = np.lib.stride_tricks.sliding_window_view(events[:, 1:], ahead, axis=1).sum(axis=2)
    who, week = np.divmod(np.arange(60 * weeks), weeks)
    table = pd.DataFrame(random.normal(size=(60, 3))[who].round(2)).add_prefix("x")
    table = table.assign(c1=[f"K{one}" for one in who], c2=START + pd.to_timedelta(7 * week, "D"))
    return shuffled(table.assign(y=sums.ravel() if amounts else sums.ravel() > 0))


@pytest.mark.parametrize("amounts", [False, True])
def test_labels_that_overlap_get_a_gap_or_keep_their_group_whole(tmp_path, amounts):
    table = looking_ahead(80, 10, amounts)
    split = chosen(planned(tmp_path, table))
    assert split.keys() == {"column", "gap"} and 9 <= int(split["gap"][:-1]) / 7 <= 16
    found = findings(tmp_path, table, type="time", column="c2")
    assert [one["advice"] for one in found] == [f"Set split.gap: {split['gap']}."]
    table = looking_ahead(40, 16, amounts)
    assert shared(planned(tmp_path, table), table["c1"]) == 0
    assert chosen(planned(tmp_path, looking_ahead(40, 1, amounts))) == {"column": "c2"}


def test_labels_may_overlap_within_another_grouping_than_the_strongest(tmp_path):
    table = looking_ahead(80, 10, amounts=True)
    hospitals = table["c1"].str[1:].astype(int) % 12
    table["hospital_id"] = hospitals
    table["y"] += 8 * np.random.RandomState(1).normal(size=12)[hospitals]
    split = chosen(planned(tmp_path, table))
    assert 9 <= int(split["gap"][:-1]) / 7 <= 16


def recordings(noise):
    random = np.random.RandomState(0)
    who = np.repeat(np.arange(50), 6)
    voices = random.normal(size=(50, 10))[who] + random.normal(0, noise, (300, 10))
    table = pd.DataFrame(voices.round(3)).add_prefix("x")
    return table.assign(y=random.choice(["ill", "well"], 50)[who]), who


@pytest.mark.parametrize(("form", "parts"), [("{1}-take-P{0}", [3]), ("P{0}T{1}", [1])])
def test_a_part_of_the_id_may_name_the_subject(tmp_path, form, parts):
    table, who = recordings(0.8)
    table["file"] = [form.format(person, row % 6) for row, person in enumerate(who)]
    plan = planned(tmp_path, table, {"id": "file"}, folds=5)
    assert (chosen(plan), shared(plan, who)) == ({"id_parts": parts}, 0)


def test_near_copies_stay_on_one_side_in_any_order(tmp_path):
    table, who = recordings(0.2)
    table, who = shuffled(table), shuffled(pd.Series(who))
    plan = planned(tmp_path, table, stable=True)
    assert (chosen(plan), shared(plan, who)) == ({"neighbours": "all"}, 0)
    backwards = planned(tmp_path, table[::-1], stable=True)
    assert sorted(299 - backwards.split.validation) == plan.split.validation.tolist()


def test_a_finely_graded_feature_of_oversampled_rows_is_no_time(tmp_path):
    random = np.random.RandomState(0)
    points = random.rand(3000, 5)
    made = points[random.randint(0, 150, 2500)] + random.normal(0, 0.002, (2500, 5))
    table = pd.DataFrame(np.vstack([made, points]).round(3)).add_prefix("x")
    table["y"] = np.arange(5500) < 2650
    assert chosen(planned(tmp_path, shuffled(table))) == {"neighbours": "all"}


def test_interpolated_rows_are_reported_whatever_the_split(tmp_path):
    random = np.random.RandomState(0)
    points = random.normal(size=(660, 5))
    ends, share = random.randint(0, 60, 600), random.rand(600, 1)
    nearest = np.linalg.norm(points[:60, None] - points[:60], axis=2).argsort(axis=1)
    made = points[ends] * share + points[nearest[ends, random.randint(1, 4, 600)]] * (1 - share)
    table = pd.DataFrame(np.vstack([made, points]).round(4)).add_prefix("x")
    table["y"] = np.arange(1260) < 660
    assert named(findings(tmp_path, shuffled(table))) == [("duplicate-rows", [])]
    assert findings(tmp_path, shuffled(table[600:])) == []


def sites(count, rows, seed=0):
    random = np.random.RandomState(seed)
    levels, site = random.normal(0, 2, count), random.randint(0, count, rows)
    x = random.normal(size=rows).round(3)
    y = (x + levels[site] + random.normal(size=rows)).round(3)
    return pd.DataFrame({"c1": [f"S{one}" for one in site], "x": x, "y": y}), levels


@pytest.mark.slow
def test_both_scores_are_shown_where_the_use_decides(tmp_path):
    table, levels = sites(9, 1500)
    run = trained(tmp_path, table, "metrics=[rmse]")
    [if_new] = run["if_new"]
    assert (if_new["kind"], if_new["columns"]) == ("group", ["c1"])
    assert run.metrics["validation"]["rmse"]["value"] < 1.3
    assert np.hypot(1, levels.std()) < if_new["value"] < 1.3 * np.hypot(1, 1.5 * levels.std())
    keys = [f"split.{key}={value}" for key, value in if_new["keys"].items()]
    cautious = trained(tmp_path, table, "metrics=[rmse]", *keys)
    assert cautious.metrics["validation"]["rmse"]["value"] == pytest.approx(if_new["value"], 0.25)
    assert "if_new" not in cautious and "if_new" not in trained(tmp_path, plain())


@pytest.mark.slow
def test_clusters_of_places_get_a_score_for_new_ones(tmp_path):
    random = np.random.RandomState(0)
    town = random.randint(0, 60, 1200)
    places = random.rand(60, 2)[town] + random.normal(0, 0.003, (1200, 2))
    table = plain(1200).assign(c1=places[:, 0], c2=places[:, 1])
    table["y"] += random.normal(0, 3, 60)[town]
    run = trained(tmp_path, table)
    assert [(one["kind"], one["columns"]) for one in run["if_new"]] == [
        ("neighbours", ["c1", "c2"])
    ]


def test_rows_that_are_equal_by_chance_are_no_copies(tmp_path):
    random = np.random.RandomState(0)
    which = random.randint(0, 200, 2000)
    table = pd.DataFrame(random.randint(1, 900, (200, 3))[which]).add_prefix("x")
    table["channel"] = random.choice(["shop", "web"], 2000)
    table["y"] = random.rand(2000) < expit(random.normal(0, 2, 200))[which]
    assert chosen(planned(tmp_path, table)) == {}


@pytest.mark.slow
def test_every_class_is_scored_and_a_handful_is_said_to_be_few(tmp_path):
    table = plain(3200)
    table["y"] = shuffled(pd.Series(np.repeat(list("abcd"), [2000, 1191, 5, 4])))
    run = trained(tmp_path, table, "metrics=[f1]", model="tree")
    assert set(run.predictions()["truth"]) == set("abcd")
    assert "unreliable-interval" in [one["code"] for one in run["findings"]]
    one_draw = trained(tmp_path, table, "split.validation=30", model="tree")
    assert "No validation row has the class 'c', 'd'" in " ".join(one_draw["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize("classes", [False, True])
def test_the_saved_model_serves_known_and_new_groups_alike(tmp_path, classes):
    table, _ = sites(200, 2400)
    table["y"] = table["y"] > 0 if classes else table["y"]
    learnt, known = table[:1000], table[1000:]
    errors = []
    for split in ([], ["split=random"]):
        run = trained(tmp_path, learnt, "repeats=1", *split, model="{type: auto, effort: quick}")
        assert run["config"]["split"]["together"] == (None if split else ["c1"])
        rows = pd.concat([known, known.assign(c1="new")]).drop(columns="y")
        with pytest.warns(UserWarning, match="never saw"):
            predicted = mlassess.load_run(run.path).predict(rows).iloc[:, -1].to_numpy()
        errors.append(np.square(predicted.reshape(2, -1) - known["y"].to_numpy()).mean(axis=1))
    assert (np.sqrt(errors[0] / errors[1]) < 1.02).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_odd_tables_are_measured_without_a_fault(tmp_path, seed):
    random = np.random.RandomState(seed)
    rows = random.choice([6, 12, 25, 60, 150])
    few = random.randint(0, random.choice([2, 5, rows // 2]), rows)
    columns = {
        "constant": 1,
        "counter": np.arange(rows) // random.choice([1, 3]),
        "year": np.sort(2000 + few),
        "date": pd.Series(days(rows, random.choice([2, 5, 400]), seed)).mask(np.arange(rows) == 3),
        "code": pd.Series(few).map("K{}".format).mask(random.rand(rows) < random.rand()),
        "huge": random.normal(size=rows) * 1e300,
        "sparse": np.where(random.rand(rows) < 0.8, np.nan, few),
    }
    targets = [
        few * 1e-300,
        np.arange(rows) < 2,
        np.char.add("c", few.astype(str)),
        np.arange(rows) / 2,
        1.5,
    ]
    names = random.choice(list(columns), random.randint(1, 5), replace=False)
    table = pd.DataFrame({name: columns[name] for name in names}, range(rows))
    table["y"] = targets[seed % len(targets)]
    split = planned(tmp_path, table).split
    assert len(split.validation) and not np.isin(split.validation, split.kept.train).any()
