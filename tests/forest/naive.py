"""The slow and obvious way to split a node, which the kernels must agree with."""

import numpy as np


def outputs(y, n_classes):
    """(n_rows, n_outputs). Gini impurity is the squared error of one-hot classes."""
    return np.eye(n_classes)[y.astype(int)] if n_classes else y[:, None]


def squared_error(Y, weights):
    Y = Y - Y[0]
    return weights @ ((Y - weights @ Y / weights.sum()) ** 2).sum(axis=1)


def gain(Y, weights, left):
    children = squared_error(Y[left], weights[left]) + squared_error(Y[~left], weights[~left])
    return squared_error(Y, weights) - children


def goes_left(column, threshold, missing_left):
    return np.where(np.isnan(column), missing_left, column <= threshold)


def best_gain(X, Y, weights, min_leaf):
    """Over every value of every column, with NaN on either side; None if no split is allowed."""
    gains = []
    for column in X.T:
        is_missing = np.isnan(column)
        for value in np.unique(column[~is_missing]):
            for missing_left in {False, is_missing.any()}:
                left = goes_left(column, value, missing_left)
                if min_leaf <= left.sum() <= len(left) - min_leaf:
                    gains.append(gain(Y, weights, left))
    return max(gains, default=None)
