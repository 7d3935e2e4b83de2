"""Numbers that are read off each row: a column, a part of a date, an age, a ratio."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np

from mlassess.array_types import Array, Floats
from mlassess.features.arrays import Arrays
from mlassess.features.dates import days_since_1970
from mlassess.features.numbers import Scale, bounded
from mlassess.features.target import Responses

Operation = Literal[
    "value", "weekday", "hour", "sin_year", "cos_year", "sin_half", "cos_half",
    "yearly_date", "yearly_weekday", "minus", "over", "times",
]  # fmt: skip

SEASONS: tuple[Operation, ...] = ("sin_year", "cos_year", "sin_half", "cos_half")
YEARLY_DAYS: tuple[Operation, ...] = ("yearly_date", "yearly_weekday")
_DAYS_A_YEAR = 365.2425
_YEARS = (1800, 2100)
_MOST_STAND_INS = 0.2
_MOST_AGES, _MOST_CANDIDATES = 12, 50
_FEW_VALUES = 10
_LARGEST = 1e30


def in_years(days: Floats) -> Floats:
    """From days since 1970, so that a date can be set against a column of years."""
    return 1970 + days / _DAYS_A_YEAR


def hour_of(days: Floats) -> Floats:
    return np.floor(np.round(days % 1 * 24, 6))


def defined(values: Floats) -> Floats:
    """With NaN for an infinity, and within the range of float32."""
    return np.where(np.isfinite(values), bounded(values, -_LARGEST, _LARGEST), np.nan)


def _amounts(cells: Array) -> Floats:
    return in_years(days_since_1970(cells)) if cells.dtype.kind == "M" else cells


def _years(years: Floats) -> Floats:
    """NaN for what stands in for an unknown year or for never, as 0, 1000 and 9999 do."""
    return np.where((years >= _YEARS[0]) & (years <= _YEARS[1]), years, np.nan)


def _weekday(dates: Array) -> Floats:
    return np.asarray((np.floor(days_since_1970(dates)) + 3) % 7)


def _yearly_date(dates: Array) -> Floats:
    """1225 for every 25 December."""
    months = dates.astype("M8[M]")
    day = np.floor(days_since_1970(dates)) - days_since_1970(months.astype("M8[D]")) + 1
    return np.asarray(100 * (months.astype(np.int64) % 12 + 1) + day)


def _yearly_weekday(dates: Array) -> Floats:
    """1143 for every fourth Thursday of November. Monday is 0."""
    month, day = np.divmod(_yearly_date(dates), 100)
    return np.asarray(100 * month + 10 * np.ceil(day / 7) + _weekday(dates))


OF_DATES: dict[Operation, Callable[..., Floats]] = {
    "weekday": _weekday,
    "hour": lambda dates: hour_of(days_since_1970(dates)),
    "yearly_date": _yearly_date,
    "yearly_weekday": _yearly_weekday,
}
# These take a date in years. The export runs them on its tensors too.
OF_AMOUNTS: dict[Operation, Callable[..., Floats]] = {
    "value": lambda amounts: amounts,
    "sin_year": lambda years: np.sin(2 * np.pi * years),
    "cos_year": lambda years: np.cos(2 * np.pi * years),
    "sin_half": lambda years: np.sin(4 * np.pi * years),
    "cos_half": lambda years: np.cos(4 * np.pi * years),
    "minus": lambda later, earlier: _years(later) - _years(earlier),
    "over": np.divide,
    "times": np.multiply,
}


@dataclass(frozen=True)
class Quantity:
    operation: Operation
    columns: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.columns) != 1 + (self.operation in ("minus", "over", "times")):
            raise ValueError("it has the wrong number of columns")

    def values(self, table: Arrays) -> Floats:
        """(rows,), NaN where a cell is missing or the result is undefined."""
        return table.cached((self.operation, self.columns), self._compute)

    def _compute(self, table: Arrays) -> Floats:
        operands = [table[name] for name in self.columns]
        with np.errstate(all="ignore"):
            if self.operation in OF_DATES:
                return defined(OF_DATES[self.operation](*operands))
            return defined(OF_AMOUNTS[self.operation](*map(_amounts, operands)))


@dataclass(frozen=True)
class Derived:
    """A quantity as one more column for trees."""

    quantity: Quantity
    scale: Scale
    keeps_missing: bool
    kind: Literal["derived"] = "derived"
    width: ClassVar[int] = 1

    @classmethod
    def fit(cls, quantity: Quantity, values: Floats, keeps_missing: bool) -> "Derived":
        return cls(quantity, Scale.fit(values), keeps_missing and bool(np.isnan(values).any()))

    @property
    def columns(self) -> list[str]:
        return list(self.quantity.columns)

    def transform(self, table: Arrays) -> Floats:
        values = self.quantity.values(table)
        return self.scale.apply(values, False, self.keeps_missing)[:, None]


def find_clock(table: Arrays, names: list[str], times: Array | None) -> str | None:
    """Among the columns `names` that never fall as `times` rises, the one with the most values."""
    if times is None:
        return None
    order = np.argsort(times, kind="stable")
    moved_on = times[order][1:] != times[order][:-1]
    rises = {}
    for name in names:
        steps = np.diff(_amounts(table[name])[order])
        # A row number also rises, but within one time too.
        if (steps >= 0).all() and not steps[~moved_on].any() and steps.any():
            rises[name] = np.count_nonzero(steps)
    return max(rises, key=lambda name: rises[name], default=None)


def find_ages(table: Arrays, names: list[str], clock: str | None) -> list[Quantity]:
    """The clock, or else the latest of the dates and years among `names`, minus each other one."""
    moments = {}
    for name in names:
        cells = table[name]
        known = cells[~np.isnan(cells)]
        if cells.dtype.kind == "M" or _are_years(known):
            moments[name] = float(np.median(_amounts(known)))
    if not moments:
        return []
    now = clock if clock in moments else max(moments, key=lambda name: moments[name])
    return [Quantity("minus", (now, name)) for name in moments if name != now][:_MOST_AGES]


def _are_years(values: Floats) -> bool:
    return bool(np.isnan(_years(values)).mean() < _MOST_STAND_INS and not (values % 1).any())


def find_ratios(
    table: Arrays, names: list[str], responses: Responses, count: int
) -> list[Quantity]:
    """Ratios and products of the `count` columns of numbers that weigh most in a linear fit."""
    ranks = {}
    for name in names:
        distinct, rank = np.unique(table[name], return_inverse=True)
        if len(distinct) > _FEW_VALUES:
            ranks[name] = (rank - rank.mean()) / rank.std()
    if len(ranks) < 2:
        return []
    X = np.column_stack(list(ranks.values()))
    covariances = X.T @ (responses.values * responses.weights[:, None]) / len(X)
    likely = np.argsort(-np.abs(covariances).sum(axis=1), kind="stable")[:_MOST_CANDIDATES]
    gram = X[:, likely].T @ X[:, likely] / len(X) + 0.05 * np.eye(len(likely))
    effects = np.abs(np.linalg.solve(gram, covariances[likely])).sum(axis=1)
    chosen = [list(ranks)[at] for at in likely[np.argsort(-effects, kind="stable")[:count]]]
    operations: tuple[Operation, ...] = ("over", "times")
    return [Quantity(one, pair) for pair in combinations(chosen, 2) for one in operations]
