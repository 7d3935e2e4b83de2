"""A few named columns of a file, such as the truth and someone else's predictions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from mlassess.config.dataset import Reading
from mlassess.reading.columns import ColumnReader, unique_ids
from mlassess.reading.files import File, checksum
from mlassess.reading.labels import Labels, fold_label, read_labels
from mlassess.reading.sheet import Places, Sheet, open_source
from mlassess.reading.totals import check_totals_sum, check_totals_word

Kind = Literal["number", "label", "id", "time", "category", "auto"]


@dataclass(frozen=True, eq=False)
class Table:
    """Chosen columns of a file."""

    columns: pd.DataFrame
    checksum: str
    places: Places

    def place(self, position: int) -> str:
        return self.places(position)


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
    """The labels as an earlier column spells them, unless two of them would become one."""
    by_key = {fold_label(key): level for level, key in spellings.items()}
    levels = []
    for level in labels.levels:
        key = fold_label(labels.spellings.get(level, level))
        levels.append(level if level in spellings else by_key.get(key, level))
    return Labels(labels.codes, levels, {}) if len(set(levels)) == len(levels) else labels
