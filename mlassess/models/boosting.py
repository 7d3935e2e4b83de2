"""Gradient boosting by LightGBM, kept in LightGBM's text format."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mlassess.config.model import GradientBoosting
from mlassess.models.base import (
    Fitted,
    Matrix,
    MemberByMember,
    Outputs,
    Training,
    balanced_weights,
)
from mlassess.models.boosting_text import checked_text


def _file_name(member: int) -> str:
    return f"model.{member}.txt" if member else "model.txt"


@dataclass(frozen=True)
class BoostedModel(MemberByMember):
    texts: list[str]
    n_features: int
    n_outputs: int

    @property
    def n_members(self) -> int:
        return len(self.texts)

    @cached_property
    def boosters(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=text) for text in self.texts]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.texts, self.n_features, self.n_outputs)

    def _each(self, X: Matrix, jobs: int) -> Iterator[Outputs]:
        for booster in self.boosters:
            outputs = booster.predict(X, num_threads=jobs, verbosity=-1).reshape(len(X), -1)
            yield np.hstack([1 - outputs, outputs]) if self.n_outputs == 2 else outputs

    def to_files(self) -> dict[str, bytes]:
        return {_file_name(member): text.encode() for member, text in enumerate(self.texts)}

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> Self:
        names = [_file_name(member) for member in range(len(files))]
        if not files or set(names) != set(files):
            raise ValueError("a member's file is missing")
        members = [checked_text(files[name].decode("ascii")) for name in names]
        if len({member[1:] for member in members}) != 1:
            raise ValueError("its members differ in shape")
        return cls([member[0] for member in members], *members[0][1:])

    @classmethod
    def join(cls, models: Sequence["BoostedModel"]) -> Self:
        texts = [text for model in models for text in model.texts]
        return cls(texts, models[0].n_features, models[0].n_outputs)


def _share_of_features(setting: float | str | None, n_features: int) -> float:
    if isinstance(setting, str):
        setting = max(1, int((math.sqrt if setting == "sqrt" else math.log2)(n_features)))
    return min(1.0, setting / n_features) if isinstance(setting, int) else setting or 1.0


def fit_boosting(config: GradientBoosting, training: Training) -> Fitted:
    import lightgbm

    n_features, n_classes = training.X.shape[1], training.n_classes
    parameters = {
        "objective": {0: "regression", 2: "binary"}.get(n_classes, "multiclass"),
        "num_class": n_classes if n_classes > 2 else 1,
        "learning_rate": config.learning_rate,
        "max_depth": config.max_depth or -1,
        "num_leaves": config.max_leaf_nodes,
        "min_data_in_leaf": config.min_samples_leaf,
        "lambda_l1": config.reg_alpha,
        "lambda_l2": config.l2_regularization,
        "feature_fraction": config.colsample_bytree,
        "feature_fraction_bynode": _share_of_features(config.max_features, n_features),
        "bagging_fraction": config.subsample,
        "bagging_freq": int(config.subsample < 1),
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
        weight=balanced_weights(training.y) if config.class_weight else None,
        categorical_feature=training.unordered,
    )

    def report(state: Any) -> None:
        training.progress.update("Rounds", state.iteration + 1, config.n_estimators)

    booster = lightgbm.train(parameters, rows, config.n_estimators, callbacks=[report])
    return Fitted(BoostedModel([booster.model_to_string()], n_features, max(1, n_classes)))
