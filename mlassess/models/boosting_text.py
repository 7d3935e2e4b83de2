"""Checks a LightGBM text model, whose own loader trusts every index in it."""

import re

import numpy as np

from mlassess.array_types import Array

_CATEGORICAL = 1  # the bit of decision_type that marks a split on a set
_LARGEST = 1e300
_OBJECTIVE = re.compile(
    r"regression|regression_l1|quantile|poisson|tweedie|gamma"
    r"|binary sigmoid:1|multiclass num_class:([1-9]\d{0,3})"
)


def checked_text(text: str) -> tuple[str, int, int]:
    """A model rebuilt from the checked fields alone, its feature count and its output count."""
    body, end, _ = text.partition("end of trees")
    header, *trees = (_fields(block) for block in re.split(r"^Tree=\d+$", body, flags=re.M))
    try:
        objective = _OBJECTIVE.fullmatch(header["objective"])
        n_features = len(header["feature_names"].split())
        _require(bool(end and objective and trees and n_features), "it is cut short")
        assert objective
        per_round = int(objective[1] or 1)
        _require(len(trees) % per_round == 0, "a round lacks trees")
        blocks = [
            f"Tree={at}\n{_checked_tree(tree, n_features)}\n" for at, tree in enumerate(trees)
        ]
    except (KeyError, OverflowError) as error:
        raise ValueError(f"a field is missing or too large: {error}") from error
    lines = [
        "tree",
        "version=v4",
        f"num_class={per_round}",
        f"num_tree_per_iteration={per_round}",
        "label_index=0",
        f"max_feature_idx={n_features - 1}",
        f"objective={objective[0]}",
        "feature_names=" + " ".join(f"Column_{index}" for index in range(n_features)),
        "feature_infos=" + " ".join(["none"] * n_features),
        "tree_sizes=" + " ".join(str(len(block)) for block in blocks),
    ]
    n_outputs = 2 if objective[0].startswith("binary") else per_round
    return "\n".join(lines) + "\n\n" + "".join(blocks) + "end of trees\n", n_features, n_outputs


def _fields(block: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in block.splitlines() if "=" in line)


def _require(condition: bool | np.bool_, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _checked_tree(tree: dict[str, str], n_features: int) -> str:
    kept = {}

    def read(name: str, length: int, below: int | None = None, least: int = 0) -> Array:
        values = np.array(tree[name].split(), np.float64 if below is None else np.int64)
        if name == "threshold":  # infinite where a split sets missing values apart from the rest
            values = values.clip(-_LARGEST, _LARGEST)
        inside = np.isfinite(values) if below is None else (least <= values) & (values < below)
        _require(len(values) == length and inside.all(), f"a tree's {name} is out of range")
        kept[name] = " ".join(map(repr, values.tolist()))
        return values

    [leaves], [n_sets] = read("num_leaves", 1, 2**20, least=1), read("num_cat", 1, 2**20)
    read("leaf_value", leaves)
    splits = leaves - 1
    read("split_feature", splits, n_features)
    thresholds, kinds = read("threshold", splits), read("decision_type", splits, 16)
    for side in ("left_child", "right_child"):
        children = read(side, splits, splits, least=-leaves)  # negative numbers are leaves
        _require(((children < 0) | (children > np.arange(splits))).all(), "a tree has a loop")
    sets = thresholds[kinds & _CATEGORICAL > 0]
    _require(((sets >= 0) & (sets < n_sets)).all(), "a split names a set that is not there")
    if n_sets:
        bounds = read("cat_boundaries", n_sets + 1, 2**31)
        _require((np.diff(bounds) >= 0).all(), "a tree's sets are out of order")
        read("cat_threshold", bounds[-1], 2**32)
    return "".join(f"{name}={values}\n" for name, values in kept.items()) + "\n"
