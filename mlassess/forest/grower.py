"""Growing one tree, depth first."""

import numpy as np

from mlassess.forest import gini, ranking, squared_error
from mlassess.forest.coding import Codes, Levels
from mlassess.forest.compiling import Array, inlined, int64, kernel
from mlassess.forest.nodes import SPLIT, Nodes
from mlassess.forest.sampling import Sample
from mlassess.forest.search import Choice, find_split
from mlassess.forest.settings import Rules
from mlassess.forest.workspace import Workspace


def grow_tree(
    codes: Codes, levels: Levels, rules: Rules, sample: Sample, seed: int
) -> tuple[Nodes, Array]:
    """One tree, and the gain (n_features,) of its splits on each feature. Reorders `sample`."""
    n_rows, n_features = len(sample.rows), len(codes.widths)
    n_pure = rules.n_classes if rules.n_classes > 1 else 0
    most_leaves = n_rows // rules.min_leaf + 1
    tree = Nodes(
        np.empty(1, np.int32),
        np.empty(most_leaves, SPLIT),
        np.empty(most_leaves, np.uint8),
        np.empty(n_pure + n_rows),
        np.empty(n_pure + most_leaves + 1, np.uint32),
        np.empty(n_pure + n_rows, np.uint32),
    )
    tree.leaf_values[:n_pure] = 1
    tree.leaf_classes[:n_pure] = np.arange(n_pure)
    tree.leaf_starts[: n_pure + 1] = np.arange(n_pure + 1)
    gains = np.zeros(n_features)
    work = Workspace.allocate(n_rows, n_features, levels.most, rules.n_classes, seed)
    spare = Sample(*(np.empty_like(array) for array in sample))
    pending = np.empty((most_leaves + 1, 5), np.int64)
    n_splits, n_leaves = grow(codes, levels, rules, sample, spare, work, pending, tree, gains)
    n_values = tree.leaf_starts[n_leaves] if n_pure else n_leaves
    sizes = (1, n_splits, n_splits, n_values, *((n_leaves + 1, n_values) if n_pure else (0, 0)))
    return Nodes(*(array[:size].copy() for array, size in zip(tree, sizes, strict=True))), gains


@kernel
def grow(
    codes: Codes,
    levels: Levels,
    rules: Rules,
    sample: Sample,
    spare: Sample,
    work: Workspace,
    pending: Array,
    tree: Nodes,
    gains: Array,
) -> tuple[int, int]:
    n_splits, n_leaves = 0, rules.n_classes if rules.n_classes > 1 else 0
    _push(pending[0], 0, len(sample.rows), 0, -1, 0)
    n_pending = 1
    while n_pending:
        n_pending -= 1
        start, end, depth, parent, is_right = pending[n_pending]
        node = Sample(sample.rows[start:end], sample.weights[start:end], sample.targets[start:end])
        weight, mean, impure = squared_error.centre(node.weights, node.targets, work.residuals)
        n_present = 0
        if rules.n_classes > 1 and impure:
            n_present = gini.weigh_classes(node.weights, node.targets, work.class_weights)
        choice = Choice(-1, -1.0, 0, False, np.nan)
        if impure and depth < rules.max_depth and end - start >= rules.min_split:
            choice = find_split(codes, levels, rules, node, start, weight, n_present > 2, work)

        if choice.feature >= 0:
            link = n_splits
            n_splits += 1
            middle = start + _partition(codes, levels, choice, node, spare, work, tree, link)
            gain = choice.gain
            if n_present == 2:
                low, high = node.targets[0], node.targets[0]
                for target in node.targets:
                    low, high = min(low, target), max(high, target)
                gain *= 2 / (high - low) ** 2
            gains[choice.feature] += gain
            _push(pending[n_pending], middle, end, depth + 1, link, 1)
            _push(pending[n_pending + 1], start, middle, depth + 1, link, 0)
            n_pending += 2
        elif rules.n_classes > 1 and not impure:
            link = ~int(node.targets[0])
        else:
            link = ~n_leaves
            if rules.n_classes > 1:
                entry = int64(tree.leaf_starts[n_leaves])
                for label in range(rules.n_classes):
                    if work.class_weights[label] > 0:
                        tree.leaf_classes[entry] = label
                        tree.leaf_values[entry] = work.class_weights[label] / weight
                        entry += 1
                tree.leaf_starts[n_leaves + 1] = entry
            else:
                tree.leaf_values[n_leaves] = 1.0 if rules.n_classes else mean
            n_leaves += 1

        if parent < 0:
            tree.roots[0] = link
        elif is_right:
            tree.splits[parent]["right"] = link
        else:
            tree.splits[parent]["left"] = link
    return n_splits, n_leaves


@inlined
def _push(slot: Array, start: int, end: int, depth: int, parent: int, is_right: int) -> None:
    slot[0], slot[1], slot[2], slot[3], slot[4] = start, end, depth, parent, is_right


@inlined
def _partition(
    codes: Codes,
    levels: Levels,
    choice: Choice,
    node: Sample,
    spare: Sample,
    work: Workspace,
    tree: Nodes,
    index: int,
) -> int:
    column, row_codes = work.column, work.column.ranks
    n_entries = ranking.gather(codes, choice.feature, node.rows, column)
    row_codes[: len(node.rows)] = column.codes[n_entries - 1]
    for entry in range(n_entries - 1):
        row_codes[column.places[entry]] = column.codes[entry]
    missing = levels.missing_codes[choice.feature]
    n_left = n_right = np.uint64(0)
    first_right = 2**32
    any_missing = False
    for place in range(len(node.rows)):
        code = int64(row_codes[place])
        goes_left = (code <= choice.last_left) | ((code == missing) & choice.missing_left)
        any_missing |= code == missing
        first_right = min(first_right, 2**32 if goes_left else code)
        row, weight, target = node.rows[place], node.weights[place], node.targets[place]
        node.rows[n_left], node.weights[n_left], node.targets[n_left] = row, weight, target
        spare.rows[n_right], spare.weights[n_right], spare.targets[n_right] = row, weight, target
        n_left += np.uint64(goes_left)
        n_right += np.uint64(not goes_left)
    for moved in range(n_right):
        node.rows[n_left + moved] = spare.rows[moved]
        node.weights[n_left + moved] = spare.weights[moved]
        node.targets[n_left + moved] = spare.targets[moved]
    values = levels.values[levels.starts[choice.feature] :]
    threshold = choice.threshold
    if choice.last_left < 0:
        threshold = -np.inf
    elif first_right == missing:
        threshold = np.inf
    elif np.isnan(threshold):
        low, high = np.float64(values[choice.last_left]), np.float64(values[first_right])
        threshold = np.float64(np.float32((low + high) / 2))
        threshold = threshold if threshold < high else low
    tree.splits[index]["feature"] = choice.feature
    tree.splits[index]["threshold"] = threshold
    tree.missing_left[index] = choice.missing_left if any_missing else n_left > n_right
    return int64(n_left)
