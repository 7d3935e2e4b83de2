import numpy as np
import pytest
from sklearn.datasets import load_iris, make_friedman1

from mlassess.forest import basic
from mlassess.forest.ensemble import ForestSettings, fit_forest


def test_the_fast_tree_predicts_what_the_basic_one_does():
    rng = np.random.default_rng(0)
    X, y = make_friedman1(400, random_state=0)
    X, weights = X[:, :5].astype(np.float32), rng.uniform(1, 3, 200)
    tree = basic.Forest(min_leaf=10).grow(X[:200], y[:200, None], weights, rng)
    settings = ForestSettings(1, min_samples_leaf=10, bootstrap=False)
    fast = fit_forest(
        X[:200], y[:200], settings, n_classes=0, seed=0, n_jobs=1, sample_weight=weights
    )
    expected = np.array([basic.predict_tree(tree, row) for row in X])
    assert len(np.unique(expected)) > 10
    assert fast.trees.predict(X) == pytest.approx(expected)


def test_the_basic_forest_gives_probabilities_and_takes_missing_values():
    X, y = load_iris(return_X_y=True)
    X[::7, 2] = np.nan
    forest = basic.Forest(n_trees=8, max_features=2).fit(X[::2], np.eye(3)[y[::2]])
    probabilities = forest.predict(X[1::2])
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.mean(probabilities.argmax(axis=1) == y[1::2]) > 0.9
    assert len(np.unique(probabilities)) > 2  # The trees differ.
