"""`report`: a saved run at another threshold, or slice by slice. Nothing is retrained or saved."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd

from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.slices import slice_labels
from mlassess.assessment.summary import decision_rates, score_parts
from mlassess.config.dataset import Reading
from mlassess.config.schema import ThresholdRule
from mlassess.datasets.loading import FRAME_SOURCE
from mlassess.errors import UserError, quote, suggest
from mlassess.experiment.resamples import load_data
from mlassess.experiment.saved import load_predictions, saved_config
from mlassess.metrics import METRICS
from mlassess.progress import SILENT
from mlassess.reading.columns import ColumnReader
from mlassess.reading.sheet import Sheet
from mlassess.reading.tables import open_table
from mlassess.record import Slice, is_trained, metric_names, with_scores
from mlassess.store import files
from mlassess.store.run import SavedRun, has_file, read_table

_ABOUT_THE_PRIMARY_METRIC = ("no-better-than-baseline", "time-shift")


def at_threshold(run: SavedRun, threshold: float) -> SavedRun:
    record = copy.deepcopy(run.record)
    parts: list[str] = [part for part in ("train", "oob", "validation") if part in run.metrics]
    saved = {part: load_predictions(run, part) for part in parts}
    some = saved[parts[0]]
    if len(some.classes) != 2 or some.probabilities is None or some.are_scores:
        raise UserError(
            f"--threshold: run {run.id} does not have probabilities for exactly two classes. "
            "Leave the flag out, or train with dataset.positive."
        )
    names = metric_names(record)
    moved = {part: one.at_threshold(threshold) for part, one in saved.items()}
    has_costs = record.pop("costs", None)
    rule = ThresholdRule.model_validate(record["config"]["threshold"]) if has_costs else None
    record = with_scores(record, score_parts(names, moved, rule=rule))
    record["threshold"] = {
        "value": threshold,
        "chosen": "given with --threshold",
        "overridden": True,
    }
    # Trying thresholds on the test rows would be a look that is never counted.
    for by_part in (record["metrics"], record["class_reports"], record.get("intervals", {})):
        by_part.pop("test", None)
    record.pop("seed_noise", None)
    record.pop("weak_spots", None)
    record["gates"] = []
    if METRICS[names[0]].needs == "labels":
        record.pop("importance", None)
        record["findings"] = [
            f for f in record["findings"] if f["code"] not in _ABOUT_THE_PRIMARY_METRIC
        ]
    record["warnings"].append(
        "Gates, weak spots, seed noise and test scores belong to the run's own threshold and are "
        "left out. A threshold picked by looking at these rows makes their scores optimistic."
    )
    return SavedRun(run.path, record)


def by_column(run: SavedRun, column: str, data: Path | None, reading: Reading) -> SavedRun:
    """`data` is where the run's table is now, if it has moved and is needed.

    `reading` is for a run made by `evaluate` or `score`, which does not record it.
    """
    predictions = load_predictions(run)
    column, values = _find_column(run, predictions, column, data, reading)
    labels, names = slice_labels(values), metric_names(run.record)
    slices: list[Slice] = []
    for code, label in enumerate(labels.categories):
        if len(rows := np.flatnonzero(labels.codes == code)):
            own = predictions.take(rows)
            scores, _ = scores_with_intervals(names, own)
            slices.append({"slice": label, "rows": len(rows), "metrics": scores})
            if len(own.classes) == 2:
                slices[-1]["rates"] = decision_rates(own)
    return SavedRun(run.path, {**run.record, "by": {"column": column, "slices": slices}})


def _find_column(
    run: SavedRun, predictions: Predictions, name: str, path: Path | None, reading: Reading
) -> tuple[str, pd.Series]:
    """The column's own spelling of `name`, and its value for each of the predictions."""
    columns = _kept_columns(run, predictions)
    if _spelling(name, list(columns)) is None:
        try:
            table = _read_again(run, name, path, reading)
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


def _read_again(run: SavedRun, name: str, moved: Path | None, reading: Reading) -> pd.DataFrame:
    """Indexed as the predictions' `row`. The checksum shows that these are the same rows."""
    recorded = run.record["data"]
    if recorded["source"] == FRAME_SOURCE:
        raise UserError("Its table was a DataFrame, which cannot be read again.")
    path = moved or Path(recorded["source"])
    if is_trained(run.record) and "evaluates" not in run.record:
        data = load_data(saved_config(run, moved), SILENT)  # with its derived columns
        table, checksum = data.columns.set_axis(data.rows), data.checksum
    else:
        table, checksum = _one_column(path, name, reading)
    if checksum != recorded["checksum"]:
        raise UserError(f"{path}: the data has changed since the run (its checksum differs).")
    return table


def _one_column(path: Path, name: str, reading: Reading) -> tuple[pd.DataFrame, str]:
    source = open_table(path, reading, [name])
    column = Sheet.read(source, reading).column(source.names.find(name), name)
    reader = ColumnReader(source, reading)
    try:
        values = reader.infer(column).values
    except UserError:  # slices of a column that has no clear type go by its text
        values = reader.category(column).values
    return pd.DataFrame({name: values}), source.checksum()
