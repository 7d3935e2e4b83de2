"""The simple rules that a forecast has to beat."""

from dataclasses import replace

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.forecasting.backtest import describe_rows, observed, sample_targets
from mlassess.forecasting.lags import Lags
from mlassess.forecasting.series import SeriesTable
from mlassess.metrics import METRICS

_ROWS = 20_000


def choose_rule(table: SeriesTable, origin: int, metric: str) -> str:
    """The best by `metric` over the later half of the rows before `origin`."""
    targets, cells = observed(table, sample_targets(table, origin, _ROWS))
    is_earlier = targets.periods < origin
    if not is_earlier.any():
        return "last_value"
    chosen = is_earlier & (targets.periods >= np.median(targets.periods[is_earlier]))
    lags, truth = Lags(table, targets.take(chosen)), table.target[cells[chosen]]
    perfect = Predictions(describe_rows(lags), truth, truth, [])

    def badness(rule: str) -> float:
        value = statistic(metric, replace(perfect, predicted=lags.rules[rule])).value
        return np.inf if value is None else METRICS[metric].badness(value)

    return min(lags.rules, key=badness)


def describe_rule(rule: str) -> str:
    words = {
        "last_value": "the last value",
        "recent_mean": "the mean of the latest periods",
        "seasonal_median": "the median of the last 4 seasons",
    }
    return words.get(rule, f"the last season, of {rule.rpartition('_')[2]} steps")
