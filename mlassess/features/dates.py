"""A column of dates, expanded into the parts a model can use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.features.numbers import Scale, Values

Times = NDArray[np.datetime64]

_DAY = np.timedelta64(1, "D")


def _since(times: Times, unit: str, period: str) -> NDArray[np.int64]:
    """Whole units since the start of the period, as in days ("D") since the year's ("Y")."""
    return np.asarray(times.astype(f"M8[{unit}]") - times.astype(f"M8[{period}]"), np.int64)


def _days(times: Times) -> NDArray[np.int64]:
    return times.astype("M8[D]").astype(np.int64)


def _weekday(times: Times) -> NDArray[np.int64]:
    """Monday is 0. The first day of 1970 was a Thursday."""
    return (_days(times) + 3) % 7


def _week(times: Times) -> NDArray[np.int64]:
    """As in ISO 8601, a week belongs to the year that its Thursday is in."""
    thursdays = times + (3 - _weekday(times)) * _DAY
    return _since(thursdays, "D", "Y") // 7 + 1


def _starts(times: Times, months: int) -> NDArray[np.bool_]:
    """Whether each day is the first of a period of so many months."""
    return np.asarray((_since(times, "D", "M") == 0) & (_since(times, "M", "Y") % months == 0))


# In NumPy, since pandas takes longer over one date than a forest does over its row.
_DAY_PARTS: dict[str, Callable[[Times], Any]] = {
    "year": lambda times: times.astype("M8[Y]").astype(np.int64) + 1970,
    "month": lambda times: _since(times, "M", "Y") + 1,
    "week": _week,
    "day": lambda times: _since(times, "D", "M") + 1,
    "weekday": _weekday,
    "day_of_year": lambda times: _since(times, "D", "Y") + 1,
    "is_month_start": lambda times: _starts(times, 1),
    "is_month_end": lambda times: _starts(times + _DAY, 1),
    "is_quarter_start": lambda times: _starts(times, 3),
    "is_quarter_end": lambda times: _starts(times + _DAY, 3),
    "is_year_start": lambda times: _starts(times, 12),
    "is_year_end": lambda times: _starts(times + _DAY, 12),
    "days_since_1970": _days,
}
_PARTS: dict[str, Callable[[Times], Any]] = {
    **_DAY_PARTS,
    "time_of_day": lambda times: (times - times.astype("M8[D]")) / np.timedelta64(1, "h"),
}


def _part(name: str, dates: pd.DatetimeIndex) -> Values:
    return np.asarray(_PARTS[name](dates.to_numpy()), np.float64)


@dataclass(frozen=True)
class Dates:
    column: str
    parts: dict[str, Scale]
    flag: bool  # whether training had gaps
    kind: Literal["dates"] = "dates"

    @classmethod
    def fit(cls, column: str, values: pd.Series) -> "Dates":
        counts = values.value_counts(sort=False).sort_index()
        distinct = counts.index
        names = _PARTS if (distinct != distinct.normalize()).any() else _DAY_PARTS
        scales = {name: Scale.fit(_part(name, distinct), counts.to_numpy()) for name in names}
        return cls(column, scales, bool(values.isna().any()))

    @property
    def names(self) -> list[str]:
        return [f"{self.column}_{part}" for part in [*self.parts, *["na"] * self.flag]]

    def centred(self) -> "Dates":
        return replace(self, parts={name: scale.centred() for name, scale in self.parts.items()})

    def encode(self, values: pd.Series, linear: bool) -> Iterator[NDArray[np.generic]]:
        # Tables repeat their dates, so each distinct one is taken apart once. A gap's code is -1.
        codes, distinct = pd.factorize(values)
        for name, scale in self.parts.items():
            part = scale.apply(np.append(_part(name, distinct), np.nan), linear)
            yield part.astype(np.float32).take(codes)
        if self.flag:
            yield values.isna().to_numpy()
