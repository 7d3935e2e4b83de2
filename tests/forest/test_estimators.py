import numpy as np
import pytest
from sklearn.datasets import load_iris, make_friedman1
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlassess.forest import ForestClassifier, ForestRegressor


def expected_failures(forest):
    if forest.bootstrap:
        reason = "as in scikit-learn's forests, a bootstrap of repeated rows draws other rows"
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    reason = "weights cannot show in pure leaves; the check relies on min_weight_fraction_leaf"
    return {"check_class_weight_classifiers": reason}


@parametrize_with_checks(
    [
        ForestRegressor(10),
        ForestClassifier(10),
        ForestRegressor(10, bootstrap=False),
        ForestRegressor(10, splitter="random"),
        ForestClassifier(10, bootstrap=False),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), ForestClassifier(10, random_state=0, n_jobs=-1))
    search = GridSearchCV(pipeline, {"forestclassifier__min_samples_leaf": [60, 1]}).fit(X, y)
    assert search.best_params_ == {"forestclassifier__min_samples_leaf": 1}
    assert search.best_score_ > 0.9


def test_the_out_of_bag_score_estimates_the_score_on_new_rows():
    X, y = make_friedman1(3000, noise=1, random_state=0)
    forest = ForestRegressor(60, oob_score=True, random_state=0).fit(X[:1500], y[:1500])
    assert forest.oob_score_ == r2_score(y[:1500], forest.oob_prediction_)
    assert forest.oob_score_ == pytest.approx(forest.score(X[1500:], y[1500:]), abs=0.03)
    assert set(np.argsort(forest.feature_importances_)[5:]) == set(range(5))
    assert np.allclose(forest.predict_per_tree(X).mean(axis=0), forest.predict(X))
    assert not hasattr(forest.set_params(oob_score=False).fit(X[:9], y[:9]), "oob_score_")


def test_rows_that_every_tree_drew_are_left_out_of_the_out_of_bag_score():
    X, y = load_iris(return_X_y=True)
    forest = ForestClassifier(1, oob_score=True, random_state=0).fit(X, y)
    out = ~np.isnan(forest.oob_decision_function_[:, 0])
    assert 30 < out.sum() < 80
    assert forest.oob_score_ == forest.score(X[out], y[out])
    with pytest.raises(ValueError, match="oob_score needs bootstrap"):
        forest.set_params(bootstrap=False).fit(X, y)


@pytest.mark.parametrize(
    ("class_weight", "share"), [(None, 0.1), ("balanced", 0.5), ({"rare": 3, "usual": 1}, 0.25)]
)
@pytest.mark.parametrize("bootstrap", [True, False])
def test_class_weight(class_weight, share, bootstrap):
    y = np.repeat(["rare", "usual"], [100, 900])
    forest = ForestClassifier(class_weight=class_weight, bootstrap=bootstrap, random_state=0)
    forest.fit(np.zeros((1000, 1)), y)
    assert forest.predict_proba([[0]])[0, 0] == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("like", [0, 1])
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_nan_learns_its_side(like, splitter):
    X, y = np.repeat([0, 1, np.nan], 20)[:, None], np.repeat([0, 1, like], 20)
    stump = ForestRegressor(1, max_depth=1, bootstrap=False, splitter=splitter).fit(X, y)
    assert np.array_equal(stump.predict(X), y)


@pytest.mark.parametrize("majority", [0, 1])
def test_nan_unseen_in_training_follows_the_majority(majority):
    y = np.array([0, 1, majority])
    forest = ForestRegressor(1, bootstrap=False).fit(y[:, None], y)
    assert forest.predict([[np.nan]]) == majority


def test_a_rare_class_has_out_of_bag_rows_and_their_score_follows_the_rows_weights():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(600, 2)), np.arange(600) < 12, rng.uniform(0, 2, 600)
    X[y, 0] += 2
    forest = ForestClassifier(40, class_weight="balanced", oob_score=True, random_state=0)
    oob = forest.fit(X, y, weights).oob_decision_function_
    assert not np.isnan(oob).any()
    assert forest.oob_score_ == pytest.approx(np.average(oob.argmax(axis=1) == y, weights=weights))
