"""Rows to predict, read with the types that training learnt."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.config.dataset import Reading
from mlassess.datasets.layout import Layout
from mlassess.datasets.ready_columns import take_ready
from mlassess.datasets.roles import find_required
from mlassess.errors import Refusals, UserError
from mlassess.reading.calendars import months_of, utc_offsets, zone_of
from mlassess.reading.cells import matches
from mlassess.reading.columns import ColumnReader, Typed, id_text, read_packed
from mlassess.reading.dates import read_dates
from mlassess.reading.files import File
from mlassess.reading.frame import open_frame
from mlassess.reading.kinds import CategoryColumn, DateColumn, NumberColumn
from mlassess.reading.labels import read_known
from mlassess.reading.missing import is_missing
from mlassess.reading.packed_dates import NUMBER_FORMATS, SERIAL, UNIX, Times, step
from mlassess.reading.sheet import Column, Sheet, no_rows, open_source, without_totals
from mlassess.reading.source import Block, Source
from mlassess.reading.totals import check_totals_word

BATCH_CELLS = 2**20


@dataclass(frozen=True)
class NewBatch:
    """Some new rows: the features, typed as in training."""

    features: pd.DataFrame | dict[str, Any]  # images as one block, and else each column apart
    n_rows: int
    ids: pd.Series | None

    @cached_property
    def columns(self) -> pd.DataFrame:
        return pd.DataFrame(self.features, copy=False)


def read_new_rows(
    rows: Path | str | pd.DataFrame, layout: Layout, overrides: Reading
) -> Iterator[NewBatch]:
    """Batches of a file or a DataFrame, in order. A refusal may come after some were given."""
    reading = layout.inherited_by(overrides)
    ready: dict[str, Any] = {}
    if isinstance(rows, pd.DataFrame):
        ready, rest = take_ready(rows, layout, overrides)
        if rest is None:
            yield NewBatch(ready, len(rows), None)
            return
        source = open_frame(rest, reading)
    else:
        source = open_source(File.at(Path(rows)), reading, layout.required, layout.separator or "")
    names = source.names
    unread = [name for name in layout.required if name not in ready]
    indices = dict(zip(unread, find_required(names, unread), strict=True))
    id_index = names.find(layout.id) if layout.id and names.every(layout.id) else None
    reader = TrainedReader(source, reading, layout)
    for sheet in _sheets(source, reading):
        columns, refusals = _rows_of(ready, sheet), Refusals()
        taken = list(columns.values())
        for name, index in indices.items():
            with refusals.gathering():
                columns[name] = reader.as_in_training(sheet.column(index, name)).values
        refusals.check()
        for index, name in enumerate(layout.derive, len(names.all)):
            cells = layout.formulas.compute(name, columns, len(sheet))
            columns[name] = reader.as_in_training(Column(name, cells, sheet.places, index)).values
        ids = None if id_index is None else id_text(sheet.column(id_index, layout.id))
        _check_rows_are_data(sheet, [*indices.values(), id_index], taken)
        yield NewBatch(_features(columns, layout), len(sheet), ids)


def _rows_of(ready: dict[str, Any], sheet: Sheet) -> dict[str, Any]:
    """A DataFrame's rows are numbered from 1."""
    rows = sheet.places.numbers - 1
    return {name: one if len(one) == len(rows) else one[rows] for name, one in ready.items()}


def _features(columns: dict[str, Any], layout: Layout) -> pd.DataFrame | dict[str, Any]:
    if layout.image:
        pixels = np.column_stack(list(columns.values()))
        return pd.DataFrame(pixels, columns=layout.feature_names, copy=False)
    return {name: columns[name] for name in layout.feature_names}


def _sheets(source: Source, reading: Reading) -> Iterator[Sheet]:
    held: list[Block] = []
    for block in source.blocks(keep_empty=True):
        # A batch goes only once a later row is known, since the very last row may be totals.
        if sum(len(one.numbers) for one in held) * len(block.columns) >= BATCH_CELLS:
            yield Sheet.of(source, held)
            held = []
        held.append(block)
    if not held:
        raise no_rows(source)
    if reading.totals_row:
        held = without_totals(held)
    if held:
        sheet = Sheet.of(source, held)
        check_totals_word(sheet, reading.totals_row)
        yield sheet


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
        cells = sheet.column(index).cells
        blank &= cells.spread(is_missing(cells.values) if cells.is_text else cells.empty())
        if not blank.any():
            return
    for column in map(sheet.column, unused):
        cells = column.cells
        if not cells.is_text:
            continue
        numeric = matches(cells.values, r"[-+\d.,]*\d")
        words = cells.spread(~numeric & ~is_missing(cells.values))
        if (words & blank).any() and cells.count(numeric) and not (words & ~blank).any():
            row = int((words & blank).argmax())
            raise UserError(
                f"{sheet.places(row)} has no value in any column that the model uses. If it is "
                f"not data (units, say), list {sheet.places.numbers[row]} in dataset.skip_rows."
            )


def _on_trained_clock(column: Column, times: Times, learnt: DateColumn) -> Typed:
    """`times` are (rows,), in UTC if they had offsets. Refuses those whose clock is not known."""
    offsets, present = utc_offsets(column.cells), ~np.isnat(times)
    zone, shifted = zone_of(offsets), learnt.zone in ("local", "other")
    if present.any() and ((zone is None and shifted) or (zone == "local" and not learnt.zone)):
        has, had, remedy = ("no", "one", "Add") if shifted else ("a", "none", "Remove")
        raise column.refuse_row(
            int(present.argmax()),
            f"has {has} time zone, and the training rows had {had}, so its hour would be misread. "
            f"{remedy} the zones.",
        )
    if offsets is None or learnt.zone != "local":
        return Typed(times, learnt)
    converted = present & ~np.isin(months_of(times), learnt.utc_months)
    if zone == "utc" and converted.any():
        raise column.refuse_row(
            int(converted.argmax()),
            "is in UTC, and the model learnt hours and weekdays by the local clock. Give each time "
            "with its local offset, as in training.",
        )
    return Typed(times + offsets, learnt, utc=times)


class TrainedReader(ColumnReader):
    """Types the columns of one file of new rows as a layout says."""

    def __init__(self, source: Source, reading: Reading, layout: Layout) -> None:
        # Semicolons come with decimal commas, so a change of one casts doubt on the other.
        same_locale = (source.separator == ";") == (layout.separator == ";")
        super().__init__(source, reading, layout.decimal if same_locale else None, layout.na_values)
        self._source, self._layout = source, layout
        self._settled: dict[int, str | None] = {}  # date formats, by earlier batches
        self._known_dates: dict[int, dict[str, int]] = {}  # microseconds, by column and text

    def as_in_training(self, column: Column) -> Typed:
        """`column` has its name in the layout."""
        learnt = self._layout.kinds[column.name]
        if self._layout.image:
            return Typed(self._pixels(column, self._layout.image.full_scale), learnt)
        if isinstance(learnt, NumberColumn):
            return self.number_as(column, learnt)
        if isinstance(learnt, CategoryColumn):
            return Typed(read_known(column, self.numbers, learnt.known), learnt)
        if isinstance(learnt, DateColumn):
            return self._dates(column, learnt)
        return self.text(column)

    def _dates(self, column: Column, learnt: DateColumn) -> Typed:
        column = self.numbers.na.blank(column)
        given = self.date_format(column)
        packed = given if given in NUMBER_FORMATS else learnt.format
        if packed in NUMBER_FORMATS and (values := self.bare_numbers(column)) is not None:
            times = read_packed(column, values, packed)
            return Typed(times, learnt, step=step(values, packed))
        column = self.coerced_dates(column, learnt.format)
        written = None if given in (UNIX, SERIAL) else given
        return _on_trained_clock(column, self._recurring_dates(column, written, learnt), learnt)

    def _recurring_dates(self, column: Column, given: str | None, learnt: DateColumn) -> Times:
        """(rows,). Most days come up in every batch, and are parsed only in the first."""
        cells = column.cells
        if not cells.is_text or cells.codes is None or 4 * len(cells.values) > len(cells):
            return self._parse_dates(column, given, learnt)
        known = self._known_dates.setdefault(column.index, {})
        texts = cells.values.to_pylist()
        is_known = np.array([text in known for text in texts])
        ticks = np.array([known.get(text, 0) for text in texts], np.int64)
        if not is_known.all():
            times = self._parse_dates(column.holding(cells.blank(is_known)), given, learnt)
            parsed = np.full(len(texts), np.datetime64("NaT", "us"))
            parsed[cells.codes] = times
            ticks = np.where(is_known, ticks, parsed.view(np.int64))
            known.update(zip(texts, ticks.tolist(), strict=True))
        return cells.spread(ticks.view("datetime64[us]"))

    def _parse_dates(self, column: Column, given: str | None, learnt: DateColumn) -> Times:
        form = given or self._settled.get(column.index)
        trained = None if learnt.format in (UNIX, SERIAL) else learnt.format
        elsewhere = (block.columns[column.index] for block in self._source.blocks())
        dates = read_dates(column, form, trained, elsewhere, learnt.last_year)
        self._settled[column.index] = form or dates.format
        return dates.times

    def _pixels(self, column: Column, full_scale: int) -> NDArray[np.uint8]:
        values = self.numbers.read(column)
        wrong = ~((values >= 0) & (values <= full_scale) & (values == np.round(values)))
        if wrong.any():
            raise column.refuse_row(
                int(wrong.argmax()), f"is no pixel. Give whole numbers from 0 to {full_scale}."
            )
        return values.astype(np.uint8)
