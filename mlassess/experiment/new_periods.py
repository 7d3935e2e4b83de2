"""A forecast run and a table of later rows, which is scored as a backtest without refitting."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mlassess.array_types import Indices, Integers
from mlassess.assessment.predictions import Predictions
from mlassess.config.dataset import Reading
from mlassess.config.schema import Config
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError
from mlassess.experiment.backtesting import assess_forecasts
from mlassess.experiment.recording import USUAL_LEVEL
from mlassess.experiment.resamples import load_labelled
from mlassess.experiment.saved import saved_config
from mlassess.forecasting.backtest import describe_origins, describe_rows, observed
from mlassess.forecasting.intervals import coverage
from mlassess.forecasting.lags import SCALE, Lags, Targets
from mlassess.forecasting.saving import SavedForecast, load_forecast
from mlassess.forecasting.series import SeriesTable, as_series, checked_columns, joined
from mlassess.progress import SILENT
from mlassess.record import Assessment
from mlassess.store import files
from mlassess.store.run import SavedRun
from mlassess.workflow.saving import load_predictor


@dataclass(frozen=True, eq=False)
class NewPeriods:
    run: SavedRun
    config: Config
    saved: SavedForecast
    data: Dataset
    table: SeriesTable  # the run's history with the new rows
    places: Integers  # (table's rows,): the index in `data` of a row that is new, else -1

    @classmethod
    def read(cls, run: SavedRun, source: Path | pd.DataFrame, reading: Reading) -> "NewPeriods":
        """A row is new if it is later than all that the model saw of its series."""
        saved, history = load_forecast(run)
        config = saved_config(run)
        data = load_labelled(config, source, reading, saved.layout, SILENT)
        table = as_series(saved.spec, joined(history, checked_columns(saved.spec, data)))
        learnt = as_series(saved.spec, history)
        ends = np.full(len(table.lasts), np.iinfo(np.int64).min)
        ends[: len(learnt.lasts)] = learnt.periods[learnt.lasts]
        is_new = table.periods > ends[table.series]
        places = np.where(is_new, table.columns.index - len(history), -1)
        return cls(run, config, saved, data, table, places)

    @property
    def usable(self) -> Integers:
        """The places in the file of the rows that this model may be scored on."""
        return self.data.rows[np.sort(self.places[self.places >= 0])]

    def assess(self, scored: Indices, jobs: int) -> tuple[Assessment, Predictions]:
        """A series' origins lie a horizon apart, from the first of its rows that is `scored`."""
        table, spec, data = self.table, self.saved.spec, self.data
        rows = np.flatnonzero(np.isin(self.places, scored))
        series, periods = table.series[rows], table.periods[rows]
        starts = pd.Series(periods).groupby(series).transform("min").to_numpy()
        ahead = (periods - starts) % spec.horizon
        targets, rows = observed(table, Targets(series, periods - ahead, ahead + 1))
        if not len(rows):
            raise UserError(f"{data.source}: none of its series has a history to forecast from.")
        order = np.argsort(self.places[rows])
        lags, rows = Lags(table, targets.take(order)), rows[order]
        features = lags.frame(table.columns[spec.known].iloc[rows], self.saved.level_weights)
        predicted = load_predictor(self.run, files.PREDICTOR)[0].outputs(features, jobs)[:, 0]
        about = describe_rows(lags, self.config.quantile).assign(row=data.rows[self.places[rows]])
        if data.weights is not None:
            about["weight"] = data.weights[self.places[rows]]
        predictions = Predictions(about, table.target[rows], predicted, [])
        origins = describe_origins(table, np.unique(targets.origins))
        unscored = len(scored) - len(rows)
        unscored_note = f"{unscored:,} rows start a new series, and are not scored."
        assessment = assess_forecasts(
            self.config,
            predictions,
            lags,
            self.saved.baseline,
            data,
            split=f"new rows of {Path(data.source).name}, as a {origins}",
            rows={
                "fitted": self.run.record["rows"]["fitted"],
                "learnt": len(data.rows) - len(scored),
            },
            warnings=[unscored_note] if unscored else [],
        )
        scales = features[SCALE].to_numpy()
        if held := coverage(predictions, scales, USUAL_LEVEL, self.saved.intervals):
            assessment["prediction_intervals"] = held
        return assessment, predictions
