import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_friedman1
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from benchmarks.forest_workloads import Sources, sample_sales
from mlassess.forest import ensemble
from mlassess.forest.ensemble import ForestSettings, fit_forest

X, Y = make_friedman1(600, noise=0.5, random_state=0)


def fit(X=X, y=Y, *, n_classes=0, seed=0, n_jobs=1, weights=None, on_tree=None, **settings):
    return fit_forest(
        X,
        y,
        ForestSettings(**{"n_estimators": 8, **settings}),
        n_classes=n_classes,
        seed=seed,
        n_jobs=n_jobs,
        sample_weight=weights,
        on_tree=on_tree,
    )


def drawn(fitted):
    return np.unpackbits(fitted.in_bag, axis=1, count=len(X), bitorder="little").astype(bool)


def contents(fitted):
    arrays = [*fitted.trees.to_arrays().values(), fitted.in_bag, fitted.importances]
    return [array.tobytes() for array in arrays]


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_the_seed_decides_the_forest_and_threads_and_memory_order_do_not(splitter):
    options = {"max_features": 3, "splitter": splitter}
    first = contents(fit(**options))
    assert contents(fit(np.asfortranarray(X), n_jobs=3, **options)) == first
    assert contents(fit(seed=1, **options)) != first


def test_in_bag_marks_exactly_the_rows_that_a_full_tree_memorised():
    fitted = fit()
    memorised = fitted.trees.predict_per_tree(X)[:, :, 0] == Y
    assert np.array_equal(memorised, drawn(fitted))


@pytest.mark.parametrize(
    ("max_samples", "n_draws"), [(None, 600), (50, 50), (0.25, 150), (1500, 1500), (10**12, 10**12)]
)
def test_max_samples_is_the_number_of_draws(max_samples, n_draws):
    share = drawn(fit(max_samples=max_samples, n_estimators=30)).mean()
    assert share == pytest.approx(1 - (1 - 1 / 600) ** n_draws, abs=0.01)


@pytest.mark.parametrize("max_samples", [None, 50, 10_000])
def test_a_leaf_predicts_the_weighted_mean(max_samples):
    weights = np.repeat([0.0, 1, 3], 200)
    options = {"weights": weights, "max_samples": max_samples, "n_estimators": 60}
    fitted = fit(np.zeros((600, 1)), weights, **options)
    assert not drawn(fitted)[:, :200].any()
    assert fitted.trees.predict(np.zeros((1, 1)))[0, 0] == pytest.approx(2.5, abs=0.05)


def test_heavy_rows_are_out_of_bag_as_often_as_any_row_without_weights():
    weights = np.where(np.arange(600) < 30, 100.0, 1.0)
    heavy = drawn(fit(weights=weights, n_estimators=100))[:, :30]
    assert 1 - heavy.mean() == pytest.approx(1 / np.e, abs=0.03)


def test_rows_of_next_to_no_weight_do_not_spoil_full_trees():
    is_wrong = np.arange(600) % 2 == 0
    fitted = fit(y=Y + 1000 * is_wrong, weights=np.where(is_wrong, 1e-4, 1.0), n_estimators=30)
    assert np.mean(fitted.trees.predict(X)[:, 0] - Y) == pytest.approx(0, abs=1)


def test_equal_weights_draw_as_many_rows_as_none():
    share = drawn(fit(weights=np.full(600, 0.3), n_estimators=30)).mean()
    assert share == pytest.approx(1 - 1 / np.e, abs=0.01)


def test_one_feature_a_node_is_drawn_evenly_and_constants_do_not_end_the_search():
    table = np.column_stack([X[:, :3], np.zeros((600, 5))])
    trees = fit(table, n_estimators=300, max_features=1, max_depth=1).trees
    features = [trees.split_at(trees.root(tree)).feature for tree in range(300)]
    assert np.bincount(features) == pytest.approx([100] * 3, abs=25)


@pytest.mark.parametrize(
    ("wanted", "count"),
    [(1, 1), (1.0, 70), (0.5, 35), (0.001, 1), ("sqrt", 8), ("log2", 6), (None, 70), (99, 70)],
)
def test_max_features(wanted, count):
    assert ForestSettings(max_features=wanted).rules(10, 70, 0).max_features == count


def test_fractions_of_the_rows_round_up():
    rules = ForestSettings(min_samples_leaf=0.011, min_samples_split=0.205).rules(100, 1, 0)
    assert (rules.min_leaf, rules.min_split) == (2, 21)


def test_absent_classes_get_no_probability():
    labels = np.where(np.median(Y) < Y, 3, 1)
    probabilities = fit(y=labels, n_classes=5, bootstrap=False).trees.predict(X)
    assert np.array_equal(probabilities, np.eye(5)[labels])
    assert fit(y=np.zeros(600), n_classes=1).trees.predict(X[:2]).tolist() == [[1], [1]]


@pytest.mark.parametrize("n_classes", [0, 4])
def test_weights_of_wildly_different_sizes_still_find_the_signal(n_classes):
    labels = np.digitize(X[:, 3], [0.25, 0.5, 0.75])
    weights = 10.0 ** np.random.default_rng(0).uniform(100, 130, 600)
    fitted = fit(y=labels, n_classes=n_classes, weights=weights, bootstrap=False)
    assert fitted.importances.argmax() == 3
    assert np.isfinite(fitted.trees.predict(X)).all()


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"n_estimators": 0}, "n_estimators must be an integer from 1, not 0"),
        ({"max_depth": 0.5}, "max_depth"),
        ({"min_samples_split": 1}, "min_samples_split"),
        ({"min_samples_leaf": True}, "min_samples_leaf"),
        ({"max_features": "half"}, "'sqrt' or 'log2'"),
        ({"max_samples": 1.5}, "max_samples"),
        ({"max_samples": 5, "bootstrap": False}, "needs bootstrap"),
        ({"splitter": "worst"}, "splitter"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"y": Y[:5]}, "a row for each y"),
        ({"y": Y * np.nan}, "y holds NaN"),
        ({"y": np.full(600, 2), "n_classes": 2}, "classes from 0 to 1"),
        ({"X": X + np.inf}, "infinity"),
        ({"weights": -np.ones(600)}, "negative"),
        ({"weights": np.zeros(600)}, "zero"),
    ],
)
def test_bad_input_is_refused(arguments, problem):
    with pytest.raises(ValueError, match=problem):
        fit(**arguments)


def test_progress_is_reported_in_the_calling_thread():
    calls = []
    fit(n_jobs=2, on_tree=lambda done: calls.append((done, threading.get_ident())))
    assert calls == [(done, threading.get_ident()) for done in range(1, 9)]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_lets_only_the_running_trees_finish(n_jobs, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts ignoring it
    table, target = make_friedman1(20_000, random_state=0)
    grow_tree, started, started_before = ensemble.grow_tree, [], []
    monkeypatch.setattr(ensemble, "grow_tree", lambda *args: started.append(1) or grow_tree(*args))

    def interrupt(_):
        started_before.append(len(started))
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        fit(table, target, n_estimators=200, n_jobs=n_jobs, on_tree=interrupt)
    assert len(started) <= started_before[0] + n_jobs < 200


@pytest.mark.slow
@pytest.mark.parametrize(
    ("peer", "splitter"),
    [
        (RandomForestRegressor, "best"),
        (ExtraTreesRegressor, "random"),
        (RandomForestClassifier, "best"),
        (ExtraTreesClassifier, "random"),
    ],
)
def test_trees_are_as_accurate_and_as_large_as_scikit_learns(peer, splitter):
    n_classes = 10 if hasattr(peer, "predict_proba") else 0
    table, y = load_digits(return_X_y=True) if n_classes else (X, Y)
    table, half = table.astype(np.float32), len(y) // 2
    options = {"n_estimators": 100, "max_features": 4, "min_samples_leaf": 2, "bootstrap": True}
    theirs = peer(random_state=0, **options).fit(table[:half], y[:half]).estimators_
    ours = fit(table[:half], y[:half], n_classes=n_classes, splitter=splitter, **options).trees

    truth = np.eye(10)[y[half:]] if n_classes else y[half:, None]
    their_predictions = np.array([tree.tree_.predict(table[half:]) for tree in theirs])
    errors = [
        ((each - truth) ** 2).mean(axis=(1, 2))
        for each in (ours.predict_per_tree(table[half:]), their_predictions)
    ]
    noise = np.sqrt(sum(error.var() / 100 for error in errors))
    assert errors[0].mean() == pytest.approx(errors[1].mean(), abs=3 * noise)
    their_splits = sum(tree.tree_.node_count // 2 for tree in theirs)
    assert len(ours.nodes.splits) == pytest.approx(their_splits, rel=0.03)


@pytest.mark.slow
def test_blue_book_error():
    if "MLASSESS_DATA" not in os.environ:
        pytest.skip("MLASSESS_DATA does not name a folder with the Blue Book sample")
    sales = sample_sales(Sources(Path(os.environ["MLASSESS_DATA"]), None))
    trees = fit(sales.X, sales.y, n_estimators=40, min_samples_leaf=3, max_features=0.5).trees
    errors = trees.predict(sales.X_valid)[:, 0] - sales.y_valid
    assert 0.305 <= np.sqrt(np.mean(errors**2)) <= 0.322
