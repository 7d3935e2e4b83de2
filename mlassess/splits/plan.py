"""A table and the `split` section in, the split out."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Hashes, Indices
from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError, listing, quote
from mlassess.splits.choosing import Structures, choose_split, find_structures
from mlassess.splits.dividing import Split, counts_like_years, make_split, thinned, written_time
from mlassess.splits.earlier_outcomes import check_outcomes
from mlassess.splits.keys import row_keys
from mlassess.splits.units import (
    find_columns,
    group_columns,
    groups_of,
    in_dates,
    side_keys,
    split_times,
)


@dataclass(frozen=True, eq=False)
class SplitPlan:
    """`times`, `groups` and `keys` have one entry for each row of the data set."""

    config: SplitConfig  # as resolved, never `auto`; planning with it again gives this split
    split: Split
    times: Array | None  # missing at the undated rows, which are in no part
    groups: Indices | None
    features: list[str]  # the data set's, less a grouping column
    description: str
    unsampled: Indices  # the rows that `split.kept` would train on, had none been thinned out
    keys: Hashes  # see `row_keys`
    reason: str | None = None  # why `auto` chose this
    structures: Structures | None = None  # and what it measured
    undated: int = 0  # rows set aside for having no time
    warnings: list[str] = field(default_factory=list)

    @property
    def refit(self) -> Indices:
        """The rows that a model may learn from once it has been scored."""
        return self.split.refit


def plan_split(config: SplitConfig, data: Dataset, sample: int | None = None) -> SplitPlan:
    """Choose the split if the config leaves it open, and divide the rows."""
    choice = choose_split(config, data)
    config, n_rows = choice.config, len(data.target)
    check_outcomes(config, data)
    if config.id_parts and data.ids is None:
        raise UserError("split.id_parts needs an id. Name its column in dataset.id.")
    times, grouping = split_times(config, data), group_columns(config, data)
    groups = groups_of(config, grouping)
    keys = row_keys(data, config.hash_as_written)
    split = whole = make_split(
        in_dates(config, data),
        n_rows,
        times=times,
        groups=groups,
        labels=data.target if data.classes else None,  # as in the file: `positive` moves no row
        sealed=data.sealed,
        keys=side_keys(config, grouping, keys) if config.stable and times is None else None,
    )
    if sample or data.trainable is not None:
        trainable = np.ones(n_rows, bool) if data.trainable is None else data.trainable
        split = thinned(whole, trainable, sample, config.seed, keys if config.stable else None)
        _check_trainable(split)
    undated = 0 if times is None else int(pd.isna(times).sum())
    return SplitPlan(
        config=config,
        split=split,
        times=times,
        groups=groups,
        features=_features(config, data),
        description=_describe(config, split, times, groups, bool(data.classes)),
        unsampled=whole.kept.train,
        keys=keys,
        reason=choice.reason,
        structures=choice.structures,
        undated=undated,
        warnings=list(_warnings(config, data, split, times)),
    )


def unsealed_structures(data: Dataset, plan: SplitPlan, target: Array) -> Structures | None:
    """How future rows could be new to the model's features and `target` (rows,)."""
    if data.image:
        return None
    rows = np.flatnonzero(np.bincount(np.append(plan.split.refit, plan.split.validation)))
    if chosen := plan.structures:
        same_columns = set(chosen.probe.features) <= {*plan.features, plan.config.group}
        if same_columns and not data.derived and len(rows) == len(target) and target is data.target:
            return chosen
    clock = find_columns(data, plan.config.time_columns, "split.column")
    # Every run measures, so it takes fewer rows than the choice does. Pairs of rows still abound.
    most_rows = max(40_000, 60 * int(len(rows) ** 0.5))
    return find_structures(data, rows, target, plan.features, clock, most_rows)


def _check_trainable(split: Split) -> None:
    if not all(len(fold.train) for fold in (split.kept, *split.folds)):
        where = " in the first fold" if len(split.kept.train) else ""
        raise UserError(
            f"dataset.train_where leaves no training rows{where}. Loosen it, or let validation "
            "start later."
        )


def _features(config: SplitConfig, data: Dataset) -> list[str]:
    """A model would overfit to the groups, and no held-out row belongs to any of them."""
    grouping = find_columns(data, [config.group], "split.group") if config.group else []
    features = [name for name in data.features if name not in grouping]
    if not features:
        raise UserError(
            f"split.group: {quote(config.group)} is no feature, and no other column is left to "
            "learn from. Check dataset.drop, or set split.type: random without a group."
        )
    return features


def _describe(
    config: SplitConfig,
    split: Split,
    times: Array | None,
    groups: Indices | None,
    classes: bool,
) -> str:
    words: list[str] = [config.type]
    if config.type == "time" and times is not None:
        first = written_time(times[split.validation].min())
        start = config.validation if isinstance(config.validation, str) else first
        words = [f"by time ({config.time_name}) from {start}"]
        if config.follows_file:
            words = [f"by the file's order, from row {int(float(start)) + 1:,}"]
        words += [f"gap {config.gap}".removesuffix(".0")] if config.gap else []
    if config.group:
        words.append(f"grouped by {config.group}")
    elif config.id_parts:
        words.append("grouped by a part of the id")
    elif config.neighbours:
        words.append("neighbours on one side")
    elif groups is not None and isinstance(config.together, list):
        words.append(f"grouped by equal {listing(config.together)}")
    elif groups is not None:
        words.append("copies on one side")
    elif config.type == "random" and classes and not config.stable:
        words.append("stratified")
    if config.folds and split.folds:
        words.append(f"{len(split.folds)} {'rolling folds' if config.type == 'time' else 'folds'}")
    return ", ".join(words)


def _warnings(
    config: SplitConfig, data: Dataset, split: Split, times: Array | None
) -> Iterator[str]:
    for key in config.unused_keys():
        yield f"{key} has no effect on this split."
    if data.classes and split.folds:
        unscored = np.setdiff1d(data.target[split.refit], data.target[split.validation])
        if len(unscored):
            labels = listing(data.classes[code] for code in unscored)
            yield (
                f"No validation row has the class {labels}, so the scores say nothing of it. Set "
                "split.folds, or validate on more rows."
            )
    if times is not None:
        yield from counts_like_years(config, times)
        if len(undated := np.flatnonzero(pd.isna(times))):
            count = "1 row is" if len(undated) == 1 else f"{len(undated):,} rows are"
            yield (
                f"{count} set aside for having no {config.time_name}; the first is "
                f"{data.place(int(undated[0]))}."
            )
    if config.stable and (fixed := fixed_test(config, split, times)) != config.test:
        yield (
            f"split.test: {config.test} seals other rows once the table has grown, and today's "
            f"are then learnt from. To keep them sealed, set split.test: {fixed!r}."
        )


def fixed_test(config: SplitConfig, split: Split, times: Array | None) -> int | float | str | None:
    """`split.test` in a form that keeps these rows sealed whatever rows are added."""
    if config.test is None or isinstance(config.test, str):
        return config.test
    if times is not None:
        return written_time(times[split.test].min())
    if isinstance(config.test, int):
        return float(f"{len(split.test) / (len(split.test) + len(split.refit)):.2g}")
    return config.test
