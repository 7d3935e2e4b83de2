"""What a run keeps so that it can forecast: its series, and how to read more of them."""

from dataclasses import dataclass
from typing import Annotated

import pandas as pd
from pydantic import Field

from mlassess.datasets.layout import Layout
from mlassess.errors import UserError
from mlassess.forecasting.baseline import SimpleRule
from mlassess.forecasting.intervals import StepIntervals
from mlassess.forecasting.lags import LOCAL
from mlassess.forecasting.series import SeriesSpec
from mlassess.store.run import SavedRun, damaged, read_document, read_table

FORECAST, HISTORY = "forecast.json", "history.parquet"


@dataclass(frozen=True)
class SavedForecast:
    spec: SeriesSpec
    layout: Layout  # of the table itself; the predictor's is that of the lags
    level_weights: Annotated[list[float], Field(min_length=len(LOCAL), max_length=len(LOCAL))]
    baseline: SimpleRule
    intervals: StepIntervals
    utc_offset: float | None  # in seconds, of the latest row, if its time had one


def load_forecast(run: SavedRun) -> tuple[SavedForecast, pd.DataFrame]:
    """With the spec's columns and the target, for every row of the training table."""
    if "backtest" not in run.record:
        raise UserError(
            f"run {run.id} is no forecast. Use `predict`, or write a config with init --horizon."
        )
    saved, history = read_document(run, FORECAST, SavedForecast), read_table(run, HISTORY)
    if set(history) != {*saved.spec.columns, saved.spec.target} or history.empty:
        raise damaged(run, HISTORY, f"it does not fit {FORECAST}")
    return saved, history
