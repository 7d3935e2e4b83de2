"""What reasons start from: a few typical rows, and a cheap member that is like its blend."""

import numpy as np
import pandas as pd

from mlassess.assessment.profiles import Profiles
from mlassess.features.arrays import Arrays
from mlassess.features.numbers import magnitude
from mlassess.inspection.reasons import WALKS, Indices, Values
from mlassess.workflow.predictor import Predictor

_CANDIDATES = 1000  # the rows from which the background is chosen
_PROXY_COST = 0.25  # at most, as a share of the blend's
_PROXY_ERROR = 0.1  # at most: the variance of the blend less the proxy, as a share of the blend's


def choose_background(
    predictor: Predictor, table: pd.DataFrame, with_proxy: bool
) -> tuple[pd.DataFrame, int | None]:
    """Some rows of `table`, and the place of the proxy among the pipelines if one will do."""
    candidates = table.iloc[np.random.default_rng(0).permutation(len(table))[:_CANDIDATES]]
    arrays = Arrays.of(candidates)
    outputs = predictor.outputs(arrays, jobs=1)
    proxy = _proxy(predictor, arrays, outputs) if with_proxy else None
    return candidates.iloc[representatives(candidates, outputs)], proxy


def _proxy(predictor: Predictor, table: Arrays, outputs: Values) -> int | None:
    costs = [pipeline.model.cost for pipeline in predictor.pipelines]
    cheapest = int(np.argmin(costs))
    if costs[cheapest] > _PROXY_COST * sum(costs):
        return None
    size = magnitude(outputs)
    errors = (outputs - predictor.alone(cheapest).outputs(table, jobs=1)) / size
    is_alike = errors.var(axis=0).sum() <= _PROXY_ERROR * (outputs / size).var(axis=0).sum()
    return cheapest if is_alike else None


def representatives(candidates: pd.DataFrame, outputs: Values) -> Indices:
    """A few rows whose means match those of all, in the outputs and in every column (herding).

    Each is the row that brings the means so far closest, so the first few are a match too.
    """
    _, profile = Profiles.fit(dict(candidates.items()))
    scaled = outputs / magnitude(outputs)
    centred = scaled - scaled.mean(axis=0)
    # The outputs weigh as much as all the columns, so that the base is near the mean prediction.
    weight = np.sqrt(max(profile.shape[1], 1) / ((centred**2).sum(axis=1).mean() or 1.0))
    terms = np.column_stack([profile, weight * centred])
    cost = (terms**2).sum(axis=1)
    chosen = []
    for _ in range(min(WALKS, len(terms))):
        chosen.append(int(cost.argmin()))
        cost += 2 * terms @ terms[chosen[-1]]
        cost[chosen[-1]] = np.inf
    return np.array(chosen)
