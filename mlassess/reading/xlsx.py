"""Two things about an .xlsx sheet that calamine does not tell, read from its XML.

Calamine holds a sheet whole, up to its farthest value, and ends the process if memory does not
suffice. And it reads a formula that was never calculated as an empty cell.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from mlassess import limits
from mlassess.errors import UserError
from mlassess.reading.files import File

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_CHUNK = 2**22
_OVERLAP = 2**16  # more than a cell with the longest formula takes
_CELL = rb'<(?:\w+:)?c\b(?=[^<>]*\br="([A-Z]{1,3})(\d{1,9})")'
_FILLED = re.compile(rb"""r=["']([A-Za-z]{1,3})(\d{1,9})["'][^<>]*>\s*<(?:\w+:)?(?:v|is|f)\b""")
_FORMULA = re.compile(
    _CELL + rb"([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[\w:]+>)\s*"
    rb"(?:<(?:\w+:)?v>([^<]*)</[\w:]+>|<(?:\w+:)?v\s*/>)?\s*</(?:\w+:)?c>"
)


def scan_sheet(file: File, sheet: str) -> dict[int, str]:
    """The first formula without a saved value in each row, such as {2: "C2"}.

    Refuses a sheet whose values reach too far. A cell that is only formatted does not count.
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
