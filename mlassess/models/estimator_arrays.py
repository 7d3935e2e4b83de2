"""Checks on a loaded estimator's arrays, wherever scikit-learn's native code would index by them.

That code checks no bounds. Each function here raises ValueError for what no fit could have made.
"""

from typing import Any

import numpy as np

from mlassess.models.estimator_parts import objects_in

_BITSET_WORDS = 8  # of 32 bits: one bit for each of 256 categories


def check_arrays(estimator: Any) -> None:
    for part in objects_in(estimator):
        for base in type(part).__mro__:
            check, sign_of_a_fit = _CHECKS.get(base.__name__, (None, ""))
            is_ours_to_check = base.__module__.startswith(("sklearn.", "scipy."))
            if check and is_ours_to_check and hasattr(part, sign_of_a_fit):
                check(part)


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} are out of range")


def _within(indices: Any, length: int) -> bool:
    return bool(((indices >= 0) & (indices < length)).all())


def _check_splits(is_split: Any, left: Any, right: Any, features: Any, width: int) -> None:
    """A child comes after its parent, so every walk ends."""
    parents = np.flatnonzero(is_split)
    _require(len(is_split), "trees' nodes")
    for children in (left[parents], right[parents]):
        _require(_within(children, len(is_split)) and (children > parents).all(), "trees' nodes")
    _require(_within(features[parents], width), "trees' features")


def _check_tree(model: Any) -> None:
    tree = model.tree_
    _require(0 < tree.node_count <= tree.capacity, "trees' nodes")
    _require(tree.n_features == model.n_features_in_ and tree.value.size, "trees' shapes")
    left = tree.children_left
    _check_splits(left != -1, left, tree.children_right, tree.feature, tree.n_features)


def _check_boosting(model: Any) -> None:
    widths = {one.tree_.n_features for one in model.estimators_.flat}
    _require(widths == {model.n_features_in_}, "trees' features")
    start = model._raw_predict_init(np.zeros((1, model.n_features_in_)))
    _require(start.shape == (1, model.estimators_.shape[1]), "trees' outputs")


def _check_histogram_boosting(model: Any) -> None:
    is_category = model._bin_mapper.is_categorical_
    _require(is_category.shape == (model.n_features_in_,), "trees' features")
    for column in np.flatnonzero(is_category):
        _require(_within(model._bin_mapper.bin_thresholds_[column], 256), "categories")
    for tree in (tree for of_a_round in model._predictors for tree in of_a_round):
        nodes, sets = tree.nodes, tree.raw_left_cat_bitsets
        is_split, features = nodes["is_leaf"] == 0, nodes["feature_idx"]
        _check_splits(is_split, nodes["left"], nodes["right"], features, len(is_category))
        by_set = nodes[is_split & (nodes["is_categorical"] != 0)]
        _require(sets.shape[1] == _BITSET_WORDS, "categories")
        _require(_within(by_set["bitset_idx"], len(sets)), "categories")
        _require(is_category[by_set["feature_idx"]].all(), "categories")


def _check_support_vectors(model: Any) -> None:
    counts, n_vectors = model._n_support, len(model.support_)
    n_pairs = len(counts) * (len(counts) - 1) // 2
    coefficients = model._dual_coef_
    _require(n_pairs and coefficients.size == (len(counts) - 1) * n_vectors, "coefficients")
    _require(model._sparse or coefficients.shape[1] == n_vectors, "coefficients")
    _require(model._intercept_.shape == (n_pairs,), "intercepts")
    _require(model._probA.shape == model._probB.shape in [(0,), (n_pairs,)], "probabilities")
    if model._impl in ("c_svc", "nu_svc"):
        _require(counts.min() >= 0 and counts.sum() == n_vectors, "support vectors")
    if callable(model.kernel) or model.kernel == "precomputed":
        _require(_within(model.support_, model.shape_fit_[0]), "support vectors")
    else:
        shape = (n_vectors, model.n_features_in_)
        _require(model.support_vectors_.shape == shape, "support vectors")


def _check_neighbours(model: Any) -> None:
    n_rows, width = model._fit_X.shape
    _require((n_rows, width) == (model.n_samples_fit_, model.n_features_in_), "neighbours")
    if hasattr(model, "classes_"):
        _require(model._y.shape == (n_rows,) and _within(model._y, len(model.classes_)), "classes")


def _check_search_tree(tree: Any) -> None:
    rows, order, nodes, bounds = map(np.asarray, tree.get_arrays())
    n_rows, width = rows.shape
    _require(order.shape == (n_rows,) and _within(order, n_rows), "neighbours")
    ends = np.concatenate([nodes["idx_start"], nodes["idx_end"]])
    last_children = 2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2
    _require(len(nodes) and _within(last_children, len(nodes)), "search tree's nodes")
    _require(_within(ends, n_rows + 1), "search tree's nodes")
    n_bounds = 2 if type(tree).__name__.startswith("KD") else 1  # a box, or the centre of a ball
    _require(bounds.shape == (n_bounds, len(nodes), width), "search tree's bounds")


def _check_centres(model: Any) -> None:
    n_centres, width = model.cluster_centers_.shape
    _require(n_centres and width == model.n_features_in_, "centres")


def _check_sparse(matrix: Any) -> None:
    matrix.check_format(full_check=True)


def _check_spline(spline: Any) -> None:
    type(spline)(spline.t, spline.c, spline.k)  # the constructor checks; loading goes round it


# By base class: its check, and the attribute that an unfitted one lacks.
_CHECKS = {
    "BaseDecisionTree": (_check_tree, "tree_"),
    "BaseGradientBoosting": (_check_boosting, "estimators_"),
    "BaseHistGradientBoosting": (_check_histogram_boosting, "_predictors"),
    "BaseLibSVM": (_check_support_vectors, "support_"),
    "NeighborsBase": (_check_neighbours, "_fit_X"),
    "BinaryTree64": (_check_search_tree, "data"),
    "BinaryTree32": (_check_search_tree, "data"),
    "_BaseKMeans": (_check_centres, "cluster_centers_"),
    "_cs_matrix": (_check_sparse, "indices"),
    "BSpline": (_check_spline, "k"),
}
