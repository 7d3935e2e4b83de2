"""What new rows hold that training did not, counted and put into warnings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from mlassess.errors import quote
from mlassess.features.arrays import Arrays
from mlassess.features.categories import Categories, Coder
from mlassess.features.dates import Dates, days_since_1970
from mlassess.features.matrix import Encoder
from mlassess.features.numbers import far_limits

_MOST_NAMED = 5
_EMPTIED = 0.5  # the rise in a column's share of missing values that is reported
_EVIDENCE = 4.0  # rows times that rise squared; by chance it is reached 3 times in 10,000 at most


@dataclass
class Surprises:
    """Numbers of cells by column, over one or more batches."""

    rows: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    far: Counter[str] = field(default_factory=Counter)


class TrainingValues:
    """What any of a predictor's encoders met in training."""

    def __init__(self, encoders: Iterable[Encoder], missing_shares: Mapping[str, float]) -> None:
        levels: dict[str, list[str]] = defaultdict(list)
        extremes: dict[str, list[float]] = defaultdict(list)
        had_missing: dict[str, bool] = defaultdict(bool)
        for encoder in encoders:
            had_missing[encoder.column] |= encoder.flag
            if isinstance(encoder, Categories):
                levels[encoder.column] += encoder.levels
            elif not isinstance(encoder, Dates):
                extremes[encoder.column] += encoder.scale.span
            elif days := encoder.parts.get("days_since_1970"):
                extremes[encoder.column] += days.span
        self._coders = {name: Coder(own, unseen=-1) for name, own in levels.items()}
        self._limits = {name: far_limits((min(own), max(own))) for name, own in extremes.items()}
        self._complete = {name for name, had in had_missing.items() if not had}
        self._missing_shares = dict.fromkeys(had_missing, 1.0) | dict(missing_shares)

    def count(self, table: Arrays, found: Surprises) -> None:
        """Add this batch to `found`."""
        found.rows += len(table)
        for name in self._missing_shares:
            if count := np.count_nonzero(table.missing(name)):
                found.missing[name] += int(count)
        for name, coder in self._coders.items():
            if count := np.count_nonzero(coder(table[name]) < 0):
                found.unseen[name] += int(count)
        for name, (low, high) in self._limits.items():
            values = table[name]
            if values.dtype.kind == "M":
                values = np.floor(days_since_1970(values))
            if count := np.count_nonzero((values < low) | (values > high)):
                found.far[name] += int(count)

    def warnings(self, found: Surprises) -> Iterator[str]:
        filled, emptied = Counter[str](), Counter[str]()
        for name, count in found.missing.items():
            rise = count / found.rows - self._missing_shares[name]
            if name in self._complete:
                filled[name] = count
            elif rise > _EMPTIED and found.rows * rise**2 >= _EVIDENCE:
                emptied[name] = count
        for words, counts in (
            ("Cells with a category that training never saw are taken as missing", found.unseen),
            ("Missing values in columns that had none in training are filled in", filled),
            ("Columns that were mostly filled in training are now mostly missing", emptied),
            ("Numbers or dates lie far outside the range that training saw; check them", found.far),
        ):
            if counts:
                yield f"{words} ({counts.total():,} in all): {_named(counts)}."


def _named(counts: Counter[str]) -> str:
    named = ", ".join(f"{quote(name)} {count:,}" for name, count in counts.most_common(_MOST_NAMED))
    others = len(counts) - _MOST_NAMED
    return f"{named} and {others} more columns" if others > 0 else named
