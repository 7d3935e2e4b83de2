"""Any column of a run's validation rows: from the run if it is kept there, else from its table."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mlassess.assessment.predictions import Predictions
from mlassess.config.dataset import Reading
from mlassess.datasets.loading import FRAME_SOURCE
from mlassess.errors import UserError, quote, suggest
from mlassess.experiment.resamples import load_data
from mlassess.experiment.saved import saved_config
from mlassess.progress import SILENT
from mlassess.reading.columns import ColumnReader
from mlassess.reading.sheet import Sheet
from mlassess.reading.tables import open_table
from mlassess.record import is_trained
from mlassess.store import files
from mlassess.store.run import SavedRun, has_file, read_table


@dataclass(frozen=True)
class TableSource:
    path: Path | None  # where the run's table is now, if it has moved
    reading: Reading  # for a run made by `evaluate` or `score`, which does not record it


def find_column(
    run: SavedRun, predictions: Predictions, name: str, source: TableSource
) -> tuple[str, pd.Series]:
    """The column's own spelling of `name`, and its value for each of the predictions."""
    columns = _kept_columns(run, predictions)
    if _spelling(name, list(columns)) is None:
        try:
            table = _read_again(run, name, source)
        except UserError as error:
            raise UserError(
                f"--by: run {run.id} keeps no column {quote(name)}. {suggest(name, columns)} Any "
                f"other is read from its table, which --data names if it has moved. {error}"
            ) from None
        columns |= dict(table.loc[predictions.about["row"]].reset_index(drop=True).items())
    known = _spelling(name, list(columns))
    if known is None:
        raise UserError(f"--by: run {run.id} has no column {quote(name)}. {suggest(name, columns)}")
    return known, columns[known]


def _spelling(name: str, names: list[str]) -> str | None:
    alike = (known for known in names if known.casefold() == name.strip().casefold())
    return name if name in names else next(alike, None)


def _kept_columns(run: SavedRun, predictions: Predictions) -> dict[str, pd.Series]:
    saved = read_table(run, files.ROWS) if has_file(run, files.ROWS) else pd.DataFrame()
    complete = len(saved) == len(predictions)  # of images, only a sample is saved
    columns = dict(saved.items()) if complete else {}
    columns[run.record["data"]["target"]] = predictions.to_frame()["truth"]
    if "fold" in predictions.about:
        columns.setdefault("fold", predictions.about["fold"])
    return columns


def _read_again(run: SavedRun, name: str, source: TableSource) -> pd.DataFrame:
    """Indexed as the predictions' `row`. The checksum shows that these are the same rows."""
    recorded = run.record["data"]
    if recorded["source"] == FRAME_SOURCE:
        raise UserError("Its table was a DataFrame, which cannot be read again.")
    path = source.path or Path(recorded["source"])
    if is_trained(run.record) and "evaluates" not in run.record:
        table, checksum = _training_table(run, source.path)
    else:
        table, checksum = _one_column(path, name, source.reading)
    if checksum != recorded["checksum"]:
        raise UserError(f"{path}: the data has changed since the run (its checksum differs).")
    return table


def _training_table(run: SavedRun, path: Path | None) -> tuple[pd.DataFrame, str]:
    """Typed by the config, with its derived columns."""
    data = load_data(saved_config(run, path), SILENT)
    return data.columns.set_axis(data.rows), data.checksum


def _one_column(path: Path, name: str, reading: Reading) -> tuple[pd.DataFrame, str]:
    source = open_table(path, reading, [name])
    column = Sheet.read(source, reading).column(source.names.find(name), name)
    reader = ColumnReader(source, reading)
    try:
        values = reader.infer(column).values
    except UserError:  # slices of a column that has no clear type go by its text
        values = reader.category(column).values
    return pd.DataFrame({name: values}), source.checksum()
