"""Rows to predict, read with the types that training learnt."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlassess.config.dataset import Reading
from mlassess.datasets.joins import joined_cells, trained_joins
from mlassess.datasets.joins.sheets import TypedSheet
from mlassess.datasets.layout import Layout
from mlassess.datasets.roles import find_required
from mlassess.datasets.trained_reader import TrainedReader
from mlassess.errors import Refusals, UserError
from mlassess.reading.cells import UnreadableCells, matches
from mlassess.reading.frame import open_frame
from mlassess.reading.keys import id_text
from mlassess.reading.kinds import CategoryColumn, ColumnKind, NumberColumn
from mlassess.reading.missing import is_missing
from mlassess.reading.sheet import Block, Sheet, Source, no_rows, without_totals
from mlassess.reading.tables import open_table
from mlassess.reading.totals import check_totals_word

BATCH_CELLS = 2**20

READY_CELLS = 20_000  # beyond this, Arrow is the faster
_EXACT = 2**53  # up to this, every whole number is a float
_PLAIN = re.compile(r"-?\d{1,15}(\.\d\d?)?", re.ASCII)  # no locale takes this for another number
_DEFAULT_READING = Reading()


@dataclass(frozen=True)
class NewBatch:
    """Some new rows: the features, typed as in training."""

    features: pd.DataFrame | dict[str, Any]  # images as one block, and else each column apart
    n_rows: int
    ids: pd.Series | None
    sheet: Sheet | None = None  # as the rows were written, with those that were rejected
    rejected: dict[int, str] = field(default_factory=dict)  # by position in `sheet`, the reason
    rows_before: Mapping[str, int] = field(default_factory=dict)  # in earlier batches, by file
    warnings: list[str] = field(default_factory=list)  # of the joins, about all rows so far

    @cached_property
    def columns(self) -> pd.DataFrame:
        return pd.DataFrame(self.features, copy=False)


def read_new_rows(
    rows: Path | str | pd.DataFrame, layout: Layout, overrides: Reading, lenient: bool = False
) -> Iterator[NewBatch]:
    """Batches of a table or a DataFrame, in order. A refusal may come after some were given.

    If `lenient`, a row that cannot be read is left out, so a batch may have no rows.
    """
    reading = layout.inherited_by(overrides)
    ready: dict[str, Any] = {}
    if isinstance(rows, pd.DataFrame):
        ready, rest = ({}, rows) if layout.joins else _take_ready(rows, layout, overrides)
        if rest is None:
            yield NewBatch(ready, len(rows), None)
            return
        source = open_frame(rest, reading)
    else:
        source = open_table(rows, reading, layout.required, layout.separator or "")
        source = replace(source, lenient=lenient)
    names = source.names
    unread = [name for name in layout.required if name not in ready]
    indices = dict(zip(unread, find_required(names, unread), strict=True))
    id_index = names.find(layout.id) if layout.id and names.every(layout.id) else None
    reader = TrainedReader(source, reading, layout)
    joins = trained_joins(layout, reading, rows)

    def typed(sheet: Sheet, refusals: Refusals) -> NewBatch:
        columns = _rows_of(ready, sheet)
        taken = list(columns.values())
        for name, index in indices.items():
            with refusals.gathering():
                columns[name] = reader.as_in_training(sheet.column(index, name)).values
        with refusals.gathering():
            _check_rows_are_data(sheet, {*indices.values(), id_index}, taken)
        refusals.check()
        joined = joined_cells(joins, TypedSheet(sheet, reader, layout))
        for index, name in enumerate(layout.computed, len(names.all)):
            cells = joined.get(name) or layout.formulas.compute(name, columns, len(sheet))
            columns[name] = reader.as_in_training(sheet.placed(cells, name, index)).values
        ids = None if id_index is None else id_text(sheet.column(id_index, layout.id))
        return NewBatch(_features(columns, layout), len(sheet), ids)

    before = Counter[str]()
    for sheet, rejected in _sheets(source, reading):
        batch = _readable(sheet, rejected, typed) if lenient else typed(sheet, Refusals())
        warnings = [warning for join in joins for warning in join.warnings()]
        yield replace(batch, sheet=sheet, rejected=rejected, rows_before=before, warnings=warnings)
        before = before + Counter(sheet.places.sizes())


def _readable(
    sheet: Sheet, rejected: dict[int, str], typed: Callable[[Sheet, Refusals], NewBatch]
) -> NewBatch:
    """Adds rows to `rejected` until the rest can be read. A fault of the whole file is raised."""
    while len(kept := np.delete(np.arange(len(sheet)), list(rejected))):
        refusals = Refusals()
        try:
            return typed(sheet.take(kept), refusals)
        except UserError as error:
            faults = [one for one in refusals.errors or [error] if isinstance(one, UnreadableCells)]
            if not any(fault.wrong.any() for fault in faults):
                raise
        for row, reason in (pair for fault in faults for pair in fault.reasons().items()):
            rejected[int(kept[row])] = f"{rejected.get(int(kept[row]), '')} {reason}".lstrip()
    return NewBatch({}, 0, None)


def _rows_of(ready: dict[str, Any], sheet: Sheet) -> dict[str, Any]:
    """A DataFrame's rows are numbered from 1."""
    rows = sheet.places.numbers - 1
    return {name: one if len(one) == len(rows) else one[rows] for name, one in ready.items()}


def _features(columns: dict[str, Any], layout: Layout) -> pd.DataFrame | dict[str, Any]:
    if layout.image:
        pixels = np.column_stack(list(columns.values()))
        return pd.DataFrame(pixels, columns=layout.feature_names, copy=False)
    return {name: columns[name] for name in layout.feature_names}


def _sheets(source: Source, reading: Reading) -> Iterator[tuple[Sheet, dict[int, str]]]:
    """Each with its malformed rows."""
    held: list[Block] = []
    for block in source.blocks(keep_empty=True):
        # A batch goes only once a later row is known, since the very last row may be totals.
        if sum(len(one.numbers) for one in held) * len(block.columns) >= BATCH_CELLS:
            yield Sheet.of(source, held), _malformed(held)
            held = []
        held.append(block)
    if not held:
        raise no_rows(source)
    if reading.totals_row:
        held = without_totals(held)
    if held:
        sheet = Sheet.of(source, held)
        check_totals_word(sheet, reading.totals_row)
        yield sheet, _malformed(held)


def _malformed(blocks: list[Block]) -> dict[int, str]:
    found, start = {}, 0
    for block in blocks:
        reasons = block.malformed.reasons if block.malformed else {}
        for row in np.flatnonzero(np.isin(block.numbers, list(reasons))).tolist():
            found[start + row] = reasons[block.numbers[row]]
        start += len(block.numbers)
    return found


def _check_rows_are_data(sheet: Sheet, used: Collection[int | None], ready: Iterable[Any]) -> None:
    """Refuses a row of units or a footnote: nothing in the `used` columns, a word among numbers."""
    unused = [index for index in range(len(sheet.parts)) if index not in used]
    if not unused:
        return
    blank = np.ones(len(sheet), bool)
    for values in ready:
        blank &= pd.isna(values)
        if not blank.any():
            return
    for index in (index for index in used if index is not None):
        cells = sheet.column(index)
        blank &= cells.spread(is_missing(cells.values) if cells.is_text else cells.empty())
        if not blank.any():
            return
    for column in map(sheet.column, unused):
        if not column.is_text:
            continue
        numeric = matches(column.values, r"[-+\d.,]*\d")
        words = column.spread(~numeric & ~is_missing(column.values))
        if (words & blank).any() and column.count(numeric) and not (words & ~blank).any():
            row = int((words & blank).argmax())
            raise column.refuse_rows(
                words & blank,
                "is in a row that has no value in any column that the model uses. If that is "
                f"not data (units, say), list {sheet.places.numbers[row]} in dataset.skip_rows.",
            )


def _take_ready(
    frame: pd.DataFrame, layout: Layout, overrides: Reading
) -> tuple[dict[str, Any], pd.DataFrame | None]:
    """The columns of a small frame that are as training had them, and the rest if it matters.

    The reader works through Arrow, whose fixed cost for a column is more than a model's for a row.
    It still gets every column that holds anything but plain numbers or known categories.
    """
    is_plain = overrides == _DEFAULT_READING and not layout.na_values and not layout.image
    if not is_plain or frame.size > READY_CELLS or not frame.columns.is_unique:
        return {}, frame
    ready, rest = {}, []
    for position, (name, column) in enumerate(frame.items()):
        is_read = name in layout.kinds and name not in layout.derive and name != layout.id
        values = _ready_values(column, layout.kinds[name], layout.decimal) if is_read else None
        if values is None or (name == layout.exposure and not (values >= 0).all()):
            rest.append(position)
        else:
            ready[name] = values
    may_hold_ids = layout.id and (rest or any(frame.index.names))
    # Other columns can show that a row is totals or a footnote, but only beside further rows.
    if len(ready) == len(layout.kinds) and len(frame) == 1 and not may_hold_ids:
        return ready, None
    return ready, frame.take(rest, axis=1)


def _ready_values(column: pd.Series, kind: ColumnKind, decimal: str | None) -> Any:
    if isinstance(kind, CategoryColumn):
        return _ready_categories(list(column), kind)
    if isinstance(kind, NumberColumn) and not kind.empty and "" in (kind.units or [""]):
        # A float32 is read by its shortest spelling, so that 0.1 stays 0.1.
        is_wide = column.dtype.kind == "O" or column.dtype in (np.float64, np.int64)
        is_plain = is_wide and not isinstance(column.dtype, pd.CategoricalDtype)
        return _ready_numbers(list(column), decimal) if is_plain else None
    return None


def _ready_categories(cells: list[Any], kind: CategoryColumn) -> pd.Categorical | None:
    known, codes = kind.known, []
    for cell in cells:
        if isinstance(cell, str) and cell in known.codes:
            codes.append(known.codes[cell])
        elif _is_null(cell):
            codes.append(-1)
        else:
            return None
    return pd.Categorical.from_codes(np.array(codes, np.int32), dtype=known.dtype, validate=False)


def _ready_numbers(cells: list[Any], decimal: str | None) -> Any:
    for cell in cells:
        if isinstance(cell, str):
            is_plain = decimal != "," and bool(_PLAIN.fullmatch(cell))
        else:
            is_plain = type(cell) in (int, float) and abs(cell) <= _EXACT
        if not is_plain and not _is_null(cell):
            return None
    return np.array([np.nan if cell is None else float(cell) for cell in cells])


def _is_null(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell)
