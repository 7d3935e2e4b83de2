"""Weights for forecasts that are all on their series' scale."""

import numpy as np

from mlassess.assessment.losses import absolute_error, squared_error
from mlassess.history.events import Floats
from mlassess.metrics import METRICS

# A few origins are all the evidence, however many rows they have.
_PULL = 0.25
WIDEST = 20.0  # scales: the first sale after a long run of zeros must not drown all other rows


def row_weights(metric: str, scales: Floats) -> Floats:
    """Where the metric is in the target's own units, a large series counts for more."""
    is_relative = metric == "mase" or METRICS[metric].takes_logs or METRICS[metric].divides_by_truth
    return np.ones(len(scales)) if is_relative else scales / scales.max(initial=1e-300)


def blend_weights(
    forecasts: Floats, truth: Floats, scales: Floats, metric: str, prior: Floats | None = None
) -> Floats:
    """(members,), from 0 up and with a sum of 1, for `forecasts` (rows, members)."""
    from scipy.optimize import minimize

    count = forecasts.shape[1]
    start, pull = (np.full(count, 1 / count), 0.0) if prior is None else (prior, _PULL)
    loss = absolute_error if METRICS[metric].takes_absolute_errors else squared_error
    errors = (forecasts - truth[:, None]).clip(-WIDEST, WIDEST)
    weights = row_weights(metric, scales)

    def objective(shares: Floats) -> float:
        total = weights @ loss(np.zeros(len(truth)), errors @ shares[:, None])
        return float(np.log(total + 1e-12) + pull * np.sum((shares - start) ** 2))

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    found = minimize(objective, start, method="SLSQP", bounds=[(0, 1)] * count, constraints=whole).x
    found = min(found.clip(0).round(3), *np.eye(count), key=objective) if len(truth) else start
    return np.asarray(found / found.sum())
