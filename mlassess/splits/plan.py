"""A table and the `split` section in, the split out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError, quote
from mlassess.splits.dividing import (
    Fold,
    Indices,
    Split,
    counts_like_years,
    make_split,
    written_time,
)
from mlassess.splits.keys import Hashes, row_keys


@dataclass(frozen=True, eq=False)
class SplitPlan:
    """Every array has one entry for each row of the data set."""

    config: SplitConfig  # as resolved, never `auto`; planning with it again gives this split
    split: Split
    times: NDArray[Any] | None
    groups: Indices | None
    features: list[str]  # the data set's, less a grouping column
    description: str
    unsampled: Indices  # the rows that `split.kept` would train on, had none been thinned out
    keys: Hashes  # see `row_keys`
    reason: str | None = None  # why `auto` chose this
    undated: int = 0  # rows set aside for having no time
    warnings: list[str] = field(default_factory=list)


def plan_split(config: SplitConfig, data: Dataset, sample: int | None = None) -> SplitPlan:
    times, groups = times_and_groups(config, data)
    labels = data.target if data.classes else None
    rows = {"times": times, "groups": groups, "labels": labels, "sealed": data.sealed}
    split = make_split(config, len(data.target), **rows, sample=sample)
    whole = make_split(config, len(data.target), **rows) if sample else split
    warnings = [f"{key} has no effect on this split." for key in config.unused_keys()]
    if times is not None:
        warnings += counts_like_years(config, times)
    description = _describe(config, split, times, bool(data.classes))
    return SplitPlan(
        config,
        split,
        times,
        groups,
        data.features,
        description,
        whole.kept.train,
        row_keys(data),
        warnings=warnings,
    )


def times_and_groups(
    config: SplitConfig, data: Dataset
) -> tuple[NDArray[Any] | None, Indices | None]:
    """Each row's time and group under a resolved `config`, where it has such."""
    times = groups = None
    if column := config.time_column:
        times = _complete(data, column, "split.column", "a time").to_numpy()
    if column := config.group:
        groups = pd.factorize(_complete(data, column, "split.group", "a group"))[0]
    return times, groups


def inner_folds(
    count: int,
    n_rows: int,
    *,
    times: NDArray[Any] | None,
    groups: Indices | None,
    labels: NDArray[Any] | None,
    seed: int,
) -> list[Fold]:
    """Folds within some training rows, which follow time and groups. Raises UserError if too few."""
    config = SplitConfig(type="random" if times is None else "time", folds=count, seed=seed)
    return make_split(config, n_rows, times=times, groups=groups, labels=labels).folds


def _describe(config: SplitConfig, split: Split, times: NDArray[Any] | None, classes: bool) -> str:
    words = ["random" if config.type == "random" else "none"]
    if config.type == "time" and times is not None:
        first = written_time(times[split.validation].min())
        start = config.validation if isinstance(config.validation, str) else first
        words = [
            f"by time ({config.column}) from {start}",
            *[f"gap {config.gap}"] * bool(config.gap),
        ]
    elif config.group:
        words.append(f"grouped by {config.group}")
    elif config.type == "random" and classes:
        words.append("stratified")
    if config.folds and config.type != "none":
        words.append(f"{config.folds} {'rolling ' * (config.type == 'time')}folds")
    return ", ".join(words)


def _complete(data: Dataset, column: str, key: str, what: str) -> pd.Series:
    values = data.columns[column]
    gaps = np.flatnonzero(values.isna())
    if len(gaps):
        raise UserError(
            f"{data.place(int(gaps[0]))}, column {quote(column)}: empty, as in {len(gaps):,} rows "
            f"in all, but {key} needs {what} for every row. Fill them in or remove those rows."
        )
    return values
