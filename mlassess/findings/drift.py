"""`drift`: columns whose values differ from those in training."""

from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from mlassess.advice import finding
from mlassess.errors import quote
from mlassess.record import Finding
from mlassess.splits.times import is_named_like_a_part

_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000
_QUANTILES, _MOST_LEVELS = 51, 100
_DRIFTS_FROM = 0.2  # of the rows, which would have to change for the two sides to look alike
_MOST_NAMED = 5
_ADVICE_FOR_NEW_ROWS = "Check how these columns were recorded, or train again with the new rows."


class _Saved(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class Quantiles(_Saved):
    """Numbers, or dates in microseconds. Shares are of all rows, and gaps count as the lowest."""

    kind: Literal["quantiles"] = "quantiles"
    gaps: float
    steps: list[tuple[float, float, float]]  # a value, the share below it, the share up to it


class Levels(_Saved):
    """The commonest levels of a category, as shares of all rows."""

    kind: Literal["levels"] = "levels"
    gaps: float
    shares: dict[str, float]


class Profile(_Saved):
    """Enough of the training columns to tell later whether new rows are like them."""

    rows: int = Field(ge=1)
    columns: dict[str, Annotated[Quantiles | Levels, Field(discriminator="kind")]]


def steady_columns(table: pd.DataFrame, times: NDArray[Any] | None) -> list[str]:
    """The columns that could stay as they are: all but the time and its parts, which must move."""
    if times is None:
        return list(table)
    step = 1 + len(table) // _MOST_ROWS
    table, times = table.iloc[::step], times[::step]

    def follows_time(column: pd.Series) -> bool:
        if column.dtype == times.dtype and column.reset_index(drop=True).equals(pd.Series(times)):
            return True
        if not is_named_like_a_part(str(column.name)):
            return False
        return bool(column.groupby(times).nunique().max() <= 1)

    return [name for name, column in table.items() if not follows_time(column)]


def profile(columns: pd.DataFrame) -> Profile:
    columns = _sample(columns)
    summaries = {
        str(name): _quantiles(column) if column.dtype.kind in "fiubM" else _levels(column)
        for name, column in columns.items()
    }
    return Profile(rows=len(columns), columns=summaries)


def drift_from(training: Profile, columns: pd.DataFrame, rows: str = "new") -> list[Finding]:
    """One finding, if any of the profile's columns has drifted. `rows` is what to call the rows."""
    columns = _sample(columns)
    if not len(columns):
        return []
    chance = float(np.sqrt(1 / training.rows + 1 / len(columns)))
    distances = {
        name: _distance(summary, columns[name], chance)
        for name, summary in training.columns.items()
        if name in columns
    }
    # Twice `chance` is past the 99.9th percentile of the Kolmogorov-Smirnov distance.
    drifted = [name for name in distances if distances[name] >= max(_DRIFTS_FROM, 2 * chance)]
    if not drifted:
        return []
    drifted.sort(key=lambda name: -distances[name])
    named = ", ".join(f"{quote(name)} ({distances[name]:.2f})" for name in drifted[:_MOST_NAMED])
    more = f" and {len(drifted) - _MOST_NAMED} more" if len(drifted) > _MOST_NAMED else ""
    message = f"Training and {rows} rows differ, from 0 (alike) to 1 (apart): {named}{more}."
    advice = _ADVICE_FOR_NEW_ROWS if rows == "new" else None
    distance = {name: distances[name] for name in drifted}
    return [finding("drift", message, drifted, advice=advice, distance=distance)]


def _sample(columns: pd.DataFrame) -> pd.DataFrame:
    size = min(_MOST_ROWS, max(500, _MOST_CELLS // max(1, columns.shape[1])))
    if len(columns) <= size:
        return columns
    return columns.take(np.random.default_rng(0).choice(len(columns), size, replace=False))


def _sorted_numbers(column: pd.Series) -> NDArray[np.float64]:
    known = column.dropna()
    values = known.to_numpy("datetime64[us]") if column.dtype.kind == "M" else known.to_numpy()
    return np.sort(values.astype(np.float64))


def _steps(column: pd.Series, cuts: NDArray[np.float64]) -> NDArray[np.float64]:
    """(cuts, 2): the share of the rows below each cut, and up to it."""
    values = _sorted_numbers(column)
    counts = [np.searchsorted(values, cuts, "left"), np.searchsorted(values, cuts, "right")]
    return (np.column_stack(counts) + len(column) - len(values)) / len(column)


def _quantiles(column: pd.Series) -> Quantiles:
    cuts = values = _sorted_numbers(column)
    if len(values):
        cuts = np.unique(values[np.linspace(0, len(values) - 1, _QUANTILES).astype(int)])
    steps = np.column_stack([cuts, _steps(column, cuts).round(4)])
    return Quantiles(gaps=float(column.isna().mean()), steps=list(map(tuple, steps.tolist())))


def _levels(column: pd.Series) -> Levels:
    counts = column.value_counts().head(_MOST_LEVELS)
    common = counts[counts > 1]  # a level seen once says nothing of its share
    shares = {str(level): round(count / len(column), 5) for level, count in common.items()}
    return Levels(gaps=float(column.isna().mean()), shares=shares)


def _distance(summary: Quantiles | Levels, column: pd.Series, chance: float) -> float:
    """Kolmogorov-Smirnov for ordered values; for categories, total variation beyond chance."""
    gaps = float(column.isna().mean())
    if isinstance(summary, Quantiles):
        steps = np.array(summary.steps).reshape(-1, 3)
        apart = np.abs(_steps(column, steps[:, 0]) - steps[:, 1:])
        return float(apart.max(initial=abs(gaps - summary.gaps)))
    counts = column.value_counts().rename(str)
    before = np.array([*summary.shares.values(), summary.gaps])
    after = np.append(counts.reindex(list(summary.shares), fill_value=0) / len(column), gaps)
    before, after = (np.append(shares, max(0, 1 - shares.sum())) for shares in (before, after))
    # The mean size of a normal error is its standard deviation times √(2/π).
    by_chance = chance * np.sqrt(2 / np.pi * before * (1 - before))
    return float(np.abs(after - before).sum() - by_chance.sum()) / 2
