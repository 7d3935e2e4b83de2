"""Made-up tables as the reader gives them."""

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets import load_dataset


def read(folder, table, target="y", **keys):
    table.to_csv(folder / "t.csv", index=False)
    task = "regression" if table[target].dtype.kind == "f" else "classification"
    return load_dataset(DatasetConfig(path=str(folder / "t.csv"), target=target, **keys), task=task)
