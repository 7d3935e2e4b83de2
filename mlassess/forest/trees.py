"""Fitted trees, ours or scikit-learn's, as a few flat arrays."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from mlassess.forest.compiling import Array
from mlassess.forest.nodes import DTYPES, SET_BYTES, SPLIT, Nodes, check, join, require
from mlassess.forest.predictor import Walk, add_trees, transpose
from mlassess.forest.threads import run_all

_BATCH_BYTES = 2**21
_NO_BAGS = np.empty((0, 0), np.uint8)
_NO_SETS = np.empty(0, np.uint8)


class NodeSplit(NamedTuple):
    """A row goes `left` if its feature is in `categories`, or without them at most `threshold`."""

    feature: int
    threshold: float
    missing_left: bool
    left: int
    right: int
    categories: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False)
class Trees:
    """X is float32 (n_rows, n_features) throughout, and may hold NaN.

    Predictions are float64, with one column for regression or one probability for each class.
    """

    nodes: Nodes
    n_features: int
    n_outputs: int

    @property
    def n_trees(self) -> int:
        return len(self.nodes.roots)

    @classmethod
    def from_sklearn(cls, tree: Any) -> Self:
        """Convert the `tree_` of a fitted scikit-learn tree with one target."""
        is_split = tree.children_left >= 0
        values = tree.value[~is_split, 0]
        leaves, leaf_arrays = _pack_leaves(values)
        node_of = np.cumsum(is_split, dtype=np.int32) - 1
        node_of[~is_split] = ~leaves
        at = np.flatnonzero(is_split)
        splits = np.empty(len(at), SPLIT)
        splits["feature"] = tree.feature[at]
        splits["threshold"] = _round_down(tree.threshold[at])
        splits["left"] = node_of[tree.children_left[at]]
        splits["right"] = node_of[tree.children_right[at]]
        missing_left = (tree.missing_go_to_left[at] != 0).astype(np.uint8)
        nodes = Nodes(node_of[:1].copy(), splits, missing_left, *leaf_arrays, _NO_SETS)
        return cls(nodes, int(tree.n_features), values.shape[1])

    @classmethod
    def concatenate(cls, parts: Sequence["Trees"]) -> Self:
        shapes = {(part.n_features, part.n_outputs) for part in parts}
        if len(shapes) != 1:
            raise ValueError("a forest needs trees that all have the same features and outputs")
        return cls(join([part.nodes for part in parts]), *shapes.pop())

    def to_arrays(self) -> dict[str, Array]:
        shape = np.array([self.n_features, self.n_outputs], "<i8")
        return {"shape": shape, **self.nodes._asdict()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """The inverse of `to_arrays`. Raises ValueError for anything that it could not give."""
        arrays = {"category_sets": _NO_SETS, **arrays}
        for name in ("shape", *DTYPES):
            require(name in arrays, f"{name} is missing")
        shape = np.asarray(arrays["shape"])
        is_pair = shape.dtype == "<i8" and shape.shape == (2,)
        require(is_pair and shape.min() > 0, "shape is not two positive integers")
        nodes = Nodes(*(np.require(arrays[name], None, ["C", "A"]) for name in Nodes._fields))
        check(nodes, *shape.tolist())
        return cls(nodes, *shape.tolist())

    def root(self, tree: int) -> int:
        return int(self.nodes.roots[tree])

    def split_at(self, node: int) -> NodeSplit | None:
        """None at a leaf. Leaves that predict the same may have the same number."""
        if node < 0:
            return None
        feature, threshold, left, right = self.nodes.splits[node].tolist()
        split = NodeSplit(feature, threshold, bool(self.nodes.missing_left[node]), left, right)
        if not np.isnan(threshold):
            return split
        bits = self.nodes.category_sets.reshape(-1, SET_BYTES)[self._set_numbers[node]]
        members = np.flatnonzero(np.unpackbits(bits, bitorder="little"))
        return split._replace(threshold=0.0, categories=tuple(members.tolist()))

    def predict(self, X: Array, n_jobs: int = 1) -> Array:
        """The mean over the trees, (n_rows, n_outputs)."""
        return self._means(X, _NO_BAGS, n_jobs)[0]

    def predict_with_oob(self, X: Array, in_bag: Array, n_jobs: int = 1) -> tuple[Array, Array]:
        """The mean over all trees, and over those that left the row out (NaN where none did).

        `in_bag` is uint8 (n_trees, ceil(n_rows / 8)), from np.packbits(bitorder="little").
        """
        shape = (self.n_trees, (len(X) + 7) // 8)
        if in_bag.dtype != np.uint8 or in_bag.shape != shape:
            raise ValueError(f"in_bag must be uint8 {shape}, not {in_bag.dtype} {in_bag.shape}")
        return self._means(X, in_bag, n_jobs)

    def predict_per_tree(self, X: Array, n_jobs: int = 1) -> Array:
        """Each tree's prediction, (n_trees, n_rows, n_outputs)."""
        each = np.zeros((self.n_trees, len(X), self.n_outputs))

        def predict_batch(columns: Array, rows: slice) -> None:
            for tree, totals in enumerate(each):
                self._add(slice(tree, tree + 1), columns, totals[rows], _NO_BAGS, totals[:0])

        self._in_batches(predict_batch, X, n_jobs)
        return each

    def _means(self, X: Array, in_bag: Array, n_jobs: int) -> tuple[Array, Array]:
        mean = np.zeros((len(X), self.n_outputs))
        oob_mean = np.zeros((len(X) if len(in_bag) else 0, self.n_outputs))

        def predict_batch(columns: Array, rows: slice) -> None:
            bags = in_bag[:, rows.start // 8 : rows.stop // 8]
            oob_counts = self._add(slice(None), columns, mean[rows], bags, oob_mean[rows])
            mean[rows] /= self.n_trees
            oob_mean[rows] /= np.where(oob_counts, oob_counts, np.nan)[:, None]

        self._in_batches(predict_batch, X, n_jobs)
        return mean, oob_mean

    def _in_batches(self, task: Callable[[Array, slice], None], X: Array, n_jobs: int) -> None:
        """Threads share out rows, not trees, so sums keep one order at any thread count."""
        if X.ndim != 2 or X.shape[1] != self.n_features:
            raise ValueError(f"X has shape {X.shape}; the trees need {self.n_features} columns")
        # Batches stay in the cache while the trees pass, and the threads get equally many.
        most = _BATCH_BYTES / (4 * max(self.n_features, 64))
        n_batches = n_jobs * (int(len(X) / most / n_jobs) + 1)
        # An odd multiple of 8: a batch starts on a byte of `in_bag`, and its columns do not lie a
        # power of two apart, where they would contend for the same part of the cache.
        size = 8 * (max(32, math.ceil(len(X) / n_batches / 8)) | 1)

        def run(start: int) -> None:
            rows = slice(start, start + size)
            task(_by_columns(X[rows]), rows)

        run_all(run, range(0, len(X), size), n_jobs)

    def _add(
        self, trees: slice, columns: Array, totals: Array, in_bag: Array, oob_totals: Array
    ) -> Array:
        """Call the kernel with its scratch space, and return the out-of-bag counts."""
        nodes = self.nodes._replace(roots=self.nodes.roots[trees])
        oob_counts, walk = np.zeros(len(oob_totals), np.int64), Walk.allocate(len(totals))
        set_numbers = self._set_numbers
        add_trees(nodes, set_numbers, columns, totals, in_bag.copy(), oob_totals, oob_counts, walk)
        return oob_counts

    @cached_property
    def _set_numbers(self) -> Array:
        """For each split on a set, which set; empty if there is none."""
        if not len(self.nodes.category_sets):
            return np.empty(0, np.int32)
        return np.cumsum(np.isnan(self.nodes.splits["threshold"]), dtype=np.int32) - np.int32(1)


def _by_columns(X: Array) -> Array:
    columns = np.empty(X.shape[::-1], np.float32)
    if X.dtype == np.float32 and X.flags.c_contiguous:
        transpose(X, columns)
    else:
        columns[:] = X.T
    return columns


def _round_down(thresholds: Array) -> Array:
    """The float32 thresholds that split float32 values just as the float64 ones do."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _pack_leaves(values: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """For values (n_leaves, n_outputs): each leaf's number, and the leaf arrays of `Nodes`."""
    n_leaves, n_outputs = values.shape
    if n_outputs == 1:
        nothing = np.empty(0, np.uint32)
        return np.arange(n_leaves), (values[:, 0].copy(), nothing, nothing)
    sizes = np.count_nonzero(values, axis=1)
    is_mixed = sizes > 1
    leaves = np.where(is_mixed, n_outputs - 1 + np.cumsum(is_mixed), values.argmax(axis=1))
    mixed = values[is_mixed]
    rows, classes = np.nonzero(mixed)
    pure = np.arange(n_outputs)
    return leaves, (
        np.concatenate([np.ones(n_outputs), mixed[rows, classes]]),
        np.concatenate([pure, np.cumsum([n_outputs, *sizes[is_mixed].tolist()])]).astype(np.uint32),
        np.concatenate([pure, classes]).astype(np.uint32),
    )
