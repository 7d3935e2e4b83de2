"""Gradient boosting by LightGBM, kept in LightGBM's text format."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from mlassess.config.model import Estimators, MaxFeatures
from mlassess.config.section import Count, NonNegative, Positive, Share
from mlassess.models.bagging import Baggable
from mlassess.models.base import Fork, Matrix, Model, Outputs, Training, TreeView
from mlassess.models.boosting_text import checked_text
from mlassess.progress import Progress

_NUDGE = 0.005  # of the learning rate, for each repeat


def _file_name(member: int) -> str:
    return f"model.{member}.txt" if member else "model.txt"


class BoostedModel(Model):
    def __init__(self, texts: list[str], n_features: int, n_outputs: int) -> None:
        self.texts, self.n_members = texts, len(texts)
        self.n_features, self.n_outputs = n_features, n_outputs

    @cached_property
    def boosters(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=text) for text in self.texts]

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker sends back the texts alone."""
        return {name: value for name, value in vars(self).items() if name != "boosters"}

    def each_member(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        for booster in self.boosters:
            outputs = booster.predict(X, num_threads=jobs, verbosity=-1).reshape(len(X), -1)
            yield np.hstack([1 - outputs, outputs]) if self.n_outputs == 2 else outputs

    def to_files(self) -> dict[str, bytes]:
        return {_file_name(member): text.encode() for member, text in enumerate(self.texts)}

    def first_tree(self) -> TreeView:
        def fork_at(node: dict[str, Any]) -> Fork | None:
            if "split_feature" not in node:
                return None
            threshold, categories = node["threshold"], None
            if node["decision_type"] == "==":
                threshold, categories = 0.0, tuple(map(int, node["threshold"].split("||")))
            children = node["left_child"], node["right_child"]
            return Fork(node["split_feature"], threshold, categories, *children)

        first_round = self.boosters[0].dump_model(num_iteration=1)
        return TreeView(first_round["tree_info"][0]["tree_structure"], fork_at, boosted=True)

    @property
    def cost(self) -> int:
        return sum(booster.num_trees() for booster in self.boosters)


class GradientBoosting(Baggable):
    """LightGBM, with its splits on sets of categories. Its own names work too."""

    type: Literal["gradient_boosting"]
    n_estimators: Estimators = 100
    learning_rate: Positive = 0.1
    max_depth: Count | None = None
    max_leaf_nodes: Annotated[int, Field(ge=2, le=131_072)] = 31
    min_samples_leaf: Count = 20
    l2_regularization: NonNegative = 0.0
    reg_alpha: NonNegative = 0.0
    max_features: MaxFeatures = None
    colsample_bytree: Share = 1.0
    subsample: Share = 1.0

    aliases: ClassVar[Mapping[str, str]] = {
        "num_leaves": "max_leaf_nodes",
        "min_child_samples": "min_samples_leaf",
        "reg_lambda": "l2_regularization",
    }

    def start_up(self, progress: Progress) -> float:
        import_module("lightgbm")
        return 0.0

    def for_repeat(self, repeat: int) -> Self:
        """Without sampling the seed changes nothing, yet the least nudge gives other trees."""
        return self.model_copy(update={"learning_rate": self.learning_rate * (1 + _NUDGE * repeat)})

    def fit_one(self, training: Training) -> Model:
        import lightgbm

        n_features, n_classes = training.X.shape[1], training.n_classes
        parameters = {
            "objective": {0: "regression", 2: "binary"}.get(n_classes, "multiclass"),
            "num_class": n_classes if n_classes > 2 else 1,
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth or -1,
            "num_leaves": self.max_leaf_nodes,
            "min_data_in_leaf": self.min_samples_leaf,
            "lambda_l1": self.reg_alpha,
            "lambda_l2": self.l2_regularization,
            "feature_fraction": self.colsample_bytree,
            "feature_fraction_bynode": _share_of_features(self.max_features, n_features),
            "bagging_fraction": self.subsample,
            "bagging_freq": int(self.subsample < 1),
            "seed": training.seed,
            "data_random_seed": 0,  # so that without sampling the seed changes nothing
            "deterministic": True,  # with force_col_wise: the same trees at any thread count
            "force_col_wise": True,
            "num_threads": training.jobs,
            "verbosity": -1,
        }
        rows = lightgbm.Dataset(
            training.X,
            training.y,
            weight=training.sample_weight(balanced=bool(self.class_weight)),
            categorical_feature=training.unordered,
        )

        def report(state: Any) -> None:
            training.progress.update("Rounds", state.iteration + 1, self.n_estimators)

        booster = lightgbm.train(parameters, rows, self.n_estimators, callbacks=[report])
        return BoostedModel([booster.model_to_string()], n_features, max(1, n_classes))

    def join(self, members: Sequence[BoostedModel]) -> Model:
        texts = [text for member in members for text in member.texts]
        return BoostedModel(texts, members[0].n_features, members[0].n_outputs)

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        names = [_file_name(member) for member in range(len(files))]
        if not files or set(names) != set(files):
            raise ValueError("a member's file is missing")
        members = [checked_text(files[name].decode("ascii")) for name in names]
        if len({member[1:] for member in members}) != 1:
            raise ValueError("its members differ in shape")
        return BoostedModel([member[0] for member in members], *members[0][1:])


def _share_of_features(setting: float | str | None, n_features: int) -> float:
    if isinstance(setting, str):
        setting = max(1, int((math.sqrt if setting == "sqrt" else math.log2)(n_features)))
    return min(1.0, setting / n_features) if isinstance(setting, int) else setting or 1.0
