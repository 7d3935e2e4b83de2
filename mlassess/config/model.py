"""The `model` section. Parameters carry scikit-learn's names, meanings and defaults."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from mlassess import limits
from mlassess.config.section import (
    Count,
    NonNegative,
    Positive,
    Probability,
    Section,
    Share,
    expecting,
)


def _not_a_count(value: object) -> object:
    # Otherwise min_samples_split: 1 would pass as the fraction 1.0 and grow no tree at all.
    if isinstance(value, int):
        raise ValueError("not a fraction")
    return value


Fraction = Annotated[Share, BeforeValidator(_not_a_count)]
OpenFraction = Annotated[float, Field(gt=0, lt=1)]
Estimators = Annotated[int, Field(ge=1, le=limits.ESTIMATORS)]
TwoOrMore = Annotated[int, Field(ge=2, lt=2**31)]
Rows = Annotated[Count | Fraction, expecting("a number of rows, or a fraction up to 1.0")]
LeafRows = Annotated[Count | OpenFraction, expecting("a number of rows, or a fraction below 1")]
SplitRows = Annotated[TwoOrMore | Fraction, expecting("2 rows or more, or a fraction up to 1.0")]
MaxFeatures = Annotated[
    Count | Fraction | Literal["sqrt", "log2"] | None,
    expecting("a number of features, a fraction up to 1.0, sqrt or log2"),
]

CRITERIA = {
    "regression": ("squared_error", "absolute_error", "poisson"),
    "classification": ("gini", "entropy", "log_loss"),
}
LOSSES = {
    "regression": ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"),
    "classification": ("log_loss", "modified_huber", "hinge", "squared_hinge", "perceptron"),
}
LIGHTGBM_NAMES = {
    "num_leaves": "max_leaf_nodes",
    "min_child_samples": "min_samples_leaf",
    "reg_lambda": "l2_regularization",
}


class Bagging(Section):
    """Train copies of the model on random samples of the rows and average them."""

    n_estimators: Estimators = 10
    max_samples: Rows = 1.0
    bootstrap: bool = True
    oob_score: bool = False


class _Model(Section):
    class_weight: Literal["balanced"] | None = None
    oob_score: bool = False


class Baggable(_Model):
    bagging: Bagging | None = None


class _Growth(Section):
    max_depth: Count | None = None
    min_samples_leaf: LeafRows = 1
    min_samples_split: SplitRows = 2
    max_features: MaxFeatures = None


class _LibraryGrowth(_Growth):
    criterion: str | None = None
    max_leaf_nodes: TwoOrMore | None = None
    min_impurity_decrease: NonNegative = 0.0
    ccp_alpha: NonNegative = 0.0


class Forest(_Model):
    n_estimators: Estimators = 100
    bootstrap: bool = True
    max_samples: Rows | None = None


class Sgd(Baggable):
    """A linear model fitted by stochastic gradient descent."""

    type: Literal["sgd"]
    loss: str | None = None
    penalty: Literal["l2", "l1", "elasticnet"] | None = "l2"
    alpha: NonNegative = 0.0001
    l1_ratio: Probability = 0.15
    fit_intercept: bool = True
    max_iter: Count = 1000
    tol: NonNegative | None = 0.001
    n_iter_no_change: Count = 5
    shuffle: bool = True
    epsilon: NonNegative = 0.1
    learning_rate: Literal["constant", "optimal", "invscaling", "adaptive"] | None = None
    eta0: Positive | None = None
    power_t: NonNegative | None = None
    early_stopping: bool = False
    validation_fraction: OpenFraction = 0.1
    average: bool = False


class Tree(Baggable, _LibraryGrowth):
    """One decision tree."""

    type: Literal["tree"]
    splitter: Literal["best", "random"] = "best"


class RandomForest(Forest, _LibraryGrowth):
    """scikit-learn's random forest."""

    type: Literal["random_forest"]


class ExtraTrees(Forest, _LibraryGrowth):
    """scikit-learn's extremely randomised trees."""

    type: Literal["extra_trees"]
    bootstrap: bool = False


class ScratchForest(Forest, _Growth):
    """The from-scratch forest. `splitter: sets` is `best`, plus splits on sets of categories."""

    type: Literal["scratch_forest"]
    splitter: Literal["best", "random", "sets"] = "best"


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


ModelConfig = Sgd | Tree | RandomForest | ExtraTrees | ScratchForest | GradientBoosting

MODEL_SECTIONS: dict[str, type[ModelConfig]] = {
    "sgd": Sgd,
    "tree": Tree,
    "random_forest": RandomForest,
    "extra_trees": ExtraTrees,
    "scratch_forest": ScratchForest,
    "gradient_boosting": GradientBoosting,
}


def bagging_of(model: ModelConfig) -> Bagging | None:
    return model.bagging if isinstance(model, Baggable) else None


def leaves_rows_out(model: ModelConfig) -> bool:
    """Whether the model has members that each miss some of the training rows."""
    if isinstance(model, Forest):
        return model.bootstrap
    bagging = model.bagging
    every_row = bagging and isinstance(bagging.max_samples, float) and bagging.max_samples == 1
    return bagging is not None and (bagging.bootstrap or not every_row)


def reports_oob(model: ModelConfig) -> bool:
    bagging = bagging_of(model)
    return model.oob_score or (bagging is not None and bagging.oob_score)


def gives_probabilities(model: ModelConfig) -> bool:
    """Margin losses rank the classes, but their scores are not probabilities."""
    return not isinstance(model, Sgd) or model.loss in (None, "log_loss", "modified_huber")


def is_randomised(model: ModelConfig) -> bool:
    if bagging_of(model):
        return True
    if isinstance(model, GradientBoosting):
        return model.subsample < 1 or model.colsample_bytree < 1 or model.max_features is not None
    if isinstance(model, Sgd):
        return model.shuffle or model.early_stopping
    return True  # even a lone tree breaks ties between columns by its seed
