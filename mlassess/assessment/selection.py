"""The score to expect from the best of several trials, without the luck of being chosen."""

from collections.abc import Iterable

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.resampling import Units, times_drawn
from mlassess.assessment.statistics import statistic
from mlassess.metrics import METRICS

_MOST_UNITS = 2000  # more are dealt into this many pools at random, which vary as they would


def expected_best(name: str, trials: Iterable[Predictions]) -> float | None:
    """Tsamardinos and others' bootstrap bias correction (BBC-CV), over the intervals' units.

    Each resample chooses its winner on the units that it drew, and scores it on the others.
    `trials` hold the same rows in the same order. None if there is nothing to resample.
    """
    metric, units = METRICS[name], None
    scores, on_drawn, on_others = [], [], []
    for predictions in trials:
        if units is None:
            units = _pooled(Units.of(predictions.about), len(predictions))
            drawn = np.vstack(list(times_drawn(units.count, np.random.default_rng(0))))
            others = (drawn == 0)[(drawn == 0).any(axis=1)].astype(np.float64)
            drawn = drawn[(drawn == 0).any(axis=1)]
            # Weighted up to all the units, as the terms of the ranking metrics assume.
            others *= units.count / others.sum(axis=1, keepdims=True)
        one = statistic(name, predictions)
        if one.value is not None:
            terms = units.add_up(one.terms)
            scores.append(one.value)
            on_drawn.append(one.evaluate(drawn @ terms))
            on_others.append(one.evaluate(others @ terms))
    if not scores:
        return None

    held_out = np.array(on_others)  # (trials, resamples)
    usable = np.isfinite(held_out).all(axis=0)
    if not usable.any():
        return None
    held_out = held_out[:, usable]
    # A root or a ratio of few rows is biased for every trial, chosen or not. That is no luck.
    held_out += (np.array(scores) - held_out.mean(axis=1))[:, None]
    badness = np.vectorize(metric.badness)(np.array(on_drawn)[:, usable])
    winners = np.nan_to_num(badness, nan=np.inf).argmin(axis=0)
    expected = float(held_out[winners, np.arange(len(winners))].mean())
    expected = min(max(expected, metric.bounds[0]), metric.bounds[1])
    return max(expected, min(scores, key=metric.badness), key=metric.badness)


def _pooled(units: Units, n_rows: int) -> Units:
    if units.count <= _MOST_UNITS:
        return units
    pool_of_unit = np.random.default_rng(0).permutation(units.count) % _MOST_UNITS
    unit_of_row = np.arange(n_rows) if units.of_row is None else units.of_row
    return Units.from_codes(units.noun, pool_of_unit[unit_of_row])
