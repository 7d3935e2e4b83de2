"""`dataset.join`: columns from other tables, for training and for new rows."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from mlassess.config.dataset import DatasetConfig, JoinConfig, Reading
from mlassess.datasets.joins.matching import Join
from mlassess.datasets.joins.planning import NewJoin
from mlassess.datasets.joins.sheets import TypedSheet
from mlassess.datasets.layout import Layout
from mlassess.errors import UserError, quote, suggest
from mlassess.locations import locate
from mlassess.reading.cells import Cells
from mlassess.reading.header import check_width
from mlassess.record import JoinedTable


def new_joins(main: TypedSheet, dataset: DatasetConfig, time_column: str | None) -> list[Join]:
    joins: list[Join] = []
    for index, config in enumerate(_located(dataset.join, dataset, dataset.path)):
        joins.append(new := NewJoin(config, f"dataset.join.{index}"))
        new.fit(main, dataset, time_column)
    taken = set(main.names.all)
    for join in joins:
        for name in (one.name for one in join.saved.columns):
            if name in taken:
                raise UserError(
                    f"Two columns would be called {quote(name)}. Set {join.place}.name."
                )
            taken.add(name)
    check_width(f"With its joins, {main.names.file}", len(taken))
    return joins


def trained_joins(layout: Layout, reading: Reading, table: object) -> list[Join]:
    """For new rows, which are in `table`: the run's tables, as they are now."""
    joins = []
    configs = _located([saved.config for saved in layout.joins], reading, table)
    for saved, config in zip(layout.joins, configs, strict=True):
        if saved.cut_off and reading.as_of:
            config = config.model_copy(update={"as_of": reading.as_of})
        place = f"The join {quote(config.name)} (dataset.tables.{config.name}=FILE names its table)"
        joins.append(Join(config, place, saved.model_copy(update={"config": config})))
        if saved.cut_off and not reading.as_of:
            joins[-1].notes.append(
                f"{joins[-1].file} is summarised as of {config.as_of}, as in training. To use "
                "later events, give dataset.as_of=DATE."
            )
    stated = [join.saved.config.as_of for join in joins if join.config.time]
    if reading.as_of and stated and reading.as_of not in stated:
        raise UserError(f"dataset.as_of: the run takes each row's time from {quote(stated[0])}.")
    return joins


def joined_cells(joins: list[Join], main: TypedSheet) -> dict[str, Cells]:
    return {name: cells for join in joins for name, cells in join.cells(main).items()}


def _located(joins: list[JoinConfig], reading: Reading, table: object) -> Iterator[JoinConfig]:
    """With their names and places. One that has moved with the main `table` is found beside it."""
    names = [join.name or re.sub(r"\W+", "_", Path(join.path).name.split(".")[0]) for join in joins]
    for name in reading.tables.keys() - set(names) if names else ():
        raise UserError(f"dataset.tables: no join is called {quote(name)}. {suggest(name, names)}")
    for join, name in zip(joins, names, strict=True):
        path = locate(reading.tables.get(name, join.path))
        if (
            isinstance(table, str | Path)
            and name not in reading.tables
            and not os.path.exists(path)
        ):
            beside = Path(table).parent / Path(path).name
            path = locate(beside) if beside.exists() else path
        yield join.model_copy(update={"name": name, "path": path})


def checksum_with(checksum: str, tables: list[JoinedTable]) -> str:
    """One that changes if the main table or any of the others does."""
    every = "".join([checksum, *(table["checksum"] for table in tables)])
    return hashlib.sha256(every.encode()).hexdigest() if tables else checksum
