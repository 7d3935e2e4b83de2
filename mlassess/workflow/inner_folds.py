"""The folds within some training rows, on which every choice of a fit is made."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mlassess.array_types import Indices
from mlassess.config.split import SplitConfig
from mlassess.errors import UserError
from mlassess.rows import Rows
from mlassess.splits.dividing import Fold, make_split

_TIME_BLOCKS = 7  # after the first: the recent folds by time are the last of these
# Outer folds serve as inner ones only if they learn from, and hold out, these shares of the rows.
_LEAST_TRAINING, _LEAST_HELD_OUT = 0.6, 0.15
_ENOUGH_HELD_OUT = 200  # rows, for a fold's neighbours to stand in for all the other folds


class InnerFold(NamedTuple):
    training: Rows
    held_out: Rows
    positions: Indices  # of the held-out rows, among the rows that were divided


def inner_folds(rows: Rows, count: int, outer: list[Fold], recent: bool = True) -> list[InnerFold]:
    """About `count` folds, or none if the rows are too few.

    By time they are the latest few, whose training rows come nearest to the whole, unless `recent`
    is false. `outer` are the folds of the run, whose fits are shared wherever they can serve.
    """

    def make() -> list[InnerFold]:
        folds = _from_outer_folds(rows, count, outer) or _own_folds(rows, count, recent)
        return [
            InnerFold(rows.take(fold.train), rows.take(fold.validation), fold.validation)
            for fold in folds
        ]

    return rows.cached(("inner folds", count, recent), make)


def _from_outer_folds(rows: Rows, count: int, outer: list[Fold]) -> list[Fold]:
    """The outer folds cut down to `rows`, which leaves out the fold that is being fitted."""
    # By time the latest fold counts most, and one long hold-out would outweigh several short ones.
    if rows.times is not None and count > 1:
        return []
    are_cross_validation = len(outer) > 1 and rows.times is None
    # Fewer are too few for the effort. Of more, the pairs would take more than `count` fits a fold.
    if are_cross_validation and not count - 1 <= len(outer) <= 2 * count + 1:
        return []
    within = [Fold(rows.find(fold.train), rows.find(fold.validation)) for fold in outer]
    # Classes take every fold: a rare one, a calibration and a threshold need all the rows.
    if are_cross_validation and not rows.classes:
        within = _neighbours(within) or within
    folds = [fold for fold in within if _is_usable(fold, rows)]
    if not folds or len(folds[-1].train) < _LEAST_TRAINING * len(rows):
        return []
    if not are_cross_validation:  # the first fold's own inner folds come before it
        first = folds[0].train
        its_own = _own_folds(rows.take(first), count)
        earlier = [Fold(first[fold.train], first[fold.validation]) for fold in its_own]
        folds = (earlier + folds)[-(count + 1) :]
    held_out = sum(len(fold.validation) for fold in folds)
    return folds if held_out >= _LEAST_HELD_OUT * len(rows) else []


def _neighbours(folds: list[Fold]) -> list[Fold]:
    """Those on either side of the fold that is being fitted, if they hold enough to choose by.

    The folds form a ring, so each of these has that fold beside it too, and the two share a fit.
    """
    own = next((at for at, fold in enumerate(folds) if not len(fold.validation)), None)
    if own is None:  # the refit
        return []
    reach = max(1, len(folds) // 4)
    near = [folds[(own + step) % len(folds)] for step in range(-reach, reach + 1) if step]
    return near if sum(len(fold.validation) for fold in near) >= _ENOUGH_HELD_OUT else []


def _own_folds(rows: Rows, count: int, recent: bool = True) -> list[Fold]:
    """A single one holds out a fifth."""
    if rows.times is None:
        return divide(rows, count if count > 1 else 5)[:count]
    if not recent:
        return divide(rows, count)
    return divide(rows, _TIME_BLOCKS if count > 1 else 4)[-count:]


def divide(rows: Rows, count: int) -> list[Fold]:
    """Up to `count` folds that keep groups together; none if the rows are too few.

    By time they run forward with the split's `gap`, and the last ends at the latest row. Where no
    such fold can be trained, the gap is given up, and then the order in time.
    """
    forward: list[dict[str, Any]] = [{"folds": folds} for folds in range(count, 1, -1)]
    forward.append({"validation": 0.25})
    gaps = [] if rows.times is None else dict.fromkeys([rows.gap, None])
    attempts: list[dict[str, Any]]
    attempts = [{"type": "time", "gap": gap, **sizes} for gap in gaps for sizes in forward]
    attempts += [{"type": "random", "folds": folds} for folds in range(max(2, count), 1, -1)]
    labels = rows.target if rows.classes else None
    for section in attempts:
        config = SplitConfig(**section)
        times = rows.times if config.type == "time" else None
        with suppress(UserError):
            split = make_split(config, len(rows), times=times, groups=rows.groups, labels=labels)
            if usable := [fold for fold in split.folds if _is_usable(fold, rows)]:
                return usable
    return []


def _is_usable(fold: Fold, rows: Rows) -> bool:
    """Whether it trains on two rows and two classes, and both of its sides have weight."""
    if len(fold.train) < 2 or not len(fold.validation):
        return False
    if rows.classes and not np.ptp(rows.target[fold.train]):
        return False
    weights = rows.weights
    return weights is None or bool(weights[fold.train].any() and weights[fold.validation].any())
