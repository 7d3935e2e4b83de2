"""Which columns moved each row's prediction: Shapley values, estimated by walks.

A walk starts at a background row and takes on the explained row's values, one column at a time.
Each step's change in the prediction is put down to that column, and a column's effect is its mean
over the walks. The effects therefore add up to the prediction less the background's mean, exactly.
Only whole tables are predicted, so this works for any model and in the user's own columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from mlassess.assessment.profiles import Profiles
from mlassess.threads import in_threads

Values = NDArray[np.float64]
Indices = NDArray[np.intp]
Predict = Callable[[pd.DataFrame], Values]  # a table to its outputs (rows, 1 or classes)

_WALKS = 16
# In a wide table a few walks over every column choose each row's shortlist. The full number of
# walks then take all the other columns in one step.
_SCOUTING_WALKS = 4
_SHORTLIST = 10
_CANDIDATES = 1000  # the rows from which the background is chosen
_CELLS_AT_ONCE, _ROWS_AT_ONCE = 1 << 22, 200
_LONGEST_VALUE = 60


class Reasons(NamedTuple):
    """For each row, `base + effects.sum(axis=1) + other` is the output that was explained."""

    columns: Indices  # (rows, count): places among the table's columns, the strongest first
    effects: Values  # (rows, count)
    other: Values  # (rows,): of all other columns together
    base: Values  # (rows,): the background's mean output


@dataclass(frozen=True)
class Explainer:
    predict: Predict
    background: pd.DataFrame
    background_outputs: Values  # (walks, outputs)

    @classmethod
    def of(cls, predict: Predict, typical: pd.DataFrame) -> Self:
        """`typical` holds the rows that a prediction is to be compared with."""
        candidates = typical.iloc[np.random.default_rng(0).permutation(len(typical))[:_CANDIDATES]]
        outputs = predict(candidates)
        chosen = _representatives(candidates, outputs)
        return cls(predict, candidates.iloc[chosen], outputs[chosen])

    def explain(
        self, table: pd.DataFrame, explained: Indices, count: int, jobs: int = 1
    ) -> Reasons:
        """The `count` strongest columns for each row. `explained` (rows,) names each one's output.

        A row's reasons do not depend on the other rows.
        """
        table = table[self.background.columns]
        n_columns = table.shape[1]
        n_steps = _SCOUTING_WALKS * n_columns + _WALKS * max(_SHORTLIST, min(count, n_columns))
        at_once = min(max(1, _CELLS_AT_ONCE // (n_steps * n_columns)), _ROWS_AT_ONCE)

        def explain_from(start: int) -> Reasons:
            rows = slice(start, start + at_once)
            return self._explain(table.iloc[rows], explained[rows], count)

        parts = in_threads(explain_from, range(0, len(table), at_once), jobs)
        return Reasons(*map(np.concatenate, zip(*parts, strict=True)))

    def _explain(self, table: pd.DataFrame, explained: Indices, count: int) -> Reasons:
        walks = _Walks(self, table, explained)
        n_rows, n_columns = table.shape
        ranked = np.tile(np.arange(n_columns), (n_rows, 1))
        kept = max(_SHORTLIST, count)
        if _WALKS * n_columns > _SCOUTING_WALKS * n_columns + _WALKS * kept:
            scouted = walks.effects(ranked, _SCOUTING_WALKS)
            ranked = np.argsort(-np.abs(scouted), axis=1, kind="stable")
        else:
            kept = n_columns
        places = ranked.argsort(axis=1)
        effects = walks.effects(np.minimum(places, kept), len(self.background))

        strongest = np.argsort(-np.abs(effects[:, :kept]), axis=1, kind="stable")[:, :count]
        shown = np.take_along_axis(effects, strongest, axis=1)
        np.put_along_axis(effects, strongest, 0, axis=1)
        base = self.background_outputs.mean(axis=0)[explained]
        return Reasons(np.take_along_axis(ranked, strongest, 1), shown, effects.sum(axis=1), base)


class _Walks:
    """Walks from the background to the rows of one table."""

    def __init__(self, explainer: Explainer, table: pd.DataFrame, explained: Indices) -> None:
        self.predict, self.explained = explainer.predict, explained
        self.starts = explainer.background_outputs[:, explained].T  # (rows, walks)
        self.ends = self.predict(table)[np.arange(len(table)), explained]
        # Each column's values: those of the table, and then those of the background.
        self.pool = {name: _joined(table[name], explainer.background[name]) for name in table}
        codes = np.column_stack([values.factorize()[0] for values in self.pool.values()])
        self.differs = codes[: len(table), None] != codes[len(table) :]  # (rows, walks, columns)

    def effects(self, teams: Indices, n_walks: int) -> Values:
        """(rows, teams). `teams` (rows, columns) numbers the sets of columns that step together."""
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
        effects: Values = np.take_along_axis(by_turn, turns[None], axis=2).mean(axis=1)
        return effects

    def _midway(
        self, turn_of_column: Indices, row: Indices, walk: Indices, turn: Indices
    ) -> Values:
        """The output of each given walk after its given turn."""
        walk_at, background_row = row * turn_of_column.shape[1] + walk, len(self.ends) + walk
        columns = {}
        for place, (name, values) in enumerate(self.pool.items()):
            has_stepped = turn_of_column[:, :, place].take(walk_at) <= turn
            columns[name] = values.take(np.where(has_stepped, row, background_row))
        outputs = self.predict(pd.DataFrame(columns, copy=False))
        return outputs[np.arange(len(row)), self.explained[row]]


def _turns(n_walks: int, n_teams: int) -> Indices:
    """(walks, teams): when each team steps. Every other walk reverses the one before it."""
    random = np.random.default_rng(0)
    forward = [random.permutation(n_teams) for _ in range(0, n_walks, 2)]
    return np.array([turns for one in forward for turns in (one, n_teams - 1 - one)])[:n_walks]


def _joined(first: pd.Series, second: pd.Series) -> Any:
    if first.dtype == second.dtype or first.dtype != "category":
        return pd.concat([first, second]).array
    levels = [values.cat.remove_unused_categories() for values in (first, second)]
    return union_categoricals([v.cat.set_categories(v.cat.categories.astype(str)) for v in levels])


def _representatives(candidates: pd.DataFrame, outputs: Values) -> Indices:
    """A few rows whose means match those of all, in the outputs and in every column (herding).

    Each is the row that brings the means so far closest, so the first few are a match too.
    """
    _, profile = Profiles.fit(dict(candidates.items()))
    centred = outputs - outputs.mean(axis=0)
    # The outputs weigh as much as all the columns, so that the base is near the mean prediction.
    weight = np.sqrt(max(profile.shape[1], 1) / ((centred**2).sum(axis=1).mean() or 1.0))
    terms = np.column_stack([profile, weight * centred])
    cost = (terms**2).sum(axis=1)
    chosen = []
    for _ in range(min(_WALKS, len(terms))):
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
        words[rows] = [f"{name} = {_written(value)}" for value in table[name].iloc[rows]]
    return words


def _written(value: Any) -> str:
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:.15g}"
    text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."
