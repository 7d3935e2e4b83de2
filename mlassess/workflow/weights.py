"""A blend's weights, from its members' predictions on inner folds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlassess.features.numbers import Values
from mlassess.features.target import from_logs
from mlassess.metrics import METRICS
from mlassess.models.base import Outputs
from mlassess.rows import Rows
from mlassess.splits.dividing import Indices
from mlassess.workflow.spec import Workflow

# The pull towards equal weights, against the loss as a share of the best member's. Rows drawn at
# random outweigh it as they grow. By time they do not: a few periods are all the evidence.
_PULL_IN_ROWS, _PULL_BY_TIME = 20.0, 0.25
_HALF_LIFE = 0.15  # by time, the latest folds are the most like what is to come
_LEAST_WEIGHT = 0.03  # a member below it is not worth fitting


def choose_weights(outputs: Outputs, rows: Rows, scored: Indices, workflow: Workflow) -> Values:
    """(members,), from 0 up and with a sum of 1, for `outputs` (members, scored, outputs)."""
    from scipy.optimize import minimize

    n_members, n_rows, _ = outputs.shape
    equal = np.full(n_members, 1 / n_members)
    if not n_rows or n_members == 1:
        return equal
    row_weights = rows.recency(_HALF_LIFE) * (1.0 if rows.weights is None else rows.weights)
    loss = _loss_of_weights(outputs, rows.target[scored], row_weights[scored], workflow)
    alone = np.array([loss(weights) for weights in np.eye(n_members)])
    best = np.eye(n_members)[np.argmin(alone)]
    if alone.min() <= 0:
        return np.asarray(best)
    pull = max(_PULL_IN_ROWS / n_rows, _PULL_BY_TIME * (rows.times is not None))

    def objective(weights: Values) -> float:
        return float(
            np.log(loss(weights) / alone.min() + 1e-12) + pull * np.sum((weights - equal) ** 2)
        )

    found = minimize(
        objective,
        equal,
        method="SLSQP",
        bounds=[(0, 1)] * n_members,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    ).x
    return np.asarray(min(_tidied(found), best, key=objective))


def _tidied(weights: Values) -> Values:
    """Without the slight ones, and in thousandths. Rounding the running sum keeps the total 1."""
    kept = np.where(weights >= min(_LEAST_WEIGHT, weights.max()), weights, 0)
    running = np.round(1000 * np.cumsum(kept) / kept.sum())
    return np.asarray(np.diff(running, prepend=0) / 1000)


def _loss_of_weights(
    outputs: Outputs, truth: NDArray[Any], row_weights: Values, workflow: Workflow
) -> Callable[[Values], float]:
    """The primary metric's loss; for one of ranks or labels, which moves in jumps, log loss."""
    metric = workflow.metric

    def mean(losses: Values) -> float:
        return float(np.average(losses, weights=row_weights))

    if metric == "brier":
        errors = outputs - (truth[:, None] == np.arange(outputs.shape[2]))
        return lambda weights: mean(np.square(np.tensordot(weights, errors, 1)).sum(axis=1))
    if outputs.shape[2] > 1:
        chances = outputs[:, np.arange(len(truth)), truth]
        # No member can have learnt a class that only the held-out rows have.
        counted = chances.any(axis=0) * np.ones(len(truth))
        if METRICS[metric].balances_classes:
            counted /= np.maximum(np.bincount(truth, row_weights), 1e-300)[truth]
        return lambda weights: mean(-counted * np.log(weights @ chances + 1e-15))

    values = np.log1p(outputs[:, :, 0]) if workflow.log_target else outputs[:, :, 0]

    def loss(weights: Values) -> float:
        blend = from_logs(weights @ values) if workflow.log_target else weights @ values
        if METRICS[metric].takes_logs:
            return mean((np.log1p(np.maximum(blend, 0)) - np.log1p(truth)) ** 2)
        if METRICS[metric].divides_by_truth:
            return mean(np.abs(blend - truth) / np.where(truth, np.abs(truth), np.inf))
        return mean(np.abs(blend - truth) ** (1 if METRICS[metric].takes_absolute_errors else 2))

    return loss
