"""Excel and OpenDocument workbooks."""

import posixpath
import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from mlassess import limits
from mlassess.config.dataset import Reading
from mlassess.errors import UserError, listing, quote, suggest
from mlassess.reading.cells import arrow_cells, spell
from mlassess.reading.files import File
from mlassess.reading.header import (
    SEARCHED_ROWS,
    Names,
    check_width,
    find_header,
    fold,
    names_found,
)
from mlassess.reading.sheet import Block, Source

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_CHUNK = 2**22
_OVERLAP = 2**16  # more than a cell with the longest formula takes
_CELL = rb'<(?:\w+:)?c\b(?=[^<>]*\br="([A-Z]{1,3})(\d{1,9})")'
_FILLED = re.compile(rb"""r=["']([A-Za-z]{1,3})(\d{1,9})["'][^<>]*>\s*<(?:\w+:)?(?:v|is|f)\b""")
_FORMULA = re.compile(
    _CELL + rb"([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[\w:]+>)\s*"
    rb"(?:<(?:\w+:)?v>([^<]*)</[\w:]+>|<(?:\w+:)?v\s*/>)?\s*</(?:\w+:)?c>"
)


def open_workbook(file: File, reading: Reading, wanted: Collection[str]) -> Source:
    """One sheet, held whole: the one named, else the one with most of the `wanted` names."""
    with file.raw() as stream, _workbook_errors(file):
        book = CalamineWorkbook.from_filelike(stream)
        sheet = _choose_sheet(file, book, reading, wanted)
        unsaved = _scan_sheet(file, sheet)
        rows = _rows(book, sheet)
    while rows and not any(map(spell, rows[-1])):  # formulas dragged past the data give such rows
        rows.pop()
    header = _header(rows, reading, wanted)
    if header is None:
        raise UserError(
            f"{file.name}: sheet {quote(sheet)} has no row of column names. "
            "Check dataset.sheet and dataset.header_row."
        )
    _check_formulas(file, unsaved, header + 1, reading)
    names = [spell(cell) for cell in rows[header]]
    check_width(file.name, len(names))
    numbers = [n for n in range(header + 2, len(rows) + 1) if n not in reading.skip_rows]
    body = zip(*(rows[number - 1] for number in numbers), strict=True)
    columns = [arrow_cells(mixed_values(column, reading.decimal or ".")) for column in body]

    def read() -> Iterator[Block]:
        if numbers:
            yield Block(columns, np.array(numbers))

    return Source(Names(file.name, names), read, (), sheet=sheet)


@contextmanager
def _workbook_errors(file: File) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in calamine's Rust is no Exception, and its class cannot be imported.
        panic = type(error).__name__ == "PanicException"
        damaged = (CalamineError, ParseError, KeyError, OverflowError, ValueError)
        if not (panic or isinstance(error, damaged)):
            raise
        raise UserError(
            f"{file.name} cannot be read as a workbook ({error}). Save it again, without a "
            "password."
        ) from None


def _rows(book: CalamineWorkbook, sheet: str, most: int | None = None) -> list[list[Any]]:
    """From cell A1 on, so that they are numbered as the sheet shows them."""
    cells = book.get_sheet_by_name(sheet, load_merged_cells=False)
    return cells.to_python(skip_empty_area=False, nrows=most)


def _check_formulas(file: File, unsaved: dict[int, str], header_row: int, reading: Reading) -> None:
    rows = {row for row in unsaved if row >= header_row} - set(reading.skip_rows)
    if rows:
        raise UserError(
            f"{file.name}, cell {unsaved[min(rows)]} holds a formula whose value was never saved. "
            "Open the file in a spreadsheet program and save it again, or list the row in "
            "dataset.skip_rows if it is not data."
        )


def _header(rows: list[list[Any]], reading: Reading, wanted: Collection[str]) -> int | None:
    if reading.header_row:
        there = reading.header_row <= len(rows) and any(map(spell, rows[reading.header_row - 1]))
        return reading.header_row - 1 if there else None
    return find_header([list(map(spell, row)) for row in rows[:SEARCHED_ROWS]], wanted)


def _choose_sheet(
    file: File, book: CalamineWorkbook, reading: Reading, wanted: Collection[str]
) -> str:
    sheets = book.sheet_names
    if reading.sheet is not None:
        known = {str(number): name for number, name in enumerate(sheets, 1)}
        known |= {fold(name): name for name in sheets}
        if fold(reading.sheet) not in known:
            raise UserError(
                f"{file.name} has no sheet {quote(reading.sheet)} (dataset.sheet). "
                + suggest(reading.sheet, sheets)
            )
        return known[fold(reading.sheet)]
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(shown) == 1:
        return shown[0]
    found = {}
    for name in shown:
        _scan_sheet(file, name)
        rows = _rows(book, name, (reading.header_row or 0) + SEARCHED_ROWS)
        header = _header(rows, reading, wanted)
        if header is not None:
            found[name] = names_found(list(map(spell, rows[header])), wanted)
    if not found:
        raise UserError(f"{file.name} is empty. It needs a row of column names, then the data.")
    best = [name for name, count in found.items() if count == max(found.values())]
    if len(best) > 1:
        raise UserError(f"{file.name} has the sheets {listing(best)}. Name one in dataset.sheet.")
    return best[0]


def mixed_values(column: Sequence[Any], decimal: str) -> pa.Array:
    """Cells that each have a type of their own, as one array: numbers if all are, else text.

    A duration counts as its seconds. Among text, a number is written with the `decimal` mark.
    """
    cells = [None if cell == "" else cell for cell in column]
    kinds = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, timedelta) for kind in kinds):
        cells = [_seconds(cell) for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    if kinds == {float}:
        return pa.array(cells, pa.float64())
    if kinds and kinds <= {int, float} and all(abs(cell or 0) <= 2**53 for cell in cells):
        return pa.array(cells, pa.float64())

    def text(cell: object) -> str:
        if isinstance(cell, float):
            return spell(cell).replace(".", decimal)
        return cell.isoformat() if isinstance(cell, date) else spell(cell)

    return pa.array(map(text, cells), pa.string())


def _seconds(cell: object) -> object:
    """Among durations, a cell formatted as a time of day is one too."""
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def _scan_sheet(file: File, sheet: str) -> dict[int, str]:
    """The first formula without a saved value in each row, such as {2: "C2"}.

    Calamine would read it as an empty cell. Also refuses a sheet whose values reach too far, since
    calamine holds it whole, and ends the process if memory does not suffice.
    """
    with file.raw() as raw:
        is_zip = zipfile.is_zipfile(raw)
    if not is_zip:
        return {}
    with file.raw() as raw, zipfile.ZipFile(raw) as archive:
        if _BOOK not in archive.namelist():
            return {}
        book = ElementTree.fromstring(archive.read(_BOOK))
        width = height = 0
        unsaved: dict[int, str] = {}
        zeros: dict[int, str] = {}
        calculated = False
        for chunk in _chunks(archive, _part(archive, book, sheet)):
            if filled := _FILLED.findall(chunk):
                width = max(width, *map(_column_number, {letters for letters, _ in filled}))
                height = max(height, *map(int, {row for _, row in filled}))
            if width * height > limits.SHEET_CELLS:
                raise UserError(
                    f"{file.name} has values as far as row {height:,} and column {width:,}, past "
                    f"the limit of {limits.SHEET_CELLS:,} cells. Delete far-off cells, or save "
                    "it as CSV."
                )
            formulas = _FORMULA.findall(chunk) if b"<f" in chunk or b":f" in chunk else []
            for letters, row, attributes, value in formulas:
                if value == b"0":
                    zeros.setdefault(int(row), (letters + row).decode())
                elif value or b't="str"' in attributes:  # a formula may well give empty text
                    calculated = True
                else:
                    unsaved.setdefault(int(row), (letters + row).decode())
    # XlsxWriter saves 0 for every formula, and asks the next program to calculate them.
    asks = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
    return zeros | unsaved if asks and not calculated else unsaved


def _part(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    """The name, in the archive, of the sheet's XML."""
    links = ElementTree.fromstring(archive.read(_LINKS))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    entries = {entry.get("name"): entry for entry in book.iterfind("{*}sheets/{*}sheet")}
    attributes = {key.rpartition("}")[2]: value for key, value in entries[sheet].items()}
    path = posixpath.join("/xl", targets[attributes["id"]].removeprefix("xl/"))
    by_lower_case = {name.lower(): name for name in archive.namelist()}
    return by_lower_case[posixpath.normpath(path).lstrip("/").lower()]


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """They overlap, so that each cell is whole in one of them."""
    tail = b""
    with archive.open(name) as part:
        while chunk := part.read(_CHUNK):
            yield tail + chunk
            tail = chunk[-_OVERLAP:]


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return int(sum((code - 64) * 26**place for place, code in enumerate(reversed(letters.upper()))))
