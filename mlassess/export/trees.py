"""Any trees as ONNX's operator for them, in double precision."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from mlassess.export.graph import DOUBLE, ML, Tensor, look_up, stack

Leaf = list[tuple[int, float]]  # what it adds to which outputs

_MASK_BITS = 62  # onnxruntime makes one step of a chain of tests for the numbers 1 to this


class _Sets:
    """A split on a set is a chain of tests for equality, on added features with small codes."""

    def __init__(self, n_features: int) -> None:
        self.first_line = n_features
        self.numbers: dict[int, dict[int, int]] = defaultdict(dict)  # by feature and category
        self.lines: dict[tuple[int, int], int] = {}  # by feature and block of numbers

    def test(self, feature: int, category: int) -> tuple[int, int]:
        """A line, and the code that it has for this category."""
        numbers = self.numbers[feature]
        block, bit = divmod(numbers.setdefault(category, len(numbers)), _MASK_BITS)
        return self.lines.setdefault((feature, block), self.first_line + len(self.lines)), bit + 1

    def added_to(self, matrix: Tensor) -> Tensor:
        if not self.lines:
            return matrix
        tables: list[dict[int, int]] = [{} for _ in self.lines]
        for feature, numbers in self.numbers.items():
            for category in numbers:
                line, code = self.test(feature, category)
                tables[line - self.first_line][category] = code
        return stack([matrix, look_up(matrix[[feature for feature, _ in self.lines]], tables)])


def tree_sums(
    matrix: Tensor, roots: Iterable[Any], open_node: Callable[[Any], Any], n_outputs: int
) -> Tensor:
    """(outputs, rows). `open_node` gives a NodeSplit, or a Leaf."""
    nodes: list[list[Any]] = []
    leaves: list[tuple[Any, ...]] = []
    sets, bound = _Sets(len(matrix)), 0.0  # no sum is larger than `bound`
    for tree, root in enumerate(roots):
        first_leaf, first = len(leaves), len(nodes)
        waiting: list[tuple[Any, list[Any]]] = [(root, [])]
        while waiting:
            node, parents = waiting.pop()
            start, split = len(nodes), open_node(node)
            for parent in parents:
                parent[-1] = start - first
            if isinstance(split, list):
                nodes.append([tree, start - first, b"LEAF", 0, 0.0, 0, 0])
                leaves += [(tree, start - first, *entry) for entry in split]
                continue
            mode, tests = b"BRANCH_LEQ", [(split.feature, split.threshold)]
            if split.categories:
                mode = b"BRANCH_EQ"
                tests = sorted(sets.test(split.feature, one) for one in split.categories)
            for test in tests:
                nodes.append([tree, len(nodes) - first, mode, *test, int(split.missing_left), 0])
            waiting += [(split.left, nodes[start:]), (split.right, [])]  # the right one comes next
        bound += max(abs(leaf[-1]) for leaf in leaves[first_leaf:])
    return _ensemble(sets.added_to(matrix), nodes, leaves, bound, n_outputs)


def _ensemble(matrix: Tensor, nodes: Any, leaves: Any, bound: float, n_outputs: int) -> Tensor:
    """The operator gives float32. Sums of multiples of `step` are exact, and the rest go apart."""
    trees, numbers, modes, features, thresholds, missing, lefts = zip(*nodes, strict=True)
    leaf_trees, leaf_numbers, outputs, values = map(np.array, zip(*leaves, strict=True))
    step = 2.0 ** (np.frexp(bound)[1] - 23)
    coarse = np.rint(values / step) * step
    weights = np.column_stack([coarse, values - coarse]).ravel()
    name = matrix.graph.node(
        "TreeEnsembleRegressor",
        matrix.then("Transpose").name,
        domain=ML,
        n_targets=2 * n_outputs,
        nodes_treeids=trees,
        nodes_nodeids=numbers,
        nodes_modes=modes,
        nodes_featureids=features,
        nodes_values_as_tensor=numpy_helper.from_array(np.array(thresholds, np.float64)),
        nodes_missing_value_tracks_true=missing,
        nodes_truenodeids=lefts,
        nodes_falsenodeids=[number + 1 for number in numbers],
        target_treeids=leaf_trees.repeat(2).tolist(),
        target_nodeids=leaf_numbers.repeat(2).tolist(),
        target_ids=np.column_stack([outputs, outputs + n_outputs]).ravel().tolist(),
        target_weights_as_tensor=numpy_helper.from_array(weights),
    )
    sums = matrix.graph.tensor(name, 2 * n_outputs, TensorProto.FLOAT).then("Transpose")
    sums = sums.cast(DOUBLE)
    return sums[:n_outputs] + sums[n_outputs:]
