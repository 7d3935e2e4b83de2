"""Reading a table of which only the target is known."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets.dataset import Dataset, Task
from mlassess.datasets.table import FEWEST_TO_CALL_UNIQUE, Request, load_table
from mlassess.errors import UserError
from mlassess.progress import SILENT, Progress
from mlassess.reading.cells import matches
from mlassess.reading.columns import unique_ids
from mlassess.reading.dates import looks_like_dates
from mlassess.reading.files import File
from mlassess.reading.numbers import NumberReader
from mlassess.reading.sheet import Column, Sheet, open_source
from mlassess.reading.totals import check_totals_word

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_])|[a-z](Id|ID)$")
_MOST_NUMBERED_CLASSES = 10


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    task: Task
    target: str  # as the file spells it
    id: str | None
    drop: list[str]
    sheet: str | None


def looks_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def survey_table(config: DatasetConfig, task: Task | None, progress: Progress = SILENT) -> Survey:
    """Works out the task and the id column, unless given, and reads the table with them."""
    path, request = Path(config.path or ""), Request(config, task or "regression", None, None)
    source = open_source(File.at(path), config, request.wanted)
    names = source.names
    target = names.find(config.target or "", "--target")
    sheet = Sheet.read(source, config, progress)
    check_totals_word(sheet, config.totals_row)
    if task is None:
        coded = any(target in names.every(name) for name in (*config.categorical, *config.ordered))
        if coded or config.positive is not None:
            task = "classification"
        elif config.log_target:
            task = "regression"
        else:
            task = _task(sheet.column(target), NumberReader(source, config))
    id_name = config.id
    if "id" not in config.model_fields_set:
        spoken_for = {index for name in request.wanted for index in names.every(name)}
        id_name = _id(sheet, [index for index in range(len(names.all)) if index not in spoken_for])
    settled = config.model_copy(update={"id": id_name})
    dataset = load_table(sheet, replace(request, config=settled, task=task), [path])
    unused = set(dataset.columns) - set(dataset.features)
    drop = list(dict.fromkeys([*config.drop, *(one for one in dataset.columns if one in unused)]))
    return Survey(dataset, task, names.all[target], id_name, drop, source.sheet)


def _task(column: Column, numbers: NumberReader) -> Task:
    values = numbers.try_read(column)
    if values is None:
        return "classification"
    values = values[~np.isnan(values)]
    kinds = np.unique(values)
    if len(kinds) <= 2:
        return "classification"
    few = len(kinds) <= min(_MOST_NUMBERED_CLASSES, len(values) / 5)
    codes = (kinds == np.round(kinds)).all() and kinds[-1] - kinds[0] <= _MOST_NUMBERED_CLASSES
    return "classification" if few and codes else "regression"


def _id(sheet: Sheet, free: list[int]) -> str | None:
    """A column with a value of its own in each row, that is named like an id or is the first."""
    names = sheet.source.names.all
    named = [index for index in free if looks_like_id(names[index])]
    for index in named + [index for index in free[:1] if index not in named]:
        column = sheet.column(index)
        column = column.holding(column.cells.as_text())
        with suppress(UserError):
            ids = unique_ids(column, "")
            if index in named or _counts_rows(ids.tolist()) or _is_code(column):
                return names[index]
    return None


def _counts_rows(ids: list[str]) -> bool:
    unpadded = [one.lstrip("0") or "0" for one in ids]
    return len(ids) > 2 and any(
        unpadded == [str(n + start) for n in range(len(ids))] for start in (0, 1)
    )


def _is_code(column: Column) -> bool:
    text = column.cells.values
    words = matches(text, r".*[A-Za-z].*").all() and not looks_like_dates(column, None)
    return bool(words and len(column.cells) >= FEWEST_TO_CALL_UNIQUE)
