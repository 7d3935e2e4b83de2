"""The first levels of a model's first tree, measured on the rows that it was grown on."""

from typing import Any

import numpy as np

from mlassess.features.blocks import Blocks
from mlassess.features.matrix import Columns, Pixels
from mlassess.features.target import best_constant
from mlassess.inspection.tree_rules import divide
from mlassess.models.base import TreeView, unpack_rows
from mlassess.rows import Rows
from mlassess.splits.dividing import Indices
from mlassess.store.diagnostics import TREE_LEVELS, DrawnNode, DrawnTree
from mlassess.workflow.predictor import Pipeline


def first_tree(pipeline: Pipeline, rows: Rows, trained_on: Indices) -> DrawnTree | None:
    """`trained_on` are its training rows among `rows`.

    None for a model without trees, or if a split to be shown is on no single column's own values.
    """
    model, target = pipeline.model, pipeline.target
    view = model.first_tree()
    features = pipeline.features
    plain = features.plain if isinstance(features, Blocks) and features.shows_plain else features
    if view is None or not isinstance(plain, Columns | Pixels):
        return None
    if _last_feature(view, view.root, TREE_LEVELS) >= plain.width:
        return None
    shown = None
    if len(rows.classes) == 2:
        shown = 1
    elif view.boosted and target.seen:  # each boosted tree serves one class
        shown = target.seen[0]

    def grow(at: Any, rule: str, here: Indices, levels: int) -> DrawnNode:
        node = _measure(rows, here, target.log, shown)
        fork = view.fork_at(at)
        node["rule"], node["leaf"] = rule, fork is None
        if fork and levels:
            sides = divide(fork, plain, rows.columns, here)
            node["children"] = [
                grow(child, words, own, levels - 1)
                for child, (words, own) in zip((fork.left, fork.right), sides, strict=True)
                if len(own)
            ]
        return node

    if model.in_bag is not None:
        trained_on = trained_on[unpack_rows(model.in_bag[0], len(trained_on))]
    return {
        "kind": "boosted" if view.boosted else "member" if model.n_members > 1 else "single",
        "error": "gini" if rows.classes else "rmsle" if target.log else "rmse",
        "root": grow(view.root, "all rows", trained_on, TREE_LEVELS),
    }


def _last_feature(view: TreeView, node: Any, levels: int) -> int:
    """The highest position among the features that the first `levels` split on."""
    fork = view.fork_at(node) if levels else None
    if fork is None:
        return -1
    below = [_last_feature(view, child, levels - 1) for child in (fork.left, fork.right)]
    return max(fork.feature, *below)


def _measure(rows: Rows, here: Indices, in_logs: bool, shown: int | None) -> DrawnNode:
    """A leaf of the rows `here`. `shown` is the class whose share it gives; None, the commonest."""
    truth = rows.target[here]
    constant = best_constant(truth, len(rows.classes), "mean of logs" if in_logs else "mean")
    node = DrawnNode(
        rule="", rows=len(here), value=float(constant[0]), error=0, leaf=True, children=[]
    )
    if rows.classes:
        shown = int(constant.argmax()) if shown is None else shown
        node["label"], node["value"] = rows.classes[shown], float(constant[shown])
        node["error"] = float(1 - constant @ constant)
    else:
        fitted = np.log1p(truth) if in_logs else truth
        unit = np.abs(fitted).max() or 1  # squares of huge values would overflow
        node["error"] = float((fitted / unit).std() * unit)
    return node
