"""A table with a target: the user's own, or Blue Book."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlassess.config.dataset import DatasetConfig
from mlassess.datasets.dataset import Dataset, Task
from mlassess.datasets.target import read_target
from mlassess.errors import UserError, quote
from mlassess.reading.columns import ColumnReader, Typed, unique_ids
from mlassess.reading.doubts import doubts
from mlassess.reading.files import checksum
from mlassess.reading.header import Names
from mlassess.reading.sheet import Column, Sheet
from mlassess.reading.source import in_threads
from mlassess.reading.totals import check_subtotals, check_totals_sum, check_totals_word

FEWEST_TO_CALL_UNIQUE = 20
_ROWS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class Request:
    config: DatasetConfig
    task: Task
    time_column: str | None
    group_column: str | None

    def mentions(self) -> Iterator[tuple[str, str]]:
        """Each column that the config names, with the key. Earlier spellings prevail."""
        config = self.config
        single = {
            "split.column": self.time_column,
            "split.group": self.group_column,
            "dataset.target": config.target,
            "dataset.id": config.id,
        }
        yield from ((name, key) for key, name in single.items() if name is not None)
        for key in ("ordered", "categorical", "dates", "drop"):
            yield from ((name, f"dataset.{key}") for name in getattr(config, key))

    @property
    def wanted(self) -> list[str]:
        return [name for name, _ in self.mentions()]


_CLASHES = (
    *(("dataset.target", key) for key in ("dataset.id", "dataset.drop", "dataset.dates")),
    *(("dataset.target", key) for key in ("split.column", "split.group")),
    *(("dataset.dates", key) for key in ("dataset.categorical", "dataset.ordered")),
    *(("split.column", key) for key in ("dataset.categorical", "dataset.ordered")),
)


class _Roles:
    """What the config says of each column of the file."""

    def __init__(self, request: Request, names: Names) -> None:
        self.names = list(names.all)
        self.keys: list[dict[str, str]] = [{} for _ in names.all]
        for name, key in request.mentions():
            found = names.every(name) if key == "dataset.drop" else []
            for index in found or [names.find(name, key)]:
                if not self.keys[index]:
                    self.names[index] = name
                self.keys[index][key] = name
        for index, keys in enumerate(self.keys):
            if "dataset.drop" not in keys and index not in names.unnamed:
                names.find(names.all[index])  # refuses a repeated name
            for first, second in _CLASHES if len(keys) > 1 else ():
                if first in keys and second in keys:
                    raise UserError(
                        f"Column {quote(self.names[index])} is in both {first} and {second}. "
                        "Take it out of one."
                    )

    def index(self, key: str) -> int | None:
        return next((index for index, keys in enumerate(self.keys) if key in keys), None)


def load_table(sheet: Sheet, request: Request, paths: Sequence[Path]) -> Dataset:
    """`paths` are the files that the sheet was read from."""
    if pa.cpu_count() == 1:
        return _load(sheet, request, str(paths[0]), lambda: checksum(*paths))
    with ThreadPoolExecutor(1) as pool:  # typing leaves a core idle much of the time
        return _load(sheet, request, str(paths[0]), pool.submit(checksum, *paths).result)


def _load(sheet: Sheet, request: Request, source: str, digest: Callable[[], str]) -> Dataset:
    config, names = request.config, sheet.source.names
    roles = _Roles(request, names)
    target_index, id_index = roles.index("dataset.target"), roles.index("dataset.id")
    if target_index is None:
        raise UserError("dataset.target is missing. Name the column to predict.")
    reader = ColumnReader(sheet.source, config)
    check_totals_word(sheet, config.totals_row)
    target_name = roles.names[target_index]
    target = read_target(sheet.column(target_index, target_name), reader.numbers, request.task)
    kept, places = target.known, sheet.places.take(target.known)

    def column(index: int) -> Column:
        whole = sheet.column(index, roles.names[index])
        if len(kept) == len(sheet):
            return whole
        return Column(whole.name, whole.cells.take(kept), places, index)

    def typed(index: int) -> Typed:
        unseen = index in names.unnamed and not roles.keys[index]
        result = _by_role(reader, column(index), roles.keys[index], config, unseen)
        if index != id_index:
            sheet.release([index])
        return result

    indices = [
        index
        for index, keys in enumerate(roles.keys)
        if index not in (target_index, id_index) or keys.keys() & {"split.column", "split.group"}
    ]
    run = in_threads if len(sheet) >= _ROWS_WORTH_THREADS else map
    columns: dict[str, Any] = {}
    features: dict[str, Typed] = {}
    warnings = list(target.warnings)
    for index, result in zip(indices, run(typed, indices), strict=True):
        name, keys = roles.names[index], roles.keys[index]
        if index in names.unnamed and not keys:
            if result.details.get("empty"):
                continue
            warnings.append(
                f"Column {index + 1} has no name, so it is not a feature. Name it in the file to "
                f"use it, or list {quote(name)} in dataset.drop."
            )
        elif not keys.keys() & {"dataset.drop", "dataset.id"}:
            if _unique_text(result) and not keys.keys() & {
                "dataset.categorical",
                "dataset.ordered",
            }:
                warnings.append(
                    f"Column {quote(name)} holds another text in every row, so it is not a "
                    "feature. Make it dataset.id, or list it in dataset.drop."
                )
            else:
                features[name] = result
                warnings += doubts(name, result, declared=bool(keys))
        columns.setdefault(name, result.values)

    amounts = [(name, item.values) for name, item in features.items() if item.kind == "number"]
    if request.task == "regression":
        amounts.insert(0, (target_name, target.values[kept]))
    check_totals_sum(sheet, places, amounts, config.totals_row)
    if config.totals_row is not False:
        check_subtotals(places, columns.values(), amounts)
    if not features:
        raise UserError(
            f"{names.file} has no column left to learn from. "
            + (warnings[-1] if warnings else "Check dataset.drop and dataset.separator.")
        )
    ids = None if id_index is None else unique_ids(column(id_index), "change dataset.id.")
    sheet.release(range(len(sheet.parts)))
    pa.default_memory_pool().release_unused()
    marks = {reader.numbers.given} if reader.numbers.given else reader.numbers.seen
    layout = {
        "features": [
            {"name": n, "kind": item.kind, **item.details} for n, item in features.items()
        ],
        "id": None if id_index is None else config.id,
        "na_values": list(config.na_values),
        "encoding": config.encoding,
        "separator": sheet.source.separator,
        "decimal": next(iter(marks)) if len(marks) == 1 else None,
    }
    return Dataset(
        columns=pd.DataFrame(columns, copy=False),
        features=list(features),
        target=target.values[kept],
        classes=target.classes,
        ids=ids,
        rows=kept,
        without_target=len(sheet) - len(kept),
        sealed=None,
        image=None,
        source=source,
        checksum=digest(),
        warnings=warnings,
        layout=layout,
        places=places,
    )


def _by_role(
    reader: ColumnReader, column: Column, keys: dict[str, str], config: DatasetConfig, unseen: bool
) -> Typed:
    unseen = unseen or "dataset.drop" in keys or "dataset.id" in keys
    if "split.column" in keys:
        return reader.date(column) if "dataset.dates" in keys else reader.time(column)
    if "dataset.categorical" in keys and "dataset.ordered" not in keys:
        return reader.category(column)
    try:
        if "dataset.ordered" in keys:
            return reader.ordered(column, config.ordered[keys["dataset.ordered"]])
        result = reader.date(column) if "dataset.dates" in keys else reader.infer(column)
    except UserError:
        if not unseen:
            raise
        return reader.category(column)
    # Long account numbers that differ in a last digit would become one float, and one group.
    if "split.group" in keys and result.kind == "number" and (abs(result.values) >= 2**53).any():
        return reader.category(column)
    return result


def _unique_text(column: Typed) -> bool:
    if column.kind != "category":
        return False
    levels, rows = len(column.values.categories), len(column.values)
    filled = int(np.count_nonzero(column.values.codes >= 0))
    return levels == filled and levels >= max(FEWEST_TO_CALL_UNIQUE, rows / 2)
