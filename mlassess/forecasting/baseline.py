"""The simple rules that a forecast has to beat."""

from dataclasses import dataclass

import numpy as np

from mlassess.array_types import Floats
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.config.schema import Config
from mlassess.forecasting.backtest import describe_rows, observed, sample_targets
from mlassess.forecasting.lags import Lags
from mlassess.forecasting.series import SeriesTable
from mlassess.metrics import METRICS, skill_metric

_ROWS = 20_000
_WORDS = {
    "last_value": "the last value",
    "recent_mean": "the mean of the latest periods",
    "seasonal_median": "the median of the last 4 seasons",
}


@dataclass(frozen=True)
class SimpleRule:
    name: str  # one of `Lags.rules`
    margin: float = 0.0  # in scales: what makes a quantile of it

    def forecast(self, lags: Lags) -> Floats:
        return lags.rules[self.name] + self.margin * lags.scale

    def describe(self) -> str:
        words = _WORDS.get(self.name, f"the last season, of {self.name.rpartition('_')[2]} steps")
        return words + ", with a margin" * bool(self.margin)


def choose_rule(config: Config, table: SeriesTable, origin: int) -> SimpleRule:
    """The best over the later half of the rows before `origin`."""
    targets, cells = observed(table, sample_targets(table, origin, _ROWS))
    is_earlier = targets.periods < origin
    if not is_earlier.any():
        return SimpleRule("last_value")
    chosen = is_earlier & (targets.periods >= np.median(targets.periods[is_earlier]))
    lags, truth = Lags(table, targets.take(chosen)), table.target[cells[chosen]]
    about, metric = describe_rows(lags, config.quantile), skill_metric(config.metrics)

    def fitted(name: str) -> SimpleRule:
        errors = (truth - lags.rules[name]) / lags.scale
        margin = float(np.quantile(errors, config.quantile)) if config.quantile else 0
        return SimpleRule(name, margin)

    def badness(rule: SimpleRule) -> float:
        value = statistic(metric, Predictions(about, truth, rule.forecast(lags), [])).value
        return np.inf if value is None else METRICS[metric].badness(value)

    return min(map(fitted, lags.rules), key=badness)
