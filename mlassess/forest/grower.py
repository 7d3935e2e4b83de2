"""Growing one tree, depth first."""

import numpy as np

from mlassess.forest import category_sets, gini
from mlassess.forest.compiling import Array, inlined, int64, kernel
from mlassess.forest.nodes import SET_BYTES, SPLIT, Nodes
from mlassess.forest.partition import partition
from mlassess.forest.problem import BY_SET, OpenNode, measure, no_cut
from mlassess.forest.sampling import TreeSample
from mlassess.forest.search import find_split
from mlassess.forest.settings import Rules
from mlassess.forest.table import CodedTable
from mlassess.forest.workspace import Workspace


def grow_tree(
    table: CodedTable, rules: Rules, sample: TreeSample, seed: int
) -> tuple[Nodes, Array]:
    """One tree, and the gain (n_features,) of its splits on each feature. Reorders `sample`."""
    n_rows, n_classes = len(sample.rows), rules.n_classes
    most_leaves = n_rows // rules.min_leaf + 1
    most_values = n_classes + n_rows if n_classes else most_leaves
    tree = Nodes(
        roots=np.empty(1, np.int32),
        splits=np.empty(most_leaves, SPLIT),
        missing_left=np.empty(most_leaves, np.uint8),
        leaf_values=np.empty(most_values),
        leaf_starts=np.empty(n_classes + most_leaves + 1, np.uint32),
        leaf_classes=np.empty(most_values, np.uint32),
        category_sets=np.empty(most_leaves * SET_BYTES * rules.category_sets, np.uint8),
    )
    # Leaf k serves every node that holds class k alone.
    tree.leaf_values[:n_classes] = 1
    tree.leaf_classes[:n_classes] = np.arange(n_classes)
    tree.leaf_starts[: n_classes + 1] = np.arange(n_classes + 1)

    gains = np.zeros(len(table.features))
    work = Workspace.allocate(table, n_rows, rules, seed)
    sizes = np.empty(3, np.int64)
    grow(table, rules, sample, work, tree, gains, sizes)
    n_splits, n_leaves, n_sets = sizes.tolist()
    n_values = tree.leaf_starts[n_leaves] if n_classes else n_leaves
    return Nodes(
        roots=tree.roots,
        splits=tree.splits[:n_splits].copy(),
        missing_left=tree.missing_left[:n_splits].copy(),
        leaf_values=tree.leaf_values[:n_values].copy(),
        leaf_starts=tree.leaf_starts[: n_leaves + 1 if n_classes > 1 else 0].copy(),
        leaf_classes=tree.leaf_classes[: n_values if n_classes > 1 else 0].copy(),
        category_sets=tree.category_sets[: n_sets * SET_BYTES].copy(),
    ), gains


@kernel
def grow(
    table: CodedTable,
    rules: Rules,
    sample: TreeSample,
    work: Workspace,
    tree: Nodes,
    gains: Array,
    sizes: Array,
) -> None:
    """Fill `tree` and `gains`, and `sizes` (3,) with the numbers of splits, leaves and sets."""
    n_splits, n_leaves, n_sets, n_waiting = 0, rules.n_classes, 0, 0
    start, end, depth, parent, is_left = int64(0), len(sample.rows), 0, -1, False
    while True:
        node = measure(sample, start, end)
        n_present, gain_scale = 0, 1.0
        if rules.n_classes == 2:
            gain_scale = 2.0  # See `gini.weigh_classes`, whose other results only a leaf needs.
        elif rules.n_classes and not node.is_pure:
            n_present, gain_scale = gini.weigh_classes(node, work.class_weights)
        choice = no_cut()
        if not node.is_pure and depth < rules.max_depth and end - start >= rules.min_split:
            work.last_read[0] = -1
            choice = find_split(table, rules, node, n_present > 2, work)

        if choice.feature >= 0:
            _link(tree, parent, is_left, n_splits)
            n_left, threshold, missing_left = partition(table, choice, node, work)
            if choice.last_left == BY_SET:
                bits = tree.category_sets[n_sets * SET_BYTES : (n_sets + 1) * SET_BYTES]
                missing_left = category_sets.save(table, choice, work.best_set, bits)
                n_sets += 1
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

        if rules.n_classes and node.is_pure:
            _link(tree, parent, is_left, ~int64(node.targets[0]))
        else:
            _link(tree, parent, is_left, ~n_leaves)
            if rules.n_classes == 2:
                gini.weigh_classes(node, work.class_weights)
            _store_leaf(tree, n_leaves, node, work.class_weights)
            n_leaves += 1
        if n_waiting == 0:
            sizes[0], sizes[1], sizes[2] = n_splits, n_leaves, n_sets
            return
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
def _store_leaf(tree: Nodes, leaf: int, node: OpenNode, class_weights: Array) -> None:
    """The node's mean, or the share of each class that it holds."""
    if len(class_weights) == 0:
        tree.leaf_values[leaf] = node.origin + node.shift
        return
    entry = int64(tree.leaf_starts[leaf])
    for label, class_weight in enumerate(class_weights):
        if class_weight > 0:
            tree.leaf_classes[entry], tree.leaf_values[entry] = label, class_weight / node.weight
            entry += 1
    tree.leaf_starts[leaf + 1] = entry
