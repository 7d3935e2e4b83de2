"""Loading again the rows that a run was trained on."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from mlassess.config.schema import Config
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.layout import Layout
from mlassess.datasets.loading import FRAME_SOURCE
from mlassess.errors import UserError
from mlassess.experiment.fingerprints import row_sets, split_fingerprints
from mlassess.experiment.resamples import Resamples, load_data, make_resamples
from mlassess.progress import Progress
from mlassess.store.run import SavedRun


def with_hash_of(run: SavedRun, config: Config) -> Config:
    """A run from before format 3 divided its rows by the hash of that time."""
    if run.record["format"] >= 3:
        return config
    split = config.split.model_copy(update={"hash_as_written": True})
    return config.model_copy(update={"split": split})


def changed_tables(run: SavedRun, data: Dataset) -> Iterator[str]:
    """Says which joined tables differ from those that the run was trained with."""
    then = {table["name"]: table["checksum"] for table in run.record["data"].get("joins", [])}
    for table in data.joins:
        if table["checksum"] != then.get(table["name"]):
            yield f"the joined table {table['source']} has changed (its checksum differs)"


def original_resamples(
    run: SavedRun,
    config: Config,
    layout: Layout,
    progress: Progress,
    frame: pd.DataFrame | None = None,
) -> Resamples:
    """The run's data and split, or a UserError if they have changed.

    The features are read by the saved `layout`, since the reader may have learnt more since.
    """
    if frame is None and run.record["data"]["source"] == FRAME_SOURCE and not config.dataset.path:
        raise UserError(
            f"run {run.id} was trained on a DataFrame. In Python, call run.test(frame)."
        )
    if config.dataset.type == "table":  # whatever its target holds, the run was trained on it
        unchecked = config.dataset.model_copy(update={"ignore_units": [config.dataset.target]})
        config = config.model_copy(update={"dataset": unchecked})
    config = with_hash_of(run, config)
    dataset = config.dataset.model_copy(update={"as_of": None})  # the layout has each join's own
    as_trained = load_data(config.model_copy(update={"dataset": dataset}), progress, frame, layout)
    # These choose rows by every column of the table, and a layout holds only the model's.
    needs_all = config.split.stable or config.split.together or config.dataset.train_where
    data = load_data(config, progress, frame) if needs_all or dataset.join else as_trained
    for change in changed_tables(run, data):
        raise UserError(f"{change}. Put back the one that run {run.id} had, or train again.")
    if data.checksum != run.record["data"]["checksum"]:
        raise UserError(
            f"{data.source}: the data has changed since run {run.id} was trained (its checksum "
            "differs). Give the original with --data, or train again."
        )
    # Nothing is fitted here, and a layout may lack a column that `monotone` names.
    resamples = make_resamples(config.model_copy(update={"monotone": {}}), data)
    now, then = split_fingerprints(resamples), run.record["fingerprints"]
    if any(now.get(part) != then.get(part) for part in row_sets(resamples)):
        raise UserError(
            f"{data.source}: the split no longer gives the rows that run {run.id} was trained "
            "and scored on. Train again."
        )
    rows = replace(resamples.rows, columns=as_trained.columns[layout.feature_names])
    return replace(resamples, rows=rows)
