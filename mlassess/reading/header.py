"""Finding the row of column names, and a column by its name."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from mlassess import limits
from mlassess.errors import UserError, listing, quote, suggest

SEARCHED_ROWS = 100


def fold(name: str) -> str:
    """A name without what re-saving changes: letter case, spacing, the coding of accents."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def names_found(row: Sequence[str], wanted: Collection[str]) -> int:
    return len(set(map(fold, row)).intersection(map(fold, wanted)))


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int | None:
    """The index of the row of names, below any title; None if all rows are empty.

    It is the first row with most of the wanted names, among those about as full as the table.
    """
    filled = [len(row) - row.count("") for row in rows]
    counts = sorted(count for count in filled if count)
    if not counts:
        return None
    usual = counts[len(counts) * 3 // 4]
    folded = set(map(fold, wanted))

    def merit(index: int) -> tuple[int, bool, bool]:
        row = rows[index]
        words = [cell for cell in set(row) if cell and not cell[-1].isdigit()]
        # Folding every cell of a wide table of numbers would take longer than reading it.
        found = len(folded.intersection(map(fold, words if index > 20 else set(row))))
        return found, 2 * filled[index] > usual, filled[index] >= usual - 1 and filled[index] > 1

    return max((index for index, count in enumerate(filled) if count), key=merit)


def check_width(file: str, width: int) -> None:
    if width > limits.COLUMNS:
        raise UserError(
            f"{file} has {width:,} columns, past the limit of {limits.COLUMNS:,}. "
            "Save it with fewer."
        )


class Names:
    """A file's column names. A column without one is called `column N`."""

    def __init__(self, file: str, written: Sequence[str]) -> None:
        self.file, self.written = file, written
        self.unnamed = {index for index, name in enumerate(written) if not name}
        self.all = [name or f"column {index + 1}" for index, name in enumerate(written)]
        self._by_fold: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.all):
            self._by_fold[fold(name)].append(index)

    @property
    def named(self) -> list[str]:
        return list(filter(None, self.written))

    def every(self, name: str) -> list[int]:
        """The columns of that name; only those spelled exactly so, if there are any."""
        alike = self._by_fold.get(fold(name), [])
        return [index for index in alike if self.all[index] == name.strip()] or alike

    def find(self, name: str, key: str = "") -> int:
        """The one column of that name. `key` is the setting that asks for it."""
        found = self.every(name)
        if not found:
            asker = f" ({key})" if key else ""
            raise UserError(
                f"{self.file} has no column {quote(name)}{asker}. {suggest(name, self.named)}"
                + self.hint()
            )
        if len(found) > 1:
            numbers = listing(index + 1 for index in found).replace("'", "")
            raise UserError(
                f"{self.file}: the name {quote(name)} is repeated, in columns {numbers}. "
                "Rename all but one of them."
            )
        return found[0]

    def hint(self) -> str:
        """What to try if the names themselves look misread."""
        if len(self.named) == 1:
            return " Only one column was found: if there are more, set dataset.separator."
        if 2 * sum(not any(map(str.isalpha, name)) for name in self.named) > len(self.named):
            return " The file needs a row of column names; dataset.header_row says which it is."
        return ""
