"""Times as consecutive whole numbers, so that a lag of 1 is always the period before."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from mlassess.array_types import Array, Floats, Integers, Mask
from mlassess.errors import UserError

Unit = Literal["number", "second", "month"]

_MONDAY = np.datetime64("1970-01-05", "us")
_HOUR, _DAY, _WEEK = 3_600, 86_400, 604_800
_WORDS = {_WEEK: "week", _DAY: "day", _HOUR: "hour", 60: "minute", 1: "second"}
_NEARLY_ALL = 0.9
_SPARSEST = 30  # steps between two rows, at the median


@dataclass(frozen=True)
class Calendar:
    unit: Unit
    step: Annotated[float, Field(gt=0)]
    phase: float = 0.0  # where the periods start within a step
    day: int = 1  # of the month, for steps of months; 31 is always the last
    slots: list[int] = field(default_factory=list)  # a week's open steps, unless all of them are

    def periods(self, times: Array) -> tuple[Integers, Mask]:
        """The period nearest to each time, and whether that is an open step of the week."""
        steps = np.rint((_positions(times, self.unit) - self.phase) / self.step).astype(np.int64)
        if not self.slots:
            return steps, np.ones(len(steps), bool)
        weeks, slots = np.divmod(steps, round(_WEEK / self.step))
        periods = weeks * len(self.slots) + np.searchsorted(self.slots, slots)
        return periods, np.isin(slots, self.slots)

    def times(self, periods: Integers) -> Array:
        if self.slots:
            weeks, ranks = np.divmod(periods, len(self.slots))
            periods = weeks * round(_WEEK / self.step) + np.array(self.slots)[ranks]
        positions = self.phase + self.step * periods
        if self.unit == "number":
            return np.asarray(positions.round(9))
        if self.unit == "second":
            return np.asarray(_MONDAY + np.rint(positions * 1e6).astype("m8[us]"))
        months = positions.astype(np.int64).astype("M8[M]")
        days = np.minimum(months.astype("M8[D]") + self.day, (months + 1).astype("M8[D]")) - 1
        return np.asarray(days.astype("M8[us]"))

    @property
    def seasons(self) -> list[int]:
        """In periods: of a day, a week and a year of 52 weeks, as far as the step divides them."""
        lengths = [12 / self.step] if self.unit == "month" else []
        if self.unit == "second":
            week = len(self.slots) or _WEEK / self.step
            open_days = len(np.unique(np.array(self.slots) * self.step // _DAY)) or 7
            lengths = [week / open_days, week, 52 * week]
        return sorted({int(length) for length in lengths if length > 1 and length % 1 == 0})

    def describe(self) -> str:
        words = _WORDS if self.unit == "second" else {12: "year", 3: "quarter", 1: "month"}
        size = next((size for size in words if self.step % size == 0), 1)
        if self.unit == "number":
            return f"{self.step:g}"
        text = f"{self.step / size:g} {words[size]}{'s' * (self.step != size)}"
        return text + f" ({len(self.slots)} a week)" * bool(self.slots)


def find_calendar(series: Integers, times: Array, name: str) -> Calendar:
    """From each row's series and time. `name` is what to call the time in a refusal."""
    unit: Unit = "second" if times.dtype.kind == "M" else "number"
    step, distances = _step(series, _positions(times, unit), name)
    is_fixed = np.mean(distances % step == 0) >= _NEARLY_ALL and step % _WEEK == 0
    if unit == "second" and step >= 28 * _DAY and not is_fixed:
        unit = "month"
        step, distances = _step(series, _positions(times, unit), name)
    counts = distances / step
    is_regular = np.mean(np.abs(counts - np.rint(counts)) < 0.1) >= _NEARLY_ALL
    if not is_regular or np.median(counts) > _SPARSEST:
        raise UserError(
            f"{name}: the rows follow no regular step in time, which a forecast needs. Add them up "
            "to one row for each series and hour, day, week or month."
        )
    calendar = Calendar(unit, step, _commonest(_positions(times, unit) % step))
    if unit == "month":
        dates = pd.DatetimeIndex(times)
        return replace(calendar, day=int(_commonest(np.where(dates.is_month_end, 31, dates.day))))
    if unit == "number" or step > _DAY or _WEEK % step:
        return calendar
    # A step of the week is closed if it never occurs, while the others mostly do.
    a_week, steps = round(_WEEK / step), np.unique(calendar.periods(times)[0])
    slots, weeks = np.unique(steps % a_week), np.ptp(steps // a_week) + 1
    has_closed = len(slots) < a_week and weeks >= 3 and len(steps) > weeks * len(slots) / 2
    return replace(calendar, slots=slots.tolist()) if has_closed else calendar


def _positions(times: Array, unit: Unit) -> Floats:
    if unit == "second":
        return np.asarray((times - _MONDAY) / np.timedelta64(1, "s"))
    return (times.astype("M8[M]").astype(np.int64) if unit == "month" else times).astype(np.float64)


def _step(series: Integers, positions: Floats, name: str) -> tuple[float, Floats]:
    """The shortest common distance between a series' neighbouring times, and all the distances."""
    order = np.lexsort((positions, series))
    distances = np.diff(positions[order]).round(9)
    distances = distances[(np.diff(series[order]) == 0) & (distances > 0)]
    if not len(distances):
        raise UserError(f"{name}: no series has two times. Check forecast.series and split.column.")
    sizes, counts = np.unique(distances, return_counts=True)
    return float(sizes[counts >= counts.max() / 4][0]), distances


def _commonest(values: Array) -> float:
    return float(pd.Series(values).mode().iloc[0])
