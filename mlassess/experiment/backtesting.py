"""A forecast's results, as the fields of its record and all that later forecasts need."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.array_types import Floats
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.config.schema import Config
from mlassess.datasets.dataset import Dataset
from mlassess.errors import listing, quote
from mlassess.experiment.recording import USUAL_LEVEL, data_record, new_assessment
from mlassess.experiment.results import Results
from mlassess.findings.model import model_findings
from mlassess.forecasting.backtest import Backtest
from mlassess.forecasting.baseline import SimpleRule, choose_rule
from mlassess.forecasting.intervals import StepIntervals, coverage
from mlassess.forecasting.lags import SCALE, Lags
from mlassess.forecasting.saving import SavedForecast
from mlassess.forecasting.series import SeriesSpec, SeriesTable
from mlassess.metrics import METRICS
from mlassess.record import Assessment, BacktestScores, SeriesScore
from mlassess.splits.dividing import written_time

_WORST = 10
_ADVICE = {
    "no-better-than-baseline": "Add history or columns that are known ahead, or use that rule.",
    "biased-totals": "If totals matter, put rmse first in metrics: others aim at the median.",
    "unreliable-interval": "Take the interval as a least width. More origins would help.",
}


def assess_backtest(results: Results, backtest: Backtest) -> Assessment:
    config, resamples = results.config, results.resamples
    table, source, rows = backtest.table, backtest.source, resamples.plan.split.validation
    scored = results.parts["validation"]
    # That a lag is empty in a short history is nothing to mend.
    lags = tuple(quote(name) for name in resamples.data.features if name not in source.features)
    warnings = [one for fit in results.fits.values() for one in fit.warnings]
    warnings = [one for one in warnings if not one.startswith(lags)]
    assessment = assess_forecasts(
        config,
        scored,
        Lags(table, backtest.targets.take(rows)),
        choose_rule(config, table, backtest.origins[0]),
        source,
        split=resamples.plan.description,
        rows={
            "train": int((table.periods < backtest.origins[0]).sum()),
            "fitted": len(table.target),
        },
        warnings=[*series_notes(table, scored), *resamples.plan.warnings, *warnings],
    )
    if held := coverage(scored, _scales(results), USUAL_LEVEL):
        assessment["prediction_intervals"] = held
    return assessment


def assess_forecasts(
    config: Config,
    scored: Predictions,
    lags: Lags,
    rule: SimpleRule,
    data: Dataset,
    *,
    split: str,
    rows: dict[str, int],
    warnings: Sequence[str],
) -> Assessment:
    """`lags` are those of the scored rows, and `data` is the table as it was read."""
    baseline, parts = replace(scored, predicted=rule.forecast(lags)), {"validation": scored}
    findings = model_findings(
        config.metrics, parts, lambda _: baseline, baseline_name=rule.describe()
    )
    for found in findings:
        found["advice"] = _ADVICE.get(found["code"], found["advice"])
    assessment = new_assessment(
        config.metrics,
        parts,
        lambda _: baseline,
        model=config.model.describe(),
        split=split,
        data=data_record(config, data),
        rows=rows | {"validation": len(scored), "without_target": data.without_target},
        findings=[one for one in findings if one["code"] not in config.silence],
        warnings=[*data.warnings, *warnings],
    )
    assessment["backtest"] = _scores(
        config.metrics[0], lags.table.spec, scored, baseline, rule.describe()
    )
    return assessment


def _scores(
    metric: str, spec: SeriesSpec, scored: Predictions, baseline: Predictions, rule: str
) -> BacktestScores:
    def by(column: str, predictions: Predictions) -> dict[object, float | None]:
        one, (codes, levels) = statistic(metric, predictions), pd.factorize(scored.about[column])
        sums = pd.DataFrame(one.terms).groupby(codes).sum().to_numpy()
        found = zip(levels, one.evaluate(sums).tolist(), strict=True)
        return {level: value if np.isfinite(value) else None for level, value in found}

    steps = range(1, spec.horizon + 1)
    ours, theirs = by("series", scored), by("series", baseline)
    ranked = sorted(
        (-METRICS[metric].badness(value), str(name), value)
        for name, value in ours.items()
        if value is not None
    )
    return {
        "horizon": spec.horizon,
        "step": spec.calendar.describe(),
        "seasons": spec.seasons,
        "series": len(ours),
        "known": spec.known,
        "past": spec.past,
        "origins": [written_time(one) for one in np.unique(scored.about["origin"])],
        "baseline": rule,
        "by_step": list(map(by("step", scored).get, steps)),
        "baseline_by_step": list(map(by("step", baseline).get, steps)),
        "worst_series": [
            SeriesScore(series=name, value=value, baseline=theirs[name])
            for _, name, value in ranked[:_WORST]
        ],
    }


def series_notes(table: SeriesTable, scored: Predictions) -> Iterator[str]:
    if table.density < 0.99:
        yield (
            f"{1 - table.density:.0%} of the series' periods have no value, and count as unknown. "
            "If nothing happened in them, add their rows with a 0, or forecasts will be too high."
        )
    unscored = table.names[~table.names.isin(scored.about["series"])]
    if len(unscored):
        yield (
            f"{len(unscored):,} series began too late or ended too early to be scored: "
            f"{listing(unscored)}."
        )


def saved_forecast(results: Results, backtest: Backtest) -> SavedForecast:
    spec, source = backtest.table.spec, backtest.source
    return SavedForecast(
        spec=spec,
        layout=source.layout.keeping(spec.columns),
        level_weights=backtest.level_weights,
        baseline=choose_rule(results.config, backtest.table, backtest.origins[0]),
        intervals=StepIntervals.fit(results.parts["validation"], _scales(results)),
        utc_offset=utc_offset(spec, source),
    )


def utc_offset(spec: SeriesSpec, data: Dataset) -> float | None:
    """In seconds, of the latest row's time, if that has one."""
    name = spec.time[0]
    if (instants := data.instants.get(name)) is None:
        return 0.0 if getattr(data.layout.kinds.get(name), "zone", None) else None
    latest = instants.argmax()
    return float(
        (data.columns[name].to_numpy()[latest] - instants[latest]) / np.timedelta64(1, "s")
    )


def _scales(results: Results) -> Floats:
    resamples = results.resamples
    return np.asarray(resamples.rows.columns[SCALE])[resamples.plan.split.validation]
