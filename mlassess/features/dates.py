"""A column of dates, expanded into the parts a model can use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.features.numbers import Scale, Values

_EPOCH = pd.Timestamp("1970-01-01")

_DAY_PARTS: dict[str, Callable[[pd.DatetimeIndex], Any]] = {
    "year": lambda dates: dates.year,
    "month": lambda dates: dates.month,
    "week": lambda dates: dates.isocalendar().week,
    "day": lambda dates: dates.day,
    "weekday": lambda dates: dates.day_of_week,  # Monday is 0
    "day_of_year": lambda dates: dates.day_of_year,
    "is_month_start": lambda dates: dates.is_month_start,
    "is_month_end": lambda dates: dates.is_month_end,
    "is_quarter_start": lambda dates: dates.is_quarter_start,
    "is_quarter_end": lambda dates: dates.is_quarter_end,
    "is_year_start": lambda dates: dates.is_year_start,
    "is_year_end": lambda dates: dates.is_year_end,
    "days_since_1970": lambda dates: (dates - _EPOCH).days,
}
_PARTS: dict[str, Callable[[pd.DatetimeIndex], Any]] = {
    **_DAY_PARTS,
    "time_of_day": lambda dates: (dates - dates.normalize()) / pd.Timedelta(hours=1),
}


def _part(name: str, dates: pd.DatetimeIndex) -> Values:
    return np.asarray(_PARTS[name](dates), np.float64)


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
