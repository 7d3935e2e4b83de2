"""A column of dates, expanded into the parts a model can use."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Integers, Times
from mlassess.features.numbers import Scale


def days_since_1970(times: Times) -> Floats:
    """With fractions, and NaN for a missing date."""
    return np.asarray((times - np.datetime64(0, "D")) / np.timedelta64(1, "D"))


def _year_and_day(days: Times) -> tuple[Integers, Integers]:
    """Each day's year, and its place in that year from 1."""
    years = days.astype("M8[Y]")
    return years.astype(np.int64) + 1970, (days - years).astype(np.int64) + 1


def calendar_parts(times: Times) -> dict[str, Array]:
    """Each is (dates,). In NumPy, since pandas takes longer over one date than a forest does."""
    days = times.astype("M8[D]")
    months = days.astype("M8[M]")
    year, day_of_year = _year_and_day(days)
    month = months.astype(np.int64) % 12 + 1
    day = (days - months).astype(np.int64) + 1
    weekday = (days.astype(np.int64) + 3) % 7  # Monday is 0, and 1970 began on a Thursday
    # As in ISO 8601, a week belongs to the year that its Thursday is in.
    _, thursday = _year_and_day(days + (3 - weekday))
    is_first, is_last = day == 1, days + 1 == months + 1
    return {
        "year": year,
        "month": month,
        "week": (thursday + 6) // 7,
        "day": day,
        "weekday": weekday,
        "day_of_year": day_of_year,
        "is_month_start": is_first,
        "is_month_end": is_last,
        "is_quarter_start": is_first & (month % 3 == 1),
        "is_quarter_end": is_last & (month % 3 == 0),
        "is_year_start": is_first & (month == 1),
        "is_year_end": is_last & (month == 12),
        "days_since_1970": days.astype(np.int64),
        "time_of_day": (times - days) / np.timedelta64(1, "h"),
    }


@dataclass(frozen=True)
class Dates:
    column: str
    parts: dict[str, Scale]
    flag: bool  # whether training had missing values
    kind: Literal["dates"] = "dates"

    @classmethod
    def fit(cls, column: str, times: Times) -> "Dates":
        codes, distinct = pd.factorize(times)
        known = codes[codes >= 0]
        parts = calendar_parts(distinct)
        if not parts["time_of_day"].any():
            del parts["time_of_day"]
        scales = {name: Scale.fit(part.astype(np.float64)[known]) for name, part in parts.items()}
        return cls(column, scales, len(known) < len(times))

    @property
    def names(self) -> list[str]:
        return [f"{self.column}_{part}" for part in [*self.parts, *["na"] * self.flag]]

    def centred(self) -> "Dates":
        return replace(self, parts={name: scale.centred() for name, scale in self.parts.items()})

    def encode(self, times: Times, linear: bool) -> Iterator[Array]:
        # Tables repeat their dates, so each distinct one is taken apart once. NaT's code is -1.
        codes, distinct = pd.factorize(times)
        parts = calendar_parts(distinct)
        for name, scale in self.parts.items():
            part = scale.apply(np.append(parts[name], np.nan), linear)
            yield part.astype(np.float32).take(codes)
        if self.flag:
            yield codes < 0
