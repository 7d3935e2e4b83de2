import numpy as np
import pytest

from mlassess.forest.ensemble import ForestSettings, fit_forest
from mlassess.forest.trees import Trees


def fit(X, y, categorical=(0,), n_classes=0, n_jobs=1, **settings):
    settings = ForestSettings(**{"n_estimators": 1, "bootstrap": False, **settings})
    options = {"n_classes": n_classes, "seed": 0, "n_jobs": n_jobs, "categorical": categorical}
    return fit_forest(np.asarray(X, np.float32), y, settings, **options)


@pytest.mark.parametrize("n_classes", [0, 2])
@pytest.mark.parametrize("nan_is_high", [False, True])
def test_one_split_separates_interleaved_categories(n_classes, nan_is_high):
    values = np.repeat([0, 3, 9, 64, 200, 255, np.nan], 6)
    y = np.repeat([0, 1, 0, 1, 0, 1, nan_is_high], 6)
    stump = fit(values[:, None], y, n_classes=n_classes, max_depth=1).trees
    stump = Trees.from_arrays(stump.to_arrays())
    assert stump.predict(values[:, None])[:, -1] == pytest.approx(y)
    assert {0, 3, 9, 64, 200, 255} & set(stump.split_at(0).categories) == {0, 9, 200}


@pytest.mark.parametrize("usual", [0, 1])
def test_an_unseen_category_goes_to_the_side_nearer_the_mean(usual):
    X, y = np.repeat([1, 2, 3], 10)[:, None], np.repeat([usual, 1 - usual, usual], 10)
    unseen = np.array([[0], [7], [900], [np.nan]], np.float32)
    assert fit(X, y, max_depth=1).trees.predict(unseen)[:, 0] == pytest.approx([usual] * 4)


def test_every_leaf_predicts_the_mean_of_the_rows_that_reach_it():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(12, size=(200, 2)) * 20, rng.normal(size=200)])
    y = np.sin(X[:, 0]) + np.cos(X[:, 1]) * X[:, 2]
    X[rng.random(X.shape) < 0.1] = np.nan
    trees = fit(X, y, (0, 1), n_estimators=2, max_features=2, min_samples_leaf=4).trees
    assert np.isnan(trees.nodes.splits["threshold"]).sum() > 10
    for predicted in trees.predict_per_tree(X)[:, :, 0]:
        means, leaves, sizes = np.unique(predicted, return_inverse=True, return_counts=True)
        assert sizes.min() >= 4
        assert means == pytest.approx(np.bincount(leaves, y) / sizes)


@pytest.mark.parametrize("values", [[0, 1, 256], [-1, 0, 1], [0, 0.5, 1], range(300)])
def test_a_column_that_no_set_can_hold_is_cut_as_numbers(values):
    X = np.repeat(values, 4)[:, None]
    trees = fit(X, np.arange(len(X)) // 4 % 2, max_depth=1).trees
    assert trees.split_at(0).categories is None


def test_a_fitted_column_of_many_meaningless_categories_neither_wins_nor_leaks():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(250, size=1000), rng.normal(size=1000)])
    y = 0.3 * X[:, 1] + rng.normal(size=1000)
    assert fit(X, y, max_depth=1).trees.split_at(0).feature == 1

    noise = rng.normal(size=1000)
    forest = fit(X[:, :1], noise, n_estimators=30, bootstrap=True)
    seen, oob = forest.trees.predict_with_oob(X[:, :1], forest.in_bag)
    assert np.corrcoef(seen[:, 0], noise)[0, 1] > 0.4
    assert abs(np.corrcoef(oob[:, 0], noise)[0, 1]) < 0.1


def test_fitted_sets_do_not_depend_on_threads():
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(500, 2))
    options = {"n_estimators": 6, "bootstrap": True}
    one, three = (fit(X, np.sin(X[:, 0] * 9), n_jobs=n, **options).trees for n in (1, 3))
    assert [array.tobytes() for array in one.nodes] == [array.tobytes() for array in three.nodes]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"categorical": [2]}, "are 0 to 1, not 2"),
        ({"categorical": ["shop"]}, "not 'shop'"),
        ({"categorical": [True, False]}, "not True"),
        ({"splitter": "random"}, "need splitter='best'"),
    ],
)
def test_bad_categorical_features_are_refused(options, problem):
    with pytest.raises(ValueError, match=problem):
        fit(np.eye(2), np.arange(2), **options)
