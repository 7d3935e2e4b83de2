"""For an ordinary run on a table of series: what a simple rule scores on its validation rows."""

from dataclasses import replace

import numpy as np

from mlassess.assessment.statistics import statistic
from mlassess.config.schema import ForecastConfig
from mlassess.errors import UserError
from mlassess.experiment.results import Results
from mlassess.findings.model import no_better_than_baseline
from mlassess.forecasting.baseline import choose_rule
from mlassess.forecasting.keys import find_keys
from mlassess.forecasting.lags import Lags, Targets
from mlassess.forecasting.series import SeriesTable, as_series, checked_columns, find_spec
from mlassess.metrics import METRICS, skill_metric
from mlassess.record import Assessment
from mlassess.splits.units import find_columns

_ROWS_SEARCHED = 10_000
_LEAST_DENSITY, _FEWEST_PERIODS = 0.7, 12
_CODE = "no-better-than-baseline"


def add_series_baseline(results: Results, assessment: Assessment) -> None:
    """Each validation row is forecast from its series' earlier rows of the training period."""
    config, resamples = results.config, results.resamples
    if not (table := _as_series(results)):
        return
    places, scored = table.columns.index, results.parts["validation"]
    metric, rule, guesses = skill_metric(config.metrics), None, []
    for fold in resamples.folds:
        held_out = places.get_indexer(fold.validation)
        learnt = table.periods <= table.periods[places.isin(fold.train)].max()
        learnt &= ~places.isin(np.append(fold.validation, resamples.plan.split.test))
        past = SeriesTable(
            table.spec, table.columns[learnt], table.series[learnt], table.periods[learnt]
        )
        series, periods = table.series[held_out], table.periods[held_out]
        origins = np.minimum(periods, past.periods.max() + 1)
        targets = Targets(series, origins, periods - origins + 1)
        if rule is None:
            spec = replace(past.spec, horizon=int(targets.steps.max()))
            renumbered = as_series(spec, past.columns)
            rule = choose_rule(config, renumbered, int(past.periods.max()) + 1)
        guesses.append(np.where(held_out < 0, np.nan, rule.forecast(Lags(past, targets))))
    predicted = np.concatenate(guesses)
    constant = results.baseline(metric)
    baseline = replace(
        scored, predicted=np.where(np.isnan(predicted), constant.predicted, predicted)
    )
    ours, theirs = (statistic(metric, one).value for one in (baseline, constant))
    badness = METRICS[metric].badness
    if rule is None or ours is None or theirs is None or badness(ours) >= badness(theirs):
        return  # a series' past says nothing of its future
    assessment["series_baseline"] = {
        "series": table.spec.series,
        "rule": rule.describe(),
        "value": statistic(config.metrics[0], baseline).value,
    }
    raised = {*config.silence, *(one["code"] for one in assessment["findings"])}
    lost = no_better_than_baseline(metric, "validation", scored, baseline, rule.describe())
    if lost and _CODE not in raised:
        lost["advice"] = "Forecast from the series' own history: run init with --horizon."
        assessment["findings"].append(lost)


def _as_series(results: Results) -> SeriesTable | None:
    """If the table has one row for each series and period, for most periods."""
    data, split = results.resamples.data, results.config.split
    if data.classes or data.image or data.layout.exposure or not results.n_folds:
        return None
    if not split.time_columns and data.columns.select_dtypes("datetime").empty:
        return None
    keys = find_keys(data, find_columns(data, split.time_columns, "split.column"), _ROWS_SEARCHED)
    if not keys or keys.repeated > 0.001 or keys.density < _LEAST_DENSITY:
        return None
    split = split.model_copy(update={"type": "time", "column": keys.time})
    try:
        spec = find_spec(ForecastConfig(horizon=1, series=keys.series), split, data)
        table = as_series(spec, checked_columns(spec, data))
    except UserError:
        return None
    is_long = len(table.periods) >= _FEWEST_PERIODS * len(table.lasts)
    return table if is_long and table.density >= _LEAST_DENSITY else None
