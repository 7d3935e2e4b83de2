"""A table as series: one row for each series and period."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Integers
from mlassess.config.schema import ForecastConfig
from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError, listing, quote
from mlassess.forecasting.periods import Calendar, find_calendar
from mlassess.history.events import Events
from mlassess.splits.dividing import written_time
from mlassess.splits.times import row_times
from mlassess.splits.units import find_columns

_LONGEST_CYCLE = 336  # a week of half hours


@dataclass(frozen=True)
class SeriesSpec:
    """What each column is to a forecast, and how time passes."""

    target: str
    time: list[str]  # one column, or its parts
    series: list[str]
    known: list[str]
    past: list[str]  # used only as history
    horizon: int
    calendar: Calendar
    seasons: list[int]

    @property
    def columns(self) -> list[str]:
        return [*self.series, *self.time, *self.known, *self.past]

    @property
    def cycle(self) -> int:
        """The season that the local models follow. A year of days has too few cases of each day."""
        usable = [one for one in self.seasons if one / 52 not in self.seasons]
        return max((one for one in usable if one <= _LONGEST_CYCLE), default=min(usable, default=1))


@dataclass(frozen=True, eq=False)
class SeriesTable:
    """Sorted by series and then period. Each array has one entry for each row."""

    spec: SeriesSpec
    columns: pd.DataFrame  # the spec's, with the target; indexed by place in the source
    series: Integers  # codes from 0
    periods: Integers

    @cached_property
    def target(self) -> Floats:
        return np.asarray(self.columns[self.spec.target], np.float64)

    @cached_property
    def events(self) -> Events:
        return Events(self.series, self.periods)

    @cached_property
    def lasts(self) -> Integers:
        """(series,): the index of each one's last row."""
        return np.flatnonzero(np.diff(self.series, append=-1))

    @property
    def firsts(self) -> Integers:
        return np.append(0, self.lasts[:-1] + 1)

    @property
    def density(self) -> float:
        """The share of the periods, from each series' first to its last, that have a row."""
        spans = self.periods[self.lasts] - self.periods[self.firsts] + 1
        return len(self.periods) / int(spans.sum())

    @cached_property
    def names(self) -> pd.Series:
        """(series,): as a report calls them."""
        if not self.spec.series:
            return pd.Series([self.spec.target])
        keys = self.columns[self.spec.series].iloc[self.lasts]
        return pd.Series([", ".join(map(_written, row)) for row in keys.to_numpy(object)])

    def find(self, series: Integers, periods: Integers) -> Integers:
        """The index of each such row, or -1."""
        return self.events.last(self.events.windows(series, periods + 1, periods))


def find_spec(forecast: ForecastConfig, split: SplitConfig, data: Dataset) -> SeriesSpec:
    time = find_columns(data, split.time_columns, "split.column")
    series = find_columns(data, forecast.series, "forecast.series")
    known = find_columns(data, forecast.known, "forecast.known")
    if timed := [name for name in known if is_joined_in_time(data, name)]:
        raise UserError(
            f"forecast.known: {listing(timed)} sums up another table as of each row's own time, "
            "which is later than the origin. Remove it here, and it serves as history."
        )
    taken = {*time, *series, *known, *data.text}
    past = [name for name in data.features if name not in taken]
    past = [name for name in past if data.columns[name].dtype.kind != "M"]
    codes = series_codes(data.columns, series)
    calendar = find_calendar(codes, _times(data, time), f"{data.source}, column {listing(time)}")
    if len(time) == 2 and calendar.unit == "second":  # a year and its week, which starts on Monday
        calendar = replace(calendar, phase=0.0)
    seasons = calendar.seasons if forecast.seasons is None else sorted(set(forecast.seasons) - {1})
    assert data.layout.target
    target = data.layout.target.name
    return SeriesSpec(target, time, series, known, past, forecast.horizon, calendar, seasons)


def is_joined_in_time(data: Dataset, name: str) -> bool:
    return any(join.config.time for join in data.layout.keeping([name]).joins)


def series_codes(columns: pd.DataFrame, names: list[str]) -> Integers:
    """(rows,), in order of first appearance."""
    if not names:
        return np.zeros(len(columns), np.int64)
    return np.asarray(columns.groupby(names, sort=False, dropna=False).ngroup(), np.int64)


def as_series(spec: SeriesSpec, columns: pd.DataFrame) -> SeriesTable:
    """Of two rows for one series and period, the later one counts."""
    series = series_codes(columns, spec.series)
    periods, _ = spec.calendar.periods(row_times(columns, spec.time))
    order = np.lexsort((periods, series))
    is_last = np.diff(series[order], append=-1) | np.diff(periods[order], append=0)
    order = order[is_last != 0]
    return SeriesTable(spec, columns.iloc[order], series[order], periods[order])


def checked_columns(spec: SeriesSpec, data: Dataset) -> pd.DataFrame:
    """The spec's columns and the target, unless a row is off the calendar or repeats another."""
    times = _times(data, spec.time)
    periods, is_open = spec.calendar.periods(times)
    if not is_open.all():
        row = int(is_open.argmin())
        raise UserError(
            f"{data.place(row)}: the training rows never had the weekday or hour of "
            f"{written_time(times[row])}. Remove such rows, or train again with them."
        )
    cells = pd.DataFrame({"series": series_codes(data.columns, spec.series), "period": periods})
    repeats = np.flatnonzero(cells.duplicated())
    if len(repeats) and not _are_clock_changes(cells.iloc[repeats], spec.calendar):
        row = int(repeats[0])
        first = int((cells == cells.iloc[row]).all(axis=1).argmax())
        of = f" of one {listing(spec.series)}" * bool(spec.series)
        raise UserError(
            f"{data.place(row)} is a second row{of} for {written_time(times[row])}, after "
            f"{data.place(first)}; {len(repeats):,} rows repeat another so. Add the column that "
            f"tells them apart to forecast.series, or add up {quote(spec.target)} to one row."
        )
    columns = data.columns[spec.columns].assign(**{spec.target: data.target})
    return columns.reset_index(drop=True)


def joined(*tables: pd.DataFrame) -> pd.DataFrame:
    """One under another, with the categories of all."""
    whole = pd.concat(tables, ignore_index=True)
    return whole.astype(dict.fromkeys(tables[0].select_dtypes("category"), "category"))


def _are_clock_changes(repeats: pd.DataFrame, calendar: Calendar) -> bool:
    """Whether these can all be the hour of a Sunday night that comes twice, once a year."""
    if calendar.unit != "second" or calendar.step > 3_600 or repeats.duplicated().any():
        return False
    hours = pd.DatetimeIndex(calendar.times(repeats["period"].to_numpy())).floor("h")
    at_night = (hours.day_of_week == 6) & (hours.hour <= 3)
    by_year = pd.Series(hours).groupby([repeats["series"].to_numpy(), hours.year])
    return bool(at_night.all() and by_year.nunique().max() == 1)


def _times(data: Dataset, names: list[str]) -> Array:
    """By the local clock, which people's habits follow."""
    times = row_times(data.columns, names)
    if (undated := pd.isna(times)).any():
        raise UserError(
            f"{data.place(int(undated.argmax()))}, column {listing(names)}: no time, as in "
            f"{undated.sum():,} of {len(times):,} rows. Fill them in, or remove those rows."
        )
    return times


def _written(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)
