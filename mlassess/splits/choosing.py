"""`split.type: auto`: the split that a table needs, and why."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Indices
from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError
from mlassess.splits.earlier_outcomes import by_time_of_outcomes
from mlassess.splits.groups import find_groups, find_neighbours
from mlassess.splits.keys import file_columns
from mlassess.splits.probe import SplitProbe, Structure, latest
from mlassess.splits.timelines import find_order, find_times, is_a_period, label_overlap
from mlassess.splits.times import row_times
from mlassess.splits.units import find_columns, split_groups

_MOST_ROWS, _FEWEST_ROWS = 500_000, 20
# Shares of the latest rows that belong to a group with earlier rows.
_HARMLESS_RETURNING, _MOST_RETURNING = 0.01, 0.6
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))
_LONGEST_GAP = 0.25  # of the table's span; a longer one would leave too little to learn from


@dataclass(frozen=True, eq=False)
class Structures:
    """The ways in which future rows could be new to some rows of a table."""

    probe: SplitProbe
    rows: Indices  # the probe's rows, among the table's
    time: Structure | None  # the one that leads
    group: Structure | None  # the same; by time, only if its earlier rows give the target away
    gap: float | str | None  # what keeps a group's earlier labels from doing so
    every: list[Structure]


@dataclass(frozen=True)
class Choice:
    config: SplitConfig  # resolved
    reason: str | None
    structures: Structures | None = None


def choose_split(config: SplitConfig, data: Dataset, features: list[str] | None = None) -> Choice:
    """Resolve `auto`. What the section states is kept, and a stated type is kept whole.

    The cheap model learns from `features`. By default those are all the file's columns, so that
    dropping or deriving one moves no row.
    """
    config = by_time_of_outcomes(config, data)
    if config.type != "auto":
        return Choice(config.with_defaults(), None)
    if config.follows_file or data.image:
        return _choice(config, None, type="time" if config.follows_file else "random")
    stated_time = find_columns(data, config.time_columns, "split.column")
    found = find_structures(data, np.arange(len(data.target)), data.target, features, stated_time)
    return replace(_choose(config, data, found), structures=found)


def find_structures(
    data: Dataset,
    rows: Indices,
    target: Array,
    features: list[str] | None,
    stated_time: list[str],
    most_rows: int = _MOST_ROWS,
) -> Structures:
    """Measure on these `rows` of the table. `target` is for all its rows."""
    rows = np.sort(np.random.RandomState(0).permutation(rows)[:most_rows])
    names = list(dict.fromkeys([*stated_time, *file_columns(data), *(features or [])]))
    names = [name for name in names if name != data.layout.id or name in stated_time]
    ids = None if data.ids is None else data.ids.take(rows).rename(data.layout.id)
    probe = SplitProbe.of(data.columns[names].take(rows), features or names, target[rows], ids)
    can_measure = len(rows) >= _FEWEST_ROWS and bool(np.ptp(probe.labels))
    times = find_times(probe, stated_time)
    time = next((one for one in times if one.leads), None)
    groups = find_groups(probe, time.blocks if time else None) if can_measure else []
    leading = (one for one in groups if one.leads)
    group = min(leading, key=lambda one: one.blocks.max(), default=None)  # patients before visits
    has_entities = group is not None and group.kind == "group"  # a few copies rule nothing out
    if not time and not has_entities:
        times = [replace(one, leads=is_a_period(probe, one)) for one in times]
        time = next((one for one in times if one.leads), None)
    if not time and not has_entities and can_measure:
        beside = groups[0].blocks if groups else None
        times += [] if data.places.shuffled else find_order(probe, beside)
        time = next((one for one in times if one.leads), None)
        groups += [] if time else find_neighbours(probe, beside)
        group = next((one for one in reversed(groups) if one.leads), None)
    gap = None
    if time and not (group and group.fixes_target):
        group, gap = _overlapping(probe, time, groups)
    return Structures(probe, rows, time, group, gap, times + groups)


def _overlapping(
    probe: SplitProbe, time: Structure, groups: list[Structure]
) -> tuple[Structure | None, float | str | None]:
    """A group that must stay whole since its labels overlap in time, or a gap that will do."""
    if not groups or not time.columns:
        return None, None
    moments = row_times(probe.table, time.columns)
    is_date = moments.dtype.kind == "M"
    first = np.sort(moments)[0]
    elapsed = (moments - first) / np.timedelta64(1, "s") if is_date else moments - first
    overlaps = np.array([label_overlap(probe, one.blocks, elapsed) for one in groups])
    if not probe.n_classes:  # an amount that drifts without end is what a time split is for
        overlaps[np.isinf(overlaps)] = 0
    overlap, group = overlaps.max(), groups[overlaps.argmax()]
    if not overlap:
        return None, None
    if overlap > _LONGEST_GAP * np.nanmax(elapsed):
        return replace(group, leads=True, evidence=f"{group.evidence} for much of the period"), None
    if not is_date:
        return None, float(np.ceil(overlap))
    unit, seconds = next(pair for pair in _UNITS if overlap >= 2 * pair[1] or pair[1] == 1)
    return None, f"{np.ceil(overlap / seconds):.0f}{unit}"


def _choose(config: SplitConfig, data: Dataset, found: Structures) -> Choice:
    time, group = found.time, None if config.states_groups else found.group
    if config.needs_time and not time:
        time = next((one for one in found.every if one.is_ordered), None)
    if config.needs_time and not time:
        raise UserError(
            "split.column: a gap or a first date needs a time split, and no column seems to say "
            "when each row arose. Name the column that does."
        )
    if time:
        return _choose_with_time(config, data, found, time, group)
    if config.states_groups:
        return _choice(config, "No column dates the rows.", type="random")
    if group:
        reason = f"In this table {group.evidence}, so they stay on one side."
        return _choice(config, reason, type="random", **group.keys)
    reason = "No column dates the rows, and none lets a model recall the answer."
    return _choice(config, reason, type="random")


def _choice(config: SplitConfig, reason: str | None, **keys: Any) -> Choice:
    return Choice(config.model_copy(update=keys).with_defaults(), reason)


def _choose_with_time(
    config: SplitConfig, data: Dataset, found: Structures, time: Structure, group: Structure | None
) -> Choice:
    """A returning group's earlier rows are fair to learn from, unless they give its target away.

    Then, as with stated groups, only new groups may be scored.
    """
    by_time = time.keys | ({"column": config.column} if config.column else {})
    dated = time.evidence[0].upper() + time.evidence[1:]
    reason = f"{dated}, so the latest ones are held out."
    if time.kind == "order":
        reason = f"{dated}, so its last rows are held out."
    if found.gap and config.gap is None:
        by_time |= {"gap": found.gap}
        reason += f" Labels overlap for about {found.gap}, which is left out before them."
    plain = _choice(config, reason, **by_time)
    if group:
        grouping, why, blocks = group.keys, group.evidence, group.blocks
    elif config.states_groups:
        stated = split_groups(config, data)
        blocks = np.arange(len(found.rows)) if stated is None else stated[found.rows]
        grouping, why = {}, "the config keeps groups whole"
    else:
        return plain
    late = latest(time.blocks)
    returning = np.mean(pd.Index(blocks[late]).isin(blocks[~late]))
    if grouping and returning <= _HARMLESS_RETURNING:
        return plain
    if returning <= _MOST_RETURNING or config.needs_time:
        reason = f"{dated}, and {why}. So later rows are held out, and only new groups are scored."
        return _choice(config, reason, **by_time, **grouping)
    reason = (
        f"{dated}, but {why}, and most later rows belong to earlier groups. So groups are drawn."
    )
    return _choice(config, reason, type="random", **grouping)
