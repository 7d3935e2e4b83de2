"""A few named columns of a file, such as the truth and someone else's predictions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from mlassess.config.dataset import Reading
from mlassess.reading.cells import Places
from mlassess.reading.columns import ColumnReader
from mlassess.reading.keys import unique_ids
from mlassess.reading.labels import CodedLabels, fold_label, read_labels
from mlassess.reading.sheet import Sheet
from mlassess.reading.tables import open_table
from mlassess.reading.totals import check_totals_sum, check_totals_word

Kind = Literal["number", "label", "id", "time", "category", "auto"]


@dataclass(frozen=True, eq=False)
class ChosenColumns:
    columns: pd.DataFrame
    checksum: str
    places: Places


def column_names(path: Path | str, reading: Reading, wanted: Collection[str] = ()) -> list[str]:
    """`wanted` are names known to be there, which help to find the header and the sheet."""
    return open_table(path, reading, wanted).names.named


def read_columns(path: Path | str, kinds: Mapping[str, Kind], reading: Reading) -> ChosenColumns:
    """Every data row, complete or not. Label columns share one spelling of each label."""
    source = open_table(path, reading, list(kinds))
    indices = {name: source.names.find(name) for name in kinds}
    sheet = Sheet.read(source, reading)
    check_totals_word(sheet, reading.totals_row)
    reader = ColumnReader(source, reading)
    columns: dict[str, Any] = {}
    amounts = []
    first: CodedLabels | None = None
    read = {"number": reader.numbers.read, "auto": reader.numbers.try_read}
    for name, kind in kinds.items():
        column = sheet.column(indices[name], name)
        if kind == "id":
            columns[name] = unique_ids(column, "name another id column.")
        elif kind == "time":
            columns[name] = reader.time(column).values
        elif kind == "category":
            columns[name] = reader.category(column).values
        elif kind != "label" and (values := read[kind](column)) is not None:
            columns[name] = values
            amounts.append((name, values))
        else:
            labels = read_labels(column, reader.numbers, keep_na=True)
            columns[name] = (_respelled(labels, first) if first else labels).categorical()
            first = first or labels
    check_totals_sum(sheet, sheet.places, amounts, reading.totals_row)
    return ChosenColumns(pd.DataFrame(columns, copy=False), source.checksum(), sheet.places)


def _respelled(labels: CodedLabels, first: CodedLabels) -> CodedLabels:
    """The labels as an earlier column spells them, unless two of them would become one."""
    by_key = {fold_label(first.spellings.get(level, level)): level for level in first.levels}
    levels = []
    for level in labels.levels:
        key = fold_label(labels.spellings.get(level, level))
        levels.append(level if level in first.levels else by_key.get(key, level))
    return CodedLabels(labels.codes, levels, {}) if len(set(levels)) == len(levels) else labels
