"""A few named columns of a file, such as the truth and someone else's predictions."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from mlassess.config.dataset import Reading
from mlassess.datasets.dataset import Kind, Table
from mlassess.reading.columns import ColumnReader, unique_ids
from mlassess.reading.files import File, checksum
from mlassess.reading.labels import Labels, read_labels
from mlassess.reading.sheet import Sheet, open_source
from mlassess.reading.totals import check_totals_sum, check_totals_word


def column_names(path: Path | str, reading: Reading, wanted: Collection[str] = ()) -> list[str]:
    """`wanted` are names known to be there, which help to find the header and the sheet."""
    return open_source(File.at(Path(path)), reading, wanted).names.named


def read_columns(path: Path | str, kinds: Mapping[str, Kind], reading: Reading) -> Table:
    """Every data row, with gaps left as gaps. Label columns share one spelling of each label."""
    source = open_source(File.at(Path(path)), reading, list(kinds))
    indices = {name: source.names.find(name) for name in kinds}
    sheet = Sheet.read(source, reading)
    check_totals_word(sheet, reading.totals_row)
    reader = ColumnReader(source, reading)
    columns: dict[str, Any] = {}
    amounts = []
    spellings: dict[str, str] | None = None
    for name, kind in kinds.items():
        column = sheet.column(indices[name], name)
        if kind == "id":
            columns[name] = unique_ids(column, "name another id column.")
        elif kind == "time":
            columns[name] = reader.time(column).values
        elif kind == "category":
            columns[name] = reader.category(column).values
        else:
            read = reader.numbers.read if kind == "number" else reader.numbers.try_read
            values = None if kind == "label" else read(column)
            if values is None:
                labels = read_labels(column, reader.numbers, keep_na=True)
                if spellings is None:
                    spellings = {
                        level: labels.spellings.get(level, level) for level in labels.levels
                    }
                else:
                    labels = _respelled(labels, spellings)
                columns[name] = labels.categorical()
            else:
                columns[name] = values
                amounts.append((name, values))
    check_totals_sum(sheet, sheet.places, amounts, reading.totals_row)
    return Table(pd.DataFrame(columns, copy=False), checksum(Path(path)), sheet.places)


def _respelled(labels: Labels, spellings: Mapping[str, str]) -> Labels:
    by_key = {key: level for level, key in spellings.items()}
    levels = [
        level if level in spellings else by_key.get(labels.spellings.get(level, level), level)
        for level in labels.levels
    ]
    return Labels(labels.codes, levels, {}) if len(set(levels)) == len(levels) else labels
