"""Which columns give a table's time, and which name its series."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Integers
from mlassess.datasets.dataset import Dataset
from mlassess.splits.hints import words
from mlassess.splits.times import are_years, date_parts, row_times

_COUNTERS = {"t", "time", "period", "step", "day", "week", "month", "quarter", "year", "hour"}
_HOURS = {"hour", "hr", "hh"}
_MOST_KEYS = 5
_LEAST_GAIN = 1.05  # a column that tells apart only a few rows is hiding repeated ones
_LEAST_REPEAT = 0.3  # the autocorrelation of the changes, at a season's length


class Keys(NamedTuple):
    repeated: float  # the share of rows that repeat another's series and time
    density: float  # the share of its times, from first to last, at which a series has a row
    time: list[str]
    series: list[str]


def find_keys(data: Dataset, time: list[str], most_rows: int) -> Keys | None:
    """The time, unless it is given, and the series that come nearest to one row each a period."""
    columns = data.columns[[name for name in data.columns if name in (*data.features, *time)]]
    found = []
    for names in [time] if time else _time_candidates(columns):
        ranks, _ = pd.factorize(row_times(columns, names), sort=True)
        rows = np.flatnonzero(ranks >= np.sort(ranks)[-most_rows:][0])
        found.append(_series_keys(columns.iloc[rows], ranks[rows], names))
    return min(found, key=lambda one: (round(one.repeated, 2), -one.density), default=None)


def with_hours(keys: Keys, columns: pd.DataFrame) -> Keys:
    """Where consecutive hours tell a day's rows apart, they are steps of time and not series."""
    is_date = len(keys.time) == 1 and columns[keys.time[0]].dtype.kind == "M"
    if not is_date and len(keys.time) != 3:
        return keys
    for name, hours in columns[keys.series].select_dtypes("number").items():
        are_consecutive = hours.between(0, 24).all() and hours.nunique() == np.ptp(hours) + 1
        if are_consecutive and _HOURS & set(words(name).split()):
            series = [one for one in keys.series if one != name]
            return keys._replace(time=[*keys.time, name], series=series)
    return keys


def _time_candidates(columns: pd.DataFrame) -> Iterator[list[str]]:
    dated = [[name] for name in columns if columns[name].dtype.kind == "M"] + date_parts(columns)
    yield from dated
    for name in [] if dated else columns.select_dtypes("number"):
        if _COUNTERS & set(words(name).split()) or are_years(columns[name].to_numpy()):
            yield [name]


def _series_keys(columns: pd.DataFrame, ranks: Integers, time: list[str]) -> Keys:
    """Adds the column that tells the most rows apart, among those that leave the series whole."""
    # Labels first, so that of two columns that do as well the label is chosen and kept.
    labels = list(columns.select_dtypes("category"))
    whole = [name for name in columns.select_dtypes("number") if not (columns[name] % 1).any()]
    codes = {
        name: pd.factorize(columns[name])[0] + 1 for name in labels + whole if name not in time
    }
    codes = {name: own for name, own in codes.items() if 1 < own.max() <= len(ranks) / 2}

    def measure(names: list[str]) -> tuple[int, float]:
        """The number of different pairs of series and time, and their density."""
        series = np.zeros(len(ranks), np.int64)
        for name in names:
            series = pd.factorize(series * (len(ranks) + 1) + codes[name])[0]
        cells = len(pd.unique(series * (ranks.max() + 2) + ranks))
        first, last = np.full(series.max() + 1, ranks.max()), np.full(series.max() + 1, -1)
        np.minimum.at(first, series, ranks)
        np.maximum.at(last, series, ranks)
        return cells, cells / float((last - first + 1).sum())

    chosen: list[str] = []
    cells = measure([])[0]
    while cells * _LEAST_GAIN <= len(ranks) and len(chosen) < _MOST_KEYS:
        tried = {name: measure([*chosen, name]) for name in codes if name not in chosen}
        tried = {name: one for name, one in tried.items() if one[0] >= cells * _LEAST_GAIN}
        if not tried:
            break
        chosen.append(max(tried, key=lambda name: tried[name][0] * tried[name][1] ** 2))
        cells = tried[chosen[-1]][0]
    for name in reversed(codes):
        fewer = [one for one in chosen if one != name]
        if name in chosen and measure(fewer)[0] * _LEAST_GAIN > cells:
            chosen = fewer
    cells, density = measure(chosen)
    return Keys(1 - cells / len(ranks), density, time, [one for one in columns if one in chosen])


def find_season(series: Integers, target: Array) -> list[int]:
    """For times that are mere numbers. The rows are sorted by series and time."""
    changes = pd.Series(target).groupby(series).diff()
    by_series = (changes / changes.abs().groupby(series).transform("mean")).groupby(series)
    lags = range(2, min(60, int(np.median(np.bincount(series))) // 3) + 1)
    with np.errstate(all="ignore"):
        repeats = {lag: by_series.obj.corr(by_series.shift(lag)) for lag in lags}
    # A season's multiples repeat about as well as it does.
    least = max([_LEAST_REPEAT, *(0.8 * one for one in repeats.values())])
    return [lag for lag, one in repeats.items() if one >= least][:1]
