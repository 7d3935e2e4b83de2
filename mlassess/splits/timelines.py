"""What orders the rows in time, and how far ahead their labels look."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.array_types import Indices
from mlassess.errors import listing
from mlassess.splits import hints
from mlassess.splits.outcome_dates import outcome_auc
from mlassess.splits.probe import (
    BEYOND_NOISE,
    FOLDS,
    LARGE,
    SplitProbe,
    Structure,
    ranks,
    standard_errors,
)
from mlassess.splits.times import LEAST_DATED, are_years, date_parts, row_times

_STRETCHES = 18
_FEWEST_TIMES, _FEWEST_STEPS, _MOST_MEASURED = 4, 30, 8
_WANDERING_SHARE = 0.05  # of the target's variance
_GENERATION = np.timedelta64(12 * 365, "D")


def find_times(probe: SplitProbe, stated: list[str]) -> list[Structure]:
    """The ways to order the rows. One leads if the level wanders along it, or it dates events."""
    if stated:
        return [_structure(stated, ranks(row_times(probe.table, stated)), True)]
    candidates = [(names, ranks(row_times(probe.table, names))) for names in _candidates(probe)]
    candidates = [pair for pair in candidates if _can_order(probe, *pair)]
    events = [pair for pair in candidates if _dates_events(probe, *pair)]
    # The dates of a row's subject reach further back than the row's own.
    shortest = min((_spread(probe, names) for names, _ in events), default=_GENERATION)
    events.sort(key=lambda one: (not _is_followed(one[1]), _spread(probe, one[0]) > 2 * shortest))
    if events and _is_followed(events[0][1]):  # that needs no second opinion
        return [_structure(*events[0], True)]
    others = [pair for pair in candidates if not any(pair is event for event in events)]
    others.sort(key=lambda pair: not _is_followed(pair[1]))
    tried = (events + others)[:_MOST_MEASURED]
    shares = [_wandering(probe, times) for _, times in tried]
    if events or any(shares):
        return [_structure(*tried[int(np.argmax(shares))], True)]
    structures = [_structure(names, times, False) for names, times in others]
    dating = [one for one in structures if _is_date(probe, one.columns) or is_a_period(probe, one)]
    return dating[:1]


def find_order(probe: SplitProbe, groups: Indices | None) -> list[Structure]:
    """The order of the file, if the level wanders along it beyond sorting and the `groups`."""
    if _is_followed(probe.labels) or _is_sorted(probe.labels):
        return []
    keys = {name: codes for name, codes in probe.codes.items() if _is_sorted(codes)}
    # The same runs with their rows in random order show what a coarse key alone costs.
    runs = [np.cumsum(np.diff(codes, prepend=0) != 0) for codes in keys.values()]
    runs = [run for run in runs if run[-1] <= len(probe) / 5]
    resorted = np.argsort(np.lexsort([probe.shuffled, *runs])) if runs else None
    unsorted = replace(probe, features=[name for name in probe.features if name not in keys])
    positions = np.arange(len(probe))
    if not _wandering(unsorted if keys else probe, positions, resorted):
        return []
    if groups is not None and not _wandering(probe, positions, groups=groups):
        return []
    evidence = "the target's level wanders along the file"
    return [Structure("order", [], {"type": "time", "file_order": True}, positions, True, evidence)]


def is_a_period(probe: SplitProbe, time: Structure) -> bool:
    """Whether it is a year, or a number named as a time, that the file follows."""
    name = time.columns[0]
    if _is_date(probe, time.columns) or hints.is_like(name, hints.SUBJECT_DATE):
        return False
    is_sorted_time = hints.is_like(name, hints.TIME) and (np.diff(time.blocks) >= 0).all()
    # In uneven steps it is rather a measurement, such as how long each patient survived.
    if is_sorted_time and _in_even_steps(np.unique(probe.table[name].dropna())):
        return True
    return are_years(probe.table[name].to_numpy()) and _is_followed(time.blocks)


def _structure(names: list[str], times: Indices, leads: bool) -> Structure:
    keys = {"type": "time", "column": names[0] if len(names) == 1 else names}
    return Structure("time", names, keys, times, leads, f"the rows are dated by {listing(names)}")


def _candidates(probe: SplitProbe) -> Iterator[list[str]]:
    """Dates, dates in parts, and numbers that count in even steps."""
    table = probe.table
    yield from ([name] for name in table if table[name].dtype.kind == "M")
    yield from date_parts(table.take(probe.sample()))
    for name in table.select_dtypes("float"):
        values = np.unique(table[name].dropna())
        if len(values) < _FEWEST_TIMES or hints.is_like(name, hints.ENTITY):
            continue
        counts = np.bincount(probe.codes[name] + 1)[1:]
        level = counts.std() <= counts.mean() / 2 + counts.mean() ** 0.5
        if hints.is_like(name, hints.TIME) or are_years(table[name].to_numpy()):
            counts_time = _is_followed(probe.codes[name]) or len(values) >= _FEWEST_STEPS
        else:
            # Given enough rows, any measurement fills its last decimal in even steps.
            is_count = not (values % 1).any() or _is_followed(probe.codes[name])
            is_regular = _in_even_steps(values) and level and len(values) >= _FEWEST_STEPS
            counts_time = is_count and is_regular
        if counts_time:
            yield [name]


def _in_even_steps(distinct: np.ndarray) -> bool:
    steps = np.diff(distinct)
    return bool(np.mean(np.isclose(steps, np.median(steps), rtol=0.01)) >= 0.8)


def _can_order(probe: SplitProbe, names: list[str], times: Indices) -> bool:
    """Whether nearly all rows have one of several times, which does not follow the outcome."""
    counts = np.bincount(times[times >= 0], minlength=1)
    if counts.sum() < LEAST_DATED * len(times) or len(counts) < _FEWEST_TIMES:
        return False
    return bool(2 * counts.max() <= counts.sum() and not _follows_outcome(probe, names))


def _follows_outcome(probe: SplitProbe, names: list[str]) -> bool:
    if len(names) > 1 or not _is_date(probe, names) or not probe.n_classes:
        return False
    return bool(outcome_auc(probe.table[names[0]].to_numpy(), probe.target))


def _is_date(probe: SplitProbe, names: list[str]) -> bool:
    return len(names) > 1 or probe.table[names[0]].dtype.kind == "M"


def _dates_events(probe: SplitProbe, names: list[str], times: Indices) -> bool:
    """Whether it seems to say when each row arose, rather than describe the row's subject."""
    name = names[0]
    if not _is_date(probe, names) or hints.is_like(name, hints.SUBJECT_DATE):
        return False
    if _is_followed(times) or hints.is_like(name, hints.TIME):
        return True
    spread_like_births = _spread(probe, names) > _GENERATION
    has_placeholders = _spread(probe, names, 0.99) > 10 * _GENERATION  # such as 9999-12-31
    return not (spread_like_births or has_placeholders) and _owner(probe, times) is None


def _spread(probe: SplitProbe, names: list[str], upper: float = 0.75) -> np.timedelta64:
    """From the lower quartile of these dates to the `upper` quantile."""
    dates = row_times(probe.table, names)
    dates = np.sort(dates[~np.isnat(dates)])
    return np.timedelta64(dates[int(upper * len(dates))] - dates[len(dates) // 4])


def _owner(probe: SplitProbe, times: Indices) -> Indices | None:
    """The groups, such as customers, each of which has just one of these times."""
    for name, codes in probe.codes.items():
        column = probe.table[name]
        if column.dtype.kind == "M" or not times.max() <= codes.max() < len(probe) / 2:
            continue
        time_of = np.zeros(codes.max() + 2, np.intp)
        time_of[codes] = times
        is_code = probe.is_text(name) or not (column % 1).any()
        is_clock = abs(np.corrcoef(codes, times)[0, 1]) > 0.99
        if is_code and not is_clock and np.mean(time_of[codes] == times) >= 0.99:
            return codes + 1
    return None


def _is_followed(times: Indices) -> bool:
    """Whether the file runs along these times, as a whole or for one subject after another."""
    steps = np.sign(np.diff(times[times >= 0]))
    return bool(abs(steps.sum()) >= 0.5 * np.count_nonzero(steps))


def _is_sorted(codes: Indices) -> bool:
    """Whether the values run one way nearly throughout, or each comes in a run or two."""
    steps = np.sign(np.diff(codes))
    changes = np.count_nonzero(steps)
    runs_of_each = changes < 2 * (codes.max() + 1) <= len(codes) / 2
    return bool(changes and (runs_of_each or abs(steps.sum()) >= 0.8 * changes))


def _wandering(
    probe: SplitProbe,
    times: Indices,
    resorted: Indices | None = None,
    groups: Indices | None = None,
) -> float:
    """What holding out stretches of time costs, as a share of the variance; 0 if little.

    That is beside stretches of the order `resorted`, or else beside whole `groups`. The first and
    last stretch always train, so that a smooth trend, as of any feature, costs nothing.
    """
    order = probe.shuffled[np.argsort(times[probe.shuffled], kind="stable")]
    changes = np.flatnonzero(np.diff(times[order]))
    step = int(np.median(np.diff(changes, prepend=-1)))  # the rows of one time
    first = np.arange(len(order) - step - len(order) // _STRETCHES)
    near = probe.distance(order[first], order[first + step])
    far = probe.distance(order[first], order[first + step + len(order) // _STRETCHES])
    if np.mean(far - near) < _WANDERING_SHARE / 2 or standard_errors(far - near) < 2:
        return 0.0  # not worth a fit
    rows = probe.sample()

    def by_stretches(order: Indices) -> tuple[Indices, np.ndarray]:
        share = pd.Series(order[rows]).rank(method="min").to_numpy() / (len(rows) + 1)
        stretches = ranks((share * _STRETCHES).astype(np.intp))
        inner = (stretches > 0) & (stretches < stretches.max())
        return stretches, probe.held_out(rows, np.where(inner, stretches % FOLDS, -1))

    stretches, new = by_stretches(times)
    if resorted is not None:
        known = by_stretches(resorted)[1]
    else:  # Single times at least are held out whole, or an id in order would pass for a time.
        groups = _owner(probe, times) if groups is None else groups
        known = probe.by_groups(rows, times if groups is None else groups)
    cost = probe.cost(rows, stretches, new, known)
    wanders = cost.exceeds(LARGE) and cost.z_by_block >= BEYOND_NOISE - 0.5
    return cost.share if wanders and cost.share >= _WANDERING_SHARE else 0.0


def label_overlap(probe: SplitProbe, groups: Indices, times: np.ndarray) -> float:
    """For how long a group's labels resemble its earlier ones, in the units of `times`.

    0 unless one label is nearly the one before, as when each looks some weeks ahead. Infinite if
    they never stop doing so. Rows whose time is NaN do not count.
    """
    order = np.lexsort((times, groups))
    order = order[~np.isnan(times[order])]
    groups, times, y = groups[order], times[order], probe.y[order]
    if not probe.n_classes:  # a season or trend that all groups share is no overlap
        period = (pd.Series(times).rank(pct=True, method="min") * 50).astype(int)
        y = y - pd.Series(y).groupby(period).transform("mean").to_numpy()
    longest = int(np.quantile(np.bincount(groups)[groups], 0.75))
    lags, distances = [], []
    for step in np.unique(np.geomspace(1, max(1, 0.8 * longest), 24).astype(int)):
        first = np.flatnonzero((groups[step:] == groups[:-step]) & (times[step:] > times[:-step]))
        if len(first) >= _FEWEST_STEPS:
            steps = y[first + step] - y[first]
            lags.append(np.median(times[first + step] - times[first]))
            distances.append(np.mean(steps != 0 if probe.n_classes else steps**2))
    if len(lags) < _FEWEST_TIMES:
        return 0.0
    plateau = np.median(distances[-3:])
    if distances[0] >= 0.3 * plateau:
        return 0.0
    reached = int(np.argmax(np.array(distances) >= 0.9 * plateau))
    return float(lags[reached] / 0.9) if lags[reached] <= 0.7 * lags[-1] else np.inf
