"""Typing the columns of another table as training typed them."""

import numpy as np

from mlassess.array_types import Bytes, Times
from mlassess.config.dataset import Reading
from mlassess.datasets.layout import Layout
from mlassess.datasets.target import check_exposures
from mlassess.reading.calendars import months_of, utc_offsets, zone_of
from mlassess.reading.cells import Column
from mlassess.reading.columns import ColumnReader, Typed, for_text, read_packed
from mlassess.reading.dates import read_dates
from mlassess.reading.kinds import CategoryColumn, DateColumn, NumberColumn
from mlassess.reading.labels import read_known
from mlassess.reading.packed_dates import NUMBER_FORMATS, step
from mlassess.reading.sheet import Source


def _on_trained_clock(column: Column, times: Times, learnt: DateColumn) -> Typed:
    """`times` are (rows,), in UTC if they had offsets. Refuses those whose clock is not known."""
    offsets, present = utc_offsets(column), ~np.isnat(times)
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
        raise column.refuse_rows(
            converted,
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
            typed = self.number_as(column, learnt)
            if column.name == self._layout.exposure:
                check_exposures(column, typed.values)
            return typed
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
        times = self._recurring_dates(column, for_text(given), learnt)
        return _on_trained_clock(column, times, learnt)

    def _recurring_dates(self, column: Column, given: str | None, learnt: DateColumn) -> Times:
        """(rows,). Most days come up in every batch, and are parsed only in the first."""
        if not column.is_text or column.codes is None or 4 * len(column.values) > len(column):
            return self._parse_dates(column, given, learnt)
        known = self._known_dates.setdefault(column.index, {})
        texts = column.values.to_pylist()
        is_known = np.array([text in known for text in texts])
        ticks = np.array([known.get(text, 0) for text in texts], np.int64)
        if not is_known.all():
            times = self._parse_dates(column.blank(is_known), given, learnt)
            parsed = np.full(len(texts), np.datetime64("NaT", "us"))
            parsed[column.codes] = times
            ticks = np.where(is_known, ticks, parsed.view(np.int64))
            known.update(zip(texts, ticks.tolist(), strict=True))
        return column.spread(ticks.view("datetime64[us]"))

    def _parse_dates(self, column: Column, given: str | None, learnt: DateColumn) -> Times:
        form = given or self._settled.get(column.index)
        elsewhere = (block.columns[column.index] for block in self._source.blocks())
        times, found = read_dates(
            column, form, for_text(learnt.format), elsewhere, learnt.last_year
        )
        self._settled[column.index] = form or found
        return times

    def _pixels(self, column: Column, full_scale: int) -> Bytes:
        values = self.numbers.read(column)
        wrong = ~((values >= 0) & (values <= full_scale) & (values == np.round(values)))
        if wrong.any():
            raise column.refuse_rows(
                wrong, f"is no pixel. Give whole numbers from 0 to {full_scale}."
            )
        return values.astype(np.uint8)
