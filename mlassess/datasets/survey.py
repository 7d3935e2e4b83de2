"""Reading a table of which only the target is known."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from mlassess.array_types import Floats
from mlassess.config.dataset import DatasetConfig
from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.ids import find_id
from mlassess.datasets.roles import LoadRequest
from mlassess.datasets.table import load_sheet
from mlassess.datasets.target import is_count, missing_codes
from mlassess.errors import UserError
from mlassess.locations import locate
from mlassess.metrics import Task
from mlassess.progress import SILENT, Progress
from mlassess.reading.cells import Column
from mlassess.reading.columns import ColumnReader
from mlassess.reading.sheet import Sheet, Source
from mlassess.reading.tables import open_table

_MOST_NUMBERED_CLASSES = 10

NaValues = list[str] | dict[str, list[str]]


@dataclass(frozen=True)
class Survey:
    dataset: Dataset
    task: Task
    target: str  # as the file spells it
    id: str | None
    weight: str | None
    drop: list[str]
    sheet: str | None
    missing_codes: dict[str, list[str]]  # by column, the numbers that were found to mean missing
    na_values: NaValues  # those given, and the missing-value codes


def survey_table(
    config: DatasetConfig,
    task: Task | None,
    progress: Progress = SILENT,
    split: SplitConfig | None = None,
) -> Survey:
    """Works out the task, the id and missing-value codes, unless given, and reads the table so."""
    split = split or SplitConfig()
    request = LoadRequest(config, task or "regression", split.time_column, split.group)
    source = open_table(config.path or "", config, request.wanted)
    found = _survey(source, request, task, progress, {})
    if codes := _feature_missing_codes(found, config):
        return _survey(source, request, task, progress, codes)
    return found


def _survey(
    source: Source,
    request: LoadRequest,
    task: Task | None,
    progress: Progress,
    codes: dict[str, list[str]],
) -> Survey:
    """`codes` are the features' missing-value codes; the target's are found here."""
    config, names = request.config, source.names
    target = names.find(config.target or "", "--target")
    sheet = Sheet.read(source, config, progress)
    reader = ColumnReader(source, config)

    def listed(some: Iterable[str]) -> set[int]:
        return {index for name in some for index in names.every(name)}

    free = sorted(set(range(len(names.all))) - listed(request.wanted))
    values = None
    if target in listed([*config.categorical, *config.ordered]):
        task = task or "classification"
    elif target in listed(config.numeric):
        task = task or "regression"
    elif task != "classification":
        try:
            values = _amounts(sheet.column(target), reader)
        except UserError:  # loading refuses it again, together with the other columns
            task = "regression"
        if values is not None and (own := missing_codes(values)):
            codes = {names.all[target]: own, **codes}
            values = np.where(np.isin(values, np.array(own, float)), np.nan, values)
        task = task or _task(values, config)
    id_name = config.id
    if "id" not in config.model_fields_set:
        if values is None:
            values = reader.category(sheet.column(target)).values.codes.astype(float)
        id_name = find_id(sheet, reader, free, values)

    na_values = _with_codes(config.na_values, codes, names.all)
    config = config.model_copy(update={"id": id_name, "na_values": na_values})
    request = replace(request, config=config, task=task)
    dataset = load_sheet(sheet, request, locate(config.path or ""))
    used = {*dataset.features, config.weight, dataset.layout.exposure, id_name}
    unused = [name for name in dataset.columns if name not in used]
    return Survey(
        dataset=dataset,
        task=task,
        target=names.all[target],
        id=id_name,
        weight=config.weight,
        drop=list(dict.fromkeys([*config.drop, *unused])),
        sheet=source.sheet,
        missing_codes=codes,
        na_values=na_values,
    )


def _feature_missing_codes(found: Survey, config: DatasetConfig) -> dict[str, list[str]]:
    """Each feature's missing-value codes. Only those below -1 are sure enough, as 999 may be a cap.

    A code that stands out in one column holds wherever it lies well below the other values.
    """
    data = found.dataset
    amounts = {}
    for name in data.features:
        column = data.columns[name]
        exempt = name in config.numeric or name in data.derived
        if column.dtype == np.float64 and not exempt and (column < -1).any():
            amounts[name] = column.to_numpy()
    codes = {name: missing_codes(values) for name, values in amounts.items()}
    seen = set[str]().union(*codes.values(), *found.missing_codes.values())
    negative = {}
    for name, values in amounts.items():
        least = np.nanmin(values)
        alone = (values[values < least / 4] == least).all()
        if own := [code for code in codes[name] if float(code) < -1]:
            negative[name] = own
        elif alone and (code := f"{least:.15g}") in seen:
            negative[name] = [code]
    return negative


def _with_codes(given: NaValues, codes: dict[str, list[str]], names: list[str]) -> NaValues:
    if not codes:
        return given
    by_column = given if isinstance(given, dict) else dict.fromkeys(names if given else (), given)
    return by_column | {name: [*by_column.get(name, []), *own] for name, own in codes.items()}


def _amounts(target: Column, reader: ColumnReader) -> Floats | None:
    """(rows,), or None for labels, such as 1, 2 and U, or 0, 1, 2 and 3+."""
    with suppress(UserError):
        if target.index not in reader.numbers.coerced:
            return reader.numbers.try_read(target)
    typed = reader.infer(target)
    if typed.kind.kind != "number":
        return None
    are_bands = typed.kind.inexact and len(np.unique(typed.values)) <= _MOST_NUMBERED_CLASSES
    return None if are_bands else np.asarray(typed.values)


def _task(values: Floats | None, config: DatasetConfig) -> Task:
    """Classes are text, two values, or a few small whole numbers that recur and are no count."""
    if (config.log_target or config.exposure) and config.positive is None:
        return "regression"
    if values is None or config.positive is not None:
        return "classification"
    values = values[~np.isnan(values)]
    kinds = np.unique(values)
    if len(kinds) <= 2:
        return "classification"
    few = len(kinds) <= min(_MOST_NUMBERED_CLASSES, len(values) / 5)
    codes = (kinds == np.round(kinds)).all() and kinds[-1] - kinds[0] <= _MOST_NUMBERED_CLASSES
    return "classification" if few and codes and not is_count(values) else "regression"
