"""The split that `init` writes down: `auto`'s choice, made to last and sized for the table."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from mlassess.config.split import SplitConfig
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError
from mlassess.splits.choosing import choose_split
from mlassess.splits.plan import SplitPlan, fixed_test, plan_split
from mlassess.splits.units import split_groups

_FOLDS = 5
_FEW_ROWS = 3_000
_FEW_OF_A_CLASS = 100
_FEW_GROUPS, _MOST_ROWS_FOR_FEW_GROUPS = 200, 20_000
_SEEDS_TRIED = 20


def propose_split(given: SplitConfig, data: Dataset) -> SplitPlan:
    """A plan whose config keeps what `given` states, and fills in the rest."""
    joined = set(data.layout.computed) - set(data.layout.derive)
    choice = choose_split(
        given, data, [name for name in data.features if name not in joined] or None
    )
    config = choice.config
    if "stable" not in given.model_fields_set:
        config = config.model_copy(update={"stable": True})
    config = _with_copies_together(config, data)
    plan = None
    for keys in _variants(given, config, data):
        with suppress(UserError):
            attempt = plan_split(config.model_copy(update=keys), data)
            if _is_sound(attempt, data):
                plan = attempt
                break
    plan = plan or plan_split(config, data)
    if config.stable and (test := fixed_test(config, plan.split, plan.times)) != config.test:
        plan = plan_split(plan.config.model_copy(update={"test": test}), data)
    return replace(plan, reason=choice.reason)


def _with_copies_together(config: SplitConfig, data: Dataset) -> SplitConfig:
    """Without ids, let a row's other columns decide its side, if they tell nearly all rows apart.

    A corrected target then moves no row, and a copy that is added later joins its original.
    """
    if data.ids is not None or config.type != "random" or not config.stable:
        return config
    if config.states_groups:
        return config
    together = config.model_copy(update={"together": "copies"})
    return together if split_groups(together, data) is None else config


def _variants(given: SplitConfig, config: SplitConfig, data: Dataset) -> Iterator[dict[str, Any]]:
    """Changes to `config`, the best first."""
    sizes: list[dict[str, Any]] = [{}]
    open_to_folds = config.type != "none" and not given.model_fields_set & {"validation", "folds"}
    if open_to_folds and _is_small(config, data):
        # Rolling folds over the later half, so that the first still has rows to learn from.
        sizes.insert(0, {"folds": _FOLDS, "validation": 0.5 if config.type == "time" else None})
    redraw = config.type == "random" and "seed" not in given.model_fields_set
    for size in sizes:
        for seed in range(_SEEDS_TRIED) if redraw else [config.seed]:
            yield size | {"seed": seed}


def _is_small(config: SplitConfig, data: Dataset) -> bool:
    """Whether one hold-out would have too few rows, rows of some class, or groups."""
    rows = len(data.target)
    if rows <= _FEW_ROWS or (data.classes and np.bincount(data.target).min() <= _FEW_OF_A_CLASS):
        return True
    if rows > _MOST_ROWS_FOR_FEW_GROUPS or config.type == "time":
        return False
    groups = split_groups(config, data)
    return groups is not None and bool(groups.max() < _FEW_GROUPS)


def _is_sound(plan: SplitPlan, data: Dataset) -> bool:
    """A stable draw is not stratified and its sizes vary, so a small table may draw badly."""
    split = plan.split
    if plan.config.folds and len(split.folds) < plan.config.folds:
        return False
    for fold in split.folds:
        if len(fold.train) < max(2, len(fold.validation)):
            return False
        if data.classes and not np.ptp(data.target[fold.train]):
            return False
    if not (data.classes and split.folds):
        return True
    scored = len(np.unique(data.target[split.validation]))
    # By time there is no other draw, and a class may have ended before the later rows.
    return scored >= (2 if plan.times is not None else len(np.unique(data.target[split.refit])))
