"""The arrays that hold trees. Saved runs contain them, so their meaning never changes.

A node is an int32: `n >= 0` is the split `splits[n]`, and `n < 0` is the leaf `~n`. Children come
after their parent, so no path can loop.
"""

from typing import NamedTuple

import numpy as np

from mlassess.forest.compiling import Array

# A row goes left when x[feature] <= threshold. Sixteen bytes, so a step reads one cache line.
SPLIT = np.dtype([("feature", "<u4"), ("threshold", "<f4"), ("left", "<i4"), ("right", "<i4")])
# A threshold of NaN marks a split on a set: the k-th such split owns the k-th SET_BYTES of
# `category_sets`. A whole number v from 0 to 255 goes left if bit v % 8 of byte v // 8 is set, and
# any other value goes where NaN does.
SET_BYTES = 32


class Nodes(NamedTuple):
    """With one output, leaf `i` predicts `leaf_values[i]` and the other leaf arrays are empty.

    With more, its entries are `leaf_starts[i]:leaf_starts[i + 1]` of `leaf_classes` and
    `leaf_values`, and any other class has probability 0. Splits may share a leaf, and all those
    of a tree that end in one class do.
    """

    roots: Array  # (n_trees,)
    splits: Array  # (n_splits,)
    missing_left: Array  # (n_splits,) 1 where NaN goes left
    leaf_values: Array
    leaf_starts: Array
    leaf_classes: Array
    category_sets: Array


DTYPES = {
    "roots": np.dtype("<i4"),
    "splits": SPLIT,
    "missing_left": np.dtype("u1"),
    "leaf_values": np.dtype("<f8"),
    "leaf_starts": np.dtype("<u4"),
    "leaf_classes": np.dtype("<u4"),
    "category_sets": np.dtype("u1"),
}


def count_leaves(nodes: Nodes) -> int:
    return len(nodes.leaf_starts) - 1 if len(nodes.leaf_starts) else len(nodes.leaf_values)


def join(parts: list[Nodes]) -> Nodes:
    """The trees of all the parts, renumbered."""
    joined = Nodes(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))
    if max(len(joined.splits), len(joined.leaf_values)) > np.iinfo(np.int32).max:
        raise ValueError("the forest has over 2**31 nodes; use fewer trees or larger leaves")
    n_roots = n_splits = n_leaves = n_values = 0
    leaf_starts = [parts[0].leaf_starts[:1]]
    for part in parts:
        splits = joined.splits[n_splits : n_splits + len(part.splits)]
        roots = joined.roots[n_roots : n_roots + len(part.roots)]
        for links in (roots, splits["left"], splits["right"]):
            links += np.where(links >= 0, np.int32(n_splits), np.int32(-n_leaves))
        leaf_starts.append(part.leaf_starts[1:] + np.uint32(n_values))
        n_roots += len(part.roots)
        n_splits += len(part.splits)
        n_leaves += count_leaves(part)
        n_values += len(part.leaf_values)
    return joined._replace(leaf_starts=np.concatenate(leaf_starts))


def check(nodes: Nodes, n_features: int, n_outputs: int) -> None:
    """Raise ValueError unless every path ends in a leaf and every index is inside its array."""
    for name, array in nodes._asdict().items():
        require(array.dtype == DTYPES[name] and array.ndim == 1, f"{name} has the wrong type")
    roots, splits = nodes.roots, nodes.splits
    require(len(roots) > 0, "there is no tree")
    require(len(nodes.missing_left) == len(splits), "missing_left has the wrong length")
    require(np.all(nodes.missing_left <= 1), "missing_left holds more than 0 and 1")
    require(np.all(splits["feature"] < n_features), "a split uses a feature that does not exist")
    n_sets = np.count_nonzero(np.isnan(splits["threshold"]))
    require(len(nodes.category_sets) == n_sets * SET_BYTES, "a NaN threshold lacks its set")
    _check_leaves(nodes, n_outputs)
    for links in (roots, splits["left"], splits["right"]):
        inside = (-count_leaves(nodes) <= links) & (links < len(splits))
        require(inside.all(), "a link leads to a node that does not exist")
    parents = np.arange(len(splits))
    for links in (splits["left"], splits["right"]):
        require(np.all((links < 0) | (links > parents)), "a child comes before its parent")


def _check_leaves(nodes: Nodes, n_outputs: int) -> None:
    values, starts, classes = nodes.leaf_values, nodes.leaf_starts, nodes.leaf_classes
    require(np.isfinite(values).all(), "a leaf value is not finite")
    if n_outputs == 1:
        require(len(starts) == len(classes) == 0, "trees with one output list classes")
        return
    require(len(classes) == len(values), "leaf_classes has the wrong length")
    require(np.all(classes < n_outputs), "a leaf holds a class that does not exist")
    require(n_outputs <= len(classes), "there are more classes than leaves to hold them")
    spans_values = len(starts) > 1 and starts[0] == 0 and starts[-1] == len(values)
    require(spans_values and np.all(starts[:-1] < starts[1:]), "leaf_starts is out of order")


def require(condition: bool | np.bool_, problem: str) -> None:
    if not condition:
        raise ValueError(f"the saved trees are damaged: {problem}")
