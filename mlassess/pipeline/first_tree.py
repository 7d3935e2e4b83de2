"""The first levels of a model's first tree, measured on the rows that it was grown on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mlassess.config.model import GradientBoosting, Sgd
from mlassess.pipeline.outcome import Outcome
from mlassess.pipeline.tree_rules import Fork, divide
from mlassess.splits.dividing import Indices
from mlassess.store.diagnostics import TREE_LEVELS, Node, Tree


class _Walk(NamedTuple):
    root: Any
    fork_at: Callable[[Any], Fork | None]  # None at a leaf


def first_tree(outcome: Outcome) -> Tree | None:
    config, problem, predictor = outcome.config, outcome.problem, outcome.predictor
    if isinstance(config.model, Sgd):
        return None
    boosted = isinstance(config.model, GradientBoosting)
    # Of many classes a boosted tree serves one, and the first tree serves the first.
    seen = outcome.kept.target.seen
    shown = 1 if len(problem.classes) == 2 else seen[0] if boosted and seen else None
    walk = (_boosted_walk if boosted else _forest_walk)(predictor.model)

    def grow(at: Any, rule: str, rows: Indices, levels: int) -> Node:
        node, fork = _measure(outcome, rule, rows, shown), walk.fork_at(at)
        node["leaf"] = fork is None
        if fork and levels:
            sides = divide(fork, predictor.recipe.features, problem.data.columns, rows)
            node["children"] = [
                grow(child, words, own, levels - 1)
                for child, (words, own) in zip((fork.left, fork.right), sides, strict=True)
                if len(own)
            ]
        return node

    rows = problem.split.kept.train
    if outcome.kept.first_bag is not None:
        rows = rows[outcome.kept.first_bag]
    return {
        "kind": "boosted" if boosted else "member" if predictor.model.n_members > 1 else "single",
        "error": "gini" if problem.classes else "rmsle" if config.dataset.log_target else "rmse",
        "root": grow(walk.root, "all rows", rows, TREE_LEVELS),
    }


def _forest_walk(model: Any) -> _Walk:
    def fork_at(node: int) -> Fork | None:
        if (split := model.trees.split_at(node)) is None:
            return None
        return Fork(split.feature, split.threshold, split.categories, split.left, split.right)

    return _Walk(model.trees.root(0), fork_at)


def _boosted_walk(model: Any) -> _Walk:
    def fork_at(node: dict[str, Any]) -> Fork | None:
        if "split_feature" not in node:
            return None
        threshold, categories = node["threshold"], None
        if node["decision_type"] == "==":
            threshold, categories = 0.0, tuple(map(int, node["threshold"].split("||")))
        children = node["left_child"], node["right_child"]
        return Fork(node["split_feature"], threshold, categories, *children)

    first_round = model.boosters[0].dump_model(num_iteration=1)
    return _Walk(first_round["tree_info"][0]["tree_structure"], fork_at)


def _measure(outcome: Outcome, rule: str, rows: Indices, shown: int | None) -> Node:
    """`shown` is the class whose share is given; None picks the commonest."""
    classes, truth = outcome.problem.classes, outcome.problem.target[rows]
    node = Node(rule=rule, rows=len(rows), value=0.0, error=0.0, leaf=True, children=[])
    if classes:
        shares = np.bincount(truth, minlength=len(classes)) / len(rows)
        shown = int(shares.argmax()) if shown is None else shown
        node["label"], node["value"] = classes[shown], float(shares[shown])
        node["error"] = float(1 - shares @ shares)
    else:
        target = outcome.kept.target
        node["value"] = float(target.baseline(truth)[0])
        fitted = target.encode(truth)
        unit = np.abs(fitted).max() or 1  # squares of huge values would overflow
        node["error"] = float((fitted / unit).std() * unit)
    return node
