import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from mlassess.forest.trees import Trees


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5)).astype(np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(0, 0.3, n_rows)
    X[:, :2][rng.random((n_rows, 2)) < 0.1] = np.nan
    return X, y


def convert(forest):
    return Trees.concatenate([Trees.from_sklearn(tree.tree_) for tree in forest.estimators_])


@pytest.fixture(scope="module")
def classifier():
    X, y = table(300)
    forest = RandomForestClassifier(3, min_samples_leaf=3, random_state=0)
    return convert(forest.fit(X, np.digitize(y, [-1, 1])))


@pytest.mark.parametrize(
    "forest",
    [
        RandomForestRegressor(4, random_state=0),
        RandomForestClassifier(4, min_samples_leaf=3, random_state=0),
        ExtraTreesClassifier(4, max_depth=6, random_state=0),
    ],
    ids=lambda forest: type(forest).__name__,
)
def test_saved_trees_predict_what_scikit_learn_does(forest):
    X, y = table(500)
    classifies = hasattr(forest, "predict_proba")
    forest.fit(X, np.digitize(y, [-1, 0, 1]) if classifies else y + 1e6)
    saved = io.BytesIO()
    np.savez(saved, **convert(forest).to_arrays())
    saved.seek(0)
    trees = Trees.from_arrays(np.load(saved))

    new = np.asfortranarray(table(4200, seed=1)[0])
    new[::7, 3] = np.nan  # a column that had no missing values in training
    new.flags.writeable = False
    each = np.array([tree.tree_.predict(np.array(new)) for tree in forest.estimators_])
    assert np.array_equal(trees.predict_per_tree(new, 2), each)
    assert np.allclose(trees.predict(new, 2), each.mean(axis=0), rtol=1e-15, atol=1e-15)


def test_a_threshold_between_adjacent_floats_is_not_rounded_onto_the_upper_one():
    X = (1000 + np.arange(8)[:, None] * 2.0**-14).astype(np.float32)
    tree = DecisionTreeRegressor().fit(X, np.arange(8.0))
    assert Trees.from_sklearn(tree.tree_).predict(X)[:, 0].tolist() == list(range(8))


def test_a_tree_without_a_split():
    trees = Trees.from_sklearn(DecisionTreeRegressor().fit([[0], [1]], [4, 4]).tree_)
    assert trees.split_at(trees.root(0)) is None
    assert trees.predict(np.zeros((2, 1), np.float32)).tolist() == [[4], [4]]
    assert trees.predict(np.zeros((0, 1), np.float32)).shape == (0, 1)


def test_out_of_bag_means_use_only_the_trees_that_left_the_row_out(classifier):
    X, _ = table(4203, seed=2)
    drawn = np.random.default_rng(0).random((3, len(X))) < 0.6
    mean, oob = classifier.predict_with_oob(X, np.packbits(drawn, axis=1, bitorder="little"), 2)
    each = classifier.predict_per_tree(X)
    expected = np.ma.array(each, mask=np.broadcast_to(drawn[:, :, None], each.shape)).mean(axis=0)
    assert np.allclose(oob, expected.filled(np.nan), equal_nan=True)
    assert np.isnan(oob).any()
    assert np.array_equal(mean, classifier.predict(X))


@pytest.mark.parametrize("n_classes", [0, 2, 10])
@pytest.mark.parametrize("min_samples_leaf", [1, 3])
def test_the_arrays_take_a_fifth_of_the_pickle(n_classes, min_samples_leaf):
    X, y = table(1000)
    if n_classes:
        y = np.argsort(np.argsort(y)) * n_classes // len(y)
    kind = RandomForestClassifier if n_classes else RandomForestRegressor
    forest = kind(3, min_samples_leaf=min_samples_leaf, random_state=0).fit(X, y)
    size = sum(array.nbytes for array in convert(forest).to_arrays().values())
    assert size <= len(pickle.dumps(forest)) / 5


def test_the_released_format_keeps_its_meaning():
    split = np.dtype([("feature", "<u4"), ("threshold", "<f4"), ("left", "<i4"), ("right", "<i4")])
    arrays = {
        "shape": np.array([2, 2], "<i8"),
        "roots": np.array([0], "<i4"),
        "splits": np.array([(1, 0.5, -1, -2)], split),
        "missing_left": np.array([1], "u1"),
        "leaf_values": np.array([1, 0.25, 0.75]),
        "leaf_starts": np.array([0, 1, 3], "<u4"),
        "leaf_classes": np.array([1, 0, 1], "<u4"),
    }
    X = np.array([[9, 0.5], [9, np.nan], [0, 0.6]], np.float32)
    assert Trees.from_arrays(arrays).predict(X).tolist() == [[0, 1], [0, 1], [0.25, 0.75]]

    arrays["splits"]["threshold"] = np.nan
    arrays["category_sets"] = np.array([0b100, 0b1, *[0] * 29, 0b10000000], "u1")
    trees = Trees.from_arrays(arrays)
    assert trees.split_at(0).categories == (2, 8, 255)
    left, right = [2, 8, 255, np.nan, -1, 256, 3.5, 1e30], [0, 3, 254]
    for copies in (1, 10):  # A few rows and a crowd take different ways down.
        X = np.array([[0, value] for value in (left + right) * copies], np.float32)
        assert trees.predict(X)[:, 0].tolist() == ([0] * 8 + [0.25] * 3) * copies


def test_input_of_the_wrong_shape_is_refused(classifier):
    with pytest.raises(ValueError, match="need 5 columns"):
        classifier.predict(np.zeros((2, 4), np.float32))
    with pytest.raises(ValueError, match="in_bag must be"):
        classifier.predict_with_oob(np.zeros((9, 5), np.float32), np.zeros((3, 1), np.uint8))


@pytest.mark.parametrize(
    ("name", "field", "value", "problem"),
    [
        ("shape", None, 0, "shape"),
        ("roots", None, 10**6, "does not exist"),
        ("splits", "left", 0, "before its parent"),
        ("splits", "right", 10**6, "does not exist"),
        ("splits", "right", -(2**31), "does not exist"),
        ("splits", "feature", 5, "feature"),
        ("splits", "threshold", np.nan, "threshold"),
        ("missing_left", None, 2, "missing_left"),
        ("leaf_values", None, np.inf, "not finite"),
        ("leaf_starts", None, 10**6, "leaf_starts"),
        ("leaf_classes", None, 3, "class that does not exist"),
    ],
)
def test_a_damaged_value_is_refused(classifier, name, field, value, problem):
    arrays = {name: array.copy() for name, array in classifier.to_arrays().items()}
    (arrays[name][field] if field else arrays[name])[0] = value
    with pytest.raises(ValueError, match=problem):
        Trees.from_arrays(arrays)


def test_a_missing_empty_or_retyped_array_is_refused(classifier):
    arrays = classifier.to_arrays()
    for name, array in arrays.items():
        others = {key: value for key, value in arrays.items() if key != name}
        wrong = [array[None], np.zeros(len(array), np.float16), *[array[:0]] * bool(len(array))]
        without = [others] * (name != "category_sets")
        for damaged in (*without, *({**others, name: each} for each in wrong)):
            with pytest.raises(ValueError, match="damaged"):
                Trees.from_arrays(damaged)


def test_threads_may_share_trees_and_predict_a_row_each(classifier):
    X, _ = table(400, seed=3)
    with ThreadPoolExecutor(8) as pool:
        each = list(pool.map(classifier.predict, np.split(X, len(X))))
    assert np.array_equal(np.vstack(each), classifier.predict(X))
