"""Findings about the table and its split, whatever the model. None reads a sealed row."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.advice import finding
from mlassess.errors import listing, quote
from mlassess.record import Finding

Rows = NDArray[np.intp]

_MOST_ROWS, _MOST_CELLS, _FEWEST_PAIRS = 20_000, 2_000_000, 30
_LEAKS_FROM = 0.95  # of the target's variation, explained by one column
_DRIFTS_FROM = 0.2  # of the rows, which would have to change for the two sides to look alike
_DUPLICATES_FROM = 0.01  # of the validation rows, beyond chance
_FEWEST_COPIES = 3
_MOST_NAMED = 5
_OTHER_DATES = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|expir", re.IGNORECASE)
_DATE_PART = re.compile(
    r"^(\w*[_ ])?(y(ea)?r|mo?nth|mo|season|quarter|week|(week)?day)$", re.IGNORECASE
)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def _numbers(values: pd.Series) -> NDArray[Any]:
    """One number per row, equal where the values are; gaps sort to one end."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.asarray(values.cat.codes)
    array: NDArray[Any] = values.to_numpy()
    if array.dtype.kind == "M":
        return array.view(np.int64)
    return np.where(np.isnan(array), -np.inf, array) if array.dtype.kind == "f" else array


def _sample(rows: Rows, n_columns: int) -> Rows:
    """Some of the rows, in random order."""
    size = min(_MOST_ROWS, max(500, _MOST_CELLS // max(1, n_columns)))
    return np.random.default_rng(0).permutation(rows)[:size]


def leakage(
    table: pd.DataFrame,
    target: NDArray[Any],
    rows: Rows,
    times: NDArray[Any] | None,
    groups: Rows | None,
) -> Iterator[Finding]:
    """A column leaks if rows that are neighbours in it have nearly the same target."""
    rows = _sample(rows, table.shape[1])
    rows = rows[~table.iloc[rows].duplicated().to_numpy()]  # copies are neighbours in every column
    truth, units = target[rows], rows if groups is None else groups[rows]
    if truth.dtype.kind == "f":
        # Ranks, so that a few huge values can neither hide a leak nor pose as one.
        truth = pd.Series(truth).rank().to_numpy()
    for name, column in table.iloc[rows].items():
        # A smooth series is close to its neighbours in time, so only a date's gaps count.
        values = _numbers(column.isna() if column.dtype.kind == "M" else column)
        order = np.argsort(values, kind="stable")
        apart = np.diff(units[order]) != 0  # a group's own rows are alike in every column
        explained = _explained(truth[order[:-1][apart]], truth[order[1:][apart]])
        if explained >= _LEAKS_FROM and (times is None or not _is_clock(values, times[rows])):
            message = f"{quote(name)} alone explains {explained:.1%} of the target's variation."
            yield finding("leakage", message, [name], explained=explained)


def _explained(first: NDArray[Any], second: NDArray[Any]) -> float:
    """How much more alike the targets of these pairs are than those of any two of their rows.

    Half the squared step between neighbours estimates the variance that a column leaves
    unexplained, for any shape of relation and with no model to fit.
    """
    both = np.concatenate([first, second])
    if len(first) < _FEWEST_PAIRS or not np.ptp(both):
        return 0.0
    if both.dtype.kind == "f":
        return float(1 - np.mean((first - second) ** 2) / (2 * both.var()))
    shares = np.bincount(both) / len(both)
    return float(1 - np.mean(first != second) / (1 - shares @ shares))


def _is_clock(values: NDArray[Any], times: NDArray[Any]) -> bool:
    """Whether `values` only count time, like a row number."""
    in_order = times[np.lexsort((times, values))]
    return bool(in_order[0] < in_order[-1] and (in_order[1:] >= in_order[:-1]).all())


def is_date_part(column: pd.Series, times: NDArray[Any]) -> bool:
    """Whether it is named like a part of a date, and the split's own time settles its value."""
    if not _DATE_PART.search(str(column.name)):
        return False
    pairs = pd.DataFrame({"time": times, "value": _numbers(column)}).drop_duplicates()
    return bool(pairs["time"].is_unique)


def drift(table: pd.DataFrame, train: Rows, validation: Rows) -> Iterator[Finding]:
    before, after = (table.iloc[_sample(rows, table.shape[1])] for rows in (train, validation))
    chance = np.sqrt(1 / len(before) + 1 / len(after))
    effects = {name: _distance(before[name], after[name]) for name in table}
    # Twice `chance` is past the 99.9th percentile of the Kolmogorov-Smirnov distance.
    drifting = [name for name in effects if effects[name] >= max(_DRIFTS_FROM, 2 * chance)]
    if drifting:
        drifting.sort(key=lambda name: -effects[name])
        named = ", ".join(f"{quote(name)} ({effects[name]:.2f})" for name in drifting[:_MOST_NAMED])
        more = f" and {len(drifting) - _MOST_NAMED} more" if len(drifting) > _MOST_NAMED else ""
        message = (
            f"Training and validation rows differ, from 0 (alike) to 1 (apart): {named}{more}."
        )
        yield finding("drift", message, drifting, distance={n: effects[n] for n in drifting})


def _distance(before: pd.Series, after: pd.Series) -> float:
    """Kolmogorov-Smirnov for ordered values; for categories, total variation beyond chance."""
    level, distinct = pd.factorize(np.concatenate([_numbers(before), _numbers(after)]), sort=True)

    def share_gaps(level: Rows) -> NDArray[np.float64]:
        first, second = (
            np.bincount(side, minlength=len(distinct)) / len(side)
            for side in np.split(level, [len(before)])
        )
        return first - second

    if not isinstance(before.dtype, pd.CategoricalDtype):
        return float(np.abs(np.cumsum(share_gaps(level))).max())
    by_chance = share_gaps(np.random.default_rng(0).permutation(level))
    return float(np.abs(share_gaps(level)).sum() - np.abs(by_chance).sum()) / 2


def duplicates(
    table: pd.DataFrame, target: NDArray[Any], train: Rows, validation: Rows
) -> Iterator[Finding]:
    copies = _copies(table, target, train, validation, None)
    if not copies:
        return
    # A narrow table of few distinct values repeats itself by chance, even with shuffled columns.
    by_chance = _copies(table, target, train, validation, np.random.default_rng(0))
    if copies >= max(_FEWEST_COPIES, _DUPLICATES_FROM * len(validation)) + 3 * by_chance:
        message = (
            f"{copies:,} of {len(validation):,} validation rows repeat a training row in every "
            "feature and the target, so the model is scored on answers it has seen."
        )
        yield finding("duplicate-rows", message, rows=copies, share=copies / len(validation))


def _copies(
    table: pd.DataFrame,
    target: NDArray[Any],
    train: Rows,
    validation: Rows,
    shuffler: np.random.Generator | None,
) -> int:
    """Validation rows that equal a training row; 0 as soon as too few can."""
    rows, n_train = np.concatenate([train, validation]), len(train)
    hashes = pd.util.hash_array(target[rows])
    for done, (_, values) in enumerate(table.items(), 1):
        # Shuffling is reading each column at rows of its own.
        source = shuffler.choice(train, len(rows)) if shuffler else rows
        hashes = hashes * _MIXER + pd.util.hash_array(_numbers(values)[source])
        if done.bit_count() == 1 or done == table.shape[1]:
            # Only rows that still have a twin need the next columns.
            left, right = pd.Index(hashes[:n_train]), pd.Index(hashes[n_train:])
            keep = np.concatenate([left.isin(right), right.isin(left)])
            rows, hashes, n_train = rows[keep], hashes[keep], int(keep[:n_train].sum())
            if len(rows) - n_train < _DUPLICATES_FROM * len(validation):
                return 0
    return len(rows) - n_train


def dates_the_rows(column: pd.Series) -> bool:
    """Whether the column could say when each row arose."""
    named_otherwise = _OTHER_DATES.search(str(column.name))
    return bool(column.dtype.kind == "M" and not named_otherwise and column.notna().mean() >= 0.9)


def random_split_on_dates(table: pd.DataFrame) -> Iterator[Finding]:
    dates = [name for name, column in table.items() if dates_the_rows(column)]
    if dates:
        message = (
            f"The rows are dated ({listing(dates)}) but held out at random, so the model is scored "
            "on days that it has already seen."
        )
        yield finding("random-split-on-time", message, dates)
