"""Gradient boosting by LightGBM."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Lock
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from mlassess.array_types import Matrix
from mlassess.assessment import losses
from mlassess.config.features import Recipe
from mlassess.config.model import Average, Estimators, MaxFeatures, Problems
from mlassess.config.section import Count, NonNegative, Positive, Share
from mlassess.metrics import TWEEDIE_POWER, Task
from mlassess.models.bagging import Baggable
from mlassess.models.base import FitPath, HeldOut, Model, Outputs, Training
from mlassess.models.boosted import BoostedModel, lightgbm, split_off_trend
from mlassess.models.coefficients import IDENTITY, LOGISTIC, SOFTMAX, linked
from mlassess.progress import SILENT, Progress

_LOSSES = ("squared_error", "absolute_error", "poisson", "tweedie", "quantile", "gamma")
_LIGHTGBM_NAMES = {"squared_error": "regression", "absolute_error": "regression_l1"}
_LOG_LINKED = ("poisson", "tweedie", "gamma")
_OF_QUANTILES = ("absolute_error", "quantile")
_ROUNDS, _MOST_ROUNDS = 100, 1000  # without early stopping, and with it
_PATIENCE = 2.5  # over the learning rate: the rounds without a gain, after which it stops
_NUDGE = 0.005  # of the learning rate, for each repeat
_FEWEST_SAMPLED = 20  # rows a round; LightGBM crashes if it draws none


class GradientBoosting(Baggable):
    """LightGBM, with its splits on sets of categories. Its own names work too."""

    type: Literal["gradient_boosting"]
    loss: str | None = None
    n_estimators: Estimators | None = Field(
        None, description="Rounds: 100, or with early stopping at most 1,000."
    )
    early_stopping: bool | None = Field(
        None, description="Choose the rounds on inner folds. True unless n_estimators is given."
    )
    learning_rate: Positive = 0.1
    max_depth: Count | None = None
    max_leaf_nodes: Annotated[int, Field(ge=2, le=131_072)] = 31
    min_samples_leaf: Count = 20
    l2_regularization: NonNegative = 0.0
    reg_alpha: NonNegative = 0.0
    max_features: MaxFeatures = None
    colsample_bytree: Share = 1.0
    subsample: Share = 1.0
    extra_trees: bool = False
    max_bins: Annotated[int, Field(ge=2, le=65_535)] = 255
    min_data_per_group: Count | None = Field(
        None, description="Left out: a fiftieth of the rows, and at most LightGBM's 100."
    )
    cat_smooth: NonNegative = 10.0
    trend: bool = Field(False, description="Start from a linear model, which follows a trend.")

    aliases: ClassVar[Mapping[str, str]] = {
        "num_leaves": "max_leaf_nodes",
        "min_child_samples": "min_samples_leaf",
        "reg_lambda": "l2_regularization",
        "max_bin": "max_bins",
    }
    objectives: ClassVar[tuple[str, ...]] = ("poisson", "tweedie", "quantile")
    keeps_monotone: ClassVar[bool] = True

    def with_defaults(self, task: Task) -> Self:
        stops = self.n_estimators is None if self.early_stopping is None else self.early_stopping
        return self._filled(
            loss="squared_error" if task == "regression" else "log_loss",
            early_stopping=stops,
            n_estimators=_MOST_ROUNDS if stops else _ROUNDS,
        )

    def problems(self, task: Task) -> Problems:
        yield from super().problems(task)
        choices = _LOSSES if task == "regression" else ("log_loss",)
        yield from self._check_choice("loss", task, choices)
        if self.trend and (task != "regression" or self.loss in _LOG_LINKED):
            yield ("trend",), "this needs the loss squared_error, absolute_error or quantile."

    def start_up(self, progress: Progress) -> float:
        lightgbm()
        return 0.0

    def for_repeat(self, repeat: int) -> Self:
        """Without sampling the seed changes nothing, yet the least nudge gives other trees."""
        return self.model_copy(update={"learning_rate": self.learning_rate * (1 + _NUDGE * repeat)})

    def estimated_average(self, metric: str, log_target: bool) -> Average:
        if self.loss in _OF_QUANTILES:
            return "median"
        return super().estimated_average(metric, log_target)

    @property
    def recipe(self) -> Recipe:
        # LightGBM never draws a feature's highest threshold, and puts one at 0. Were both values
        # of a two-valued column above 0, it would never be split.
        centred = self.extra_trees
        return super().recipe._replace(native_missing=True, centred=centred, trend=self.trend)

    @property
    def count_parameter(self) -> str | None:
        return "loss" if self.loss in _LOG_LINKED else None

    @property
    def needs_positive_target(self) -> bool:
        return self.loss == "gamma"

    @property
    def is_tuned(self) -> bool:
        return bool(self.early_stopping)

    def path(self, training: Training) -> FitPath:
        if not self.is_tuned:
            return super().path(training)
        return _Rounds(self, training, self._trend_of(training))

    def settled(self, step: float | None, growth: float) -> Self:
        """More rows bear somewhat more rounds."""
        if not self.is_tuned:
            return self
        rounds = _ROUNDS if step is None else math.ceil(step * math.sqrt(growth))
        rounds = min(rounds, self.n_estimators or rounds)
        return self.model_copy(update={"n_estimators": rounds, "early_stopping": False})

    def fit(self, training: Training) -> Model:
        trend = self._trend_of(training)
        model = super().fit(_without_trend(training, trend))
        assert isinstance(model, BoostedModel)
        model.trend, model.n_features = trend, training.X.shape[1]
        return model

    def fit_one(self, training: Training) -> Model:
        return _Rounds(self, training, None).model_after(self.n_estimators or _ROUNDS)

    def join(self, members: Sequence[BoostedModel]) -> Model:
        texts = [text for member in members for text in member.texts]
        return BoostedModel(texts, members[0].n_features, members[0].n_outputs)

    @classmethod
    def load(cls, files: dict[str, bytes]) -> Model:
        return BoostedModel.from_files(files)

    def _trend_of(self, training: Training) -> float | None:
        """The unit of the trend's column: the target's deviation."""
        if not self.trend:
            return None
        mean = np.average(training.y, weights=training.weights)
        return float(np.sqrt(np.average((training.y - mean) ** 2, weights=training.weights)))

    def parameters(self, training: Training) -> dict[str, Any]:
        (n_rows, n_features), n_classes = training.X.shape, training.n_classes
        objective = "binary" if n_classes == 2 else "multiclass"
        if not n_classes:
            loss = self.loss or "squared_error"
            objective = _LIGHTGBM_NAMES.get(loss, loss)
        subsample = min(1.0, max(self.subsample, _FEWEST_SAMPLED / n_rows))
        monotone = [training.monotone.get(feature, 0) for feature in range(n_features)]
        return {
            "objective": objective,
            "alpha": training.quantile,
            "tweedie_variance_power": TWEEDIE_POWER,
            "monotone_constraints": monotone if any(monotone) else None,
            "num_class": n_classes if n_classes > 2 else 1,
            "learning_rate": self.learning_rate,
            "max_depth": self.max_depth or -1,
            "num_leaves": self.max_leaf_nodes,
            "min_data_in_leaf": self.min_samples_leaf,
            "lambda_l1": self.reg_alpha,
            "lambda_l2": self.l2_regularization,
            "feature_fraction": self.colsample_bytree,
            "feature_fraction_bynode": _share_of_features(self.max_features, n_features),
            "bagging_fraction": subsample,
            "bagging_freq": int(subsample < 1),
            "extra_trees": self.extra_trees,
            "max_bin": self.max_bins,
            "min_data_per_group": self.min_data_per_group or int(np.clip(n_rows // 50, 1, 100)),
            "cat_smooth": self.cat_smooth,
            "seed": training.seed,
            "data_random_seed": 0,  # so that without sampling the seed changes nothing
            "deterministic": True,  # with force_col_wise: the same trees at any thread count
            "force_col_wise": True,
            "num_threads": training.jobs,
            "verbosity": -1,
        }


class _Rounds:
    """The path of boosting: one booster, which grows when a later round is asked for.

    LightGBM is never given the held-out rows, so they can neither stop it nor shape it.
    """

    def __init__(self, settings: GradientBoosting, training: Training, trend: float | None) -> None:
        rest = _without_trend(training, trend)
        parameters = settings.parameters(rest)
        weights = training.sample_weight(balanced=bool(settings.class_weight))
        # LightGBM fits quantiles by setting each leaf anew, which would undo a constraint.
        self._pinball = None
        if training.monotone and settings.loss in _OF_QUANTILES:
            self._pinball = _PinballGradients(rest.y, weights, training.quantile)
            parameters["objective"] = "none"
        rows = lightgbm().Dataset(
            rest.X,
            rest.y,
            weight=weights,
            categorical_feature=training.unordered,
            params=parameters,
        )
        self._booster, self._lock = lightgbm().Booster(parameters, rows), Lock()
        # The booster's length after each round: a round that finds no split adds nothing.
        self._lengths = [0]
        self._settings, self._trend, self._n_features = settings, trend, training.X.shape[1]
        # Only a bag is fitted anew. Otherwise the matrix is let go, as the booster has its bins.
        self._training = training if settings.bagging else replace(training, X=None)

    def best_step(self, held_out: HeldOut) -> int:
        settings, training = self._settings, self._training
        patience = int(np.clip(_PATIENCE / settings.learning_rate, 5, 200))
        loss = losses.model_loss(settings.loss, bool(training.n_classes), training.quantile)
        X, sums = split_off_trend(held_out.X, self._trend)
        X = np.ascontiguousarray(X)  # or LightGBM would copy it at each look
        done, best, least = 0, 1, np.inf
        while done < (end := min(best + patience, settings.n_estimators or _ROUNDS)):
            # Each look takes a pass over the rows, and the loss moves ever more slowly.
            step = min(end, done + int(np.clip(done // 4, 1, patience // 2)))
            sums = sums + self._sums(X, done, step, self._training.jobs)
            found = float(held_out.weights @ loss(held_out.y, self._linked(sums)))
            if found < least:
                best, least = step, found
            done = step
        return best

    def outputs_at(self, step: int, X: Matrix, jobs: int) -> Outputs:
        X, start = split_off_trend(X, self._trend)
        return self._linked(start + self._sums(X, 0, step, jobs))

    def model(self, settled: GradientBoosting) -> Model:
        if settled.bagging:
            return settled.fit(self._training)
        return self.model_after(settled.n_estimators or _ROUNDS)

    def model_after(self, rounds: int) -> Model:
        with self._lock:
            self._grow(rounds, self._training.progress)
            text = self._booster.model_to_string(num_iteration=self._lengths[rounds])
        if self._pinball:
            text = text.replace("\nfeature_names=", "\nobjective=regression\nfeature_names=", 1)
        n_outputs = max(1, self._training.n_classes)
        return BoostedModel([text], self._n_features, n_outputs, self._trend)

    def _grow(self, rounds: int, progress: Progress) -> None:
        if rounds >= len(self._lengths):
            # LightGBM's verbosity belongs to the thread, and only a call with parameters sets it.
            parameters = {"verbosity": -1, "num_threads": self._training.jobs}
            lightgbm().Dataset(np.zeros((1, 1)), params=parameters).construct()
        for done in range(len(self._lengths), rounds + 1):
            self._booster.update(fobj=self._pinball)
            if self._pinball and done == 1:
                self._pinball.add_start(self._booster)
            self._lengths.append(self._booster.current_iteration())
            progress.update("Rounds", done, rounds)

    def _sums(self, X: Matrix, after: int, until: int, jobs: int) -> Outputs:
        """(rows, trees a round): what the rounds after one and up to another add."""
        with self._lock:
            self._grow(until, SILENT)
            start, end = self._lengths[after], self._lengths[until]
            if start == end:
                return np.zeros((len(X), 1))
            sums = self._booster.predict(
                X, start, end - start, raw_score=True, num_threads=jobs, verbosity=-1
            )
        return np.asarray(sums).reshape(len(X), -1)

    def _linked(self, sums: Outputs) -> Outputs:
        if self._settings.loss in _LOG_LINKED:
            return np.exp(sums)
        return linked(sums, {0: IDENTITY, 2: LOGISTIC}.get(self._training.n_classes, SOFTMAX))


class _PinballGradients:
    """An objective for LightGBM. Its steps shrink with the errors, so that the fit settles."""

    def __init__(self, y: Any, weights: Any, quantile: float) -> None:
        self._weights = np.ones(len(y)) if weights is None else weights
        self._start = np.quantile(y, quantile, weights=self._weights, method="inverted_cdf")
        self._y, self._quantile = y - self._start, quantile

    def __call__(self, sums: Any, rows: Any) -> tuple[Any, Any]:
        errors, quantile = sums - self._y, self._quantile
        loss = np.average(losses.pinball(self._y, sums[:, None], quantile), weights=self._weights)
        # Newton's step is one over the errors' density at 0, which their loss stands in for.
        step = loss / (quantile * (1 - quantile))
        slopes = np.where(errors > 0, 1 - quantile, -quantile) * (errors != 0)
        return step * slopes * self._weights, self._weights

    def add_start(self, booster: Any) -> None:
        """To the first tree's leaves. The sums that LightGBM trains on stay without it."""
        for leaf in range(booster.dump_model()["tree_info"][0]["num_leaves"]):
            booster.set_leaf_output(0, leaf, booster.get_leaf_output(0, leaf) + self._start)


def _without_trend(training: Training, trend: float | None) -> Training:
    """With the features that the trees split on, and what is left for them to learn."""
    X, start = split_off_trend(training.X, trend)
    return training if trend is None else replace(training, X=X, y=training.y - start[:, 0])


def _share_of_features(setting: float | str | None, n_features: int) -> float:
    if isinstance(setting, str):
        setting = max(1, int((math.sqrt if setting == "sqrt" else math.log2)(n_features)))
    return min(1.0, setting / n_features) if isinstance(setting, int) else setting or 1.0
