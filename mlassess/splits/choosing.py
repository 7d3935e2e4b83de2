"""`split.type: auto`: the split that a table needs, and why.

The choice rests on the file's own columns, so that dropping or deriving one moves no row.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError, listing
from mlassess.splits.dividing import Indices
from mlassess.splits.entities import Entity, find_entity
from mlassess.splits.keys import file_columns, target_values
from mlassess.splits.likeness import Sample
from mlassess.splits.times import find_time, find_year
from mlassess.splits.units import find_columns, split_groups, split_times

# Shares of the latest fifth of the rows that belong to an entity with earlier rows.
_HARMLESS_RETURNING, _MOST_RETURNING = 0.01, 0.6


@dataclass(frozen=True)
class Choice:
    config: SplitConfig  # resolved
    reason: str | None


def choose_split(config: SplitConfig, data: Dataset) -> Choice:
    """Resolve `auto`. What the section states is kept, and a stated type is kept whole."""
    if config.type != "auto":
        return Choice(config.with_defaults(), None)
    stated_time = find_columns(data, config.time_columns, "split.column")
    time, entity = find_structure(data, np.arange(len(data.target)), stated_time)
    stated_groups = bool(config.group or config.together)
    if config.needs_time and not time:
        time = find_year(file_columns(data))
    if config.needs_time and not time:
        raise UserError(
            "split.column: a gap or a first date needs a time split, and no column seems to say "
            "when each row arose. Name the column that does."
        )
    if time:
        return _choose_with_time(config, data, time, None if stated_groups else entity)
    if stated_groups:
        return _choice(config, "No column dates the rows.", type="random")
    if entity:
        reason = f"In this table {entity.evidence}, so they stay on one side."
        return _choice(config, reason, type="random", **grouping_keys(entity))
    reason = "No column dates the rows, and none shows rows that belong together."
    return _choice(config, reason, type="random")


def find_structure(
    data: Dataset, rows: Indices, stated_time: list[str]
) -> tuple[list[str], Entity | None]:
    """The columns that date the rows, if any do, and the entity that `rows` repeat, if any."""
    if data.image:
        return [], None
    columns = file_columns(data)
    time = stated_time or find_time(columns)
    others = columns.drop(columns=time, errors="ignore")
    entity = find_entity(Sample(others, target_values(data), rows))
    if time and entity and not entity.columns:  # the copies may differ in their time
        entity = replace(entity, columns=list(others))
    if not time and not entity:
        time = find_year(columns)
    return time, entity


def grouping_keys(entity: Entity) -> dict[str, Any]:
    """The keys of the `split` section that keep this entity's rows on one side."""
    if entity.kind == "id":
        return {"group": entity.columns[0]}
    return {"together": entity.columns or "copies"}


def _choice(config: SplitConfig, reason: str, **keys: Any) -> Choice:
    return Choice(config.model_copy(update=keys).with_defaults(), reason)


def _choose_with_time(
    config: SplitConfig, data: Dataset, time: list[str], entity: Entity | None
) -> Choice:
    """A split for dated rows.

    A returning entity's earlier rows are fair to learn from, unless they give its target away.
    Then, as with stated groups, only new entities may be scored.
    """
    by_time: dict[str, Any] = {
        "type": "time",
        "column": config.column or (time[0] if len(time) == 1 else time),
    }
    dated = f"The rows are dated by {listing(time)}"
    plain = _choice(config, f"{dated}, so the latest ones are held out.", **by_time)
    if entity and entity.fixes_target:
        grouping, why = grouping_keys(entity), entity.evidence
    elif config.group or config.together:
        grouping, why = {}, "the config keeps groups whole"
    else:
        return plain
    both = config.model_copy(update=by_time | grouping)
    returning = _returning_share(both, data)
    if grouping and returning <= _HARMLESS_RETURNING:
        return plain
    if returning <= _MOST_RETURNING or config.needs_time:
        reason = f"{dated}, and {why}. So later rows are held out, and only new groups are scored."
        return _choice(both, reason)
    reason = (
        f"{dated}, but {why}, and most later rows belong to earlier groups. So groups are drawn."
    )
    return _choice(config, reason, type="random", **grouping)


def _returning_share(config: SplitConfig, data: Dataset) -> float:
    """The share of the latest fifth of the rows whose group has an earlier row."""
    times, groups = split_times(config, data), split_groups(config, data)
    if times is None or groups is None:
        return 0.0
    dated = np.sort(times[~pd.isna(times)])
    start = dated[int(0.8 * len(dated))]
    return float(np.isin(groups[times >= start], groups[times < start]).mean())
