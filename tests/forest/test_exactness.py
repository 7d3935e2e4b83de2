"""Every node of a fitted tree, against the basic forest's search."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlassess.forest import basic, coding, compiling, screening
from mlassess.forest.ensemble import ForestSettings, fit_forest
from mlassess.forest.table import N_BANDS
from mlassess.forest.trees import Trees

examples = settings(
    max_examples=int(os.environ.get("FOREST_EXAMPLES", 30)),
    derandomize=True,
    deadline=None,
    database=None,
)

COLUMNS = {
    "constant": lambda rng, n: np.full(n, 3.0),
    "flag": lambda rng, n: rng.random(n) < 0.2,
    "few": lambda rng, n: rng.integers(-2, 3, n),
    "dozens": lambda rng, n: rng.integers(60, size=n),
    "distinct": lambda rng, n: rng.normal(size=n),
    "mostly zero": lambda rng, n: rng.random(n) * (rng.random(n) < 0.3),
    "common in the middle": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.4),
    "adjacent floats": lambda rng, n: 1 + rng.integers(4, size=n) * 2.0**-23,
    "extreme": lambda rng, n: rng.choice([-3e38, 1e-45, 2e38, 3e38], n),
    "missing": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    "mostly missing": lambda rng, n: np.where(rng.random(n) < 0.7, np.nan, rng.integers(3, size=n)),
    "all missing": lambda rng, n: np.full(n, np.nan),
}
WEIGHTS = {
    "equal": lambda rng, n: np.ones(n),
    "counts": lambda rng, n: rng.integers(1, 4, n).astype(float),
    "uneven": lambda rng, n: rng.lognormal(0, 2, n),
}


def make_problem(seed, kinds, n_rows, n_used, n_classes, weighting="counts", offset=0.0):
    """Only `n_used` rows have weight. The rest spread the codes, as they are in a deep node."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([COLUMNS[kind](rng, n_rows) for kind in kinds]).astype(np.float32)
    if n_classes:
        y = rng.integers(n_classes, size=n_rows).astype(float)
    else:
        y = offset + rng.normal(size=n_rows).round(rng.choice([0, 6]))
    weights = WEIGHTS[weighting](rng, n_rows)
    weights[rng.permutation(n_rows)[n_used:]] = 0
    return X, y, weights


def check_tree(X, y, weights, n_classes, **options):
    rules = ForestSettings(n_estimators=1, bootstrap=False, **options)
    fitted = fit_forest(X, y, rules, n_classes=n_classes, seed=0, n_jobs=1, sample_weight=weights)
    trees = Trees.from_arrays(fitted.trees.to_arrays())
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    Y = np.eye(n_classes)[y.astype(int)] if n_classes else y[:, None]
    predicted, gains = trees.predict(X), np.zeros(X.shape[1])
    if compiling.BOUNDS_CHECKED:  # the run without bounds checks compares the nodes
        return
    pending = [(trees.root(0), np.arange(len(X)), 0)]
    while pending:
        node, rows, depth = pending.pop()
        own_X, own_weights = X[rows], weights[rows]
        own_Y = Y[rows] - Y[rows[0]]  # which keeps the precision of targets near 1e12
        error, best = basic.squared_error(own_Y, own_weights), None
        if error > 0 and depth != rules.max_depth and len(rows) >= rules.min_samples_split:
            features = range(X.shape[1])
            best = basic.best_split(own_X, own_Y, own_weights, features, rules.min_samples_leaf)
        split = trees.split_at(node)
        if split is None:
            assert best is None or (rules.splitter == "random" and rules.min_samples_leaf > 1)
            mean = Y[rows[0]] + np.average(own_Y, axis=0, weights=own_weights)
            assert np.allclose(predicted[rows], mean, rtol=1e-15, atol=1e-12)
            continue
        assert best is not None
        left = basic.Question(split.feature, split.threshold, split.missing_left).goes_left(own_X)
        assert min(left.sum(), (~left).sum()) >= rules.min_samples_leaf
        gain = basic.gain(own_Y, own_weights, left)
        if rules.splitter == "best":
            best_gain = basic.gain(own_Y, own_weights, best.goes_left(own_X))
            assert gain == pytest.approx(best_gain, abs=1e-9 * error)
        gains[split.feature] += gain
        pending += [(split.left, rows[left], depth + 1), (split.right, rows[~left], depth + 1)]
    assert fitted.importances * gains.sum() == pytest.approx(gains, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [0, 2, 5])
@examples
@given(
    seed=st.integers(0, 2**32),
    kinds=st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4),
    n_used=st.sampled_from([150, 90, 50, 33, 32, 7, 2, 1]),
    spread=st.sampled_from([1, 8]),
    weighting=st.sampled_from(list(WEIGHTS)),
    offset=st.sampled_from([0.0, 1e12]),
    options=st.fixed_dictionaries(
        {
            "min_samples_leaf": st.sampled_from([1, 3]),
            "min_samples_split": st.sampled_from([2, 9]),
            "max_depth": st.sampled_from([None, 3]),
            "splitter": st.sampled_from(["best", "best", "best", "random"]),
        }
    ),
)
def test_every_node_has_the_best_gain(
    n_classes, seed, kinds, n_used, spread, weighting, offset, options
):
    problem = make_problem(seed, kinds, n_used * spread, n_used, n_classes, weighting, offset)
    check_tree(*problem, n_classes, **options)


@pytest.mark.parametrize("n_classes", [0, 4])
@pytest.mark.parametrize("kind", COLUMNS)
def test_each_kind_of_column(kind, n_classes):
    check_tree(*make_problem(1, [kind, "flag"], 400, 70, n_classes), n_classes)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("kind", ["distinct", "mostly zero", "missing"])
def test_a_cut_inside_a_bin_beats_a_rival_between_bins(kind, n_classes):
    # The rival misplaces one row, so only a bound that covers the inside of a bin can exceed it.
    rng = np.random.default_rng(0)
    column = COLUMNS[kind](rng, 1200).astype(np.float32)
    assert coding.code_table(column[:, None], (), 1, 1).mixed_bins.any()
    for share in (0.8, 0.85, 0.9):
        above = column > np.nanquantile(column, share)
        y = np.where(above | np.isnan(column), 0, 1 + (rng.random(1200) < 0.05) * (n_classes > 2))
        rival = (y == 0) ^ (np.arange(1200) == np.argmax(y == 1))
        X = np.column_stack([rival, column]).astype(np.float32)
        stump = ForestSettings(n_estimators=1, bootstrap=False, max_depth=1)
        trees = fit_forest(X, y, stump, n_classes=n_classes, seed=0, n_jobs=1).trees
        assert trees.split_at(trees.root(0)).feature == 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_classes", [3, 10])
def test_no_bound_rules_out_the_best_of_many_close_rivals(n_classes, seed):
    rng = np.random.default_rng(seed)
    signal, weights = rng.normal(size=250), rng.lognormal(0, seed / 2, 250)
    y = np.floor((signal + rng.normal(0, 0.5, 250)) % 4 / 4 * n_classes)
    X = np.maximum(signal[:, None] + rng.normal(0, 0.1, (250, 10)), -0.5).round(2)
    check_tree(X.astype(np.float32), y, weights, n_classes, max_depth=2)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_more_features_than_one_pass_screens(n_classes):
    kinds = ["few", "flag", "constant", "mostly missing"] * (screening.MOST_HISTOGRAMS // 2)
    check_tree(*make_problem(3, kinds, 60, 60, n_classes), n_classes, max_depth=2)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_codes_spread_over_many_words_of_the_bitset(n_classes):
    check_tree(*make_problem(2, ["few", "distinct", "missing"], 10_000, 80, n_classes), n_classes)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_rows", [40, 1500])
def test_codes_keep_the_order_of_values_and_bins_that_of_codes(n_rows, order):
    X = make_problem(4, list(COLUMNS), n_rows, n_rows, 0)[0]
    X[::2] *= -1  # which also gives -0, and a second bit pattern for NaN
    X[:4] = np.copysign(X[:4], -1)
    table = coding.code_table(np.array(X, order=order), (), 2, 1)
    for feature, about in enumerate(table.features):
        levels, codes = np.unique(X[:, feature], return_inverse=True)
        bins, wide = table.bins[:, feature], about["wide_column"]
        assert np.array_equal(table.wide_codes[:, wide] if wide >= 0 else bins, codes)
        stored = table.levels[about["first_level"] :][: len(levels)]
        assert np.array_equal(stored, levels, equal_nan=True)
        assert np.all(np.diff(bins[np.argsort(codes)].astype(int)) >= 0)
        is_mixed = [len(set(codes[bins == each])) > 1 for each in range(about["n_bins"])]
        assert table.mixed_bins[feature, : about["n_bins"]].tolist() == is_mixed
        assert not (np.isnan(levels[-1]) and is_mixed[-1])
        bands = table.band_of[feature, bins]
        assert np.all(np.diff(bands[np.argsort(codes)].astype(int)) >= 0) and bands.max() < N_BANDS
        mixed = [band for band in range(N_BANDS) if len(set(codes[bands == band])) > 1]
        assert about["mixed_bands"] == sum(2**band for band in mixed)


@pytest.mark.parametrize("n_levels", [255, 256, 257])
def test_the_highest_code_of_a_byte_is_not_wrapped(n_levels):
    X = np.arange(n_levels, dtype=np.float32)[:, None]
    weights = np.zeros(n_levels)
    weights[:20] = weights[-20:] = 1
    check_tree(X, X[:, 0].astype(float) ** 2, weights, 0)


def test_a_feature_constant_in_one_node_is_still_tried_in_the_others():
    rng = np.random.default_rng(0)
    group = rng.integers(4, size=120)
    own_columns = [rng.normal(size=120) * (group == index) for index in range(4)]
    X = np.column_stack([group, *own_columns]).astype(np.float32)
    check_tree(X, 10.0 * group + X[:, 1:].sum(axis=1), np.ones(120), 0)


def test_a_split_of_no_gain_uncovers_an_interaction():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 10, np.float32)
    check_tree(X, X.sum(axis=1).astype(float) % 2, np.ones(40), 2)


@pytest.mark.parametrize("n_classes", [0, 4])
def test_reading_large_nodes_by_columns_changes_no_tree(n_classes, monkeypatch):
    X, y, _ = make_problem(5, list(COLUMNS) * 14, 500, 500, n_classes)
    rules = ForestSettings(n_estimators=1, max_features=20)

    def grow():
        fitted = fit_forest(X, y, rules, n_classes=n_classes, seed=0, n_jobs=1)
        return coding.code_table(X, (), 1, 20).by_columns_from, fitted.trees.nodes.splits.tobytes()

    fewest_rows, by_columns = grow()
    monkeypatch.setattr(coding, "_SHORT_ROW", X.shape[1])
    assert fewest_rows < 100 and grow() == (501, by_columns)
