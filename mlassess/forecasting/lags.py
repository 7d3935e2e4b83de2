"""What is known of a series at an origin, as one row for each step that is forecast from it.

The origin is the first period to be forecast. Every window here ends before it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Integers
from mlassess.forecasting.local import local_forecasts, window_length
from mlassess.forecasting.series import SeriesTable
from mlassess.history.events import RunningTotals, Windows

LEVEL, SCALE, AGAINST_RECENT = "forecast_level", "forecast_scale", "_against_recent"
LOCAL = ["theta", "smoothing", "seasonal_profile", "seasonal_median"]

_CELLS_AT_ONCE = 150_000  # of the windows, so that they stay in the processor's cache


class Targets(NamedTuple):
    """Each is (rows,)."""

    series: Integers
    origins: Integers
    steps: Integers  # from 1

    @property
    def periods(self) -> Integers:
        return self.origins + self.steps - 1

    def take(self, rows: Any) -> "Targets":
        return Targets(self.series[rows], self.origins[rows], self.steps[rows])


def whole_horizons(series: Integers, origins: Integers, horizon: int) -> Targets:
    steps = np.tile(np.arange(1, horizon + 1), len(series))
    return Targets(series.repeat(horizon), origins.repeat(horizon), steps)


@dataclass(frozen=True, eq=False)
class Lags:
    """Each series must have a row before its origin. Arrays have one entry for each target."""

    table: SeriesTable
    targets: Targets

    def frame(self, known: pd.DataFrame, level_weights: list[float]) -> pd.DataFrame:
        """The features. `known` has the columns known ahead, at the targets' periods."""
        level, scale = self.local @ level_weights, self.scale
        # A series of nothing but zeros has no size yet, so no model may move its forecast.
        has_moved = (self.naive_error > 0) | (self.rules["last_value"] != 0)
        with np.errstate(all="ignore"):
            amounts = dict(zip(LOCAL, self.local.T, strict=True)) | dict(self._amounts())
            columns = {
                LEVEL: level,
                SCALE: scale * has_moved,
                "steps_ahead": self.targets.steps * 1.0,
            }
            columns |= {name: (one - level) / scale for name, one in amounts.items()}
            columns |= {name: one / scale for name, one in self._changes()}
            columns |= dict(self._traits(level, scale))
        for name, values in self._others(known):
            columns[name + "_" * (name in columns)] = values
        return pd.DataFrame(columns, copy=False)

    @cached_property
    def rules(self) -> dict[str, Floats]:
        """The simple forecasts, of which the best is the baseline."""
        last = self.table.events.lag(self.table.target, self._before)
        found = {"last_value": last, "recent_mean": self._mean(max(4, self._cycle))}
        for season in self.table.spec.seasons:
            found[f"last_season_{season}"] = self._same_place(season, 1)[0]
        median = pd.DataFrame(self._same_place(self._cycle, 4)).median().to_numpy()
        found["seasonal_median"] = median
        return {name: np.where(np.isnan(one), last, one) for name, one in found.items()}

    @cached_property
    def naive_error(self) -> Floats:
        """MASE's unit: the mean error so far of repeating the last season, or else value."""
        seasonal, simple = (totals.mean(self._before) for totals in self._naive_errors)
        return np.nan_to_num(np.where(np.isnan(seasonal), simple, seasonal))

    @cached_property
    def _naive_errors(self) -> list[RunningTotals]:
        table = self.table
        season = min(table.spec.seasons, default=1)
        seasonal = np.append(table.target, np.nan)[table.find(table.series, table.periods - season)]
        simple = table.events.lag(table.target, table.events.windows(table.series, table.periods))
        return [table.events.totals(np.abs(table.target - one)) for one in (seasonal, simple)]

    @property
    def _cycle(self) -> int:
        """The season that the local models follow."""
        return self.table.spec.cycle

    @cached_property
    def _before(self) -> Windows:
        return self.table.events.windows(self.targets.series, self.targets.origins)

    @cached_property
    def _totals(self) -> RunningTotals:
        return self.table.events.totals(self.table.target)

    def _between(self, since: Integers, before: Integers) -> Windows:
        series, origins, _ = self.targets
        return self.table.events.windows(series, np.minimum(before, origins), since)

    def _mean(self, length: int, back: int | Integers = 0) -> Floats:
        end = self.targets.origins - back
        return self._totals.mean(self._between(end - length, end))

    def _at(self, periods: Integers) -> Floats:
        return self.table.events.lag(self.table.target, self._between(periods, periods + 1))

    def _same_place(self, season: int, count: int, back: int | Integers = 0) -> Floats:
        """(count, rows): at the target's place in the latest seasons before the origin."""
        latest = self.targets.origins - season + (self.targets.steps - 1) % season - back
        return np.array([self._at(latest - season * cycles) for cycles in range(count)])

    @cached_property
    @np.errstate(all="ignore")
    def local(self) -> Floats:
        """(rows, LOCAL): the forecasts of the models that see one series alone."""
        table, (series, origins, steps) = self.table, self.targets
        length = window_length(self._cycle)
        is_first = (np.diff(series, prepend=-1) | np.diff(origins, prepend=0)) != 0
        firsts, owners = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        edges = [*firsts[:: max(1, _CELLS_AT_ONCE // length)], len(series)]
        parts = []
        for start, stop in pairwise(edges):
            own = firsts[owners[start] : owners[stop - 1] + 1]
            rows = self._before.stop[own, None] - np.arange(length, 0, -1)
            places = table.periods[rows.clip(0)] - origins[own, None] + length
            inside = (rows >= self._before.first[own, None]) & (places >= 0)
            window = np.full(rows.shape, np.nan)
            window[inside.nonzero()[0], places[inside]] = table.target[rows[inside]]
            within = owners[start:stop] - owners[start]
            parts.append(local_forecasts(window, self._cycle, within, steps[start:stop]))
        found = np.column_stack([np.vstack(parts), self.rules["seasonal_median"]])
        return np.where(np.isfinite(found), found, self.rules["last_value"][:, None])

    @cached_property
    def scale(self) -> Floats:
        """The size of a usual error: partly the recent one, as a series may have grown."""
        recent = self._naive_errors[0].mean(self._before.latest(max(12, 3 * self._cycle)))
        scale = np.where(np.isnan(recent), self.naive_error, (recent + self.naive_error) / 2)
        size = np.abs(self._totals.mean(self._before))
        return np.where(scale > 0, scale, np.where(size > 0, size, 1.0))

    def _amounts(self) -> Iterator[tuple[str, Floats]]:
        """In the target's units, to be measured from the level."""
        yield from self.rules.items()
        for back in (1, 2):
            yield f"lag_{back + 1}", self.table.events.lag(self.table.target, self._before, back)
        cycles = self._same_place(self._cycle, 8)
        for back in (1, 2):
            yield f"same_place_{back + 1}_seasons_back", cycles[back]
        yield "seasonal_mean_of_2", pd.DataFrame(cycles[:2]).mean().to_numpy()
        yield "seasonal_median_of_8", pd.DataFrame(cycles).median().to_numpy()

    def _changes(self) -> Iterator[tuple[str, Floats]]:
        """Differences in the target's units."""
        cycle, (_, origins, steps) = self._cycle, self.targets
        length = max(4, cycle)
        for span in (length, 2 * length, 4 * length):
            yield f"change_over_{span}", self._mean(length) - self._mean(length, span)
        for short in sorted({1, max(2, min([*self.table.spec.seasons, cycle]) // 4), 3 * length}):
            yield f"last_{short}_against_season", self._mean(short) - self._mean(short, cycle)
        # How the series moved from this origin's place to this target's, in earlier years.
        for year in (one for one in self.table.spec.seasons if one > cycle):
            for years in (1, 2):
                back = year * (years + (steps - 1) // year)
                usual = pd.DataFrame(self._same_place(cycle, 4, back)).median().to_numpy()
                then = origins + steps - 1 - back
                around = self._totals.mean(self._between(then - cycle, then + cycle))
                yield f"move_{years}_x_{year}_back", self._at(then) - usual
                yield f"drift_{years}_x_{year}_back", around - self._mean(4 * cycle, back)

    def _traits(self, level: Floats, scale: Floats) -> Iterator[tuple[str, Floats]]:
        table, length = self.table, max(12, 3 * self._cycle)
        recent = self._before.latest(length)
        yield "level_over_scale", level / scale
        yield "usual_error", self.naive_error / scale
        yield "usual_step", self._naive_errors[1].mean(recent) / scale
        yield "share_of_zeros", table.events.totals((table.target == 0) * 1.0).mean(recent)
        yield "periods_known", np.minimum(self._before.count, length) * 1.0
        times = table.spec.calendar.times(self.targets.periods)
        if times.dtype.kind == "M":
            dates = pd.DatetimeIndex(times)
            yield "target_month", dates.month.to_numpy(np.float64)
        if table.spec.calendar.unit == "second":
            yield "target_day", dates.day.to_numpy(np.float64)
            yield "target_weekday", dates.day_of_week.to_numpy(np.float64)
            yield "target_hour", (dates.hour + dates.minute / 60).to_numpy()

    def _others(self, known: pd.DataFrame) -> Iterator[tuple[str, Any]]:
        table, spec = self.table, self.table.spec
        last, recent = self._before.stop - 1, self._before.latest(max(12, 3 * self._cycle))
        for name in spec.series:
            yield name, table.columns[name].array.take(last)
        for name in spec.known:
            yield name, known[name].array
        for name in (*spec.known, *spec.past):
            column = table.columns[name]
            if name in spec.past:
                yield f"last_{name}", column.array.take(last)
            if column.dtype.kind == "f":
                now = known[name].to_numpy() if name in spec.known else column.to_numpy()[last]
                usual = table.events.totals(column.to_numpy()).mean(recent)
                yield name + AGAINST_RECENT, now - usual
