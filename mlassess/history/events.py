"""Summaries of events by key, as of a time.

Keys are codes from 0, and a negative code matches nothing. Times are numbers in any one unit.
A window holds the events of one key from `since`, included, to `before`, excluded.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Integers, Mask

Ticks = Integers | Floats


@dataclass(frozen=True)
class Windows:
    """For each query, a slice `start:stop` of the sorted events."""

    first: Integers  # the position of the key's first event
    start: Integers
    stop: Integers

    @property
    def count(self) -> Integers:
        return self.stop - self.start

    def latest(self, n: int | Integers) -> "Windows":
        """The last `n` events of each window, or all of them if it has fewer."""
        return Windows(self.first, np.maximum(self.start, self.stop - n), self.stop)


class Events:
    """Events sorted by key and then time. Ties keep their given order."""

    def __init__(self, keys: Integers, times: Ticks) -> None:
        self.times = times
        self._n = max(len(times), 1)
        by_time = np.argsort(times)
        self._all_times = times[by_time]
        # Putting ties back in order takes a fraction of a stable sort's time.
        moments = np.cumsum(self._all_times[1:] != self._all_times[:-1])
        by_time[1:] += moments * self._n
        by_time = np.sort(by_time) % self._n
        # A key and a time's rank fit in one integer, so one binary search finds both.
        self._places = np.sort(keys[by_time].astype(np.int64) * self._n + np.arange(len(times)))
        self._keys, ranks = np.divmod(self._places, self._n)
        self._order = by_time[ranks]

    def windows(self, keys: Integers, before: Ticks, since: Ticks | None = None) -> Windows:
        """One window for each query. Without `since`, it reaches back to the key's first event."""
        offsets = keys.astype(np.int64) * self._n
        first = _search(self._places, offsets)
        stop = np.where(keys < 0, first, self._position(offsets, before))
        start = first if since is None else np.minimum(self._position(offsets, since), stop)
        return Windows(first, start, stop)

    def last(self, windows: Windows, back: int | Integers = 0) -> Integers:
        """The index, as given, of the event `back` places before each window's last, or -1."""
        position = windows.stop - 1 - back
        found = position >= windows.start
        indices = np.full(len(position), -1, dtype=np.int64)
        indices[found] = self._order[position[found]]
        return indices

    def lag(self, values: Ticks, windows: Windows, back: int | Integers = 0) -> Floats:
        """The value of the event that `last` names, or NaN. `values` are in the given order."""
        return np.append(values, np.nan)[self.last(windows, back)]

    def totals(self, values: Floats) -> "RunningTotals":
        """Prepare `values`, in the events' given order, for sums and means over any windows."""
        return RunningTotals(values[self._order], self._keys)

    def running_count(self, flags: Mask) -> Integers:
        """(events + 1,): how many flags, in the given order, are set before each sorted event."""
        return np.concatenate([[0], np.cumsum(flags[self._order])])

    def pauses(self, before: float) -> Floats:
        """The times between a key's successive events `before` a time, without those of 0."""
        times = self.times[self._order].astype(np.float64)
        times[(times >= before) | (self._keys < 0)] = np.nan
        pauses = np.diff(times)[np.diff(self._keys) == 0]
        return np.asarray(pauses[pauses > 0])

    @cached_property
    def overdue(self) -> float:
        """When the silence after the last event becomes twice as long as any earlier one."""
        times = self._all_times[np.isfinite(self._all_times)]
        return float(times[-1] + 2 * np.diff(times).max()) if len(times) > 1 else np.inf

    def _position(self, offsets: Integers, times: Ticks) -> Integers:
        return _search(self._places, offsets + _search(self._all_times, times))


def _search(values: Ticks, wanted: Ticks) -> Integers:
    """`np.searchsorted`, which is many times faster for a long array if `wanted` is in order."""
    order = np.argsort(wanted)
    positions = np.empty(len(wanted), np.int64)
    positions[order] = np.searchsorted(values, wanted[order])
    return positions


class RunningTotals:
    """Cumulative sums of one column, which skip missing and infinite values.

    They restart at each key, so that not even rounding carries another key's value into a result.
    """

    def __init__(self, values: Floats, keys: Integers) -> None:
        known = np.isfinite(values)
        sums = pd.Series(np.where(known, values, 0.0)).groupby(keys, sort=False).cumsum()
        self._sums = np.concatenate([[0.0], sums.to_numpy()])
        self._counts = np.concatenate([[0], np.cumsum(known)])

    def count(self, windows: Windows) -> Integers:
        """How many values of each window are known."""
        counts: Integers = self._counts[windows.stop] - self._counts[windows.start]
        return counts

    def sum(self, windows: Windows) -> Floats:
        """0 for a window with no known value."""
        earlier = np.where(windows.start > windows.first, self._sums[windows.start], 0.0)
        return np.where(self.count(windows) > 0, self._sums[windows.stop] - earlier, 0.0)

    def mean(self, windows: Windows) -> Floats:
        """NaN for a window with no known value."""
        counts = self.count(windows)
        return self.sum(windows) / np.where(counts > 0, counts, np.nan)
