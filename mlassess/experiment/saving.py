"""A run's files."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from mlassess.assessment.predictions import worst_rows
from mlassess.experiment.backtesting import saved_forecast
from mlassess.experiment.diagnostics import diagnose
from mlassess.experiment.held_out import whole_predictor
from mlassess.experiment.memory import TrainingSummary, remember
from mlassess.experiment.results import Results
from mlassess.forecasting.backtest import Backtest
from mlassess.forecasting.saving import FORECAST, HISTORY, SavedForecast
from mlassess.store import files
from mlassess.store.documents import document_bytes
from mlassess.store.writing import table_bytes
from mlassess.workflow.saving import predictor_files

_IMAGES_KEPT, _MISTAKES_KEPT = 2000, 24
_TRAINING_ROWS_KEPT = 10_000

Files = Iterator[tuple[str, bytes]]


def run_files(results: Results, scored_parts: Iterable[str]) -> Files:
    """Each file's name and content, one at a time to spare memory."""
    for part in scored_parts:
        if part in results.parts:
            yield files.predictions_file(part), table_bytes(results.parts[part].to_frame())
    backtest = results.resamples.backtest
    yield from _forecast_files(results, backtest) if backtest else _model_files(results)


def _model_files(results: Results) -> Files:
    data = results.resamples.data
    yield files.DIAGNOSTICS, files.json_bytes(diagnose(results))

    saved = whole_predictor(results)
    layout = data.layout.keeping(saved.columns)
    yield from predictor_files(saved, layout, files.PREDICTOR)
    memory = remember(results.config, results.resamples, results.learnt, layout)
    yield files.TRAINING, document_bytes(TrainingSummary, memory.summary)
    yield files.KNOWN_ROWS, table_bytes(memory.rows)
    used = set(saved.columns)
    if validated := results.validated:
        layout = data.layout.keeping(validated.columns)
        yield from predictor_files(validated, layout, files.VALIDATED, files.VALIDATED_PREFIX)
        used.update(validated.columns)
    # A run is shared and committed, and a column that no model reads may hold anything.
    columns = [name for name in data.columns if name in used]
    yield files.ROWS, table_bytes(_scored_rows(results, columns))


def _forecast_files(results: Results, backtest: Backtest) -> Files:
    resamples, layout = results.resamples, results.resamples.data.layout
    yield files.DIAGNOSTICS, files.json_bytes({})
    yield from predictor_files(results.predictor, layout, files.PREDICTOR)
    if validated := results.validated:
        yield from predictor_files(validated, layout, files.VALIDATED, files.VALIDATED_PREFIX)
    lags = resamples.rows.columns.iloc[resamples.plan.split.validation]
    yield files.ROWS, table_bytes(lags.reset_index(drop=True))
    yield FORECAST, document_bytes(SavedForecast, saved_forecast(results, backtest))
    yield HISTORY, table_bytes(backtest.table.columns.reset_index(drop=True))


def _scored_rows(results: Results, columns: list[str]) -> pd.DataFrame:
    """These columns of the validation rows, indexed by line in their predictions.

    Without validation rows, a sample of the training rows. Of images, a sample and the most
    confident mistakes.
    """
    split, data = results.resamples.plan.split, results.resamples.data
    part, rows = ("validation", split.validation) if split.folds else ("train", split.kept.train)
    lines = np.arange(len(rows))
    if part == "train" and not data.image:
        lines = np.sort(np.random.default_rng(0).permutation(lines)[:_TRAINING_ROWS_KEPT])
    if data.image:
        sample = np.random.default_rng(0).permutation(lines)[:_IMAGES_KEPT]
        lines = np.union1d(sample, worst_rows(results.parts[part])[:_MISTAKES_KEPT])
        if part == "train" and (oob := results.parts.get("oob")):  # the page shows these instead
            worst = oob.about["row"].to_numpy()[worst_rows(oob)[:_MISTAKES_KEPT]]
            lines = np.union1d(lines, np.flatnonzero(np.isin(data.rows[rows], worst)))
    return data.columns[columns].iloc[rows[lines]].set_axis(pd.Index(lines))
