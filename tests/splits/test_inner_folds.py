import numpy as np
import pytest

from mlassess.errors import UserError
from mlassess.splits.plan import inner_folds


def folds(count, n_rows, times=None, groups=None, labels=None, gap=None):
    times, groups, labels = (v if v is None else np.array(v) for v in (times, groups, labels))
    found = inner_folds(count, n_rows, times=times, groups=groups, labels=labels, gap=gap)
    return [(fold.train.tolist(), fold.validation.tolist()) for fold in found]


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
    with pytest.raises(UserError, match="too few"):
        folds(3, 9, groups=[0] * 9)
