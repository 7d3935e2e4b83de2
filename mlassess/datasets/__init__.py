"""Files in, typed columns out. One reader serves train, predict, score and init."""

from mlassess.datasets.dataset import Dataset
from mlassess.datasets.layout import Image, Layout
from mlassess.datasets.loading import load_dataset
from mlassess.datasets.new_rows import read_new_rows
from mlassess.reading.labels import case_warning, label_key, same_label
from mlassess.reading.selection import ChosenColumns, Kind, column_names, read_columns

__all__ = [
    "ChosenColumns",
    "Dataset",
    "Image",
    "Kind",
    "Layout",
    "case_warning",
    "column_names",
    "label_key",
    "load_dataset",
    "read_columns",
    "read_new_rows",
    "same_label",
]
