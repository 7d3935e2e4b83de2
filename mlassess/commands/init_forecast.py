"""What `init --horizon` works out: the time, the series, the seasons and what is known ahead."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlassess.config.dataset import DatasetConfig
from mlassess.config.schema import ForecastConfig
from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.datasets.new_rows import read_new_rows
from mlassess.errors import UserError, listing
from mlassess.forecasting.backtest import choose_origins, describe_origins
from mlassess.forecasting.keys import find_keys, find_season, with_hours
from mlassess.forecasting.series import (
    SeriesTable,
    as_series,
    checked_columns,
    find_spec,
    is_joined_in_time,
    joined,
)
from mlassess.splits.dividing import Fold, Split
from mlassess.splits.plan import SplitPlan
from mlassess.splits.times import row_times
from mlassess.splits.units import find_columns

_ROWS_SEARCHED = 300_000


def propose_forecast(
    given: ForecastConfig, split: SplitConfig, data: Dataset, reading: DatasetConfig
) -> tuple[dict[str, Any], SplitPlan, dict[str, str]]:
    """The `forecast` section, a plan in words only (it divides no rows), and each column's role.

    Keeps what `given` and `split` state, and fills in the rest.
    """
    keys = find_keys(data, find_columns(data, split.time_columns, "split.column"), _ROWS_SEARCHED)
    if keys is None:
        raise UserError(
            f"{Path(data.source).name}: --horizon needs a column of times, and none was found. "
            "Name it, as in split.column=week."
        )
    stated = given.model_dump(include=given.model_fields_set)
    if not split.time_columns and "series" not in stated:
        keys = with_hours(keys, data.columns)
    column = keys.time if len(keys.time) > 1 else keys.time[0]
    split = split.model_copy(update={"type": split.type.replace("auto", "time"), "column": column})
    forecast = ForecastConfig.model_validate({"series": keys.series} | stated)
    spec = find_spec(forecast, split, data)
    table = as_series(spec, checked_columns(spec, data))
    origins = choose_origins(split, table)

    seasons = spec.seasons
    if forecast.seasons is None and spec.calendar.unit == "number":
        earlier = table.periods < origins[0]
        seasons = find_season(table.series[earlier], table.target[earlier])
    elif forecast.seasons is None and origins[0] - table.periods.min() < 2 * spec.cycle:
        seasons = [one for one in seasons if one < spec.cycle] or seasons
    known = spec.known if "known" in stated else _filled_ahead(table, data, reading)
    past = [name for name in spec.past if name not in known]
    reason = (
        f"{len(table.lasts):,} series in steps of {spec.calendar.describe()}, with "
        f"{'seasons of ' + ' and '.join(map(str, seasons)) + ' steps' if seasons else 'no season'}."
        f" Known ahead: {', '.join(known) or 'only the calendar'}."
    )
    if past:
        reason += f" Only as history: {listing(past)}; list any that you plan in forecast.known."
    nothing = np.empty(0, np.intp)
    plan = SplitPlan(
        config=split,
        split=Split([], Fold(nothing, nothing), nothing, nothing),
        times=table.periods,
        groups=None,
        features=[],
        description=describe_origins(table, origins),
        unsampled=nothing,
        keys=np.empty(0, np.uint64),
        reason=reason,
    )
    settings = {"horizon": spec.horizon, "series": spec.series, "known": known, "seasons": seasons}
    roles = {"series": spec.series, "known ahead": known, "history": past}
    return settings, plan, {name: role for role, names in roles.items() for name in names}


def _filled_ahead(table: SeriesTable, data: Dataset, reading: DatasetConfig) -> list[str]:
    """The columns that change, and that the file fills in for the periods after its last target.

    Nothing else shows that a column is known ahead, and to assume so would flatter the backtest.
    """
    spec = table.spec
    changing = [n for n in spec.past if table.columns[n].groupby(table.series).nunique().max() > 1]
    changing = [name for name in changing if not is_joined_in_time(data, name)]
    if not data.without_target or not changing:
        return []
    layout = data.layout.keeping([*spec.time, *changing])
    rows = joined(*(batch.columns for batch in read_new_rows(data.source, layout, reading)))
    rows = rows[~pd.isna(row_times(rows, spec.time))]
    ahead = spec.calendar.periods(row_times(rows, spec.time))[0] - table.periods.max()
    if ahead.max() < spec.horizon:
        return []
    future = rows[(ahead > 0) & (ahead <= spec.horizon)]
    return [name for name in changing if future[name].notna().mean() > 0.5]
