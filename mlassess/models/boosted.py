"""Fitted boosted trees, kept in LightGBM's text format."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mlassess.array_types import Matrix
from mlassess.errors import UserError
from mlassess.forest.trees import NodeSplit
from mlassess.models.base import Model, Outputs, TreeView
from mlassess.models.boosting_text import checked_text

_TREND_FILE = "model.trend.txt"


def lightgbm() -> Any:
    """The library, or a message about the one thing that its package does not bring along."""
    try:
        import lightgbm as library
    except OSError as error:
        raise UserError(
            "model: LightGBM could not be loaded. It needs the OpenMP library: run "
            "`apt install libgomp1` on Debian or Ubuntu, `dnf install libgomp` on Fedora, or "
            f"`brew install libomp` on macOS. The system said: {error}"
        ) from None
    return library


def split_off_trend(X: Matrix, trend: float | None) -> tuple[Matrix, Outputs]:
    """The features that the trees split on, and (rows, 1) what the trees add to.

    With a `trend`, that is the last column of X times it.
    """
    if trend is None:
        return X, np.zeros((len(X), 1))
    return X[:, :-1], trend * X[:, -1:].astype(np.float64)


def split_at(node: dict[str, Any]) -> NodeSplit | None:
    """Of a node of LightGBM's `dump_model`; None at a leaf."""
    if "split_feature" not in node:
        return None
    feature, threshold = node["split_feature"], node["threshold"]
    left, right = node["left_child"], node["right_child"]
    if node["decision_type"] == "==":
        categories = tuple(map(int, threshold.split("||")))
        return NodeSplit(feature, 0.0, False, left, right, categories)
    # Where training had no missing value, LightGBM takes one for 0.
    missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
    return NodeSplit(feature, threshold, missing_left, left, right)


def _file_name(member: int) -> str:
    return f"model.{member}.txt" if member else "model.txt"


@dataclass(eq=False)
class BoostedModel(Model):
    texts: list[str]
    n_features: int
    n_outputs: int
    trend: float | None = None

    def __post_init__(self) -> None:
        self.n_members = len(self.texts)

    @cached_property
    def boosters(self) -> list[Any]:
        return [lightgbm().Booster(model_str=text) for text in self.texts]

    def each_member(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        X, start = split_off_trend(X, self.trend)
        for booster in self.boosters:
            added = booster.predict(X, num_threads=jobs, verbosity=-1)
            outputs = start + added.reshape(len(X), -1)
            yield np.hstack([1 - outputs, outputs]) if self.n_outputs == 2 else outputs

    def to_files(self) -> dict[str, bytes]:
        files = {_file_name(member): text.encode() for member, text in enumerate(self.texts)}
        return files if self.trend is None else {**files, _TREND_FILE: repr(self.trend).encode()}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        trend = float(files[_TREND_FILE]) if _TREND_FILE in files else None
        names = [_file_name(member) for member in range(len(files) - (trend is not None))]
        if not names or not set(names) <= set(files) or not np.isfinite(trend or 0):
            raise ValueError("a member's file is missing")
        texts, widths, outputs = zip(
            *(checked_text(files[n].decode("ascii")) for n in names), strict=True
        )
        if len(set(widths)) != 1 or len(set(outputs)) != 1:
            raise ValueError("its members differ in shape")
        return cls(list(texts), widths[0] + (trend is not None), outputs[0], trend)

    def first_tree(self) -> TreeView:
        first_round = self.boosters[0].dump_model(num_iteration=1)
        return TreeView(first_round["tree_info"][0]["tree_structure"], split_at, boosted=True)

    @property
    def cost(self) -> int:
        return sum(booster.num_trees() for booster in self.boosters)
