"""Files in, typed columns out. One reader serves train, predict, score and init."""

from mlassess.datasets.dataset import Dataset
from mlassess.datasets.loading import load_dataset
from mlassess.datasets.new_rows import read_new_rows

__all__ = ["Dataset", "load_dataset", "read_new_rows"]
