"""An estimator that is built, fitted, saved and loaded gives what scikit-learn gives."""

import inspect
import re

import numpy as np
import pytest
import sklearn
import skops.io
from scipy import sparse
from sklearn import ensemble, linear_model, model_selection, neighbors, preprocessing, svm
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils import all_estimators

from mlassess.errors import UserError
from mlassess.models import estimator_code
from mlassess.models.base import Training
from mlassess.models.estimator import Estimator
from mlassess.progress import SILENT
from tests.command import ROOT

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.RandomState(0)
X = RANDOM.rand(60, 3) + 0.1
AMOUNT = X[:, 0] + X[:, 1] + RANDOM.normal(0, 0.15, len(X)) + 1
TWO, THREE = (AMOUNT > 2.2).astype(np.int32), np.digitize(AMOUNT, [2, 2.4]).astype(np.int32)
WEIGHTS = RANDOM.exponential(size=len(X))


def named(name, **params):
    return {"class": f"sklearn.{name}", "params": params}


RIDGE, LOGISTIC = named("linear_model.Ridge"), named("linear_model.LogisticRegression")


def configured(model, y):
    section = model if isinstance(model, dict) else Estimator.section_for(model)
    config = Estimator.model_validate({"type": "estimator", **section})
    task = "regression" if y is AMOUNT else "classification"
    config = config.with_defaults(task)
    assert not list(config.problems(task))
    return config


def fitted(model, y=AMOUNT, weights=None):
    n_classes = 0 if y is AMOUNT else int(y.max()) + 1
    training = Training(
        X=X,
        y=y,
        n_classes=n_classes,
        unordered=[],
        seed=0,
        jobs=1,
        progress=SILENT,
        weights=weights,
    )
    return configured(model, y).fit(training)


def reloaded(model):
    return Estimator.load(model.to_files())


def smallest_section(cls):
    """Cheap parameters, and those that it cannot do without. A transformer goes before a model."""
    inner = LOGISTIC if issubclass(cls, ClassifierMixin) else RIDGE
    parameters = inspect.signature(cls).parameters
    needed = {
        "estimator": inner,
        "estimators": [["one", inner]],
        "steps": [["one", inner]],
        "param_grid": {"alpha": [1, 2]},
        "param_distributions": {"alpha": [1, 2]},
        "transformer_list": [["one", named("preprocessing.StandardScaler")]],
        "transformers": [["one", named("preprocessing.StandardScaler"), [0, 1]]],
    }
    cheap = {"n_estimators": 2, "n_components": 1, "cv": 2, "n_clusters": 2}
    params = {k: v for k, v in cheap.items() if k in parameters}
    params |= {
        k: needed[k] for k, one in parameters.items() if one.default is one.empty and k in needed
    }
    if "Hist" in cls.__name__:
        params["max_iter"] = 2
    if "MissingIndicator" in cls.__name__:
        params["features"] = "all"
    if "SelfTraining" in cls.__name__:
        params["estimator"] = inner
    section = {"class": estimator_code.name_of(cls), "params": params}
    if issubclass(cls, ClassifierMixin | RegressorMixin) or "Search" in cls.__name__:
        return section
    return named("pipeline.Pipeline", steps=[["first", section], ["last", LOGISTIC]])


@pytest.mark.slow
def test_every_estimator_of_scikit_learn_works_unless_the_docs_list_it():
    listed = (ROOT / "docs/estimators.md").read_text().partition("## What cannot work")[2]
    kinds = ["classifier", "regressor", "transformer"]
    searches = [(one.__name__, one) for one in (model_selection.GridSearchCV,)]
    failed = set()
    for name, cls in [*all_estimators(kinds), *searches]:
        is_regressor = issubclass(cls, RegressorMixin) or "Search" in name
        y = AMOUNT if is_regressor else TWO
        try:
            model = fitted(smallest_section(cls), y)
            again = reloaded(model)
            ours = again.decide(X) if again.decides else again.predict(X, 1)[:, 0]
        except UserError:
            failed.add(name)
            continue
        np.testing.assert_allclose(ours, np.ravel(model.estimator.predict(X)), err_msg=name)
        np.testing.assert_allclose(again.predict(X, 1), model.predict(X, 1), err_msg=name)
    assert sorted(failed - set(re.findall(r"`(\w+)`", listed))) == []


def test_an_svc_that_scores_pairs_of_classes_ranks_each_class():
    pairwise = make_pipeline(svm.SVC(decision_function_shape="ovo"))
    model = fitted(model_selection.GridSearchCV(pairwise, {"svc__C": [3]}, cv=2), THREE)
    theirs = svm.SVC(C=3).fit(X, THREE)
    assert model.decide(X).tolist() == theirs.predict(X).tolist()
    order = model.predict(X, 1).argsort(axis=0)
    assert order.tolist() == theirs.decision_function(X).argsort(axis=0).tolist()


def test_default_stacking_gives_probabilities():
    section = named("ensemble.StackingClassifier", estimators=[["one", LOGISTIC]])
    assert configured(section, TWO).gives_probabilities
    theirs = ensemble.StackingClassifier([("one", linear_model.LogisticRegression())]).fit(X, TWO)
    np.testing.assert_allclose(fitted(section, TWO).predict(X, 1), theirs.predict_proba(X))


def scaled(model):
    return make_pipeline(preprocessing.StandardScaler(), model)


RIDGE_OBJECT = linear_model.Ridge()
ADABOOST = ensemble.AdaBoostRegressor(n_estimators=2, random_state=0)  # has no metadata routing


def voting(model):
    return ensemble.VotingRegressor([("one", model)])


def search(model, **options):
    return model_selection.GridSearchCV(model, {}, cv=2, **options)


@pytest.mark.parametrize(
    ("outer", "model"),
    [
        (voting(RIDGE_OBJECT), RIDGE_OBJECT),
        (voting(ADABOOST), ADABOOST),
        (voting(make_pipeline(RIDGE_OBJECT)), RIDGE_OBJECT),
        (make_pipeline(TransformedTargetRegressor(RIDGE_OBJECT)), RIDGE_OBJECT),
        (search(make_pipeline(RIDGE_OBJECT)), RIDGE_OBJECT),
        (search(RIDGE_OBJECT, scoring=["r2"], refit="r2"), RIDGE_OBJECT),
        (search(ADABOOST, scoring="r2"), ADABOOST),
    ],
)
def test_weights_reach_the_model_inside(outer, model):
    theirs = clone(model).fit(X, AMOUNT, sample_weight=WEIGHTS).predict(X)
    ours = reloaded(fitted(outer, weights=WEIGHTS)).predict(X, 1)
    np.testing.assert_allclose(ours[:, 0], theirs)


def test_weights_reach_a_classifier_behind_a_threshold_and_not_its_scaler():
    inner = scaled(linear_model.LogisticRegression())
    ours = fitted(model_selection.FixedThresholdClassifier(inner), TWO, WEIGHTS)
    theirs = inner.fit(X, TWO, logisticregression__sample_weight=WEIGHTS)
    np.testing.assert_allclose(reloaded(ours).predict(X, 1), theirs.predict_proba(X))


def test_weights_reach_both_levels_of_stacking():
    stack = ensemble.StackingRegressor([("one", linear_model.Ridge())])
    ours = fitted(stack, weights=WEIGHTS).predict(X, 1)
    np.testing.assert_allclose(ours[:, 0], stack.fit(X, AMOUNT, sample_weight=WEIGHTS).predict(X))


def test_weights_that_a_member_would_ignore_are_refused():
    members = [("one", linear_model.Ridge()), ("two", neighbors.KNeighborsRegressor())]
    with pytest.raises(UserError, match="KNeighborsRegressor takes no sample_weight"):
        fitted(ensemble.VotingRegressor(members), weights=WEIGHTS)


def test_params_get_the_tuples_and_integer_keys_that_yaml_lacks():
    steps = [
        ["range", named("preprocessing.MinMaxScaler", feature_range=[-1, 1])],
        ["powers", named("preprocessing.PolynomialFeatures", degree=[1, 2])],
        ["last", named("linear_model.LogisticRegression", class_weight={"0": 1, "1": 5})],
    ]
    grid = named(
        "model_selection.GridSearchCV",
        estimator=named("pipeline.Pipeline", steps=steps),
        param_grid={"range__feature_range": [[-2, 2]]},
        cv=named("model_selection.KFold", n_splits=2),
    )
    theirs = make_pipeline(
        preprocessing.MinMaxScaler((-2, 2)),
        preprocessing.PolynomialFeatures((1, 2)),
        linear_model.LogisticRegression(class_weight={0: 1, 1: 5}),
    )
    ours = reloaded(fitted(grid, TWO)).predict(X, 1)
    np.testing.assert_allclose(ours, theirs.fit(X, TWO).predict_proba(X))


def test_set_config_holds_while_it_is_fitted_and_after_it_is_loaded():
    by_name = sklearn.compose.make_column_transformer(("passthrough", ["x0"]))
    pipeline = make_pipeline(preprocessing.StandardScaler(), by_name, linear_model.Ridge())
    with sklearn.config_context(transform_output="pandas"):
        ours, theirs = fitted(pipeline), clone(pipeline).fit(X, AMOUNT).predict(X)
    np.testing.assert_allclose(reloaded(ours).predict(X, 1)[:, 0], theirs)


def test_with_routing_turned_on_the_weights_go_where_the_user_sends_them():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = preprocessing.StandardScaler().set_fit_request(sample_weight=True)
        pipeline = make_pipeline(scaler, linear_model.Ridge().set_fit_request(sample_weight=False))
        ours = fitted(pipeline, weights=WEIGHTS)
        theirs = pipeline.fit(X, AMOUNT, sample_weight=WEIGHTS).predict(X)
    np.testing.assert_allclose(reloaded(ours).predict(X, 1)[:, 0], theirs)


FOREST = ensemble.RandomForestClassifier(2)
BOOSTING = ensemble.GradientBoostingClassifier(n_estimators=2)
HISTOGRAMS = ensemble.HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=5)


@pytest.mark.parametrize(
    ("estimator", "damage"),
    [
        (FOREST, "it[0].tree_.children_left[0] = 10**6"),
        (FOREST, "it[0].tree_.children_right[0] = 0"),
        (FOREST, "it[1].tree_.feature[0] = 3"),
        (scaled(FOREST), "it[-1][1].tree_.feature[0] = -1"),
        (BOOSTING, "it.estimators_ = np.tile(it.estimators_, 2)"),
        (HISTOGRAMS, "it._predictors[1][0].nodes['left'][0] = 999"),
        (HISTOGRAMS, "it._predictors[1][0].nodes['is_categorical'][0] = 1"),
        (svm.SVC(), "it._dual_coef_ = it._dual_coef_[:, :2].copy()"),
        (svm.SVC(), "it._n_support += np.int32([99, -99, 0])"),
        (svm.SVC(), "it._intercept_ = it._intercept_[:1]"),
        (svm.SVC(), "it.support_vectors_ = it.support_vectors_[:, :1].copy()"),
        (neighbors.KNeighborsClassifier(), "it._y[0] = 3"),
        (neighbors.KNeighborsClassifier(), "it._tree.get_arrays()[1][0] = 60"),
        (neighbors.KNeighborsClassifier(), "it._tree.get_arrays()[2]['is_leaf'][-1] = 0"),
        (linear_model.LogisticRegression(), "it.sparsify().coef_.indices[0] = 99"),
        (make_pipeline(preprocessing.SplineTransformer(), FOREST), "it[0].bsplines_[0].k = 99"),
    ],
)
def test_a_saved_estimator_whose_arrays_point_outside_is_refused(estimator, damage):
    model = fitted(estimator, THREE)
    exec(damage, {"it": model.estimator, "np": np})
    with pytest.raises(ValueError, match=r"out of range|indices must be|knots"):
        Estimator.load({"model.skops": skops.io.dumps(vars(model))})


@pytest.mark.parametrize(
    ("estimator", "rows"),
    [
        (svm.SVC(probability=True), sparse.csr_matrix(X)),
        (svm.SVR(), sparse.csr_matrix(X)),
        (svm.SVR(epsilon=99), X),
        (svm.SVC(kernel="precomputed"), X @ X.T),
        (svm.SVC(kernel=sklearn.metrics.pairwise.rbf_kernel), X),
        (neighbors.KNeighborsClassifier(), sparse.csr_matrix(X)),
        (neighbors.KNeighborsClassifier(algorithm="ball_tree", leaf_size=1), X),
        (clone(HISTOGRAMS).set_params(categorical_features=[1]), (X * 5).round()),
        (clone(BOOSTING).set_params(init="zero"), X),
        (ensemble.BaggingClassifier(n_estimators=2, max_features=2), X),
    ],
)
def test_a_sound_estimator_passes_the_checks_of_its_arrays(estimator, rows):
    estimator = clone(estimator).fit(rows, THREE)
    again = estimator_code.load(estimator_code.dump({"estimator": estimator}))["estimator"]
    assert again.predict(rows).tolist() == estimator.predict(rows).tolist()
