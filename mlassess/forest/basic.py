"""A whole random forest in plain NumPy, written to be read. Start here.

The rest of this folder grows the same kind of tree much sooner, and is tested against this file.

X is (n_rows, n_features) and may hold NaN. Y is (n_rows, n_outputs): one column for a number, or
a column of 0 and 1 for each class. The squared error of such columns is the Gini impurity and
their mean is each class's probability, so one algorithm serves both tasks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Question(NamedTuple):
    """A question about a row: is this feature at most the threshold?"""

    feature: int
    threshold: float
    missing_left: bool  # the answer where the value is NaN

    def goes_left(self, X: Array) -> Array:
        """The answer for each row, (n_rows,)."""
        values = X[:, self.feature]
        return np.where(np.isnan(values), self.missing_left, values <= self.threshold)


class Subtree(NamedTuple):
    split: Question
    left: "Tree"
    right: "Tree"


Tree = Subtree | Array  # A leaf is its prediction, (n_outputs,).


def squared_error(Y: Array, weights: Array) -> float:
    """What predicting these rows by their mean would cost."""
    mean = weights @ Y / weights.sum()
    return float(weights @ ((Y - mean) ** 2).sum(axis=1))


def gain(Y: Array, weights: Array, left: Array) -> float:
    """How much the error falls when the rows in `left`, and the others, get a mean each."""
    left_error = squared_error(Y[left], weights[left])
    right_error = squared_error(Y[~left], weights[~left])
    return squared_error(Y, weights) - left_error - right_error


def possible_splits(X: Array, feature: int) -> Iterator[Question]:
    """Every way in which one feature can divide these rows."""
    is_missing = np.isnan(X[:, feature])
    values = np.unique(X[~is_missing, feature]).astype(np.float64)
    for threshold in (values[:-1] + values[1:]) / 2:
        yield Question(feature, threshold, missing_left=False)
        if is_missing.any():
            yield Question(feature, threshold, missing_left=True)
    if is_missing.any():
        yield Question(feature, np.inf, missing_left=False)  # NaN against all the rest


def best_split(
    X: Array, Y: Array, weights: Array, features: Array, min_leaf: int
) -> Question | None:
    """The split of highest gain that leaves `min_leaf` rows on each side, if there is one."""
    best, best_gain = None, -np.inf
    for feature in features:
        for split in possible_splits(X, feature):
            left = split.goes_left(X)
            if min(left.sum(), (~left).sum()) < min_leaf:
                continue
            split_gain = gain(Y, weights, left)
            if split_gain > best_gain:
                best, best_gain = split, split_gain
    return best


def predict_tree(tree: Tree, row: Array) -> Array:
    """Answer the questions about one row (n_features,) until a leaf is reached."""
    while isinstance(tree, Subtree):
        tree = tree.left if tree.split.goes_left(row[np.newaxis])[0] else tree.right
    return tree


@dataclass
class Forest:
    """One deep tree learns the noise with the signal. Trees that see different rows and features
    learn different noise, and in their mean much of it cancels."""

    n_trees: int = 10
    max_features: int | None = None  # how many features a node may try; None for all
    min_leaf: int = 1
    seed: int = 0

    def fit(self, X: Array, Y: Array) -> "Forest":
        rng = np.random.default_rng(self.seed)
        self.trees = []
        for _ in range(self.n_trees):
            # The bootstrap: draw as many rows as there are. One drawn three times has weight 3.
            drawn = rng.integers(len(X), size=len(X))
            rows, weights = np.unique(drawn, return_counts=True)
            self.trees.append(self.grow(X[rows], Y[rows], weights, rng))
        return self

    def grow(self, X: Array, Y: Array, weights: Array, rng: np.random.Generator) -> Tree:
        """Split these rows in two, and each half again, until they agree or cannot be split."""
        features = rng.permutation(X.shape[1])[: self.max_features]
        all_agree = np.all(Y[0] == Y)
        split = None if all_agree else best_split(X, Y, weights, features, self.min_leaf)
        if split is None:
            return np.asarray(np.average(Y, axis=0, weights=weights))
        left = split.goes_left(X)
        left_tree = self.grow(X[left], Y[left], weights[left], rng)
        right_tree = self.grow(X[~left], Y[~left], weights[~left], rng)
        return Subtree(split, left_tree, right_tree)

    def predict(self, X: Array) -> Array:
        """The mean of the trees' predictions, (n_rows, n_outputs)."""
        each = [[predict_tree(tree, row) for row in X] for tree in self.trees]
        return np.asarray(np.mean(each, axis=0))
