"""Each model in a graph: from the parts of its matrix to its outputs, (outputs, rows)."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from mlassess.export.features import dense, product
from mlassess.export.graph import DOUBLE, ML, Tensor, in_batches, stack
from mlassess.export.refusal import Inexpressible
from mlassess.features.assembly import Part
from mlassess.models.base import Fork
from mlassess.models.boosted import BoostedModel
from mlassess.models.coefficients import CLIPPED, IDENTITY, LOGISTIC, SOFTMAX, LinearModel
from mlassess.models.gaussian_process import KernelModel
from mlassess.models.trees import TreeModel

Leaf = list[tuple[int, float]]  # what it adds to which outputs

_MOST_NODES = 15_000_000  # an ONNX file holds 2 GB
_KERNEL_ROWS = 32  # whose distances to the centres stay in the processor's cache


def softmax(logits: Tensor) -> Tensor:
    shares = np.exp(logits - logits.max())
    return shares / shares.sum()


def _linked(decisions: Tensor, link: int) -> Tensor:
    if link == IDENTITY:
        return decisions
    if len(decisions) == 1:
        decisions = decisions * [-1, 1]
    if link == SOFTMAX:
        return softmax(decisions)
    if link == LOGISTIC:
        return softmax(np.minimum(decisions, 0) - np.log1p(np.exp(-np.abs(decisions))))
    if link == CLIPPED:
        shares = np.clip(decisions, -1, 1) + 1
        shares = shares + (shares.sum() == 0)
        return shares / shares.sum()
    return 0.5 + 0.5 * decisions / (1 + np.abs(decisions))


def _mean(members: list[Tensor]) -> Tensor:
    return sum(members[1:], members[0]) / len(members)


def _linear(model: LinearModel, parts: list[Part]) -> Tensor:
    members = zip(model.coefficients, model.intercepts, strict=True)
    return _mean([_linked(product(own.T, parts) + start, model.link) for own, start in members])


def _gaussian_process(model: KernelModel, parts: list[Part]) -> Tensor:
    centres = (model.centres * model.kernel.scales).astype(np.float64)
    # One product then gives the squared distances.
    weights = np.column_stack([-2 * centres, np.ones(len(centres)), (centres**2).sum(axis=1)])

    def decide(rows: Tensor) -> Tensor:
        distances = np.sqrt((weights @ rows).then("Clip", 0.0, 400.0))
        kernel = (distances * model.kernel.smoothness + 1) * np.exp(-distances)
        return model.coefficients.T @ kernel

    scaled = dense(parts) * model.kernel.scales
    lengths = (scaled * scaled).sum()
    rows = stack([scaled, lengths, (lengths >= 0).cast(DOUBLE)])
    decisions = in_batches(decide, rows, _KERNEL_ROWS) + model.intercepts
    return _linked(decisions, IDENTITY if model.n_outputs == 1 else SOFTMAX)


def _forest(model: TreeModel, parts: list[Part]) -> Tensor:
    trees, nodes = model.trees, model.trees.nodes
    if 2 * len(nodes.splits) > _MOST_NODES:
        raise Inexpressible(f"trees of over {_MOST_NODES:,} nodes in one file")
    values, classes = nodes.leaf_values.tolist(), nodes.leaf_classes.tolist()

    def open_node(node: int) -> Any:
        if node >= 0:
            return trees.split_at(node)
        if trees.n_outputs == 1:
            return [(0, values[~node])]
        return [(classes[at], values[at]) for at in range(*nodes.leaf_starts[~node : ~node + 2])]

    totals = _tree_sums(dense(parts), nodes.roots.tolist(), open_node, trees.n_outputs)
    return totals / trees.n_trees


def _boosted(model: BoostedModel, parts: list[Part]) -> Tensor:
    matrix = dense(parts)
    mean = _mean([_booster(booster.dump_model(), matrix) for booster in model.boosters])
    return mean if model.trend is None else mean + model.trend * matrix[-1:]


def _booster(dump: dict[str, Any], matrix: Tensor) -> Tensor:
    def open_node(place: tuple[dict[str, Any], int]) -> Fork | Leaf:
        node, output = place
        if "leaf_value" in node:
            return [(output, node["leaf_value"])]
        feature, threshold = node["split_feature"], node["threshold"]
        children = (node["left_child"], output), (node["right_child"], output)
        if node["decision_type"] == "==":
            return Fork(feature, 0.0, tuple(map(int, threshold.split("||"))), *children)
        # Where training had no missing value, LightGBM takes one for 0.
        missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        return Fork(feature, threshold, None, *children, missing_left)

    width, objective = dump["num_tree_per_iteration"], dump["objective"].split()[0]
    roots = [(tree["tree_structure"], at % width) for at, tree in enumerate(dump["tree_info"])]
    scores = _tree_sums(matrix, roots, open_node, width)
    if objective in ("poisson", "gamma", "tweedie"):
        return np.exp(scores)
    return _linked(scores, {"binary": LOGISTIC, "multiclass": SOFTMAX}.get(objective, IDENTITY))


def _tree_sums(
    matrix: Tensor, roots: Iterable[Any], open_node: Callable[[Any], Any], n_outputs: int
) -> Tensor:
    """`open_node` gives a Fork or a Leaf. A split on a set becomes a chain of equality tests."""
    nodes: list[tuple[Any, ...]] = []
    leaves: list[tuple[Any, ...]] = []
    lefts: dict[int, int] = defaultdict(int)
    bound = 0.0  # of any sum
    for tree, root in enumerate(roots):
        first_leaf, first, waiting = len(leaves), len(nodes), [(root, range(0))]
        while waiting:
            node, parents = waiting.pop()
            place, fork = len(nodes), open_node(node)
            lefts.update(dict.fromkeys(parents, place - first))
            if isinstance(fork, list):
                nodes.append((tree, place - first, b"LEAF", 0, 0.0, 0))
                leaves += [(tree, place - first, *entry) for entry in fork]
                continue
            is_set = fork.categories is not None
            mode = b"BRANCH_EQ" if is_set else b"BRANCH_LEQ"
            missing_left = int(fork.missing_left and not is_set)
            for value in fork.categories or (-1,) if is_set else (fork.threshold,):
                nodes.append((tree, len(nodes) - first, mode, fork.feature, value, missing_left))
            # The false branch must be the next node.
            waiting += [(fork.left, range(place, len(nodes))), (fork.right, range(0))]
        bound += max(abs(leaf[-1]) for leaf in leaves[first_leaf:])

    trees, numbers, modes, features, thresholds, missing = zip(*nodes, strict=True)
    leaf_trees, leaf_numbers, outputs, values = map(np.array, zip(*leaves, strict=True))
    # The operator's sums are float32. Those of multiples of `step` are exact; the rest go apart.
    step = 2.0 ** (np.frexp(bound)[1] - 23)
    coarse = np.rint(values / step) * step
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
        nodes_truenodeids=[lefts[place] for place in range(len(nodes))],
        nodes_falsenodeids=[number + 1 for number in numbers],
        target_treeids=leaf_trees.repeat(2).tolist(),
        target_nodeids=leaf_numbers.repeat(2).tolist(),
        target_ids=np.column_stack([outputs, outputs + n_outputs]).ravel().tolist(),
        target_weights_as_tensor=numpy_helper.from_array(
            np.column_stack([coarse, values - coarse]).ravel()
        ),
    )
    sums = (
        matrix.graph.tensor(name, 2 * n_outputs, TensorProto.FLOAT).then("Transpose").cast(DOUBLE)
    )
    return np.tile(np.eye(n_outputs), 2) @ sums


MODELS: dict[type, Callable[[Any, list[Part]], Tensor]] = {
    LinearModel: _linear,
    KernelModel: _gaussian_process,
    TreeModel: _forest,
    BoostedModel: _boosted,
}
