"""A blend's weights, from its members' predictions on inner folds."""

from collections.abc import Callable

import numpy as np

from mlassess.array_types import Floats, Indices
from mlassess.assessment.losses import loss_of
from mlassess.metrics import METRICS
from mlassess.models.base import Outputs, balanced_weights
from mlassess.rows import Rows
from mlassess.workflow.predictor import weighted_mean
from mlassess.workflow.spec import Workflow

# The pull towards equal weights, against the loss as a share of the best member's. Rows drawn at
# random outweigh it as they grow. By time they do not: a few periods are all the evidence.
_PULL_IN_ROWS, _PULL_BY_TIME = 10.0, 0.25
_HALF_LIFE = 0.15  # by time, the latest folds are the most like what is to come
_LEAST_WEIGHT = 0.03  # a member below it is not worth fitting


def choose_weights(
    outputs: Outputs, rows: Rows, scored: Indices, workflow: Workflow, geometric: bool = False
) -> Floats:
    """(members,), from 0 up and with a sum of 1, for `outputs` (members, scored, outputs)."""
    n_members, n_rows, _ = outputs.shape
    equal = np.full(n_members, 1 / n_members)
    if not n_rows or n_members == 1:
        return equal
    loss = _loss_of_weights(outputs, rows, scored, workflow, geometric)
    alone = np.array([loss(weights) for weights in np.eye(n_members)])
    best = np.eye(n_members)[np.argmin(alone)]
    if alone.min() <= 0:
        return np.asarray(best)
    pull = max(_PULL_IN_ROWS / n_rows, _PULL_BY_TIME * (rows.times is not None))

    def objective(weights: Floats) -> float:
        return float(
            np.log(loss(weights) / alone.min() + 1e-12) + pull * np.sum((weights - equal) ** 2)
        )

    return np.asarray(min(_tidied(best_shares(objective, equal)), best, key=objective))


def best_shares(objective: Callable[[Floats], float], start: Floats) -> Floats:
    """The shares, from 0 up and with a sum of 1, at which `objective` is least."""
    from scipy.optimize import minimize

    bounds = [(0, 1)] * len(start)
    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    found = minimize(objective, start, method="SLSQP", bounds=bounds, constraints=whole)
    return np.asarray(found.x)


def _tidied(weights: Floats) -> Floats:
    """Without the slight ones, and in thousandths. Rounding the running sum keeps the total 1."""
    kept = np.where(weights >= min(_LEAST_WEIGHT, weights.max()), weights, 0)
    running = np.round(1000 * np.cumsum(kept) / kept.sum())
    return np.asarray(np.diff(running, prepend=0) / 1000)


def _loss_of_weights(
    outputs: Outputs, rows: Rows, scored: Indices, workflow: Workflow, geometric: bool
) -> Callable[[Floats], float]:
    """The primary metric's mean loss on the scored rows, for the blend with some weights."""
    truth, in_logs = rows.target[scored], workflow.log_target
    loss = loss_of(workflow.metric, rows.quantile or 0.5)
    row_weights = rows.recency(_HALF_LIFE) * (1.0 if rows.weights is None else rows.weights)
    row_weights = row_weights[scored]
    if METRICS[workflow.metric].balances_classes:
        row_weights = balanced_weights(truth, row_weights)
    row_weights /= row_weights.sum()
    if rows.classes:  # no member can have learnt a class that only the held-out rows have
        row_weights *= outputs[:, np.arange(len(truth)), truth].any(axis=0)

    def mean_loss(weights: Floats) -> float:
        blend = weighted_mean(outputs, weights.tolist(), in_logs, geometric)
        return float(row_weights @ loss(truth, blend))

    return mean_loss
