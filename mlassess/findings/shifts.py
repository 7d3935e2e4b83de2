"""Whether new rows differ in one column by more than chance, a few groups or a later time explain.

The column is reduced to shares of rows: missing, above each quantile, of each level. Each share is
tested at its own effective sample size, which is small where rows of a group or period are alike.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, rel_entr

from mlassess.array_types import Codes, Floats, Mask
from mlassess.errors import quote
from mlassess.features.numbers import far_limits
from mlassess.findings import drift
from mlassess.findings.drift import Levels, Quantiles, TrainingProfile
from mlassess.record import Shift

_MISSING, _FAR = "missing", "far outside the training range"
_SMALLEST, _SMALLEST_OVER_TIME = 0.03, 0.1  # shares of the rows; less is not worth an alarm
_QUANTILE_TESTS = 20  # neighbouring quantiles move together, like about so many independent tests


class _Event(NamedTuple):
    words: str
    usual: float  # its share of the profile's rows
    holds: Mask  # (rows,)


@dataclass(frozen=True)
class Clustering:
    """How rows come in groups and periods."""

    groups: Codes | None  # of the held-out rows
    periods: Codes | None  # of the same, each about as long as the new batch
    new_group_size: float
    profiled_periods: int = drift.PERIODS  # 1 if the profile may have seen only one season

    def correlations(self, summary: Quantiles | Levels, held_out: pd.Series) -> tuple[float, float]:
        """The column's, within a group and within a period: training's or the held-out rows'."""
        by_group, by_period = (
            0.0 if units is None else drift.rank_correlation_within(held_out, units)
            for units in (self.groups, self.periods)
        )
        return max(by_group, summary.within_groups or 0), max(by_period, summary.within_periods)


def find_shift(
    training: TrainingProfile,
    held_out: pd.Series,
    new: pd.Series,
    clustering: Clustering,
    false_alarms: float,
    seen: Collection[str] | None = None,
) -> Shift:
    """Any share between training's and the held-out rows' is usual.

    `false_alarms` is the chance of one that is allowed. `seen` has a category's levels.
    """
    summary = training.columns[new.name]
    words, trained, holds = zip(*_events(summary, held_out, seen), strict=True)
    before = pd.DataFrame(np.column_stack(holds))
    now = np.array([event.holds.mean() for event in _events(summary, new, seen)])
    usual = np.clip(now, *np.sort([trained, before.mean()], axis=0))

    # One level may come in bursts where its column does not. The reverse holds for missing values.
    by_group, by_period = clustering.correlations(summary, held_out)
    like_column = (np.array(words) != _MISSING) | (summary.missing > 0 and not before[0].any())
    in_groups = np.maximum(_within(before, clustering.groups), by_group * like_column)
    like_column &= (np.array(words) != _FAR) | (clustering.profiled_periods == 1)
    in_periods = np.maximum(_within(before, clustering.periods), by_period * like_column)
    in_profile = in_periods / clustering.profiled_periods
    n_usual = _effective(training.rows, training.group_size, in_groups, in_profile)
    n_now = _effective(len(new), clustering.new_group_size, in_groups, in_periods)

    tests = min(len(words), _QUANTILE_TESTS) if isinstance(summary, Quantiles) else len(words)
    is_firm = _g_statistic(usual, n_usual, now, n_now) > chdtri(1, false_alarms / tests)
    firm = (now - usual) * is_firm
    smallest = _SMALLEST if clustering.periods is None else _SMALLEST_OVER_TIME
    shift: Shift = {
        "distance": _distance(summary, now - trained),
        "drifted": _distance(summary, firm) >= smallest,
    }
    if shift["drifted"]:
        # The plainer events come first, and win a near tie.
        at = int(np.argmax(np.abs(firm) >= 0.9 * np.abs(firm).max()))
        shift["change"] = f"{words[at]}: from {trained[at]:.0%} of the rows to {now[at]:.0%}"
    return shift


def _events(
    summary: Quantiles | Levels, column: pd.Series, seen: Collection[str] | None
) -> Iterator[_Event]:
    missing = column.isna().to_numpy()
    yield _Event(_MISSING, summary.missing, missing)
    if isinstance(summary, Levels):
        if seen and summary.unseen is not None:
            yield _Event("new levels", summary.unseen, ~missing & ~column.isin(seen).to_numpy())
        codes = pd.Index(list(summary.shares)).get_indexer(column)
        for code, (level, share) in enumerate(summary.shares.items()):
            yield _Event(quote(level), share, codes == code)
    elif summary.steps:
        values = np.where(missing, np.nan, drift.as_numbers(column))
        least = summary.steps[0][0]
        low, high = far_limits((least, summary.steps[-1][0]))
        yield _Event(_FAR, 0.0, (values < low) | (values > high))
        yield _Event(f"below {_written(least, column)}", 0.0, values < least)
        for cut, _, up_to in summary.steps:
            yield _Event(f"above {_written(cut, column)}", 1 - up_to, values > cut)


def _written(value: float, column: pd.Series) -> str:
    return str(np.datetime64(int(value), "us"))[:10] if column.dtype.kind == "M" else f"{value:.6g}"


def _within(events: pd.DataFrame, units: Codes | None) -> Floats:
    return np.zeros(events.shape[1]) if units is None else drift.correlations_within(events, units)


def _effective(rows: int, group_size: float, in_groups: Floats, in_periods: Floats) -> Floats:
    """The sample size of independent rows whose share would vary as much."""
    return 1 / ((1 + (group_size - 1) * in_groups) / rows + in_periods)


def _g_statistic(first: Floats, n_first: Floats, second: Floats, n_second: Floats) -> Any:
    """The likelihood-ratio test of two shares. Unlike a z-test, it holds for rare events."""
    pooled = (first * n_first + second * n_second) / (n_first + n_second)
    pooled = np.clip(pooled, 1e-12, 1 - 1e-12)
    return 2 * sum(
        count * (rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled))
        for share, count in ((first, n_first), (second, n_second))
    )


def _distance(summary: Quantiles | Levels, changes: Floats) -> float:
    """The share of rows that would have to change: Kolmogorov-Smirnov, or total variation."""
    if isinstance(summary, Quantiles):
        return float(np.abs(changes).max())
    return float(max(changes.clip(min=0).sum(), -changes.clip(max=0).sum()))
