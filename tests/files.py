import pandas as pd
import pytest

from mlassess.config.dataset import DatasetConfig, Reading
from mlassess.datasets.loading import load_dataset
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError


class Files:
    """Writes a table and reads it as training or prediction would."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, content, name="t.csv"):
        if not isinstance(content, str | bytes):
            return content
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def load(self, content, task="regression", time=None, group=None, layout=None, **keys):
        frame = content if isinstance(content, pd.DataFrame) else None
        path = str(self.write(content)) if frame is None else None
        config = DatasetConfig(path=path, **{"target": "y", **keys})
        return load_dataset(
            config, task=task, time_column=time, group_column=group, frame=frame, layout=layout
        )

    def refusal(self, content, **keys):
        with pytest.raises(UserError) as caught:
            self.load(content, **keys)
        return str(caught.value)

    def predict(self, trained, content, **keys):
        path = self.write(content, "new.csv")
        batches = list(read_new_rows(path, trained.layout, Reading(**keys)))
        return pd.concat([batch.columns for batch in batches], ignore_index=True)

    @staticmethod
    def table(*cells, separator=";"):
        """A table whose column x holds the cells, from row 2 on."""
        rows = (f'"{cell}"{separator}{index % 3}\n' for index, cell in enumerate(cells))
        return f"x{separator}y\n" + "".join(rows)

    @staticmethod
    def values(column):
        """As a list, with None for a missing value."""
        return [None if pd.isna(value) else value for value in column]


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path)


@pytest.fixture
def small_blocks(monkeypatch):
    """Cuts a small file into many blocks and batches, as a large one would be."""
    monkeypatch.setattr("mlassess.reading.delimited.BLOCK_CHARACTERS", 16)
    monkeypatch.setattr("mlassess.reading.delimited._CHARACTERS_PER_COLUMN", 1)
    monkeypatch.setattr("mlassess.reading.sheet.BLOCK_ROWS", 3)
    monkeypatch.setattr("mlassess.reading.database.BATCH_VALUES", 16)
    monkeypatch.setattr("mlassess.reading.json_lines.BATCH_VALUES", 1)
    monkeypatch.setattr("mlassess.datasets.new_rows.BATCH_CELLS", 6)
