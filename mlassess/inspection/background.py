"""What reasons start from: a few typical rows, and a cheap member that is like its blend."""

import math

import numpy as np
import pandas as pd

from mlassess.assessment.profiles import Profiles
from mlassess.features.arrays import Arrays
from mlassess.features.numbers import magnitude
from mlassess.inspection.reasons import WALKS, Indices, Values
from mlassess.workflow.predictor import Predictor, Proxy

_CANDIDATES = 1000  # the rows from which the background is chosen
_PROXY_COST = 0.25  # at most, as a share of the blend's
_PROXY_WALKS = 2 * WALKS  # more, to make up for the noise of the model's few
_MOST_MODEL_WALKS = WALKS // 2


def choose_background(
    predictor: Predictor, table: pd.DataFrame, with_proxy: bool
) -> tuple[pd.DataFrame, Proxy | None]:
    """Some rows of `table`, and a proxy if one of the pipelines will do."""
    candidates = table.iloc[np.random.default_rng(0).permutation(len(table))[:_CANDIDATES]]
    arrays = Arrays.of(candidates)
    outputs = predictor.outputs(arrays, jobs=1)
    proxy = _proxy(predictor, arrays, outputs) if with_proxy else None
    chosen = representatives(candidates, outputs, _PROXY_WALKS if proxy else WALKS)
    return candidates.iloc[chosen], proxy


def _proxy(predictor: Predictor, table: Arrays, outputs: Values) -> Proxy | None:
    costs = [pipeline.model.cost for pipeline in predictor.pipelines]
    cheapest = int(np.argmin(costs))
    if predictor.single or costs[cheapest] > _PROXY_COST * sum(costs):
        return None
    size = magnitude(outputs)
    errors = (outputs - predictor.alone(cheapest).outputs(table, jobs=1)) / size
    share = errors.var(axis=0).sum() / ((outputs / size).var(axis=0).sum() or 1.0)
    # Walks come in pairs. With this many, the difference adds half the proxy's own variance.
    walks = 2 * max(1, math.ceil(share * _PROXY_WALKS))
    return Proxy(cheapest, walks) if walks <= _MOST_MODEL_WALKS else None


def representatives(candidates: pd.DataFrame, outputs: Values, count: int = WALKS) -> Indices:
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
    for _ in range(min(count, len(terms))):
        chosen.append(int(cost.argmin()))
        cost += 2 * terms @ terms[chosen[-1]]
        cost[chosen[-1]] = np.inf
    return np.array(chosen)
