"""`biased-totals`: the predictions do not add up to the true total."""

from dataclasses import replace

import numpy as np

from mlassess.advice import finding
from mlassess.assessment.formulas.values import in_logs
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.record import Finding

_BIASED_FROM = 0.1
_CLEARLY = 0.05  # the least bias that must be left at the interval's end, if logs are no cause


def biased_totals(scored: Predictions, log_target: bool) -> Finding | None:
    """Only for amounts: where values of both signs cancel, a total is no yardstick."""
    if scored.classes or scored.truth.min() < 0:
        return None
    bias = statistic("bias", scored).value
    if bias is None or abs(bias) < _BIASED_FROM:
        return None
    scores, _ = scores_with_intervals(["bias"], scored)
    low, high = scores["bias"]["low"], scores["bias"]["high"]
    if low is None or high is None:
        return None
    # The mean of logs lies below the log of the mean, so there a shortfall needs less proof.
    from_logs = log_target and bias < 0 and _bias_from_logs(scored) < bias / 3
    if max(low, -high) <= (0 if from_logs else _CLEARLY):
        return None

    message = (
        f"The predictions add up to {abs(bias):.0%} {'less' if bias < 0 else 'more'} than the "
        f"true total (a bias of {low:+.0%} to {high:+.0%})."
    )
    if from_logs:
        message += " A model of logs predicts typical values, which lie below the mean."
    advice = None if from_logs else _advice_without_logs(scored)
    return finding("biased-totals", message, advice=advice, bias=bias, low=low, high=high)


def _bias_from_logs(scored: Predictions) -> float:
    """The bias that would be left if the predicted logs were right on average."""
    logs = in_logs(scored)
    offset = np.average(logs.predicted - logs.truth, weights=scored.weights)
    centred = replace(scored, predicted=np.expm1(logs.predicted - offset))
    return statistic("bias", centred).value or 0.0


def _advice_without_logs(scored: Predictions) -> str:
    if "time" in scored.about:
        return (
            "The level may have moved since the training period. If totals matter, train on "
            "recent rows (dataset.train_where, refit: true), or on a target that does not trend."
        )
    return (
        "If totals matter, fit the target as it is with a squared error or poisson loss, on rows "
        "like these: an absolute error aims at the median."
    )
