"""Which columns moved each row's prediction: Shapley values, estimated by walks.

A walk starts at a background row and takes on the explained row's values, one column at a time.
Each step's change in the prediction is put down to that column, and a column's effect is its mean
over the walks. The effects therefore add up to the prediction less the background's mean, exactly.
Only whole tables are predicted, so this works for any model and in the user's own columns.

Shapley values are linear in the model. So a cheap proxy can take all the walks, while the model
takes only the first few, which estimate their small difference (a control variate).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from mlassess.array_types import Floats, Indices
from mlassess.assessment.profiles import Profiles
from mlassess.assessment.slices import plain_value
from mlassess.features.arrays import Arrays
from mlassess.features.numbers import magnitude
from mlassess.threads import in_threads
from mlassess.workflow.predictor import Predictor, Proxy

Predict = Callable[[Arrays], Floats]  # a table to its outputs (rows, 1 or classes)

_WALKS = 16  # for the model alone
_PROXY_WALKS = 2 * _WALKS  # more, to make up for the noise of the model's few
_MOST_MODEL_WALKS = _WALKS // 2
_PROXY_COST = 0.25  # at most, as a share of the blend's
_CANDIDATES = 1000  # the rows from which the background is chosen
# In a wide table a few walks over every column choose each row's shortlist. The full number of
# walks then take all the other columns in one step.
_SCOUTING_WALKS = 4
_SHORTLIST, _SHORTLIST_WITH_PROXY = 10, 8
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 22, 200
DIRECTIONS = {"up": 1, "down": -1}


class Reasons(NamedTuple):
    """For each row, `base + effects.sum(axis=1) + other` is the output that was explained."""

    columns: Indices  # (rows, count): places among the table's columns, the strongest first
    effects: Floats  # (rows, count)
    other: Floats  # (rows,): of all other columns together
    base: Floats  # (rows,): the background's mean output


@dataclass(frozen=True)
class Explainer:
    predict: Predict
    background: pd.DataFrame  # one row for each walk
    proxy: Predict | None = None  # a much cheaper function that is close to `predict`
    model_walks: int = 2  # those that `predict` still takes beside a proxy
    direction: str | None = None  # only effects of this sign are reasons; the others show as 0

    def explain(
        self, table: pd.DataFrame, explained: Indices, count: int, jobs: int = 1
    ) -> Reasons:
        """The `count` strongest columns for each row. `explained` (rows,) names each one's output.

        A row's reasons do not depend on the other rows.
        """
        pool = _Pool.of(table, self.background)
        n_columns = len(pool.columns)
        n_steps = _SCOUTING_WALKS * n_columns + _WALKS * max(_SHORTLIST, min(count, n_columns))
        at_once = min(max(1, _CELLS_AT_ONCE // (n_steps * n_columns)), _ROWS_AT_ONCE)

        def explain_from(start: int) -> Reasons:
            rows = np.arange(start, min(start + at_once, len(table)))
            return self._explain(pool, rows, explained[rows], count)

        parts = in_threads(explain_from, range(0, len(table), at_once), jobs)
        return Reasons(*map(np.concatenate, zip(*parts, strict=True)))

    def _explain(self, pool: "_Pool", rows: Indices, explained: Indices, count: int) -> Reasons:
        walks = _Walks(self.proxy or self.predict, pool, rows, explained)
        n_columns = len(pool.columns)
        kept = max(_SHORTLIST_WITH_PROXY if self.proxy else _SHORTLIST, count)
        ranked = in_order = np.tile(np.arange(n_columns), (len(rows), 1))
        is_wide = _WALKS * n_columns > _SCOUTING_WALKS * n_columns + _WALKS * kept
        n_first = max(_SCOUTING_WALKS * is_wide, self.model_walks if self.proxy else 0)
        first = walks.effects(in_order, n_first) if n_first else np.zeros(0)
        base, corrections = walks.starts.mean(axis=1), np.zeros(in_order.shape)
        if self.proxy:
            exact, few = _Walks(self.predict, pool, rows, explained), self.model_walks
            corrections = (exact.effects(in_order, few) - first[:, :few]).mean(axis=1)
            base += (exact.starts - walks.starts)[:, :few].mean(axis=1)
        if is_wide:
            scouted = first.mean(axis=1) + corrections
            ranked = np.argsort(-self._strength(scouted), axis=1, kind="stable")
        else:
            kept = n_columns
        teams = np.minimum(ranked.argsort(axis=1), kept)
        effects = walks.effects(teams, len(self.background)).mean(axis=1)
        np.add.at(effects, (np.arange(len(rows))[:, None], teams), corrections)

        strongest = np.argsort(-self._strength(effects[:, :kept]), axis=1, kind="stable")[:, :count]
        chosen = np.take_along_axis(effects, strongest, axis=1)
        shown = np.where(self._strength(chosen) > 0, chosen, 0)
        np.put_along_axis(effects, strongest, chosen - shown, axis=1)
        return Reasons(np.take_along_axis(ranked, strongest, 1), shown, effects.sum(axis=1), base)

    def _strength(self, effects: Floats) -> Floats:
        return DIRECTIONS[self.direction] * effects if self.direction else np.abs(effects)


class _Pool(NamedTuple):
    """Each column's values in the table, followed by those in the background."""

    columns: dict[str, Any]
    codes: Indices  # (rows of both, columns), equal for equal values
    background: Indices  # the background's rows

    @classmethod
    def of(cls, table: pd.DataFrame, background: pd.DataFrame) -> Self:
        columns = {name: _joined(table[name], background[name]) for name in background}
        codes = np.column_stack([pd.factorize(values)[0] for values in columns.values()])
        return cls(columns, codes, len(table) + np.arange(len(background)))


class _Walks:
    """Walks from the background to some rows of the pool."""

    def __init__(self, predict: Predict, pool: _Pool, rows: Indices, explained: Indices) -> None:
        self.predict, self.pool, self.rows, self.explained = predict, pool, rows, explained
        both = np.append(rows, pool.background)
        outputs = predict(Arrays(pool.columns, len(pool.codes)).take(both))
        self.ends = outputs[np.arange(len(rows)), explained]
        self.starts = outputs[len(rows) :, explained].T  # (rows, walks)
        # (rows, walks, columns)
        self.differs = pool.codes[rows, None] != pool.codes[pool.background]

    def effects(self, teams: Indices, n_walks: int) -> Floats:
        """(rows, walks, teams). `teams` (rows, columns) numbers the columns that step together."""
        n_rows, n_teams = len(teams), int(teams.max()) + 1
        differs = self.differs[:, :n_walks]
        n_walks = differs.shape[1]
        turns = _turns(n_walks, n_teams)
        turn_of_column = turns[:, teams].transpose(1, 0, 2)  # (rows, walks, columns)

        # Only a turn that changes a value needs a prediction.
        changes = np.zeros((n_rows, n_walks, n_teams), bool)
        row, walk, column = np.nonzero(differs)
        changes[row, walk, turn_of_column[row, walk, column]] = True
        row, walk, turn = np.nonzero(changes)
        is_last = np.append((np.diff(row) != 0) | (np.diff(walk) != 0), True)[: len(row)]
        after = self.ends[row]
        if not is_last.all():
            midway = ~is_last
            after[midway] = self._midway(turn_of_column, row[midway], walk[midway], turn[midway])
        before = np.where(np.roll(is_last, 1), self.starts[row, walk], np.roll(after, 1))

        by_turn = np.zeros(changes.shape)
        by_turn[row, walk, turn] = after - before
        return np.take_along_axis(by_turn, turns[None], axis=2)

    def _midway(
        self, turn_of_column: Indices, row: Indices, walk: Indices, turn: Indices
    ) -> Floats:
        """The output of each given walk after its given turn."""
        has_stepped = turn >= turn_of_column[row, walk].T  # (columns, steps)
        sources = np.where(has_stepped, self.rows[row], self.pool.background[walk])
        pairs = zip(self.pool.columns.items(), sources, strict=True)
        columns = {name: values[source] for (name, values), source in pairs}
        outputs = self.predict(Arrays(columns, len(row)))
        return outputs[np.arange(len(row)), self.explained[row]]


def _turns(n_walks: int, n_teams: int) -> Indices:
    """(walks, teams): when each team steps. Every other walk reverses the one before it."""
    random = np.random.default_rng(0)
    forward = [random.permutation(n_teams) for _ in range(0, n_walks, 2)]
    return np.array([turns for one in forward for turns in (one, n_teams - 1 - one)])[:n_walks]


def _joined(first: pd.Series, second: pd.Series) -> Any:
    if first.dtype != "category":
        return np.concatenate([first, second])
    levels = [values.cat.remove_unused_categories() for values in (first, second)]
    return union_categoricals([v.cat.set_categories(v.cat.categories.astype(str)) for v in levels])


def choose_background(
    predictor: Predictor, table: pd.DataFrame, with_proxy: bool
) -> tuple[pd.DataFrame, Proxy | None]:
    """Some typical rows of `table`, and a proxy if a cheap pipeline is close to the blend."""
    candidates = table.iloc[np.random.default_rng(0).permutation(len(table))[:_CANDIDATES]]
    arrays = Arrays.of(candidates)
    outputs = predictor.outputs(arrays, jobs=1)
    proxy = _proxy(predictor, arrays, outputs) if with_proxy else None
    chosen = representatives(candidates, outputs, _PROXY_WALKS if proxy else _WALKS)
    return candidates.iloc[chosen], proxy


def _proxy(predictor: Predictor, table: Arrays, outputs: Floats) -> Proxy | None:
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


def representatives(candidates: pd.DataFrame, outputs: Floats, count: int = _WALKS) -> Indices:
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


def in_words(table: pd.DataFrame, columns: Indices) -> NDArray[np.object_]:
    """`name = value` for each row's column in `columns` (rows,)."""
    words = np.empty(len(table), object)
    for place in np.unique(columns):
        rows = np.flatnonzero(columns == place)
        name = table.columns[place]
        words[rows] = [f"{name} = {plain_value(value)}" for value in table[name].iloc[rows]]
    return words
