"""Findings about the table and its split, whatever the model. None reads a sealed target."""

import json
from collections.abc import Collection, Iterator

import numpy as np

from mlassess.advice import finding
from mlassess.array_types import Array
from mlassess.datasets.dataset import Dataset
from mlassess.errors import listing
from mlassess.findings.drift import drift_from, profile, steady_columns
from mlassess.findings.leakage import leakage
from mlassess.record import Finding
from mlassess.splits.choosing import Structures
from mlassess.splits.neighbours import interpolated_rows
from mlassess.splits.plan import SplitPlan
from mlassess.splits.probe import Structure, ranks
from mlassess.splits.units import find_columns

_LEAST_SHARE, _FEWEST_ROWS = 0.01, 3
_LEAST_INTERPOLATED = 0.05


def table_findings(
    data: Dataset,
    plan: SplitPlan,
    target: Array,
    structures: Structures | None,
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
    if structures and (split.folds or out_of_bag):
        findings += _flattering_split(plan, structures)
    if split.folds and plan.times is not None:  # at random, the sides differ by chance alone
        steady, last = table[suspects("drift", steady_columns(table, plan.times))], split.folds[-1]
        before = after = None
        if plan.groups is not None:
            before, after = plan.groups[last.train], plan.groups[last.validation]
        training = profile(steady.take(last.train), before)
        findings += drift_from(training, steady.take(last.validation), "validation", after)
    return [found for found in findings if found["code"] not in silence]


def _flattering_split(plan: SplitPlan, found: Structures) -> Iterator[Finding]:
    """What `auto` would have kept apart, and this split does not."""
    by_time = bool(plan.split.folds) and plan.times is not None
    group = found.group
    if group and not (group.kind == "neighbours" and plan.config.neighbours):
        yield from _shared_rows(group, plan, found)
    if found.gap and by_time and not plan.config.gap and plan.groups is None:
        message = (
            f"A row's label is much like those of its group for about {found.gap}, as when labels "
            "look ahead. The last training rows then give the first validation rows away."
        )
        yield finding("repeated-entities", message, advice=f"Set split.gap: {found.gap}.")
    # A target that is fixed for each group has no ups and downs in time to learn.
    if found.time and not by_time and not (group and plan.groups is not None):
        yield _random_split_on_time(found.time)
    if found.probe.n_classes:
        yield from _oversampling(found)


def _shared_rows(group: Structure, plan: SplitPlan, found: Structures) -> Iterator[Finding]:
    blocks = ranks(group.blocks)
    if plan.split.folds:
        last = plan.split.folds[-1]
        scored, learnt = (blocks[np.isin(found.rows, one)] for one in (last.validation, last.train))
        part, seen = "validation", np.isin(scored, learnt)
    else:
        part, seen = "out-of-bag", np.bincount(blocks)[blocks] > 1
    count = int(seen.sum())
    if count < max(_FEWEST_ROWS, _LEAST_SHARE * len(seen)):
        return
    message = (
        f"In this table {group.evidence}. {count:,} of {len(seen):,} {part} rows have such a row "
        "in training, so the score is not the one to expect for new ones."
    )
    code = "duplicate-rows" if group.kind == "neighbours" else "repeated-entities"
    advice = f"Keep such rows on one side with {_settings(group)}."
    yield finding(code, message, group.columns, advice=advice, rows=count, share=count / len(seen))


def _random_split_on_time(time: Structure) -> Finding:
    message = (
        f"The rows are dated ({listing(time.columns)}) but held out at random, so the model is "
        "scored on days that it has already seen."
    )
    if time.kind == "order":
        message = (
            "The target's level wanders along the file, but rows are held out at random, so the "
            "model is scored between rows that it has seen."
        )
    advice = f"If the model will predict later rows, use {_settings(time)}."
    return finding("random-split-on-time", message, time.columns, advice=advice)


def _oversampling(found: Structures) -> Iterator[Finding]:
    """No split can mend this: made-up rows tie all of their class together."""
    rows = found.probe.sample()
    share = float(interpolated_rows(found.probe.table.take(rows), found.probe.y[rows]).mean())
    if share >= _LEAST_INTERPOLATED:
        message = (
            f"At least {share:.0%} of the rows lie on a line between two others of their class, as "
            "oversampling (SMOTE) makes them. They give each other away, so the score is too good."
        )
        advice = "Train on the table as it was before, with model.class_weight if a class is rare."
        yield finding("duplicate-rows", message, advice=advice, share=share)


def _settings(structure: Structure) -> str:
    written = {key: json.dumps(value, ensure_ascii=False) for key, value in structure.keys.items()}
    written |= {key: value for key, value in structure.keys.items() if key == "type"}
    return " and ".join(f"split.{key}: {value}" for key, value in written.items())
