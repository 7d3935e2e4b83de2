"""`drift`: columns whose values differ from those in training."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from mlassess.advice import finding
from mlassess.array_types import Array, Codes, Floats
from mlassess.errors import quote
from mlassess.record import Finding

PERIODS = 12  # into which the training rows' time is cut
_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000
_QUANTILES, _MOST_LEVELS = 51, 100
_DRIFTS_FROM = 0.2  # of the rows, which would have to change for the two sides to look alike
_MOST_NAMED = 5
_RISES_WITH_TIME = 0.99  # a rank correlation
_STEADIER = 0.98  # of a date's spread; a lag with less is steadier than the date itself
_FEWEST_RECURRING = 60  # times that repeat a calendar part, if not half of them do
_CALENDAR = ("year", "quarter", "month", "day", "day_of_week", "day_of_year", "hour", "minute")
ADVICE_FOR_NEW_ROWS = "Check how these columns were recorded, or train again with the new rows."


class _Saved(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class _Summary(_Saved):
    missing: float  # this and every other share is of all rows
    within_groups: float | None = None  # the intraclass correlation, under a grouped split
    within_periods: float = Field(0, ge=0, le=1)  # the same for periods, under a time split


class Quantiles(_Summary):
    """Numbers, or dates in microseconds. Missing values count as the lowest."""

    kind: Literal["quantiles"] = "quantiles"
    steps: list[tuple[float, float, float]]  # a value, the share below it, the share up to it


class Levels(_Summary):
    """The commonest levels of a category."""

    kind: Literal["levels"] = "levels"
    shares: dict[str, float]
    unseen: float | None = None  # the share of new rows that should have a level of their own


class TrainingProfile(_Saved):
    """Enough of the training columns to tell later whether new rows are like them."""

    rows: int = Field(ge=1)
    group_size: float = Field(1, ge=1)  # of the average row's group
    columns: dict[str, Annotated[Quantiles | Levels, Field(discriminator="kind")]]


def steady_columns(table: pd.DataFrame, times: Array | None) -> list[str]:
    """The columns that could stay as they are: all but those that only follow time.

    Without `times`, the dates are kept, and what only follows one of them is not.
    """
    step = 1 + len(table) // _MOST_ROWS
    table = table.iloc[::step].reset_index(drop=True)
    if times is not None:
        moving = _following(table, pd.Series(times[::step]))
    else:
        dates, others = table.select_dtypes("datetime"), table.select_dtypes(exclude="datetime")
        moving = [name for _, clock in dates.items() for name in _following(others, clock)]
    return [name for name in table if name not in moving]


def _following(table: pd.DataFrame, clock: pd.Series) -> list[str]:
    """The columns that are the time plus a lag, count upwards with it, or are calendar parts."""
    rows = clock.dropna().index[:: 1 + len(clock) // 2000]
    table, clock = table.loc[rows], clock[rows]
    parts = _calendar_parts(pd.DatetimeIndex(clock)) if clock.dtype.kind == "M" else []
    # A part that hardly recurs would settle a day's price as well as its season.
    n_times = clock.nunique()
    most_values = max(n_times / 2, n_times - _FEWEST_RECURRING)
    cycles = [part for part in parts if len(np.unique(part)) <= most_values]
    order = clock.rank()

    def follows(column: pd.Series) -> bool:
        if column.dtype.kind == clock.dtype.kind == "M":
            return bool((column - clock).std() < _STEADIER * column.std())
        if column.dtype == np.float64 and any(np.array_equal(column.array, one) for one in parts):
            return True
        codes, values = pd.factorize(column)
        if len(values) < 2:
            return False
        if any(_settles(cycle, codes) for cycle in cycles):
            return True
        is_ordered = column.dtype.kind in "fiuM" and order[codes >= 0].nunique() > 1
        return is_ordered and bool(abs(column.rank().corr(order)) >= _RISES_WITH_TIME)

    return [name for name, column in table.items() if follows(column)]


def _calendar_parts(dates: pd.DatetimeIndex) -> list[Codes]:
    parts = [getattr(dates, name) for name in _CALENDAR]
    parts.append(dates.isocalendar()["week"])
    parts.append(dates.month * 100 + dates.day)  # the same in leap years
    return [part.to_numpy(np.intp) for part in parts]


def _settles(cycle: Codes, codes: Codes) -> bool:
    """Whether rows that are equal in `cycle` are equal in `codes`."""
    code_of = np.zeros(cycle.max() + 1, np.intp)
    code_of[cycle] = codes
    return np.array_equal(code_of[cycle], codes)


def profile(
    columns: pd.DataFrame, groups: Codes | None = None, times: Array | None = None
) -> TrainingProfile:
    sample, sample_groups = sample_of(columns, groups)
    periods = None if times is None else sample_of(columns, periods_of(times, PERIODS))[1]
    summaries: dict[str, Quantiles | Levels] = {}
    for name, column in sample.items():
        shared: dict[str, Any] = {"missing": float(pd.isna(column.array).mean())}
        if sample_groups is not None:
            shared["within_groups"] = rank_correlation_within(column, sample_groups)
        if periods is not None:
            shared["within_periods"] = rank_correlation_within(column, periods)
        if column.dtype.kind in "fiubM":
            summaries[name] = Quantiles(steps=_quantiles(column), **shared)
        else:
            unseen = _share_of_lone_levels(columns[name], groups)
            summaries[name] = Levels(shares=_shares(column, sample_groups), unseen=unseen, **shared)
    return TrainingProfile(
        rows=len(sample), group_size=group_size(sample_groups), columns=summaries
    )


def drift_from(
    training: TrainingProfile,
    columns: pd.DataFrame,
    rows: str = "new",
    groups: Codes | None = None,
    seen: Mapping[str, Collection[str]] | None = None,
) -> list[Finding]:
    """One finding, if any of the profile's columns has drifted.

    `rows` is what to call the rows, and `seen` has all the levels of the training categories.
    """
    columns, groups = sample_of(columns, groups)
    if not len(columns):
        return []
    distances = {}
    for name in filter(columns.__contains__, training.columns):
        summary, column = training.columns[name], columns[name]
        error = _sampling_error(training, summary, column, groups)
        if isinstance(summary, Quantiles):
            distance = _ordered_distance(summary, column)
        else:
            distance = _level_distance(summary, column, error)
            if seen and name in seen:
                distance = max(distance, _excess_unseen(summary, column, seen[name], training.rows))
        # Twice the error is past the 99.9th percentile of the Kolmogorov-Smirnov distance.
        if distance >= max(_DRIFTS_FROM, 2 * error):
            distances[name] = distance
    if not distances:
        return []
    drifted = sorted(distances, key=lambda name: -distances[name])
    named = ", ".join(f"{quote(name)} ({distances[name]:.2f})" for name in drifted[:_MOST_NAMED])
    more = f" and {len(drifted) - _MOST_NAMED} more" if len(drifted) > _MOST_NAMED else ""
    message = f"Training and {rows} rows differ, from 0 (alike) to 1 (apart): {named}{more}."
    advice = ADVICE_FOR_NEW_ROWS if rows == "new" else None
    evidence = {name: distances[name] for name in drifted}
    return [finding("drift", message, drifted, advice=advice, distance=evidence)]


def later_dates(training: TrainingProfile, columns: pd.DataFrame) -> list[str]:
    """The dates that have moved on past the last one of training, as new rows' dates do."""
    later = []
    for name, column in columns.select_dtypes("datetime").items():
        summary, values = training.columns.get(name), _sorted_numbers(column)
        if isinstance(summary, Quantiles) and summary.steps and 2 * len(values) > len(column):
            later += [name] * bool(np.median(values) > summary.steps[-1][0])
    return later


def periods_of(times: Array, count: int) -> Codes:
    """About `count` periods with equal numbers of rows. Equal times stay together."""
    return np.searchsorted(np.sort(times), times) * count // len(times)


def sample_size(n_columns: int) -> int:
    return min(_MOST_ROWS, max(500, _MOST_CELLS // max(1, n_columns)))


def sample_of(columns: pd.DataFrame, groups: Codes | None) -> tuple[pd.DataFrame, Codes | None]:
    size = sample_size(columns.shape[1])
    if len(columns) <= size:
        return columns, groups
    rows = np.random.default_rng(0).choice(len(columns), size, replace=False)
    return columns.take(rows), None if groups is None else groups[rows]


def group_size(groups: Codes | None) -> float:
    return 1.0 if groups is None else float(np.bincount(groups)[groups].mean())


def rank_correlation_within(column: pd.Series, groups: Codes) -> float:
    ranks = pd.Series(pd.factorize(column, sort=True)[0]).rank()
    return float(correlations_within(ranks.to_frame(), groups)[0])


def correlations_within(table: pd.DataFrame, groups: Codes) -> Floats:
    """Each column's intraclass correlation: 1 if a group has one value, 0 if groups are alike."""
    table = table.astype(float)
    freedom = len(table) - len(np.unique(groups))
    within = ((table - table.groupby(groups).transform("mean")) ** 2).sum() / freedom
    return np.asarray((1 - within / table.var()).fillna(0).clip(lower=0))


def _sampling_error(
    training: TrainingProfile, summary: _Summary, column: pd.Series, groups: Codes | None
) -> float:
    """By the effective sample size of each side, which groups of similar rows reduce."""
    correlation = summary.within_groups
    if correlation is None:
        correlation = 0 if groups is None else rank_correlation_within(column, groups)
    sides = (training.rows, training.group_size), (len(column), group_size(groups))
    return float(np.sqrt(sum((1 + (size - 1) * correlation) / rows for rows, size in sides)))


def as_numbers(column: pd.Series) -> Floats:
    """Dates in microseconds."""
    values = column.to_numpy("datetime64[us]") if column.dtype.kind == "M" else column.to_numpy()
    return np.asarray(values.astype(np.float64))


def _sorted_numbers(column: pd.Series) -> Floats:
    """Without the missing values."""
    return np.sort(as_numbers(column)[pd.notna(column.array)])


def _steps(values: Floats, n_rows: int, cuts: Floats) -> Array:
    """(cuts, 2): the share of the rows below each cut, and up to it. `values` are sorted."""
    counts = [np.searchsorted(values, cuts, "left"), np.searchsorted(values, cuts, "right")]
    return (np.column_stack(counts) + n_rows - len(values)) / n_rows


def _quantiles(column: pd.Series) -> list[tuple[float, float, float]]:
    cuts = values = _sorted_numbers(column)
    if len(values):
        cuts = np.unique(values[np.linspace(0, len(values) - 1, _QUANTILES).astype(int)])
    steps = np.column_stack([cuts, _steps(values, len(column), cuts).round(4)])
    return list(map(tuple, steps.tolist()))


def _shares(column: pd.Series, groups: Codes | None) -> dict[str, float]:
    """A level that only one row or one group has says nothing of its share."""
    counts = holders = column.value_counts()
    if groups is not None:
        holders = pd.Series(groups).groupby(column.array).nunique().reindex(counts.index)
    common = counts[holders > 1].head(_MOST_LEVELS)
    return {str(level): round(count / len(column), 5) for level, count in common.items()}


def _share_of_lone_levels(column: pd.Series, groups: Codes | None) -> float:
    """Good and Turing's estimate: the rows whose level no other row, or no other group, has."""
    codes = column.astype("category").cat.codes.to_numpy(np.intp) + 1  # 0 is missing
    sizes = np.bincount(codes)
    lone = sizes == 1
    if groups is not None:
        one_group = np.zeros(len(sizes), np.intp)
        one_group[codes] = groups
        lone = np.bincount(codes, groups != one_group[codes]) == 0
    return float(sizes[1:] @ lone[1:] / len(column))


def _excess_unseen(summary: Levels, column: pd.Series, seen: Collection[str], rows: int) -> float:
    expected = len(seen) / rows if summary.unseen is None else summary.unseen
    return float((column.notna() & ~column.isin(seen)).mean() - expected)


def _ordered_distance(summary: Quantiles, column: pd.Series) -> float:
    """Kolmogorov and Smirnov's."""
    steps = np.array(summary.steps).reshape(-1, 3)
    apart = np.abs(_steps(_sorted_numbers(column), len(column), steps[:, 0]) - steps[:, 1:])
    return float(apart.max(initial=abs(column.isna().mean() - summary.missing)))


def _level_distance(summary: Levels, column: pd.Series, error: float) -> float:
    """Total variation, less what sampling error gives."""
    counts = column.value_counts().rename(str).reindex(list(summary.shares), fill_value=0)
    before = np.array([*summary.shares.values(), summary.missing])
    after = np.append(counts / len(column), column.isna().mean())
    before, after = (np.append(shares, max(0, 1 - shares.sum())) for shares in (before, after))
    # The mean size of a normal error is its standard deviation times √(2/π).
    by_chance = error * np.sqrt(2 / np.pi * before * (1 - before))
    return float(np.abs(after - before).sum() - by_chance.sum()) / 2
