import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mlassess.config.split import SplitConfig
from mlassess.errors import UserError
from mlassess.splits.dividing import make_split
from tests.splits.tables import planned
from tests.tables import customers, predictions_of, write_experiment

START = np.datetime64("2024-01-01", "us")
DAY = np.timedelta64(1, "D")
sizes = st.one_of(st.integers(1, 15), st.floats(0.05, 0.4))


def attempt(config, n_rows, **columns):
    try:
        return make_split(SplitConfig(**{"type": "random", **config}), n_rows, **columns)
    except UserError:
        assume(False)


@given(
    st.lists(st.integers(0, 40), min_size=20, max_size=80),
    sizes,
    st.none() | sizes,
    st.none() | st.integers(2, 4),
    st.integers(0, 3),
)
def test_training_always_ends_a_gap_before_what_it_is_scored_on(days, validation, test, folds, gap):
    times = START + np.array(days) * DAY
    config = {"validation": validation, "test": test, "folds": folds, "gap": f"{gap}d"}
    split = attempt({"type": "time", "column": "t", **config}, len(days), times=times)
    distance = max(gap, 1) * DAY
    assert len(split.folds) == (folds or 1)
    for fold in split.folds:
        assert times[fold.train].max() + distance <= times[fold.validation].min()
        assert np.isin(times, times[fold.validation]).sum() == len(fold.validation)
    if test:
        assert times[split.validation].max() < times[split.test].min()
        assert times[split.kept.train].max() + distance <= times[split.test].min()


@given(
    st.lists(st.integers(0, 15), min_size=30, max_size=80),
    st.none() | st.integers(2, 4),
    st.integers(0, 9),
)
def test_a_group_stays_on_one_side(groups, folds, seed):
    groups = np.array(groups)
    config = {"validation": 0.25, "test": 0.2, "folds": folds, "seed": seed}
    split = attempt(config, len(groups), groups=groups, labels=np.arange(len(groups)) % 2)
    for fold in split.folds:
        sides = [set(groups[rows]) for rows in (fold.train, fold.validation, split.test)]
        assert sum(map(len, sides)) == len(set(groups)) == len(set.union(*sides))
    if folds:
        assert sorted(split.validation) == list(split.kept.train)


@given(st.lists(st.integers(1, 200), min_size=2, max_size=5), st.integers(0, 9))
def test_each_class_is_held_out_in_proportion(counts, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    split = attempt({"validation": 0.25, "seed": seed}, len(labels), labels=labels)
    held = np.bincount(labels[split.validation], minlength=len(counts))
    assert len(split.validation) == np.ceil(len(labels) / 4)
    assert np.abs(held - np.array(counts) / 4).max() <= 2


@pytest.mark.parametrize(("size", "expected"), [("2024-01-09", 6), (6, 6), (7, 6), (0.3, 9)])
def test_a_time_split_by_date_count_or_fraction_of_an_unsorted_file(size, expected):
    times = START + np.tile(np.arange(10)[::-1], 3) * DAY
    split = make_split(SplitConfig(type="time", column="t", validation=size), 30, times=times)
    assert (len(split.kept.train), len(split.validation)) == (30 - expected, expected)


def test_the_random_split_never_changes():
    # Baselines that teams have committed pair with new runs only while this holds.
    split = make_split(
        SplitConfig(type="random", validation=4, test=3), 20, labels=np.arange(20) % 2
    )
    assert (split.validation.tolist(), split.test.tolist()) == ([8, 9, 12, 17], [3, 10, 16])


@pytest.mark.parametrize(
    "split",
    [{"type": "random", "test": 0.1}, {"type": "time", "column": "day", "test": 40, "folds": 2}],
)
def test_sample_seed_and_model_move_no_held_out_row(cli, split):
    config = write_experiment(cli, "bought", split=split)
    plain = cli.json("train", config)
    other = cli.json("train", config, "seed=5", "dataset.sample=90", "model={type: sgd}")
    assert other["rows"] == {**plain["rows"], "train": 90, "fitted": 90}
    assert other["fingerprints"]["test"] == plain["fingerprints"]["test"]
    assert predictions_of(cli, other)["id"].equals(predictions_of(cli, plain)["id"])


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ({"type": "time", "column": "day", "validation": "2030-01-01"}, "no validation rows"),
        ({"type": "time", "column": "day", "validation": "2020-01-01"}, "no training rows"),
        ({"type": "time", "column": "day", "gap": "20w"}, "a gap of 20w"),
        ({"type": "time", "column": "day", "gap": 3}, "3d"),
        ({"type": "time", "column": "size", "validation": "2024-01-01"}, "holds numbers"),
        ({"type": "random", "validation": 400}, "no training rows"),
        ({"group": "kind", "folds": 4}, "fewer folds"),
    ],
)
def test_an_empty_side_is_refused(tmp_path, split, expected):
    with pytest.raises(UserError, match=expected):
        planned(tmp_path, customers().rename(columns={"amount": "y"}), **split)
