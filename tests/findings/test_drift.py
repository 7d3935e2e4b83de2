import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy.stats import ks_2samp

from mlassess.findings.drift import (
    TrainingProfile,
    drift_from,
    later_dates,
    profile,
    steady_columns,
)


def columns(seed, rows=1500):
    random = np.random.RandomState(seed)
    return pd.DataFrame(
        {
            "size": random.normal(size=rows),
            "same": 5.0,
            "empty": np.nan,
            "day": pd.Timestamp("2024") + pd.to_timedelta(random.randint(0, 90, rows), "D"),
            "kind": pd.Categorical(random.choice(list("ab"), rows)),
            "town": pd.Categorical(random.randint(0, 400, rows).astype(str)),
        }
    )


TRAINING = TrainingProfile.model_validate_json(profile(columns(0)).model_dump_json())


@pytest.mark.parametrize("rows", [0, 1, 20, 200, 5000])
def test_rows_like_those_of_training_have_not_drifted(rows):
    assert drift_from(TRAINING, columns(1, rows)) == []


def test_each_drifted_column_has_its_distance():
    new = columns(1)
    new["size"] += 1
    new["same"] = 3.0
    new["empty"] = np.where(new.index < 450, 1.0, np.nan)
    new["day"] += pd.Timedelta(days=54)
    new["kind"] = pd.Categorical(new["kind"].astype(str).mask(new.index < 750, "c"))
    (found,) = drift_from(TRAINING, new)
    old = columns(0)
    size, day = (
        ks_2samp(old[n].to_numpy(float), new[n].to_numpy(float))[0] for n in ("size", "day")
    )
    expected = {"same": 1, "day": day, "kind": 0.5, "size": size, "empty": 0.3}
    assert found["columns"] == list(expected)
    assert found["evidence"]["distance"] == pytest.approx(expected, abs=0.03)


def test_a_profile_from_a_later_release_is_refused():
    with pytest.raises(ValidationError):
        TrainingProfile.model_validate({"rows": 1, "columns": {"a": {"kind": "words"}}})


def patients(seed, count):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), 20)
    own = {"age": random.normal(50, 10, count), "town": random.choice(list("abcd"), count)}
    table = pd.DataFrame(own).take(groups).reset_index(drop=True).astype({"town": "category"})
    return table.assign(pulse=random.normal(size=len(groups))), groups


def test_a_few_new_groups_differ_by_chance_but_their_rows_still_count():
    training = profile(*patients(0, 100))
    for seed in range(1, 20):
        new, groups = patients(seed, 10)
        assert drift_from(training, new, groups=groups) == []
    (found,) = drift_from(training, new.assign(pulse=new["pulse"] + 1), groups=groups)
    assert found["columns"] == ["pulse"]


@pytest.mark.parametrize(("codes", "first", "drifts"), [(600, 0, 0), (600, 300, 1), (9000, 0, 0)])
def test_unseen_codes_count_beyond_those_that_rare_codes_bring(codes, first, drifts):
    random = np.random.default_rng(0)
    old, new = (
        pd.DataFrame(
            {"code": pd.Categorical((start + random.integers(0, codes, 4000)).astype(str))}
        )
        for start in (0, first)
    )
    assert len(drift_from(profile(old), new, seen={"code": old["code"].cat.categories})) == drifts


def test_what_only_follows_time_is_told_by_its_values():
    random = np.random.default_rng(0)
    days = np.sort(random.integers(0, 200, 1500))
    time = pd.Series(pd.Timestamp("2024") + pd.to_timedelta(days, "D"))
    following = {
        "a": time + pd.to_timedelta(random.integers(0, 30, 1500), "D"),
        "b": time.dt.year.astype(float),
        "c": time.dt.month_name().astype("category"),
        "d": (time.dt.day_of_week > 4).astype(float),
        "e": np.arange(1500.0),
    }
    steady = {
        "born": pd.Timestamp("1960") + pd.to_timedelta(random.integers(0, 9000, 1500), "D"),
        "month": random.integers(1, 13, 1500).astype(float),
        "oil": random.normal(size=200)[days],
        "price": days + random.normal(0, 40, 1500),
        "same": 5.0,
    }
    table = pd.DataFrame(following | steady)
    assert steady_columns(table, time.to_numpy()) == list(steady)
    assert steady_columns(table.assign(time=time)[["time", "c", "oil"]], None) == ["time", "oil"]


@pytest.mark.parametrize(("days", "later"), [(90, ["day"]), (10, []), (-900, [])])
def test_dates_that_moved_on_are_told_from_dates_that_moved_back(days, later):
    new = columns(1)
    assert later_dates(TRAINING, new.assign(day=new["day"] + pd.Timedelta(days=days))) == later


def test_a_season_follows_time_once_it_has_come_round_again():
    time = pd.Series(pd.date_range("2023", periods=500))
    day = time.dt.month * 100 + time.dt.day
    table = pd.DataFrame({"a": np.digitize(day, [321, 621, 923]), "b": time.index % 11})
    assert steady_columns(table, time.to_numpy()) == ["b"]
