"""CSV and its relatives.

The text is cut into blocks of whole rows, which Arrow parses side by side. A block that Arrow
refuses goes to the `csv` module, which forgives harmless raggedness and can name a faulty row.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from mlassess.array_types import Mask
from mlassess.config.dataset import Reading
from mlassess.errors import UserError, quote
from mlassess.reading.cells import Cells
from mlassess.reading.files import File
from mlassess.reading.header import SEARCHED_ROWS, Names, check_width, find_header, names_found
from mlassess.reading.sheet import Block, MalformedRows, Source
from mlassess.threads import in_threads

SEPARATORS = ",;\t|"
BLOCK_CHARACTERS = 2**23
_PARSED_AT_ONCE = 2**19  # within a block, so that the work stays in the processor's cache
_CHARACTERS_PER_COLUMN = 2**12  # wide tables get larger blocks, or a column's share would be tiny
_LONGEST_ROW = 2**24
_HEAD_CHARACTERS = 2**19
_HEAD_LINES = 12  # however long they are
_MOST_NAMED_ROWS = 30
_END_OF_FILE = "\x1a"  # old Windows programs write it


@dataclass(frozen=True)
class _Head:
    """The top of the file, as split by one separator."""

    separator: str
    rows: list[list[str]]
    header: int
    lines: int  # up to and including the header, whose cells may hold line breaks

    @property
    def body(self) -> list[list[str]]:
        return [row for row in self.rows[self.header + 1 :] if any(row)]

    def merit(self, wanted: Collection[str]) -> tuple[int, bool, int, int]:
        names = self.rows[self.header]
        width = _filled_width(names)
        fitting = sum(_filled_width(row) <= width <= len(row) for row in self.body)
        return (
            names_found(names, wanted),
            width > 1 and 2 * fitting >= len(self.body),
            fitting,
            width,
        )


def open_delimited(file: File, reading: Reading, wanted: Collection[str], usual: str) -> Source:
    """`usual` is a separator to try beside the common ones."""
    csv.field_size_limit(_LONGEST_ROW)
    with open_text(file, reading.encoding) as stream:
        text = _whole_rows(file, stream, _HEAD_CHARACTERS).removeprefix("\ufeff")
        for _ in range(_HEAD_LINES - text.count("\n")):
            text += _whole_rows(file, stream, 0) if len(text) < _LONGEST_ROW else ""
    if 10 * text[:1000].count("\0") > len(text[:1000]):
        raise UserError(
            f"{file.name} is not {reading.encoding} text. Save it as CSV, Parquet or xlsx, or set "
            "dataset.encoding (such as utf-16)."
        )
    text = text.replace("\0", "")
    declared = re.match(r'"?sep=(.)"?[^\w\n]*\n', text, re.IGNORECASE)
    stated = reading.separator or (declared and declared[1])
    separators = _one_character(stated) if stated else "".join(dict.fromkeys(SEPARATORS + usual))
    if declared:
        text = text[declared.end() - 1 :]  # an empty row stands in for it, to keep the numbering
    present = [mark for mark in separators if mark in text]
    absent = [mark for mark in separators if mark not in text][:1]
    heads = [head for mark in present + absent if (head := _head(text, mark, reading, wanted))]
    if not heads:
        if reading.header_row and text.strip():
            raise UserError(f"{file.name}: row {reading.header_row} is empty (dataset.header_row).")
        raise UserError(f"{file.name} is empty. It needs a row of column names, then the data.")
    head = max(heads, key=lambda head: head.merit(wanted))
    body = _Body(file, reading, head, text)
    names = Names(file.name, body.names)
    return Source(names, body.read, reading.skip_rows, head.separator)


def _one_character(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(separator.lower(), separator)
    if len(separator) > 1 or not separator.isascii() or separator in '"\r\n\0':
        raise UserError(f"dataset.separator is {quote(separator)}. Give one character, or `tab`.")
    return separator


def _split(text: str, separator: str, *, strict: bool = False) -> Any:
    lines = io.StringIO(text)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _filled_width(row: list[str]) -> int:
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def _head(text: str, separator: str, reading: Reading, wanted: Collection[str]) -> _Head | None:
    reader = _split(text.rstrip(_END_OF_FILE), separator)
    rows, lines = [], []
    with suppress(csv.Error):  # a quote that never closes; reading the body names its row
        for row in islice(reader, (reading.header_row or 0) + SEARCHED_ROWS):
            rows.append([cell.strip() for cell in row])
            lines.append(reader.line_num)
    header = reading.header_row - 1 if reading.header_row else find_header(rows, wanted)
    if header is None or header >= len(rows) or not any(rows[header]):
        return None
    return _Head(separator, rows, header, lines[header])


@contextmanager
def open_text(file: File, encoding: str) -> Iterator[io.TextIOWrapper]:
    with file.open() as stream:
        try:
            text = io.TextIOWrapper(stream, encoding)
        except (LookupError, ValueError):
            raise UserError(
                f"dataset.encoding is {quote(encoding)}, which is unknown. Try utf-8 or cp1252."
            ) from None
        try:
            yield text
        except UnicodeError as error:
            near = ""
            if isinstance(error, UnicodeDecodeError):
                near = f" near {bytes(error.object[max(error.start - 15, 0) : error.end + 15])!r}"
            raise UserError(
                f"{file.name} is not {encoding} text{near}. Set dataset.encoding, such as cp1252 "
                "for Excel's CSV or utf-16 for its Unicode text. If it is no text at all, save it "
                "as CSV (plain, gzip or zip), Parquet or xlsx."
            ) from None


def _whole_rows(file: File, stream: io.TextIOWrapper, size: int) -> str:
    text = stream.read(size)
    rest = stream.readline(_LONGEST_ROW)
    if len(rest) == _LONGEST_ROW:
        raise UserError(f"{file.name} has a line of over {_LONGEST_ROW:,} characters: is it CSV?")
    return text + rest


@dataclass(frozen=True)
class _Parsed:
    columns: list[Cells]
    blank: Mask  # (rows,): the lines without so much as a separator
    malformed: MalformedRows | None = None


class _Body:
    """The rows below the header."""

    def __init__(self, file: File, reading: Reading, head: _Head, text: str) -> None:
        self.file, self.reading, self.head = file, reading, head
        header, sample = head.rows[head.header], head.body
        self.least = _filled_width(header)
        usual = Counter(map(len, sample or [header])).most_common(1)[0][0]
        self.width = max(self.least, usual)
        check_width(file.name, self.width)
        self.names = (header + [""] * self.width)[: self.width]
        self.most = min(len(header), self.width)
        # Arrow takes a quote after a space for part of the value.
        self.padded_quotes = ' "' in text and bool(
            re.search(rf'[\n{re.escape(head.separator)}] +"', text)
        )
        self.types = {}
        for index in range(self.width):
            seen = {row[index] for row in sample if index < len(row)}
            repeats = len(seen) < 0.9 * len(sample)
            self.types[str(index)] = (
                pa.dictionary(pa.int32(), pa.string()) if repeats else pa.string()
            )

    def read(self) -> Iterator[Block]:
        first, size, unfinished = self.head.header + 2, max(self.file.size(), 1), ""
        done, jobs = 0, pa.cpu_count()
        blocks = in_threads(lambda text: (text, self._by_arrow(text)), self._texts(), jobs, jobs)
        for text, parsed in blocks:
            done += len(text)
            if unfinished or parsed is None:
                parsed, unfinished = self._by_csv(unfinished + text, first)
            count = len(parsed.blank)
            numbers = np.arange(first, first + count)
            block = Block(parsed.columns, numbers, min(done / size, 1), malformed=parsed.malformed)
            # Where there is only one column, a blank line is how a missing value is written.
            yield block if self.least == 1 else block.take(np.flatnonzero(~parsed.blank))
            first += count
            if len(unfinished) > _LONGEST_ROW:
                break
        if unfinished:
            raise self._unclosed(first, unfinished.partition("\n")[0])

    def _unclosed(self, number: int, line: str) -> UserError:
        return UserError(
            f"{self.file.name}, row {number}: a quote opens and is not closed, in {quote(line)}. "
            "Close it or remove it."
        )

    def _texts(self) -> Iterator[str]:
        size = max(BLOCK_CHARACTERS, _CHARACTERS_PER_COLUMN * self.width)
        with open_text(self.file, self.reading.encoding) as stream:
            for _ in range(self.head.lines):
                stream.readline()
            while text := _whole_rows(self.file, stream, size):
                text = text.replace("\0", "")  # the padding of fixed-width exports
                yield text if text.endswith("\n") else text.rstrip(_END_OF_FILE) + "\n"

    def _by_arrow(self, text: str) -> _Parsed | None:
        if self.padded_quotes:
            return None
        # The added empty line comes back as an empty row unless the block ends inside quotes.
        data = (text + "\n").encode()
        size = max(_PARSED_AT_ONCE, _CHARACTERS_PER_COLUMN * self.width)
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=list(self.types), use_threads=False, block_size=size
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.head.separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=self.types, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if table.columns[-1][-1].as_py():
            return None
        table = table.unify_dictionaries().combine_chunks()
        columns = [Cells.of(column.chunk(0)) for column in table.slice(0, len(table) - 1).columns]
        if not all(cells.empty().all() for cells in columns[self.most :]):
            return None
        buffers = (
            getattr(c.chunk(0), "dictionary", c.chunk(0)).buffers()[2] for c in table.columns
        )
        line_breaks = '"' in text and any(data and b"\n" in data.to_pybytes() for data in buffers)
        if line_breaks and not self._well_quoted(text):
            return None
        blank = Block(columns, np.arange(len(table) - 1)).empty_rows()
        if blank.any():
            if line_breaks:
                return None
            lines = text.split("\n")
            blank[blank] = [not lines[row] for row in np.flatnonzero(blank)]
        return _Parsed(columns, blank)

    def _well_quoted(self, text: str) -> bool:
        """Two stray quotes would otherwise make one cell of all the rows between them."""
        try:
            deque(_split(text, self.head.separator, strict=True), maxlen=0)
        except csv.Error:
            return False
        return True

    def _by_csv(self, text: str, first: int) -> tuple[_Parsed, str]:
        """The whole rows of `text`, and the text of a last row whose quotes are still open."""
        reader = _split(text + "\n", self.head.separator)
        lines, rows, ends = text.split("\n"), [], [0]
        with suppress(csv.Error):  # a cell past the field limit, which stays unfinished
            for row in reader:
                if reader.line_num == len(lines):  # the added line, or the row that swallowed it
                    break
                rows.append(row)
                ends.append(reader.line_num)
        blank = np.array([len(row) < 2 and not "".join(row).strip() for row in rows], bool)
        misfits = {}
        for index, (start, end) in enumerate(pairwise(ends)):
            if end - start > 1 and not self._well_quoted("\n".join(lines[start:end])):
                raise self._unclosed(first + index, lines[start])
            if len(rows[index]) != self.width or self.most < self.width:
                if not (fitted := self._fitted(rows[index], first + index)):
                    misfits[first + index] = rows[index]
                rows[index] = fitted or [""] * self.width
        columns = zip(*rows, strict=True) if rows else [()] * self.width
        arrays = (pa.array(column, pa.string()).dictionary_encode() for column in columns)
        malformed = self._wrong_width(misfits) if misfits else None
        return _Parsed(list(map(Cells.of, arrays)), blank, malformed), "\n".join(lines[ends[-1] :])

    def _fitted(self, row: list[str], number: int) -> list[str] | None:
        filled = _filled_width([cell.strip() for cell in row])
        if not filled or number in self.reading.skip_rows:
            return [""] * self.width
        if filled > self.most or len(row) < self.least:
            return None
        return (row + [""] * self.width)[: self.width]

    def _wrong_width(self, misfits: dict[int, list[str]]) -> MalformedRows:
        def fields(row: list[str]) -> str:
            return f"{len(row)} field{'s' * (len(row) > 1)} where the header has {self.least}"

        joined = self.head.separator.join
        number, row = next(iter(misfits.items()))
        numbers = ", ".join(map(str, islice(misfits, _MOST_NAMED_ROWS)))
        numbers += " and the rest" * (len(misfits) > _MOST_NAMED_ROWS)
        return MalformedRows(
            f"{self.file.name}, row {number} has {fields(row)}: {quote(joined(row))}. Mend the "
            f"row{'s' * (len(misfits) > 1)}, or list {numbers} in dataset.skip_rows. If the file "
            "was split wrongly, set dataset.separator or dataset.header_row.",
            {number: f"It has {fields(row)}: {joined(row)}" for number, row in misfits.items()},
        )
