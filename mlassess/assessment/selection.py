"""The score to expect from the best of several trials, without the bias of being chosen."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from mlassess.array_types import Floats
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units, times_drawn
from mlassess.assessment.statistics import statistic
from mlassess.metrics import METRICS

_MOST_UNITS = 2000  # more are dealt into this many pools at random, which vary as they would


def expected_best(name: str, trials: Iterable[Predictions]) -> float | None:
    """Tsamardinos and others' bootstrap bias correction (BBC-CV), over the intervals' units.

    Each resample chooses its winner on the units that it drew, and scores it on the others.
    `trials`, one or more, hold the same rows in the same order. None if they are one unit.
    """
    metric, trials = METRICS[name], iter(trials)
    first = next(trials)
    units = _pooled(Units.of(first.about), len(first))
    drawn, left_out = _resamples(units.count)
    scores, on_drawn, on_others = [], [], []
    for predictions in chain([first], trials):
        one = statistic(name, predictions)
        if one.value is not None:
            terms = units.add_up(one.terms)
            scores.append(one.value)
            on_drawn.append(one.evaluate(drawn @ terms))
            on_others.append(one.evaluate(left_out @ terms))
    if not scores:
        return None

    held_out = np.array(on_others)  # (trials, resamples)
    usable = np.isfinite(held_out).all(axis=0)
    if not usable.any():
        return None
    held_out = held_out[:, usable]
    # A root or a ratio of few rows is biased for every trial, chosen or not. Leave that in.
    held_out += (np.array(scores) - held_out.mean(axis=1))[:, None]
    badness = np.vectorize(metric.badness)(np.array(on_drawn)[:, usable])
    winners = np.nan_to_num(badness, nan=np.inf).argmin(axis=0)
    expected = float(held_out[winners, np.arange(len(winners))].mean())
    expected = min(max(expected, metric.bounds[0]), metric.bounds[1])
    best = min(scores, key=metric.badness)
    return max(expected, best, key=metric.badness)


def _resamples(n_units: int) -> tuple[Floats, Floats]:
    """Two (resamples, units) weights: of the units that were drawn, and of those left out."""
    drawn = np.vstack(list(times_drawn(n_units, np.random.default_rng(0))))
    drawn = drawn[(drawn == 0).any(axis=1)]
    left_out = drawn == 0
    # Weighted up to all the units, as the terms of the ranking metrics assume.
    return drawn, left_out * n_units / left_out.sum(axis=1, keepdims=True)


def _pooled(units: Units, n_rows: int) -> Units:
    if units.count <= _MOST_UNITS:
        return units
    pool_of_unit = np.random.default_rng(0).permutation(units.count) % _MOST_UNITS
    unit_of_row = np.arange(n_rows) if units.of_row is None else units.of_row
    return Units.from_codes(units.noun, pool_of_unit[unit_of_row])
