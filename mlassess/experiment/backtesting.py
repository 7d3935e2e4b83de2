"""A forecast's results, as the fields of its record and the files of its run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.config.schema import Config
from mlassess.datasets import Dataset
from mlassess.errors import listing, quote
from mlassess.experiment.fingerprints import split_fingerprints
from mlassess.experiment.recording import new_assessment
from mlassess.experiment.results import Results
from mlassess.experiment.tasks import FitTask
from mlassess.findings.model import model_findings
from mlassess.forecasting.baseline import SimpleRule, choose_rule
from mlassess.forecasting.intervals import StepIntervals, coverage
from mlassess.forecasting.lags import SCALE, Lags
from mlassess.forecasting.saving import FORECAST, HISTORY, SavedForecast
from mlassess.forecasting.series import SeriesSpec, SeriesTable
from mlassess.history.events import Floats
from mlassess.metrics import METRICS
from mlassess.record import Assessment, BacktestScores, Data, SeriesScore
from mlassess.splits.dividing import written_time
from mlassess.store import files
from mlassess.store.documents import document_bytes
from mlassess.store.writing import table_bytes
from mlassess.workflow.saving import predictor_files

USUAL_LEVEL = 0.9
_WORST = 10
_ADVICE = {
    "no-better-than-baseline": "Add history or columns that are known ahead, or use that rule.",
    "biased-totals": "If totals matter, put rmse first in metrics: others aim at the median.",
    "unreliable-interval": "Take the interval as a least width. More origins would help.",
}


def assess_backtest(results: Results) -> Assessment:
    config, resamples, backtest = results.config, results.resamples, results.resamples.backtest
    assert backtest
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
        _rule(results),
        source,
        split=resamples.plan.description,
        rows={
            "train": int((table.periods < backtest.origins[0]).sum()),
            "fitted": len(table.target),
        },
        warnings=[*series_notes(table, scored), *resamples.plan.warnings, *warnings],
    )
    assessment["fingerprints"] |= split_fingerprints(resamples)
    assessment["seed_noise"] = results.seed_noise()
    if members := results.predictor(results.saved_task).members:
        assessment["members"] = members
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
        data=Data(source=data.source, checksum=data.checksum, target=str(config.dataset.target)),
        rows=rows | {"validation": len(scored), "without_target": data.without_target},
        findings=[one for one in findings if one["code"] not in config.silence],
        warnings=[*data.warnings, *warnings],
    )
    if data.joins:
        assessment["data"]["joins"] = data.joins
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


def forecast_files(results: Results) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content."""
    resamples, backtest = results.resamples, results.resamples.backtest
    assert backtest
    spec, source, scored = backtest.table.spec, backtest.source, results.parts["validation"]
    yield files.predictions_file("validation"), table_bytes(scored.to_frame())
    yield files.DIAGNOSTICS, files.json_bytes({})
    layout, last_fold = resamples.data.layout, FitTask(results.n_folds - 1)
    yield from predictor_files(results.predictor(results.saved_task), layout, files.PREDICTOR)
    if last_fold != results.saved_task:  # `explain` needs unseen rows
        validated = results.predictor(last_fold)
        yield from predictor_files(validated, layout, files.VALIDATED, files.VALIDATED_PREFIX)
    lags = resamples.rows.columns.iloc[resamples.plan.split.validation]
    yield files.ROWS, table_bytes(lags.reset_index(drop=True))
    saved = SavedForecast(
        spec=spec,
        layout=source.layout.keeping(spec.columns),
        level_weights=backtest.level_weights,
        baseline=_rule(results),
        intervals=StepIntervals.fit(scored, _scales(results)),
        utc_offset=utc_offset(spec, source),
    )
    yield FORECAST, document_bytes(SavedForecast, saved)
    yield HISTORY, table_bytes(backtest.table.columns.reset_index(drop=True))


def utc_offset(spec: SeriesSpec, data: Dataset) -> float | None:
    """In seconds, of the latest row's time, if that has one."""
    name = spec.time[0]
    if (instants := data.instants.get(name)) is None:
        return 0.0 if getattr(data.layout.kinds.get(name), "zone", None) else None
    latest = instants.argmax()
    return float(
        (data.columns[name].to_numpy()[latest] - instants[latest]) / np.timedelta64(1, "s")
    )


def _rule(results: Results) -> SimpleRule:
    backtest = results.resamples.backtest
    assert backtest
    return choose_rule(results.config, backtest.table, backtest.origins[0])


def _scales(results: Results) -> Floats:
    resamples = results.resamples
    return np.asarray(resamples.rows.columns[SCALE])[resamples.plan.split.validation]
