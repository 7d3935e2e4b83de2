"""The search for one node's split, over a random subset of the features."""

from typing import NamedTuple

import numpy as np

from mlassess.forest import gini, ranking, squared_error
from mlassess.forest.coding import Codes, Levels
from mlassess.forest.compiling import Array, inlined, int64
from mlassess.forest.sampling import Sample
from mlassess.forest.settings import Rules
from mlassess.forest.workspace import Workspace


class Choice(NamedTuple):
    feature: int  # -1 if the node cannot be split
    gain: float
    last_left: int  # the highest code that goes left, NaN aside
    missing_left: bool
    threshold: float  # NaN for halfway to the next value in the node


@inlined
def find_split(
    codes: Codes,
    levels: Levels,
    rules: Rules,
    node: Sample,
    start: int,
    weight: float,
    by_gini: bool,
    work: Workspace,
) -> Choice:
    """Try `max_features` features, and go on drawing for as long as all have been constant."""
    features, n_rows = work.features, len(node.rows)
    best = Choice(-1, -1.0, 0, False, np.nan)
    any_varied = False
    for n_drawn in range(len(features)):
        if any_varied and (n_drawn >= rules.max_features or n_rows == 2):
            break
        pick = n_drawn + int(_random(work.random_state) * (len(features) - n_drawn))
        feature = int64(features[pick])
        features[pick] = features[n_drawn]
        features[n_drawn] = feature

        if start < work.constant_until[feature]:
            continue
        n_entries = ranking.gather(codes, feature, node.rows, work.column)
        if n_entries == 1:
            work.constant_until[feature] = start + n_rows
            continue
        any_varied = True

        entries, ranks = work.column.codes[:n_entries], work.column.ranks[:n_entries]
        lowest, highest = ranking.code_range(entries)
        missing = levels.missing_codes[feature]
        threshold = np.nan
        if rules.random_splits:
            values = levels.values[levels.starts[feature] :]
            threshold = _draw_threshold(entries, values, lowest, missing, work.random_state)
            for entry in range(n_entries):
                ranks[entry] = (not values[entries[entry]] <= threshold) + (
                    entries[entry] == missing
                )
            n_ranks = 3
        else:
            n_ranks = ranking.rank(entries, lowest, highest, work.bitset, ranks)
        for missing_left in range(1 + (highest == missing)):
            if missing_left:
                for entry in range(n_entries):
                    ranks[entry] = 0 if entries[entry] == missing else ranks[entry] + 1
            if by_gini:
                gain, cut = gini.best_cut(
                    work,
                    n_entries,
                    n_ranks,
                    node.weights,
                    node.targets,
                    weight,
                    rules.min_leaf,
                    best.gain,
                )
            else:
                squared_error.fill_buckets(
                    work.column, n_entries, node.weights, work.residuals, weight, work.buckets
                )
                gain, cut = squared_error.best_cut(
                    work.buckets[:n_ranks], n_rows, weight, rules.min_leaf, best.gain
                )
            if cut >= 0:
                last_left = _last_left(entries, ranks, cut, missing)
                best = Choice(feature, gain, last_left, missing_left == 1, threshold)
    return best


@inlined
def _last_left(codes: Array, ranks: Array, cut: int, missing: int) -> int:
    last = -1
    for entry in range(len(codes)):
        code = int64(codes[entry])
        last = max(last, code if (ranks[entry] <= cut) & (code != missing) else -1)
    return last


@inlined
def _draw_threshold(codes: Array, values: Array, lowest: int, missing: int, state: Array) -> float:
    highest = lowest
    for entry in range(len(codes)):
        code = int64(codes[entry])
        highest = max(highest, lowest if code == missing else code)
    low, high = np.float64(values[lowest]), np.float64(values[highest])
    threshold = np.float64(np.float32(low + _random(state) * (high - low)))
    return threshold if threshold < high else low


@inlined
def _random(state: Array) -> float:
    """A number in [0, 1), by Marsaglia's xorshift."""
    bits = state[0]
    bits ^= bits << np.uint64(13)
    bits ^= bits >> np.uint64(7)
    bits ^= bits << np.uint64(17)
    state[0] = bits
    return np.int64(bits >> np.uint64(11)) * 2.0**-53
