"""Each model in a graph: from the parts of its matrix to its outputs, (outputs, rows)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlassess.export.features import dense, product
from mlassess.export.graph import DOUBLE, Inexpressible, Tensor, in_batches, stack
from mlassess.export.trees import tree_sums
from mlassess.features.assembly import Part
from mlassess.models.boosted import BoostedModel, split_at
from mlassess.models.coefficients import CLIPPED, IDENTITY, LOG, LOGISTIC, SOFTMAX, LinearModel
from mlassess.models.gaussian_process import KernelModel
from mlassess.models.kernel import Kernel
from mlassess.models.local_experts import LocalExperts
from mlassess.models.trees import TreeModel

_LINKS = {"binary": LOGISTIC, "multiclass": SOFTMAX, "poisson": LOG, "gamma": LOG, "tweedie": LOG}
_MOST_NODES = 15_000_000  # an ONNX file holds 2 GB
_KERNEL_ROWS, _EXPERT_ROWS = 32, 4  # whose distances stay in the processor's cache
_FEWEST_GROUPED = 20  # features, for a product of their own to pay


def softmax(logits: Tensor) -> Tensor:
    shares = np.exp(logits - logits.max())
    return shares / shares.sum()


def _linked(decisions: Tensor, link: int) -> Tensor:
    if link == IDENTITY:
        return decisions
    if link == LOG:
        return np.exp(np.minimum(decisions, 300))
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
    kernel, matrix = model.kernel, dense(parts)
    weights = _for_distances(kernel.embed(model.centres))

    def decide(rows: Tensor) -> Tensor:
        return model.coefficients.T @ _matern(kernel, _repetitive_product(weights, rows))

    decisions = in_batches(decide, _embedded(kernel, matrix), _KERNEL_ROWS) + model.intercepts
    if experts := model.experts:
        rows = _embedded(experts.kernel, matrix)
        decisions = decisions + in_batches(partial(_experts, experts), rows, _EXPERT_ROWS)
    return _linked(decisions, IDENTITY if model.n_outputs == 1 else SOFTMAX)


def _matern(kernel: Kernel, squared_distances: Tensor) -> Tensor:
    distances = np.sqrt(squared_distances.then("Clip", 0.0, 400.0))
    return (distances * kernel.smoothness + 1) * np.exp(-distances)


def _embedded(kernel: Kernel, matrix: Tensor) -> Tensor:
    """Followed by each row's squared length, and 1."""
    scaled, mixed = matrix * kernel.scales, kernel.mixed.tolist()
    changed = dict(zip(mixed, kernel.mixing.T @ scaled[mixed], strict=True)) if mixed else {}
    points = stack(changed.get(place, line) for place, line in enumerate(scaled))
    lengths = (points * points).sum()
    return stack([points, lengths, (lengths >= 0).cast(DOUBLE)])


def _for_distances(points: Any) -> Any:
    """Its product with embedded rows is their squared distances to the points."""
    points = points.astype(np.float64)
    return np.column_stack([-2 * points, np.ones(len(points)), (points**2).sum(axis=1)])


def _experts(experts: LocalExperts, rows: Tensor) -> Tensor:
    """Each row has points of its own, so these nodes have the rows first."""
    node, tensor = rows.graph.node, rows.graph.tensor
    nearest = node("ArgMin", (_for_distances(experts.anchors) @ rows).name, keepdims=0)
    places = node("Gather", experts.neighbours.astype(np.int32), nearest)
    points = node("Gather", _for_distances(experts.points), places)
    squares = node("MatMul", points, node("Unsqueeze", rows.then("Transpose").name, [2]))
    basis = _matern(experts.kernel, tensor(squares, 1))
    slopes = node("Gather", experts.coefficients.astype(np.float64).transpose(0, 2, 1), nearest)
    sums = node("Squeeze", node("MatMul", slopes, basis.name), [2])
    return tensor(node("Transpose", sums), experts.coefficients.shape[2])


def _repetitive_product(weights: Any, rows: Tensor) -> Tensor:
    """`weights @ rows`. Among one-hot columns few patterns recur, and each is multiplied once."""
    groups, rest = list[list[int]](), list[int]()
    patterns = np.zeros(len(weights), int)
    for feature, column in enumerate(weights.T):
        codes, values = pd.factorize(column)
        if len(values) > 2:
            rest.append(feature)
            continue
        patterns = pd.factorize(2 * patterns + codes)[0]
        if not groups or patterns.max() > len(weights) / 3:
            groups.append([])
            patterns = codes
        groups[-1].append(feature)
    rest += [feature for group in groups if len(group) < _FEWEST_GROUPED for feature in group]
    terms = [weights[:, rest] @ rows[rest]] if rest else []
    for group in (group for group in groups if len(group) >= _FEWEST_GROUPED):
        distinct, places = np.unique(weights[:, group], axis=0, return_inverse=True)
        is_large = len(distinct) > 200
        each = _repetitive_product(distinct, rows[group]) if is_large else distinct @ rows[group]
        terms.append(each[places.ravel().tolist()])
    return sum(terms[1:], terms[0])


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

    totals = tree_sums(dense(parts), nodes.roots.tolist(), open_node, trees.n_outputs)
    return totals / trees.n_trees


def _boosted(model: BoostedModel, parts: list[Part]) -> Tensor:
    matrix = dense(parts)
    mean = _mean([_booster(booster.dump_model(), matrix) for booster in model.boosters])
    return mean if model.trend is None else mean + model.trend * matrix[-1:]


def _booster(dump: dict[str, Any], matrix: Tensor) -> Tensor:
    def open_node(place: tuple[dict[str, Any], int]) -> Any:
        node, output = place
        if split := split_at(node):
            children: Any = {"left": (split.left, output), "right": (split.right, output)}
            return split._replace(**children)
        return [(output, node["leaf_value"])]

    width, objective = dump["num_tree_per_iteration"], dump["objective"].split()[0]
    roots = [(tree["tree_structure"], at % width) for at, tree in enumerate(dump["tree_info"])]
    return _linked(tree_sums(matrix, roots, open_node, width), _LINKS.get(objective, IDENTITY))


MODELS: dict[type, Callable[[Any, list[Part]], Tensor]] = {
    LinearModel: _linear,
    KernelModel: _gaussian_process,
    TreeModel: _forest,
    BoostedModel: _boosted,
}
