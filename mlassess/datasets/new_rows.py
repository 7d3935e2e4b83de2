"""Rows to predict, read with the types that training learnt."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlassess.config.dataset import Reading
from mlassess.datasets.dataset import Batch
from mlassess.errors import UserError, listing, suggest
from mlassess.reading.columns import ColumnReader, id_text
from mlassess.reading.dates import read_dates, zone_of
from mlassess.reading.files import File
from mlassess.reading.header import Names
from mlassess.reading.labels import read_labels
from mlassess.reading.sheet import Column, Sheet, no_rows, open_source, without_last_row
from mlassess.reading.source import Block, Source
from mlassess.reading.totals import check_totals_word

BATCH_CELLS = 2**21
_FEWEST_TO_MISS = 5  # a real row may well have gaps in all of fewer columns


def read_new_rows(
    path: Path | str, layout: Mapping[str, Any], overrides: Reading
) -> Iterator[Batch]:
    """Batches in file order. A refusal may come after some of them have been given."""
    inherited = {"na_values": [*layout.get("na_values", []), *overrides.na_values]}
    if "encoding" in layout and "encoding" not in overrides.model_fields_set:
        inherited["encoding"] = layout["encoding"]
    reading = overrides.model_copy(update=inherited)
    features = _features(layout)
    wanted = [feature["name"] for feature in features]
    source = open_source(File.at(Path(path)), reading, wanted, layout.get("separator") or "")
    indices = _find_all(source.names, wanted)
    id_name = layout.get("id")
    id_index = source.names.find(id_name) if id_name and source.names.every(id_name) else None
    # Semicolons come with decimal commas, so a change of one casts doubt on the other.
    same_locale = (source.separator == ";") == (layout.get("separator") == ";")
    reader = _FeatureReader(source, reading, layout.get("decimal") if same_locale else None)
    for sheet in _sheets(source, reading):
        columns = (sheet.column(index, name) for index, name in zip(indices, wanted, strict=True))
        if "image" in layout:
            pixels = [reader.pixels(column, layout["image"]["full_scale"]) for column in columns]
            frame = pd.DataFrame(np.column_stack(pixels), columns=wanted, copy=False)
        else:
            values = map(reader.feature, columns, features)
            frame = pd.DataFrame(dict(zip(wanted, values, strict=True)), copy=False)
        ids = None if id_index is None else id_text(sheet.column(id_index, id_name))
        batch = Batch(frame, ids)
        _check_rows_are_data(sheet, batch)
        yield batch


def _features(layout: Mapping[str, Any]) -> list[dict[str, Any]]:
    if "image" in layout:
        count = layout["image"]["height"] * layout["image"]["width"]
        return [{"name": f"pixel{index}", "kind": "number"} for index in range(count)]
    return list(layout["features"])


def _find_all(names: Names, wanted: list[str]) -> list[int]:
    missing = [name for name in wanted if not names.every(name)]
    indices = [names.find(name) for name in wanted if names.every(name)]
    if len(set(indices)) < len(indices):  # training told x from X, and this file has only one
        missing += [name for name in wanted if name not in names.all and name not in missing]
    if missing:
        used = set(indices)
        spare = [name for index, name in enumerate(names.all) if index not in used]
        near = suggest(missing[0], spare)
        raise UserError(
            f"{names.file} lacks the column{'s' * (len(missing) > 1)} {listing(missing)}, which "
            "the model was trained on. "
            + (near if near.startswith("Did") else "Add what is missing; cells may be empty.")
            + names.hint()
        )
    return indices


def _sheets(source: Source, reading: Reading) -> Iterator[Sheet]:
    held: list[Block] = []
    for block in source.blocks():
        # A batch goes only once a later row is known, since the very last row may be totals.
        if sum(len(one.numbers) for one in held) * len(block.columns) >= BATCH_CELLS:
            yield Sheet.of(source, held)
            held = []
        held.append(block)
    if not held:
        raise no_rows(source)
    if reading.totals_row:
        held[-1] = without_last_row(held[-1])
    if held := [block for block in held if len(block.numbers)]:
        sheet = Sheet.of(source, held)
        check_totals_word(sheet, reading.totals_row)
        yield sheet


def _check_rows_are_data(sheet: Sheet, batch: Batch) -> None:
    """Refuses a row of units or a footnote that has its words only in columns that go unread."""
    used = len(batch.columns.columns) + (batch.ids is not None)
    if used < _FEWEST_TO_MISS or used == len(sheet.parts):
        return
    empty = batch.columns.isna().to_numpy().all(axis=1)
    if batch.ids is not None:
        empty &= (batch.ids == "").to_numpy(bool)
    if empty.any():
        row = int(empty.argmax())
        raise UserError(
            f"{sheet.places(row)} has no value in any column that the model uses. If it is not "
            f"data (units, say), list {sheet.places.numbers[row]} in dataset.skip_rows."
        )


def _check_zone(column: Column, times: Any, learnt: str | None) -> None:
    """Times with an offset become UTC and the others stay as they are, so the two do not mix."""
    present = ~np.isnat(times)
    if present.any() and {zone_of(column.cells), learnt} == {None, "other"}:
        has, had, remedy = ("no", "one", "Add") if learnt else ("a", "none", "Remove")
        raise column.refuse_row(
            int(present.argmax()),
            f"has {has} time zone, and the training rows had {had}, so its hour would be misread. "
            f"{remedy} the zones.",
        )


class _FeatureReader(ColumnReader):
    def __init__(self, source: Source, reading: Reading, decimal: str | None) -> None:
        super().__init__(source, reading, decimal)
        self._source = source
        self._settled: dict[int, str | None] = {}  # date formats, by earlier batches

    def feature(self, column: Column, feature: Mapping[str, Any]) -> Any:
        if feature["kind"] == "category":
            return read_labels(column, self.numbers, feature.get("spellings", {})).categorical()
        if feature["kind"] == "date":
            times = self._dates(column, feature.get("format"))
            _check_zone(column, times, feature.get("zone"))
            return times
        if feature.get("empty"):  # the model learnt nothing from it, not even its type
            return np.full(len(column.cells), np.nan)
        return self.numbers.read(column, "The column held numbers in training.")

    def _dates(self, column: Column, learnt: str | None) -> Any:
        form = self.date_format(column) or self._settled.get(column.index)
        elsewhere = (block.columns[column.index] for block in self._source.blocks())
        dates = read_dates(self.without_na(column), form, learnt, elsewhere)
        self._settled[column.index] = form or dates.format
        return dates.times

    def pixels(self, column: Column, full_scale: int) -> Any:
        values = self.numbers.read(column)
        wrong = ~((values >= 0) & (values <= full_scale) & (values == np.round(values)))
        if wrong.any():
            raise column.refuse_row(
                int(wrong.argmax()), f"is no pixel. Give whole numbers from 0 to {full_scale}."
            )
        return values.astype(np.uint8)
