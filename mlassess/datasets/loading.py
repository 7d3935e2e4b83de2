"""From a config's `dataset` section to its rows."""

import os
from pathlib import Path

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets.bulldozers import load_bulldozers
from mlassess.datasets.dataset import Dataset, Task
from mlassess.datasets.images import load_digits
from mlassess.datasets.mnist import load_mnist
from mlassess.datasets.table import Request, load_table
from mlassess.errors import UserError
from mlassess.progress import SILENT, Progress
from mlassess.reading.files import File
from mlassess.reading.sheet import Sheet, open_source


def load_dataset(
    config: DatasetConfig,
    *,
    task: Task,
    time_column: str | None = None,
    group_column: str | None = None,
    progress: Progress = SILENT,
) -> Dataset:
    """Reads and types every row. `log_target`, `sample` and `positive` are for later stages."""
    request = Request(config, task, time_column, group_column)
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
    source = open_source(File.at(place), config, request.wanted)
    return load_table(Sheet.read(source, config, progress), request, [place])
