"""Matching the main table's rows with another table's, as of each row's time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Floats
from mlassess.config.dataset import JoinConfig
from mlassess.config.split import is_number, parse_moment
from mlassess.datasets.expressions.derived import as_cells
from mlassess.datasets.joins.sheets import TypedSheet, as_floats, ticks
from mlassess.datasets.layout import Layout
from mlassess.datasets.trained_reader import TrainedReader
from mlassess.errors import UserError, listing, quote, suggest
from mlassess.history.events import Events
from mlassess.history.summaries import DAY, SavedJoin, length, summarise
from mlassess.reading.cells import Cells
from mlassess.reading.columns import Typed
from mlassess.reading.keys import key_hashes
from mlassess.record import JoinedTable

_FURTHEST_ZONE = 14 / 24 * DAY
_OWN_KEYS = re.compile(rf"\bdataset\.({'|'.join(JoinConfig.model_fields)})\b")


class Join:
    """Another table, in memory. It counts the rows that it is asked about, for `warnings`."""

    def __init__(self, config: JoinConfig, place: str, saved: SavedJoin | None = None) -> None:
        self.config, self.place, self.notes = config, place, list[str]()
        self._rows = self._unmatched = self._late = 0
        self._example = ""
        layout = Layout(features=saved.kinds) if saved else None
        keys, time = list(config.keys.values()), [config.time] if config.time else []
        with self._own_keys():
            self.table = table = TypedSheet.open(config.path, config, [*keys, *time], layout)
            dated = list(filter(layout.kinds.get if layout else table.holds_dates, keys))
            self.typed = {name: table.time(name) for name in [*dated, *time]}
            parts = [as_floats(self.typed[k]) if k in dated else table.key(k) for k in keys]
            hashes = key_hashes(parts, len(table.sheet))
            if saved and isinstance(table.reader, TrainedReader):
                for name in {one.column for one in saved.columns} - {""}:
                    self.typed[name] = table.reader.as_in_training(table.column(name))
        self.file = table.names.file
        self._codes, self._keys = pd.factorize(hashes)
        times = as_floats(self.typed[config.time]) if config.time else np.zeros(len(hashes))
        self._codes[(hashes == 0) | np.isnan(times)] = -1
        if undated := int(np.isnan(times).sum()):
            self.notes.append(f"{undated:,} rows of {self.file} have no time, and are left out.")
        self.events = Events(self._codes, np.where(np.isnan(times), -np.inf, times))
        if saved:
            self.saved = saved
            if not saved.repeats:
                self._refuse_repeats("Each had one row in training: remove the repeat.")

    @contextmanager
    def _own_keys(self) -> Iterator[None]:
        """The reader's remedies name the main table's keys."""
        try:
            yield
        except UserError as error:
            message = _OWN_KEYS.sub(rf"{self.place}.\1", str(error))
            raise UserError(f"{self.place}: {message}") from None

    def _repeats(self) -> np.ndarray:
        return np.flatnonzero(pd.Series(self._codes).duplicated() & (self._codes >= 0))

    def _refuse_repeats(self, remedy: str) -> None:
        for row in self._repeats()[:1]:
            key = listing(self.table.key(name).at(row) for name in self.config.keys.values())
            raise UserError(f"{self.table.sheet.places(row)}: the key {key} is repeated. {remedy}")

    @property
    def dated(self) -> bool:
        return bool(self.config.time) and self.typed[str(self.config.time)].kind.kind == "date"

    def _match(self, main: TypedSheet) -> Any:
        """(rows,): each row's key as a code, or -1."""
        parts: list[Cells | Floats] = []
        for name, own in self.config.keys.items():
            if own in self.saved.whole_days:
                parts.append(ticks(main.time(name).values) // DAY * DAY)
            elif own in self.typed:
                parts.append(as_floats(main.time(name)))
            else:
                parts.append(main.key(name))
        hashes = key_hashes(parts, len(main.sheet))
        return np.where(hashes == 0, -1, pd.Index(self._keys).get_indexer(hashes))

    def _before(self, main: TypedSheet) -> Floats:
        """(rows,): the time before which an event is known to each row; -inf if it has none."""
        config, rows = self.saved.config, len(main.sheet)
        if not config.time or not config.as_of:
            return np.full(rows, np.inf)
        spans = [span for span in [config.delay, *(config.windows or [])] if span]
        if any(isinstance(span, str) != self.dated for span in spans):
            form = "durations such as 7d" if self.dated else "plain numbers"
            raise UserError(f"{self.place}: give delay and windows as {form}, like its time.")
        if self.saved.cut_off:
            times = np.full(rows, cut_off_time(config.as_of, self.dated, main))
        else:
            times = self._on_own_clock(main.time(config.as_of), self.typed[config.time])
        if config.time in self.saved.whole_days:  # an event of the same day may have come later
            times = times // DAY * DAY
        return np.where(np.isnan(times), -np.inf, times - length(config.delay))

    def _on_own_clock(self, main: Typed, own: Typed) -> Floats:
        pair = f"{quote(main.kind.name)} and {self.file}'s {quote(own.kind.name)}"
        if main.kind.kind != own.kind.kind:
            raise UserError(f"{self.place}: only one of {pair} holds dates. Write them alike.")
        if bool(getattr(main.kind, "zone", None)) == bool(getattr(own.kind, "zone", None)):
            return as_floats(main)
        self.notes.append(
            f"Only one of {pair} has a time zone, so the 14 hours before each row are left out. "
            "Give both their zones."
        )
        return as_floats(main) - _FURTHEST_ZONE

    def cells(self, main: TypedSheet) -> dict[str, Cells]:
        """The columns to add to these rows."""
        keys, before = self._match(main), self._before(main)
        unmatched = np.flatnonzero(keys < 0)
        self._rows += len(keys)
        self._unmatched += len(unmatched)
        if len(unmatched) and not self._example:
            self._example = main.sheet.places(unmatched[0])
        self._late += int((before > self.events.overdue).sum()) if self.config.time else 0
        columns = {name: one.values for name, one in self.typed.items()}
        unit = DAY if self.dated else 1
        found = summarise(self.saved.columns, self.events, columns, keys, before, unit)
        return {name: as_cells(values) for name, values in found}

    def warnings(self) -> Iterator[str]:
        yield from dict.fromkeys(self.notes)
        if self._unmatched:
            yield (
                f"{self._unmatched:,} of {self._rows:,} rows ({self._unmatched / self._rows:.1%}) "
                f"have no match in {self.file}; the first is {self._example}."
            )
        if self._late:
            yield (
                f"{self.file} ends well before {self._late:,} of the rows, so their history is "
                f"incomplete. Update it, or name a newer one in dataset.tables.{self.config.name}."
            )

    def record(self) -> JoinedTable:
        name, checksum = str(self.config.name), self.table.sheet.source.checksum()
        share = self._unmatched / self._rows
        return JoinedTable(name=name, source=self.config.path, checksum=checksum, unmatched=share)


def cut_off_time(text: str, dated: bool, main: TypedSheet) -> float:
    with suppress(ValueError):
        if dated or is_number(text):
            return float(ticks(np.array(parse_moment(text), "M8[us]")) if dated else text)
    form = "date such as 2024-06-30" if dated else "number"
    raise UserError(
        f"dataset.as_of: {quote(text)} is no {form}, nor a column of {main.names.file}. "
        + suggest(text, main.names.named)
    )
