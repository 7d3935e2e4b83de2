"""How far a metric would move if only the model's seed changed."""

import statistics
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import Values, values
from mlassess.metrics import METRICS
from mlassess.record import SeedNoise

_MOST_GROUPS = 40


def from_repeats(names: Sequence[str], repeats: Iterable[Predictions]) -> SeedNoise:
    scores = [values(names, predictions) for predictions in repeats]
    deviations = {name: _deviation([score[name] for score in scores], 1.0) for name in names}
    return {"method": "repeats", "count": len(scores), "sd": deviations}


def from_members(
    names: Sequence[str], members: Values, predictions_of: Callable[[Values], Predictions]
) -> SeedNoise:
    """A jackknife over `members` (members, rows, outputs), which needs no refit.

    Smooth metrics leave out one member (or one of 40 groups) at a time. That overstates the noise
    of metrics that move in steps, so those leave out a random half instead.
    """
    n = min(len(members), _MOST_GROUPS)
    groups = np.array_split(members, n)
    sums = np.stack([group.sum(axis=0) for group in groups])
    sizes = np.array([len(group) for group in groups])
    random = np.random.default_rng(0)
    halves = np.array([random.permutation(n) < n // 2 for _ in range(_MOST_GROUPS)])
    smooth = [name for name in names if METRICS[name].needs in ("values", "probabilities")]
    stepped = [name for name in names if name not in smooth]
    deviations: dict[str, float | None] = {}
    for chosen, subsets, factor in (
        (smooth, ~np.eye(n, dtype=bool), (n - 1) ** 2 / n),
        (stepped, halves, (n // 2) / (n - n // 2)),
    ):
        if chosen:
            means = (np.tensordot(keep, sums, 1) / sizes[keep].sum() for keep in subsets)
            scores = [values(chosen, predictions_of(mean)) for mean in means]
            deviations |= {name: _deviation([s[name] for s in scores], factor) for name in chosen}
    return {"method": "jackknife", "count": n, "sd": {name: deviations[name] for name in names}}


def _deviation(scores: list[float | None], factor: float) -> float | None:
    defined = [score for score in scores if score is not None]
    # Exact arithmetic, in which even a runaway model's errors cannot overflow.
    return factor**0.5 * statistics.stdev(defined) if len(defined) > 1 else None
