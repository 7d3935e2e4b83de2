"""`forecast`: the next steps of every series."""

from dataclasses import dataclass, field
from datetime import timedelta, timezone
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from mlassess.assessment.conformal import check_level
from mlassess.config.dataset import Reading
from mlassess.datasets.loading import FRAME_SOURCE
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError, listing, quote
from mlassess.experiment.backtesting import utc_offset
from mlassess.experiment.resamples import load_labelled
from mlassess.experiment.saved import require_model, saved_config
from mlassess.forecasting.lags import SCALE, Lags, Targets, whole_horizons
from mlassess.forecasting.saving import SavedForecast, load_forecast
from mlassess.forecasting.series import (
    SeriesTable,
    as_series,
    checked_columns,
    joined,
    series_codes,
)
from mlassess.history.events import Events
from mlassess.progress import SILENT
from mlassess.splits.dividing import written_time
from mlassess.splits.times import row_times
from mlassess.store import files
from mlassess.store.outputs import OutputGuard
from mlassess.store.run import SavedRun
from mlassess.store.table_file import TableFile
from mlassess.workflow.saving import load_predictor


class Forecasted(TypedDict):
    run: str
    output: str
    rows: int
    columns: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class ForecastRequest:
    history: Path | pd.DataFrame | None = None  # added to the run's, over which it prevails
    future: Path | pd.DataFrame | None = None  # the columns that are known ahead
    interval: float | None = None
    reading: Reading = field(default_factory=Reading)


def forecast(
    run: SavedRun, request: ForecastRequest, output: Path, runs_dir: Path, jobs: int, force: bool
) -> Forecasted:
    inputs = [one for one in (request.history, request.future) if isinstance(one, Path)]
    guard = OutputGuard(force, [*inputs, *request.reading.tables.values(), *run.tables], runs_dir)
    file = TableFile(output, guard)
    table, warnings = forecast_frame(run, request, jobs)
    with file.writing() as add:
        add(table if file.is_typed else table.apply(_written))
    columns, rows = list(table), len(table)
    return Forecasted(run=run.id, output=str(output), rows=rows, columns=columns, warnings=warnings)


def forecast_frame(
    run: SavedRun, request: ForecastRequest, jobs: int
) -> tuple[pd.DataFrame, list[str]]:
    """Each series' horizon from its own last period, and any warnings."""
    level = request.interval
    check_level(level)
    saved, history = load_forecast(require_model(run))
    spec, offset, warnings = saved.spec, saved.utc_offset, []
    if request.history is not None:
        config = saved_config(run)
        data = load_labelled(config, request.history, request.reading, saved.layout, SILENT)
        history = joined(history, checked_columns(spec, data))
        offset, warnings = utc_offset(spec, data), data.warnings
    table = as_series(spec, history)
    ends = table.periods[table.lasts]
    targets = whole_horizons(np.arange(len(ends)), ends + 1, spec.horizon)
    keys = table.columns[spec.series].iloc[table.lasts[targets.series]].reset_index(drop=True)

    known = _known_ahead(run, saved, request, table, targets)
    lags = Lags(table, targets).frame(known, saved.level_weights)
    predicted = load_predictor(run, files.PREDICTOR)[0].outputs(lags, jobs)[:, 0]
    columns = dict(keys.items()) | _time_columns(table, targets, offset) | {spec.target: predicted}
    if level:
        bounds = saved.intervals.bounds(level, predicted, lags[SCALE].to_numpy(), targets.steps)
        columns[f"{spec.target}_low"], columns[f"{spec.target}_high"] = bounds
    if len(early := table.names[ends < ends.max()]):
        warnings.append(
            f"{len(early):,} of the series ended before the others. Each is forecast from its own "
            f"last period: {listing(early)}."
        )
    if level and saved.intervals.count < 2 / (1 - level):
        warnings.append(
            f"The backtest's {saved.intervals.count} errors are too few for this level."
        )
    warnings += [
        f"The future's {quote(name)} is missing in {count:,} rows, as it never was in the history."
        for name, count in known.isna().sum().items()
        if count and history[name].notna().all()
    ]
    if request.future is not None and not spec.known:
        warnings.append(
            "--future was not used, as this run knows only the calendar ahead. To use planned "
            "columns, list them in forecast.known and train again."
        )
    if not run.passed:
        warnings.append(f"Run {run.id} failed its gates.")
    return pd.DataFrame(columns).apply(_whole, args=(spec.series + spec.time,)), warnings


def _known_ahead(
    run: SavedRun,
    saved: SavedForecast,
    request: ForecastRequest,
    table: SeriesTable,
    targets: Targets,
) -> pd.DataFrame:
    """From `future`, or else from the rows without a target in the history or the run's table."""
    spec = saved.spec
    if not spec.known:
        return pd.DataFrame()
    layout = saved.layout.keeping([*spec.series, *spec.time, *spec.known])
    ask = (
        f"Give --future FILE with the columns {', '.join(layout.required)}, "
        f"for the next {spec.horizon} steps."
    )
    source = next((one for one in (request.future, request.history) if one is not None), None)
    if source is None and run.record["rows"].get("without_target") and run.source != FRAME_SOURCE:
        source = Path(run.record["data"]["source"])
    if source is None:
        raise UserError(f"run {run.id} needs the future's {', '.join(spec.known)}. {ask}")
    batches = read_new_rows(source, layout, request.reading)
    future = joined(*(batch.columns for batch in batches))
    times = row_times(future, spec.time)
    future = future[~pd.isna(times)]
    periods, is_open = spec.calendar.periods(times[~pd.isna(times)])
    own = table.columns[spec.series].iloc[table.lasts]
    series = series_codes(joined(own, future[spec.series]), spec.series)[len(own) :]
    events = Events(np.where(is_open, series, len(own)), periods)
    rows = events.last(events.windows(targets.series, targets.periods + 1, targets.periods))
    if (absent := rows < 0).any():
        first = targets.take([absent.argmax()])
        name, time = table.names[first.series[0]], spec.calendar.times(first.periods)[0]
        raise UserError(
            f"the future's {', '.join(spec.known)} is missing for {absent.sum():,} of the "
            f"{len(rows):,} rows to forecast, first for {quote(name)} at {written_time(time)}. "
            + ask
        )
    known = future[spec.known].iloc[rows]
    if empty := [name for name in known if known[name].isna().all()]:
        raise UserError(f"the future's {', '.join(empty)} has no values. {ask}")
    return known


def _time_columns(table: SeriesTable, targets: Targets, offset: float | None) -> dict[str, Any]:
    """As the table has them: one column, or parts."""
    names, calendar = table.spec.time, table.spec.calendar
    times = calendar.times(targets.periods)
    if times.dtype.kind != "M":
        return {names[0]: times}
    dates = pd.DatetimeIndex(times)
    if len(names) == 1 and calendar.unit == "second":  # each series keeps its own weekday or hour
        shifts = table.columns[names[0]].to_numpy() - calendar.times(table.periods)
        dates += shifts[table.lasts[targets.series]]
    if len(names) == 1:
        zone = None if offset is None else timezone(timedelta(seconds=offset))
        return {names[0]: dates.tz_localize(zone)}
    is_dated = table.columns[names[0]].dtype.kind == "M"
    if clock := names[1 if is_dated else 3 :]:
        first_hour = int((table.columns[clock[0]] == 24).any())  # hours may run from 1 to 24
        dates -= timedelta(hours=first_hour)
        day = [dates.normalize()] if is_dated else [dates.year, dates.month, dates.day]
        parts = [*day, dates.hour + first_hour, dates.minute, dates.second]
        return dict(zip(names, parts, strict=False))
    if len(names) == 2 and calendar.unit == "second":
        return dict(zip(names, dates.isocalendar().to_numpy(np.int64).T, strict=False))
    columns = dict(zip(names, [dates.year, dates.month, dates.day], strict=False))
    if not np.array_equal(row_times(pd.DataFrame(columns), names), times):
        columns[names[1]] = dates.quarter
    return columns


def _whole(column: pd.Series, keys: list[str]) -> pd.Series:
    """A store or a year that was read as a number is written without a fraction."""
    is_whole = column.name in keys and column.dtype.kind == "f" and not (column % 1).any()
    return column.astype("Int64") if is_whole else column


def _written(column: pd.Series) -> pd.Series:
    return column.astype(str) if column.dtype.kind == "M" else column
