"""How far a metric would move if only the model's seed changed."""

import statistics
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mlassess.array_types import Floats, Mask
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import values
from mlassess.metrics import METRICS
from mlassess.record import SeedNoise

_MOST_GROUPS = 40


def from_repeats(
    names: Sequence[str], repeats: Iterable[Predictions], scale: float = 1.0
) -> SeedNoise:
    """The spread of the scores of `repeats`, which differ only in their seed, times `scale`.

    If only one of k pooled folds was fitted again, a scale of sqrt(k) stands in for the others.
    """
    scores = [values(names, predictions) for predictions in repeats]
    deviations = {name: _deviation([score[name] for score in scores], scale**2) for name in names}
    return {"method": "repeats", "count": len(scores), "sd": deviations}


def on_shared_rows(noise: SeedNoise, all_rows: int, shared_rows: int) -> SeedNoise:
    """The noise of a score on some of the rows, over which less of it averages out."""
    if "sd" not in noise or shared_rows >= all_rows:
        return noise
    growth = (all_rows / shared_rows) ** 0.5
    deviations = {name: sd and sd * growth for name, sd in noise["sd"].items()}
    return {**noise, "sd": deviations}


def from_members(
    names: Sequence[str], members: Floats, predictions_of: Callable[[Floats], Predictions]
) -> SeedNoise:
    """A jackknife over `members` (members, rows, outputs), which needs no refit.

    Smooth metrics leave out one member (or one of 40 groups) at a time. That overstates the noise
    of metrics that move in steps, so those leave out a random half instead.
    """
    n_groups = min(len(members), _MOST_GROUPS)
    groups = np.array_split(members, n_groups)
    sums = np.stack([group.sum(axis=0) for group in groups])
    sizes = np.array([len(group) for group in groups])

    def over_subsets(chosen: list[str], subsets: Mask, factor: float) -> dict[str, float | None]:
        """`subsets` (subsets, groups) marks the groups that each keeps."""
        if not chosen:
            return {}
        means = (np.tensordot(keep, sums, 1) / sizes[keep].sum() for keep in subsets)
        scores = [values(chosen, predictions_of(mean)) for mean in means]
        return {name: _deviation([score[name] for score in scores], factor) for name in chosen}

    smooth = [name for name in names if METRICS[name].needs in ("values", "probabilities")]
    all_but_one = ~np.eye(n_groups, dtype=bool)
    found = over_subsets(smooth, all_but_one, (n_groups - 1) ** 2 / n_groups)

    stepped = [name for name in names if name not in smooth]
    random, half = np.random.default_rng(0), n_groups // 2
    halves = np.array([random.permutation(n_groups) < half for _ in range(_MOST_GROUPS)])
    found |= over_subsets(stepped, halves, half / (n_groups - half))
    return {"method": "jackknife", "count": n_groups, "sd": {name: found[name] for name in names}}


def _deviation(scores: list[float | None], factor: float) -> float | None:
    """The root of `factor` times the variance of the scores that are defined."""
    defined = [score for score in scores if score is not None]
    # Exact arithmetic, in which even a runaway model's errors cannot overflow.
    return factor**0.5 * statistics.stdev(defined) if len(defined) > 1 else None
