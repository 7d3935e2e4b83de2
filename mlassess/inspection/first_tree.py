"""The first levels of a model's first tree, measured on the rows that it was grown on.

Its rules are in the user's terms: category names and dates, not codes and offsets.
"""

from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Indices, Mask
from mlassess.features.arrays import Arrays
from mlassess.features.blocks import Blocks
from mlassess.features.categories import Categories
from mlassess.features.dates import Dates
from mlassess.features.matrix import Columns, Pixels
from mlassess.features.numbers import Numbers, Scale
from mlassess.features.target import best_constant
from mlassess.forest.trees import NodeSplit
from mlassess.models.base import TreeView, unpack_rows
from mlassess.rows import Rows
from mlassess.store.diagnostics import TREE_LEVELS, DrawnNode, DrawnTree
from mlassess.workflow.predictor import Pipeline

Sides = tuple[str, str]

_MOST_LEVELS, _ROOM_FOR_LEVELS, _LONGEST_LEVEL = 3, 40, 70
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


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
        split = view.split_at(at)
        node["rule"], node["leaf"] = rule, split is None
        if split and levels:
            sides = _divide(split, plain, rows.columns, here)
            node["children"] = [
                grow(child, words, own, levels - 1)
                for child, (words, own) in zip((split.left, split.right), sides, strict=True)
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
    split = view.split_at(node) if levels else None
    if split is None:
        return -1
    below = [_last_feature(view, child, levels - 1) for child in (split.left, split.right)]
    return max(split.feature, *below)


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


def _divide(
    split: NodeSplit, features: Columns | Pixels, table: pd.DataFrame, rows: Indices
) -> list[tuple[str, Indices]]:
    """The rule and the rows of the left side, then of the right. Only one column is encoded."""
    if isinstance(features, Pixels):
        name = features.columns[split.feature]
        levels = table[name].to_numpy()[rows]
        left = levels.astype(np.float32) / np.float32(features.full_scale) <= split.threshold
        rules = _bounds(name, split.threshold * features.full_scale, levels, left)
    else:
        owners = [(e, part) for e in features.encoders for part in range(len(e.names))]
        encoder, part = owners[split.feature]
        cells = Arrays.of(table)[encoder.column][rows]
        values = next(islice(encoder.encode(cells, linear=False), part, None))
        seen = values.astype(np.float32).astype(np.float64)  # as the model saw them
        left = (
            seen <= split.threshold if split.categories is None else np.isin(seen, split.categories)
        )
        left[np.isnan(seen)] = split.missing_left
        if isinstance(encoder, Categories):
            rules = _levels(encoder, values[left]), _levels(encoder, values[~left])
        else:
            rules = _amounts(encoder, part, split.threshold, values, left, np.isnan(cells))
    return [(rules[0], rows[left]), (rules[1], rows[~left])]


def _levels(encoder: Categories, codes: Array) -> str:
    """The levels that these rows hold: ordered ones as a range, others commonest first."""
    counts = np.bincount(codes)
    held = np.flatnonzero(counts)
    if not encoder.ordered:
        held = held[np.argsort(-counts[held], kind="stable")]

    names = [_level_name(encoder, int(code)) for code in held]
    fitting = int((np.cumsum([*map(len, names)]) <= _ROOM_FOR_LEVELS).sum())
    shown = max(1, min(fitting, _MOST_LEVELS))
    if len(names) > shown + 1 and encoder.ordered:
        missing = int(counts[0] > 0)
        names = [f"{names[missing]} to {names[-1]}", *names[:missing]]
    elif len(names) > shown + 1:
        names = [*names[:shown], f"one of {len(names) - shown:,} others"]
    listed = " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    return f"{encoder.column} is {listed}"


def _level_name(encoder: Categories, code: int) -> str:
    if not code:
        return "missing"
    level = encoder.levels[code - 1]
    reads_as_rule = "," in level or " or " in level or level == "missing"
    shortened = level if len(level) <= _LONGEST_LEVEL else level[:_LONGEST_LEVEL] + "..."
    return f'"{shortened}"' if reads_as_rule else shortened


def _amounts(
    encoder: Numbers | Dates,
    part: int,
    threshold: float,
    values: Array,
    left: Mask,
    missing: Mask,
) -> Sides:
    scales: list[tuple[str, Scale]] = (
        list(encoder.parts.items()) if isinstance(encoder, Dates) else [("", encoder.scale)]
    )
    if part == len(scales) or (missing.any() and (left != missing).all()):
        return f"{encoder.column} is known", f"{encoder.column} is missing"
    if missing.any() and (left == missing).all():
        return f"{encoder.column} is missing", f"{encoder.column} is known"
    name, scale = scales[part]
    threshold = threshold / scale.factor + scale.offset
    if name == "days_since_1970":
        day = np.datetime64(int(np.floor(threshold)) + 1, "D")
        rules = f"{encoder.column} before {day}", f"{encoder.column} from {day}"
    elif name == "weekday":
        last = int(threshold)
        rules = _days(encoder.column, _WEEKDAYS[: last + 1], _WEEKDAYS[last + 1 :])
    elif name.startswith("is_"):
        what = name.removeprefix("is_").replace("_", "'s ")
        rules = f"{encoder.column} not at a {what}", f"{encoder.column} at a {what}"
    else:
        subject = f"{encoder.column} {name.replace('_', ' ')}" if name else encoder.column
        known = ~np.isnan(values)
        rules = _bounds(
            subject, threshold, values[known] / scale.factor + scale.offset, left[known]
        )
    if not missing.any():
        return rules
    if left[missing].all():
        return f"{rules[0]} or missing", rules[1]
    return rules[0], f"{rules[1]} or missing"


def _days(column: str, *sides: tuple[str, ...]) -> Sides:
    left, right = (" to ".join(dict.fromkeys(days[:1] + days[-1:])) for days in sides)
    return f"{column} on {left}", f"{column} on {right}"


def _bounds(subject: str, threshold: float, values: Array, left: Mask) -> Sides:
    """The threshold with as few digits as leave each of these rows on its side."""
    low, high = values[left].max(initial=values.min()), values[~left].min(initial=values.max())
    rounded = [float(f"{threshold:.{digits}g}") for digits in range(4, 18)]
    if not (values % 1).any():
        rounded.insert(0, np.floor(threshold))
    bound = next((one for one in rounded if low <= one < high), float(low))
    written = repr(float(bound)).removesuffix(".0")
    return f"{subject} at most {written}", f"{subject} over {written}"
