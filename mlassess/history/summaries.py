"""The columns that another table adds to a row: which they are, and their values.

Times are floats: microseconds since 1970 for dates, or the table's own numbers.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cache, lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Integers
from mlassess.config.dataset import JoinConfig
from mlassess.config.split import Gap, parse_duration
from mlassess.history.events import Events, Windows
from mlassess.reading.kinds import ColumnKind, Saved

DAY = 86_400e6
_WINDOWS, _MOST_WINDOWS = ("3h", "1d", "7d", "30d", "90d", "365d", "1825d"), 4
_FEWEST_STRETCHES, _FEWEST_SERIES = 300, 10
_MOST_LEVELS, _MOST_LEVELS_BY_WINDOW, _LEAST_SHARE = 12, 6, 0.005


class JoinedColumn(Saved):
    name: str
    statistic: Literal["last", "count", "since_last", "since_first", "sum", "mean", "share"]
    column: str = ""  # of the other table
    level: str = ""  # whose share it is
    window: Gap | None = None  # None: all earlier events


class SavedJoin(Saved):
    """All that computing the same columns from the table's later contents takes."""

    config: JoinConfig  # with its name, windows and `as_of` filled in
    columns: list[JoinedColumn]
    kinds: list[ColumnKind]  # of the other table's columns
    whole_days: list[str]  # those of its dates that have no time of day
    cut_off: bool  # whether `as_of` is a date rather than a column
    repeats: bool  # whether a key may have several rows

    @property
    def inputs(self) -> list[str]:
        """The main table's columns that it reads."""
        timed = self.config.time and not self.cut_off
        return [*self.config.keys, *([str(self.config.as_of)] if timed else [])]

    def keeping(self, names: Collection[str]) -> "SavedJoin":
        columns = [one for one in self.columns if one.name in names]
        read = {*self.config.keys.values(), self.config.time, *(one.column for one in columns)}
        kinds = [kind for kind in self.kinds if kind.name in read]
        return self.model_copy(update={"columns": columns, "kinds": kinds})


def length(span: float | str | None) -> float:
    if isinstance(span, str):
        return parse_duration(span) / timedelta(microseconds=1)
    return span or 0.0


def choose_windows(usual: float, span: float, n_keys: int, dated: bool) -> list[float | str]:
    """From about the `usual` pause between two events of a key, up to the events' `span`.

    Past the first two, a window must fit many times into all keys' history. Otherwise it takes so
    few independent values that a model would use it to recognise the period.
    """
    steps: Sequence[float | str] = [float(f"{usual * times:.1g}") for times in (3, 10, 30)]
    fitting = [one for one in (_WINDOWS if dated else steps) if usual / 2 <= length(one) < span]
    longest = n_keys * span / _FEWEST_STRETCHES
    return fitting[:2] + [one for one in fitting[2:_MOST_WINDOWS] if length(one) <= longest]


def choose_summaries(
    config: JoinConfig, columns: Mapping[str, Any], unit: str, regular: bool, n_keys: int
) -> Iterator[JoinedColumn]:
    """For events with these `columns`. If they come at `regular` steps, a mean implies the sum."""
    windows: list[float | str | None] = [*(config.windows or [])]
    # Over all its past, one of a few regular series shows only which it is, and the date.
    if not (windows and regular and n_keys < _FEWEST_SERIES):
        windows.append(None)

    def summary(statistic: Any, column: str = "", level: str = "", window: Any = None) -> Any:
        word = f"{unit}{statistic}" if statistic.startswith("since") else statistic
        span = f"{window:g}" if isinstance(window, float) else window
        name = "_".join(filter(None, [config.name, column, level, word, span]))
        return JoinedColumn(
            name=name, statistic=statistic, column=column, level=level, window=window
        )

    yield from (summary("count", window=window) for window in windows)
    if config.time:
        yield from map(
            summary, ["since_last", "since_first"] if None in windows else ["since_last"]
        )
    for name, values in columns.items():
        if config.time:
            yield summary("last", name)
        if isinstance(values, pd.Categorical):
            levels = _common_levels(values)
            spans = windows if len(levels) <= _MOST_LEVELS_BY_WINDOW else windows[-1:]
            yield from (summary("share", name, one, span) for one in levels for span in spans)
        else:
            statistics = ["mean"] if regular else ["mean", "sum"]
            yield from (summary(one, name, window=span) for one in statistics for span in windows)


def _common_levels(values: pd.Categorical) -> list[str]:
    """Of two levels only the later, such as yes, since its share gives the other's."""
    counts = values.value_counts().nlargest(_MOST_LEVELS)
    levels = sorted(counts.index[counts > _LEAST_SHARE * len(values)])
    return levels[1:] if len(values.categories) == len(levels) == 2 else levels


def summarise(
    wanted: list[JoinedColumn],
    events: Events,
    columns: Mapping[str, Any],
    keys: Integers,
    before: Floats,
    unit: float,
) -> Iterator[tuple[str, Any]]:
    """Each column's name and values (rows,), from the events of `keys` strictly `before` times."""

    @cache
    def within(window: float | str | None) -> Windows:
        return events.windows(keys, before, None if window is None else before - length(window))

    @lru_cache(1)
    def running(column: str, level: str) -> Any:
        values = columns[column]
        return events.running_count(values == level) if level else events.totals(values)

    for one in wanted:
        windows = within(one.window)
        values: Any = windows.count
        if one.statistic == "last":
            values = pd.api.extensions.take(
                columns[one.column], events.last(windows), allow_fill=True
            )
        elif one.statistic in ("since_last", "since_first"):
            back = 0 if one.statistic == "since_last" else np.maximum(windows.count - 1, 0)
            values = (before - events.lag(events.times, windows, back)) / unit
        elif one.statistic == "share":
            counts = running(one.column, one.level)
            matching = counts[windows.stop] - counts[windows.start]
            values = matching / np.where(windows.count > 0, windows.count, np.nan)
        elif one.statistic != "count":
            totals = running(one.column, "")
            values = totals.sum(windows) if one.statistic == "sum" else totals.mean(windows)
        if one.statistic != "last":  # a row without a time has no history, not an empty one
            values = np.where(before > -np.inf, values, np.nan)
        yield one.name, values
