"""A table written a batch at a time, as CSV, TSV or Parquet."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.compute as pc
import pyarrow.parquet

from mlassess.errors import UserError
from mlassess.store.outputs import OutputGuard, as_text

_PARQUET = (".parquet", ".pq")
_SUFFIXES = ("", ".csv", ".txt", ".tsv", *_PARQUET)


@dataclass(frozen=True)
class TableFile:
    """Making one checks its name, so that a bad one is refused before any work is done."""

    path: Path
    guard: OutputGuard
    verbatim: bool = False  # no apostrophe before text that a spreadsheet would run

    def __post_init__(self) -> None:
        suffix = self.path.suffix.lower()
        is_random = len(suffix) > len(".parquet")  # as in mktemp's tmp.h3Jq9XkL2a
        if suffix not in _SUFFIXES and not is_random:
            raise UserError(
                f"{self.path}: predictions are written as .csv, .tsv or .parquet. Use one of those."
            )
        self.guard.check(self.path, "table")

    @contextmanager
    def writing(self) -> Iterator[Callable[[pd.DataFrame], None]]:
        """A function that adds a batch. The file appears only once the block has succeeded."""
        separator = "\t" if self.path.suffix.lower() == ".tsv" else ","
        writers: list[pyarrow.parquet.ParquetWriter] = []

        def add_text(batch: pd.DataFrame) -> None:
            if not file.tell():
                header = pd.DataFrame([list(batch)], dtype="string")
                file.write(_lines(header, separator, self.verbatim))
            if len(batch):
                file.write(_lines(batch, separator, self.verbatim))

        def add_parquet(batch: pd.DataFrame) -> None:
            table = pyarrow.Table.from_pandas(batch, preserve_index=False)
            if not writers:
                writers.append(pyarrow.parquet.ParquetWriter(file, table.schema))
                stack.callback(writers[0].close)
            try:
                writers[0].write_table(table.cast(writers[0].schema))
            except (pyarrow.ArrowInvalid, pyarrow.ArrowNotImplementedError) as error:
                raise UserError(
                    f"{self.path}: a copied column changes its type within the input ({error}). "
                    "Write a .csv file instead."
                ) from None

        with self.guard.writing(self.path, "table") as file, ExitStack() as stack:
            yield add_parquet if self.is_typed else add_text

    @property
    def is_typed(self) -> bool:
        return self.path.suffix.lower() in _PARQUET


def _lines(table: pd.DataFrame, separator: str, verbatim: bool) -> pyarrow.Buffer:
    """The rows as delimited text.

    Arrow's own writer quotes every text, and pandas' takes longer than predicting does.
    """
    cells = [_cells(column, separator, verbatim) for _, column in table.items()]
    lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
    lines = pc.binary_join_element_wise(lines, "", "\n")
    whole = pyarrow.ListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(whole, "")[0].as_buffer()


def _cells(column: pd.Series, separator: str, verbatim: bool) -> pyarrow.Array:
    """As text, with an apostrophe before what would be run as a formula, and quoted if need be."""
    cells = pyarrow.table([column], [""])[0].cast("string").combine_chunks()
    if column.dtype.kind == "f":  # 2.0 stays so, lest the column be read back as integers
        has_whole = (column == column.round()).any()
        return pc.replace_substring_regex(cells, r"^-?\d+$", r"\0.0") if has_whole else cells

    def written(text: str) -> str:
        text = text if verbatim else as_text(text)
        return '"' + text.replace('"', '""') + '"' if re.search(special, text) else text

    special = f'[{separator}"\r\n]'
    suspect = pc.match_substring_regex(cells, rf"^[^\pL\pN]|{special}").fill_null(False)
    mended = [written(text) for text in cells.filter(suspect).to_pylist()]
    return pc.replace_with_mask(cells, suspect, pyarrow.array(mended, "string"))
