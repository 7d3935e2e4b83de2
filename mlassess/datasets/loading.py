"""From a config's `dataset` section to its rows."""

import os
from pathlib import Path

import pandas as pd

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets.bulldozers import load_bulldozers, with_known_types
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.images import load_digits, load_mnist
from mlassess.datasets.layout import Layout
from mlassess.datasets.roles import LoadRequest
from mlassess.datasets.table import load_sheet
from mlassess.errors import UserError
from mlassess.locations import locate
from mlassess.metrics import Task
from mlassess.progress import SILENT, Progress
from mlassess.reading.frame import open_frame
from mlassess.reading.sheet import Sheet
from mlassess.reading.tables import open_table

FRAME_SOURCE = "DataFrame"


def load_dataset(
    config: DatasetConfig,
    *,
    task: Task,
    time_column: str | None = None,
    group_column: str | None = None,
    progress: Progress = SILENT,
    frame: pd.DataFrame | None = None,
    layout: Layout | None = None,
) -> Dataset:
    """Reads and types every row. `log_target`, `sample` and `positive` are for later stages.

    With `frame`, the rows are that DataFrame's. With `layout`, they are labelled rows for a
    trained model: its features and labels are read as in training, `classes` holds only those
    that occur, ids may repeat or be absent, and `train_where` does not apply.
    """
    if layout is not None:
        config = layout.inherited_by(config)
        if layout.image and config.target is None:
            config = config.model_copy(update={"target": "label"})
    request = LoadRequest(config, task, time_column, group_column, layout)
    if frame is not None:
        sheet = Sheet.read(open_frame(frame, config), config, progress)
        if config.type == "bulldozers":
            request = with_known_types(request, sheet)
        return load_sheet(sheet, request, FRAME_SOURCE)
    if config.type == "digits":
        return load_digits(request)
    usual = Path(os.environ.get("MLASSESS_DATA") or "data").absolute() / config.type
    place = usual if config.path is None else Path(config.path)
    if config.type == "mnist":
        return load_mnist(request, place, progress)
    if config.type == "bulldozers":
        return load_bulldozers(request, place, progress)
    if config.path is None:
        raise UserError("dataset.path is missing. Name the table's file.")
    usual_separator = layout.separator if layout else None
    source = open_table(config.path, config, request.wanted, usual_separator or "")
    return load_sheet(Sheet.read(source, config, progress), request, locate(place))
