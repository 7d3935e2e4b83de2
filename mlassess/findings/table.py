"""Findings about the table and its split, whatever the model. None reads a sealed target."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlassess.datasets.dataset import Dataset
from mlassess.findings.dated_rows import random_split_on_time
from mlassess.findings.drift import drift_from, profile, steady_columns
from mlassess.findings.leakage import leakage
from mlassess.findings.shared_rows import shared_rows
from mlassess.record import Finding
from mlassess.splits.choosing import find_structure
from mlassess.splits.entities import find_copies
from mlassess.splits.keys import file_columns, target_values
from mlassess.splits.likeness import Sample
from mlassess.splits.plan import SplitPlan
from mlassess.splits.units import find_columns


def table_findings(
    data: Dataset,
    plan: SplitPlan,
    target: NDArray[Any],
    silence: Collection[str] = (),
    out_of_bag: bool = False,
) -> list[Finding]:
    """What the rows and their split show.

    `target` is (rows,) as the model learns it: floats, or class codes after dataset.positive.
    `out_of_bag` says that there are no validation rows, and the run is judged out of bag.
    """
    split, table = plan.split, data.columns[plan.features]
    clock = find_columns(data, plan.config.time_columns, "split.column")

    def suspects(code: str, names: list[str]) -> list[str]:
        return [name for name in names if name not in clock and f"{code}:{name}" not in silence]

    leaky = table[suspects("leakage", plan.features)]
    findings = list(leakage(leaky, target, split.kept.train, plan.times, plan.groups))
    if split.folds or out_of_bag:
        findings += _flattering_split(data, plan, clock)
    if split.folds and plan.times is not None:  # at random, the sides differ by chance alone
        steady, last = table[suspects("drift", steady_columns(table, plan.times))], split.folds[-1]
        training = profile(steady.take(last.train))
        findings += drift_from(training, steady.take(last.validation), "validation")
    return [found for found in findings if found["code"] not in silence]


def _flattering_split(data: Dataset, plan: SplitPlan, clock: list[str]) -> Iterator[Finding]:
    """What `auto` would have kept apart, and this split does not."""
    if data.image:
        return
    fold = plan.split.folds[-1] if plan.split.folds else None
    by_time = fold is not None and plan.times is not None
    unsealed = np.flatnonzero(np.bincount(np.append(plan.split.refit, plan.split.validation)))
    time, entity = find_structure(data, unsealed, clock)
    shared: list[Finding] = []
    if entity and (entity.fixes_target or not by_time):
        shared += shared_rows(entity, file_columns(data), fold)
    if not shared:  # rows may be copies in the features only, once other columns are dropped
        features = data.columns[list(dict.fromkeys([*plan.features, *clock]))]
        if copies := find_copies(Sample(features, target_values(data), unsealed)):
            shared += shared_rows(copies, features, fold)
    yield from shared
    # A target that is fixed for each entity has no ups and downs in time to learn.
    timeless = entity is not None and entity.fixes_target and plan.groups is not None
    if time and not by_time and not timeless:
        yield random_split_on_time(time)
