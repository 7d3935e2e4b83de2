"""Growing one tree, depth first."""

import numpy as np

from mlassess.forest import gini, squared_error
from mlassess.forest.coding import Codes, Levels
from mlassess.forest.compiling import Array, inlined, int64, kernel
from mlassess.forest.nodes import SPLIT, Nodes
from mlassess.forest.partition import partition
from mlassess.forest.sampling import Sample
from mlassess.forest.search import Node, find_split, no_choice
from mlassess.forest.settings import Rules
from mlassess.forest.workspace import Workspace


def grow_tree(
    codes: Codes, levels: Levels, rules: Rules, sample: Sample, seed: int
) -> tuple[Nodes, Array]:
    """One tree, and the gain (n_features,) of its splits on each feature. Reorders `sample`."""
    n_rows, n_features, n_classes = len(sample.rows), len(codes.widths), rules.n_classes
    most_leaves = n_rows // rules.min_leaf + 1
    tree = Nodes(
        roots=np.empty(1, np.int32),
        splits=np.empty(most_leaves, SPLIT),
        missing_left=np.empty(most_leaves, np.uint8),
        leaf_values=np.empty(n_classes + n_rows),
        leaf_starts=np.empty(n_classes + most_leaves + 1, np.uint32),
        leaf_classes=np.empty(n_classes + n_rows, np.uint32),
    )
    # Leaf k serves every node that holds class k alone.
    tree.leaf_values[:n_classes] = 1
    tree.leaf_classes[:n_classes] = np.arange(n_classes)
    tree.leaf_starts[: n_classes + 1] = np.arange(n_classes + 1)

    gains = np.zeros(n_features)
    work = Workspace.allocate(n_rows, n_features, levels.most, n_classes, seed)
    n_splits, n_leaves = grow(codes, levels, rules, sample, work, tree, gains)
    n_values = tree.leaf_starts[n_leaves] if n_classes else n_leaves
    sparse_sizes = (n_leaves + 1, n_values) if n_classes > 1 else (0, 0)
    sizes = (1, n_splits, n_splits, n_values, *sparse_sizes)
    return Nodes(*(array[:size].copy() for array, size in zip(tree, sizes, strict=True))), gains


@kernel
def grow(
    codes: Codes,
    levels: Levels,
    rules: Rules,
    sample: Sample,
    work: Workspace,
    tree: Nodes,
    gains: Array,
) -> tuple[int, int]:
    """Fill `tree` and `gains`, and return the numbers of splits and leaves."""
    n_splits, n_leaves = 0, rules.n_classes
    start, end, depth, parent, is_left = 0, len(sample.rows), 0, -1, False
    n_waiting = 0
    while True:
        part = Sample(sample.rows[start:end], sample.weights[start:end], sample.targets[start:end])
        weight, mean, impure = squared_error.centre(part.weights, part.targets, work.terms)
        n_present, gain_scale = 0, 1.0
        if rules.n_classes and impure:
            n_present, gain_scale = gini.weigh_classes(part, work.class_weights)
        choice = no_choice()
        if impure and depth < rules.max_depth and end - start >= rules.min_split:
            choice = find_split(
                codes, levels, rules, Node(part, start, weight, n_present > 2), work
            )

        if choice.feature >= 0:
            _link(tree, parent, is_left, n_splits)
            n_left, threshold, missing_left = partition(codes, levels, choice, part, work)
            split = tree.splits[n_splits]
            split["feature"], split["threshold"] = choice.feature, threshold
            tree.missing_left[n_splits] = missing_left
            gains[choice.feature] += choice.gain * gain_scale
            # The left child is next. The right one waits, and will start where the left ends.
            right = work.waiting[n_waiting]
            right["end"], right["depth"], right["parent"] = end, depth + 1, n_splits
            n_waiting += 1
            end, depth, parent, is_left = start + n_left, depth + 1, n_splits, True
            n_splits += 1
            continue

        if rules.n_classes and not impure:
            _link(tree, parent, is_left, ~int64(part.targets[0]))
        else:
            _link(tree, parent, is_left, ~n_leaves)
            if rules.n_classes:
                _store_shares(tree, n_leaves, work.class_weights, weight)
            else:
                tree.leaf_values[n_leaves] = mean
            n_leaves += 1
        if n_waiting == 0:
            return n_splits, n_leaves
        n_waiting -= 1
        right = work.waiting[n_waiting]
        start, end, is_left = end, int64(right["end"]), False
        depth, parent = int64(right["depth"]), int64(right["parent"])


@inlined
def _link(tree: Nodes, parent: int, is_left: bool, node: int) -> None:
    if parent < 0:
        tree.roots[0] = node
    elif is_left:
        tree.splits[parent]["left"] = node
    else:
        tree.splits[parent]["right"] = node


@inlined
def _store_shares(tree: Nodes, leaf: int, class_weights: Array, weight: float) -> None:
    entry = int64(tree.leaf_starts[leaf])
    for label, class_weight in enumerate(class_weights):
        if class_weight > 0:
            tree.leaf_classes[entry], tree.leaf_values[entry] = label, class_weight / weight
            entry += 1
    tree.leaf_starts[leaf + 1] = entry
