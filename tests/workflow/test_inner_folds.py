from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from mlassess.config.split import SplitConfig
from mlassess.splits.dividing import make_split
from mlassess.workflow.inner_folds import divide, inner_folds
from tests.fits import rows_of


def folds(count, n_rows, labels=None, gap=None, **arrays):
    arrays = {name: np.array(values) for name, values in arrays.items()}
    rows = rows_of({"x": range(n_rows)}, labels or range(n_rows), bool(labels), gap=gap, **arrays)
    return [(fold.train.tolist(), fold.validation.tolist()) for fold in divide(rows, count)]


def test_folds_in_time_run_forward_to_the_latest_row():
    assert folds(2, 6, times=[5, 4, 3, 2, 1, 0]) == [([4, 5], [2, 3]), ([2, 3, 4, 5], [0, 1])]


def test_the_gap_is_kept_where_rows_allow_it():
    assert folds(1, 8, times=range(8), gap=2) == [([0, 1, 2, 3], [6, 7])]
    assert folds(1, 8, times=range(8), gap=20) == [([*range(6)], [6, 7])]


def test_few_times_or_groups_give_fewer_folds():
    assert folds(5, 4, times=[0, 0, 1, 1]) == [([0, 1], [2, 3])]
    assert sorted(folds(5, 4, groups=[0, 0, 1, 1])) == [([0, 1], [2, 3]), ([2, 3], [0, 1])]
    assert len(folds(5, 3)) == 3
    assert len(folds(2, 6, times=[0] * 6)) == 2


def test_by_time_and_group_only_new_groups_are_scored():
    assert folds(1, 8, times=range(8), groups=[0, 0, 1, 1, 2, 2, 2, 3]) == [([*range(6)], [7])]


def test_every_fold_trains_on_two_classes():
    found = folds(4, 8, labels=[1, 0, 0, 0, 0, 0, 0, 0])
    assert len(found) == 3 and all(0 in train for train, _ in found)


def test_one_group_cannot_be_divided():
    assert folds(3, 9, groups=[0] * 9) == []


def within(count, n_rows=600, labels=None, **section):
    """The split, and the inner folds of each of its folds and of the refit, as sets of rows."""
    times = np.arange(float(n_rows)) if section["type"] == "time" else None
    target, gap = labels or range(n_rows), section.get("gap")
    rows = rows_of({"x": range(n_rows)}, target, bool(labels), times=times, gap=gap)
    split = make_split(SplitConfig(**section), n_rows, times=times)
    found = [
        [
            (frozenset(fold.training.positions), frozenset(fold.held_out.positions))
            for fold in inner_folds(rows.take(train), count, split.folds)
        ]
        for train in [*(fold.train for fold in split.folds), split.refit]
    ]
    return split, found


@pytest.mark.parametrize("count", [1, 3, 5])
@pytest.mark.parametrize(
    "section",
    [
        *({"type": "random", "folds": folds} for folds in (2, 3, 5, 20)),
        *({"type": "random", "validation": size} for size in (0.01, 0.2, 0.9)),
        *({"type": "time", "validation": size, "gap": 9} for size in (0.01, 0.2, 0.9)),
        *({"type": "time", "folds": folds, "gap": 9} for folds in (2, 5, 40)),
    ],
    ids=str,
)
def test_they_lie_within_the_training_rows_and_are_large_enough_to_choose_by(section, count):
    split, found = within(count, test=0.05, **section)
    for train, inner in zip([*(f.train for f in split.folds), split.refit], found, strict=True):
        held_out = [row for _, rows in inner for row in rows]
        assert len(set(held_out)) == len(held_out) >= 0.15 * len(train) or len(train) < 30
        assert max(len(training) for training, _ in inner) >= 0.6 * len(train) or len(train) < 60
        for training, rows in inner:
            assert training | rows <= set(train) and not training & rows
            if section["type"] == "time" and len(train) > 30:
                assert max(training) + 9 < min(rows)


@pytest.mark.parametrize(("folds", "each"), [(4, 2), (5, 2), (10, 4)])
def test_half_of_the_other_folds_serve_and_every_fit_is_shared_by_two(folds, each):
    split, (*of_folds, of_refit) = within(5, type="random", folds=folds)
    assert {len(inner) for inner in of_folds} == {each}
    uses = Counter(rows for inner in of_folds for rows, _ in inner)
    assert set(uses.values()) == {2}
    assert [rows for rows, _ in of_refit] == [frozenset(fold.train) for fold in split.folds]


@pytest.mark.parametrize(
    "table", [{"n_rows": 400}, {"labels": [0, 1] * 300}], ids=["few rows", "classes"]
)
def test_with_few_rows_or_with_classes_each_pair_of_folds_shares_a_fit(table):
    split, (*of_folds, of_refit) = within(5, type="random", folds=5, **table)
    for first, second in combinations(of_folds, 2):
        assert len({rows for rows, _ in first} & {rows for rows, _ in second}) == 1
    assert [rows for rows, _ in of_refit] == [frozenset(fold.train) for fold in split.folds]


@pytest.mark.parametrize(("kind", "count"), [("random", 3), ("time", 1)])
def test_after_a_hold_out_the_refit_needs_no_new_inner_fit(kind, count):
    split, (of_fold, of_refit) = within(count, type=kind, validation=0.2)
    assert of_refit == [*of_fold, (frozenset(split.kept.train), frozenset(split.validation))]


def test_several_folds_in_time_do_not_depend_on_how_long_the_hold_out_is():
    short, long = (within(3, type="time", validation=size)[1][-1] for size in (0.1, 0.3))
    assert short == long
