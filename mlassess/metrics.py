"""The table of metrics. Formulas are named here and loaded when used, so this imports no NumPy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

Task = Literal["regression", "classification"]

_FORMULAS = "mlassess.assessment.formulas"
_LOSSES = "mlassess.assessment.losses"
_FROM_0 = (0.0, math.inf)
_UP_TO_1 = (-math.inf, 1.0)
_SHARE = (0.0, 1.0)

TWEEDIE_POWER = 1.5  # halfway between Poisson's and the gamma's, as is usual for claim amounts


@dataclass(frozen=True, kw_only=True)
class Metric:
    """All that the rest of mlassess may know of a metric."""

    formula: str  # "module:function", from Predictions to a Statistic
    loss: str  # "module:function": what a blend lowers for it; see assessment/losses.py
    needs: Literal["values", "labels", "scores", "probabilities"]
    direction: Literal["lower", "higher", "nearer 0"]  # completes "... is better"
    bounds: tuple[float, float]
    meaning: str  # one sentence, for a reader who is no statistician
    objective: str | None = None  # the `model.loss` that fits for it, if not the usual one
    is_deviance: bool = False  # so it is undefined if a prediction rules out the true value
    ranks_values: bool = False  # only the order of the predictions counts, so classes suit it too
    takes_logs: bool = False  # so no true value may be negative
    divides_by_truth: bool = False  # so it is undefined if a true value is 0
    takes_absolute_errors: bool = False  # so a median suits it better than a mean
    mean_baseline: bool = False  # its baseline is the plain mean, whatever the model estimates
    balances_classes: bool = False  # each counts the same, however rare
    flattered_by_imbalance: bool = False

    @property
    def task(self) -> Task:
        return "regression" if self.needs == "values" else "classification"

    def suits(self, task: Task) -> bool:
        return task == self.task or self.ranks_values

    @property
    def needs_amounts(self) -> bool:
        """Whether it is for counts and amounts, of which none may be negative."""
        return self.is_deviance or self.ranks_values

    @property
    def higher_is_better(self) -> bool:
        return self.direction == "higher"

    @property
    def best_at_zero(self) -> bool:
        """Whether it errs both ways. A change in such a metric is one in its distance from 0."""
        return self.direction == "nearer 0"

    @property
    def best(self) -> float:
        """The value of perfect predictions."""
        return 0.0 if self.best_at_zero else self.bounds[self.higher_is_better]

    @property
    def scale(self) -> Literal["error", "fit", "share", "open"]:
        """An error rises from its best, a fit falls from it, and a share lies from 0 to 1."""
        if self.best_at_zero or math.isinf(self.best):
            return "open"
        if not self.higher_is_better:
            return "error"
        return "share" if self.bounds == _SHARE else "fit"

    def badness(self, value: float) -> float:
        """A key that sorts values from best to worst."""
        if self.best_at_zero:
            return abs(value)
        return -value if self.higher_is_better else value

    def shortfall(self, value: float) -> float:
        """How far `value` is from perfect."""
        return abs(value - self.best)


_error = partial(Metric, needs="values", direction="lower", bounds=_FROM_0)
# Metrics of labels and of ranks move in jumps, so they take the steadier log loss.
_share = partial(Metric, loss=f"{_LOSSES}:log_loss", direction="higher", bounds=_SHARE)

METRICS = {
    "mae": _error(
        formula=f"{_FORMULAS}.values:mean_absolute_error",
        loss=f"{_LOSSES}:absolute_error",
        meaning="How far a prediction is off on average, in the target's own units.",
        takes_absolute_errors=True,
    ),
    "mse": _error(
        formula=f"{_FORMULAS}.values:mean_squared_error",
        loss=f"{_LOSSES}:squared_error",
        meaning="The average of the squared misses, so that large ones count for much more.",
        mean_baseline=True,
    ),
    "rmse": _error(
        formula=f"{_FORMULAS}.values:root_mean_squared_error",
        loss=f"{_LOSSES}:squared_error",
        meaning="The root of the mean squared miss, in the target's units: large ones count extra.",
        mean_baseline=True,
    ),
    "rmsle": _error(
        formula=f"{_FORMULAS}.values:root_mean_squared_log_error",
        loss=f"{_LOSSES}:squared_log_error",
        meaning="The rmse of the logarithms, so a miss counts by its ratio to the true value.",
        takes_logs=True,
    ),
    "r2": Metric(
        formula=f"{_FORMULAS}.values:r2",
        loss=f"{_LOSSES}:squared_error",
        needs="values",
        direction="higher",
        bounds=_UP_TO_1,
        meaning="The share of the target's variation that is explained: 1 is all, and 0 is none.",
        mean_baseline=True,
    ),
    "r2_log": Metric(
        formula=f"{_FORMULAS}.values:r2_of_logs",
        loss=f"{_LOSSES}:squared_log_error",
        needs="values",
        direction="higher",
        bounds=_UP_TO_1,
        meaning="The share of the variation in the target's logarithm that is explained: 1 is all.",
        takes_logs=True,
    ),
    "mape": _error(
        formula=f"{_FORMULAS}.values:mean_absolute_percentage_error",
        loss=f"{_LOSSES}:relative_error",
        meaning="The average miss as a share of the true value: 0.1 is 10% off.",
        divides_by_truth=True,
        takes_absolute_errors=True,
    ),
    "wape": _error(
        formula=f"{_FORMULAS}.values:weighted_absolute_percentage_error",
        loss=f"{_LOSSES}:absolute_error",
        meaning="All the misses together, as a share of the true total: 0.1 is 10% off.",
        takes_absolute_errors=True,
    ),
    "mase": _error(
        formula=f"{_FORMULAS}.values:mean_absolute_scaled_error",
        loss=f"{_LOSSES}:absolute_error",
        meaning="The average miss, where 1 is that of repeating the last season in a series' past.",
        takes_absolute_errors=True,
    ),
    "bias": Metric(
        formula=f"{_FORMULAS}.values:bias",
        loss=f"{_LOSSES}:squared_error",
        needs="values",
        direction="nearer 0",
        bounds=(-math.inf, math.inf),
        meaning="How far the predicted total is from the true total: -0.1 is 10% too low.",
        mean_baseline=True,
    ),
    "poisson_deviance": _error(
        formula=f"{_FORMULAS}.values:mean_poisson_deviance",
        loss=f"{_LOSSES}:poisson_deviance",
        meaning="How far off the expected counts are. Chance keeps it well above 0 for any model.",
        objective="poisson",
        is_deviance=True,
        mean_baseline=True,
    ),
    "tweedie_deviance": _error(
        formula=f"{_FORMULAS}.values:mean_tweedie_deviance",
        loss=f"{_LOSSES}:tweedie_deviance",
        meaning="How far off the expected amounts are, where most are 0 and a few are large.",
        objective="tweedie",
        is_deviance=True,
        mean_baseline=True,
    ),
    "gini": Metric(
        formula=f"{_FORMULAS}.ranks:gini",
        loss=f"{_LOSSES}:ranking_loss",
        needs="values",
        direction="higher",
        bounds=(-1.0, 1.0),
        meaning="How well the rows are ordered from low to high: 0 is at random, and 1 is perfect.",
        objective="poisson",
        ranks_values=True,
        mean_baseline=True,
    ),
    "pinball": _error(
        formula=f"{_FORMULAS}.values:mean_pinball_loss",
        loss=f"{_LOSSES}:pinball",
        meaning="The average miss of a quantile: at 0.9, a shortfall costs 9 times an excess.",
        objective="quantile",
        takes_absolute_errors=True,
    ),
    "accuracy": _share(
        formula=f"{_FORMULAS}.classes:accuracy",
        needs="labels",
        meaning="The share of rows that are given the right class.",
        flattered_by_imbalance=True,
    ),
    "balanced_accuracy": _share(
        formula=f"{_FORMULAS}.classes:balanced_accuracy",
        needs="labels",
        meaning="The share of a class that is recognised, averaged so that rare ones count fully.",
        balances_classes=True,
    ),
    "precision": _share(
        formula=f"{_FORMULAS}.classes:precision",
        needs="labels",
        meaning="Of the rows that the model puts in a class, the share that really belong to it.",
    ),
    "recall": _share(
        formula=f"{_FORMULAS}.classes:recall",
        needs="labels",
        meaning="Of the rows that really belong to a class, the share that the model finds.",
    ),
    "f1": _share(
        formula=f"{_FORMULAS}.classes:f1",
        needs="labels",
        meaning="A score from 0 to 1 that is high only with few false alarms and few missed cases.",
    ),
    "roc_auc": _share(
        formula=f"{_FORMULAS}.ranks:roc_auc",
        needs="scores",
        meaning="How often a row of a class is ranked above a row outside it: 0.5 is a coin toss.",
    ),
    "average_precision": _share(
        formula=f"{_FORMULAS}.ranks:average_precision",
        needs="scores",
        meaning="Going down the model's ranking, the average share of real cases among those met.",
    ),
    "log_loss": Metric(
        formula=f"{_FORMULAS}.classes:log_loss",
        loss=f"{_LOSSES}:log_loss",
        needs="probabilities",
        direction="lower",
        bounds=_FROM_0,
        meaning="How far off the probabilities are, with confident mistakes costing the most.",
    ),
    "brier": Metric(
        formula=f"{_FORMULAS}.classes:brier",
        loss=f"{_LOSSES}:brier",
        needs="probabilities",
        direction="lower",
        bounds=(0.0, 2.0),
        meaning="The average squared difference between the probabilities and what happened.",
    ),
}


def default_metrics(task: Task, *, log_target: bool = False) -> list[str]:
    if task == "classification":
        return ["accuracy", "balanced_accuracy", "f1", "roc_auc", "log_loss"]
    return ["rmsle", "r2_log", "mae"] if log_target else ["rmse", "mae", "r2"]


def skill_metric(names: Sequence[str]) -> str:
    """The first of a run's metrics that can tell a model from a guess.

    Errors cancel in a metric that is best at 0, so a constant can be perfect by it.
    """
    skilled = [name for name in names if not METRICS[name].best_at_zero]
    return (skilled or default_metrics(METRICS[names[0]].task))[0]
