"""Rows in, index arrays out. Only the `split` section and the rows decide who is held out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Hashes, Indices, Mask
from mlassess.config.split import SplitConfig, is_number, parse_duration, parse_moment
from mlassess.errors import UserError
from mlassess.splits.keys import mix

Size = int | float | str

_NO_ROWS: Indices = np.empty(0, np.intp)
# Each purpose has random numbers of its own.
_TEST, _VALIDATION, _SAMPLE = range(3)


@dataclass(frozen=True)
class Fold:
    train: Indices
    validation: Indices


@dataclass(frozen=True)
class Split:
    """Every array is sorted. `kept` trains the model that is saved, unless it is refitted.

    With one hold-out, `kept` is the only fold. With several folds it is a refit on all but the
    test rows, and has no validation rows of its own.
    """

    folds: list[Fold]
    kept: Fold
    test: Indices
    refit: Indices  # all that may be learnt from once validation is over

    @property
    def validation(self) -> Indices:
        """The validation rows of each fold in turn."""
        return np.concatenate([_NO_ROWS, *(fold.validation for fold in self.folds)])


def make_split(
    config: SplitConfig,
    n_rows: int,
    *,
    times: Array | None = None,
    groups: Indices | None = None,
    labels: Array | None = None,
    sealed: Mask | None = None,
    keys: Hashes | None = None,
) -> Split:
    """`times`, `groups` (codes), `labels` (codes, to stratify by), `sealed` and `keys` are per row.

    A row without a time is in no part. With `keys`, a row's side follows from its key alone.
    """
    usable = np.ones(n_rows, bool) if sealed is None else ~sealed
    if times is not None:
        split = _by_time(config, np.flatnonzero(usable & ~pd.isna(times)), times)
        if groups is not None:
            split = _new_groups_only(split, times, groups)
    else:
        split = _at_random(config, np.flatnonzero(usable), groups, labels, keys)
    return split if sealed is None else replace(split, test=np.flatnonzero(sealed))


def thinned(
    split: Split, trainable: Mask, sample: int | None, seed: int, keys: Hashes | None
) -> Split:
    """The same split, training on at most `sample` of the `trainable` (rows,) only."""
    priority: Array
    if keys is None:
        priority = _generator(seed, _SAMPLE).permutation(len(trainable))
    else:
        priority = _draws(keys, seed, _SAMPLE)

    def thin(rows: Indices) -> Indices:
        rows = rows[trainable[rows]]
        return np.sort(rows[np.argsort(priority[rows])[:sample]]) if sample else rows

    folds = [Fold(thin(fold.train), fold.validation) for fold in split.folds]
    kept = Fold(thin(split.kept.train), split.kept.validation)
    return Split(folds, kept, split.test, thin(split.refit))


def _generator(seed: int, purpose: int) -> np.random.RandomState:
    # NumPy promises that RandomState's stream never changes, so an upgrade moves no row.
    return np.random.RandomState([seed, purpose])


def _row_count(size: Size, total: int) -> int:
    return size if isinstance(size, int) else int(np.ceil(round(float(size) * total, 6)))


def _require(rows: Indices, side: str, key: str, size: object, context: str) -> Indices:
    if not len(rows):
        raise UserError(
            f"split.{key}: {size} leaves no {side} rows ({context}). Choose a value that leaves "
            "rows on both sides, or use split.type: none."
        )
    return rows


def _at_random(
    config: SplitConfig,
    rows: Indices,
    groups: Indices | None,
    labels: Array | None,
    keys: Hashes | None,
) -> Split:
    """With `keys`, no row's side depends on another row; so sizes are approximate."""
    total = len(rows)
    context = f"the table has {total:,}"
    if keys is not None:
        context += ", and with split.stable each is drawn on its own"
    elif groups is not None:
        context += f" rows in {len(np.unique(groups[rows])):,} groups"

    def hold_out(rows: Indices, key: str, purpose: int, left: float) -> tuple[Indices, Indices]:
        """`left` is the share of the table that `rows` are expected to be."""
        size = getattr(config, key)
        if keys is None:
            order, cuts = _shuffled(rows, groups, labels, _generator(config.seed, purpose))
            count = _row_count(size, total)
            cut = _nearest(cuts, count) if count < len(rows) else len(rows)
            rest, held = np.sort(order[cut:]), np.sort(order[:cut])
        else:
            draws = _draws(keys[rows], config.seed, purpose)
            if isinstance(size, int):
                is_held = draws <= np.sort(draws)[:size][-1]
            else:
                is_held = draws < float(size) / left
            rest, held = rows[~is_held], rows[is_held]
        rest = _require(rest, "training", key, size, context)
        return rest, _require(held, key, key, size, context)

    test, left = _NO_ROWS, 1.0
    if config.test is not None:
        rows, test = hold_out(rows, "test", _TEST, left)
        left -= config.test if isinstance(config.test, float) else 0
    if config.type == "none":
        return Split([], Fold(rows, _NO_ROWS), test, rows)
    if not config.folds:
        fold = Fold(*hold_out(rows, "validation", _VALIDATION, left))
        return Split([fold], fold, test, rows)
    if keys is None:
        order, cuts = _shuffled(rows, groups, labels, _generator(config.seed, _VALIDATION))
        stretches = _even_parts(cuts, 0, len(rows), config.folds, context)
        parts = [np.sort(order[a:b]) for a, b in stretches]
    else:  # in a tiny table a fold may draw no row
        drawn = np.floor(_draws(keys[rows], config.seed, _VALIDATION) * config.folds)
        parts = [rows[drawn == number] for number in np.unique(drawn)]
    folds = [Fold(np.setdiff1d(rows, part, assume_unique=True), part) for part in parts]
    _require(folds[0].train, "training", "folds", config.folds, context)
    return Split(folds, Fold(rows, _NO_ROWS), test, rows)


def _draws(keys: Hashes, seed: int, purpose: int) -> Floats:
    """For each key a number from 0 to 1 that looks random, and depends on no other key."""
    salt = mix(np.array([1 + 3 * seed + purpose], np.uint64))
    return (mix(keys ^ salt) >> np.uint64(11)) / 2.0**53


def _shuffled(
    rows: Indices,
    groups: Indices | None,
    labels: Array | None,
    random: np.random.RandomState,
) -> tuple[Indices, Indices]:
    """A random order in which any stretch is a stratified sample, and where it may be cut.

    Each class is spread evenly along the order. Unlike scikit-learn's splitters this also takes a
    class of one row. A group moves as a whole and counts as the class of its rarest label.
    """
    unit = (
        np.arange(len(rows)) if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    )
    n_units = int(unit.max()) + 1
    stratum = np.zeros(n_units, np.intp)
    if labels is not None:
        _, first, codes, sizes = np.unique(
            labels[rows], return_index=True, return_inverse=True, return_counts=True
        )
        # Ties go by first appearance, so that renaming the classes moves no row.
        rarity = np.argsort(np.lexsort((first, -sizes)))
        np.maximum.at(stratum, unit, rarity[codes])
    shuffled = random.permutation(n_units)
    by_stratum = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    counts = np.bincount(stratum)
    rank = np.arange(n_units) - np.repeat(np.cumsum(counts) - counts, counts)
    position = np.empty(n_units)
    position[by_stratum] = (rank + 0.5) / np.repeat(counts, counts)
    order = np.lexsort((unit, position[unit]))
    return rows[order], _boundaries(unit[order])


def _boundaries(values: Array) -> Indices:
    """Positions inside `values` at which the value changes."""
    return np.flatnonzero(values[1:] != values[:-1]) + 1


def _nearest(cuts: Indices, position: float) -> int:
    return int(cuts[np.abs(cuts - position).argmin()]) if len(cuts) else 0


def _even_parts(
    cuts: Indices, start: int, end: int, parts: int, context: str
) -> list[tuple[int, int]]:
    """Divide start..end at `cuts` into `parts` stretches, as evenly as may be, none empty."""
    cuts = cuts[(cuts > start) & (cuts < end)]
    if len(cuts) < parts - 1:
        raise UserError(
            f"split.folds: {parts} folds cannot each get validation rows, as those divide into "
            f"only {len(cuts) + 1:,} ({context}). Use fewer folds."
        )
    edges = [start]
    for left in range(parts - 1, 0, -1):
        edges.append(
            _nearest(cuts[: len(cuts) - left + 1], edges[-1] + (end - edges[-1]) / (left + 1))
        )
        cuts = cuts[cuts > edges[-1]]
    return list(pairwise([*edges, end]))


def _by_time(config: SplitConfig, rows: Indices, times: Array) -> Split:
    order = rows[np.argsort(times[rows])]  # ties may fall in any order, as no cut parts them
    times = times[order]
    cuts, total = _boundaries(times), len(order)
    gap = _gap(config, times)
    first, last = map(written_time, times[[0, -1]])
    context = f"{total:,} rows, with {config.time_name} from {first} to {last}"
    if config.gap:
        context += f", and a gap of {config.gap}"

    def start_of(key: str, size: Size, end: int) -> int:
        if isinstance(size, str):
            start = int(np.searchsorted(times, _first_time(config, times, key, size)))
        else:
            wanted = end - _row_count(size, total)
            start = _nearest(cuts[cuts < end], wanted) if wanted > 0 else 0
            if not start and isinstance(size, int):
                raise UserError(
                    f"split.{key}: {size} is taken as a number of rows, and leaves no training "
                    f'rows ({context}). Give fewer or, for a first value, use quotes: "{size}".'
                )
        _require(order[start:end], key, key, size, context)
        return start

    def before(start: int, key: str) -> Indices:
        end = np.searchsorted(times, times[start] - gap)
        return np.sort(_require(order[:end], "training", key, getattr(config, key), context))

    end = total if config.test is None else start_of("test", config.test, total)
    test = np.sort(order[end:])
    fold = None
    if config.type == "time" and not config.folds:
        assert config.validation is not None
        start = start_of("validation", config.validation, end)
        fold = Fold(before(start, "validation"), np.sort(order[start:end]))
    kept = Fold(before(end, "test") if len(test) else rows, _NO_ROWS)
    if fold:
        return Split([fold], fold, test, kept.train)
    if config.type == "none" or not config.folds:
        return Split([], kept, test, kept.train)
    if config.validation is None:
        key, start = "folds", _nearest(cuts[cuts < end], end / (config.folds + 1))
    else:
        key, start = "validation", start_of("validation", config.validation, end)
    parts = _even_parts(cuts, start, end, config.folds, context)
    folds = [Fold(before(a, key), np.sort(order[a:b])) for a, b in parts]
    return Split(folds, kept, test, kept.train)


def _new_groups_only(split: Split, times: Array, groups: Indices) -> Split:
    """A time split that scores only the groups that first appear in the period being scored."""
    first_seen = pd.Series(times).groupby(groups).transform("min").to_numpy()

    def new(rows: Indices) -> Indices:
        return rows[first_seen[rows] >= times[rows].min()] if len(rows) else rows

    folds = [Fold(fold.train, new(fold.validation)) for fold in split.folds]
    folds = [fold for fold in folds if len(fold.validation)]
    test = new(split.test)
    if (split.folds and not folds) or (len(split.test) and not len(test)):
        raise UserError(
            "split: by time and by group, only groups that are new in the later rows are scored, "
            "and there is none. Use split.type: random, or remove split.group and split.together."
        )
    kept = folds[0] if len(split.kept.validation) else split.kept
    return Split(folds, kept, test, split.refit)


def written_time(time: Any) -> str:
    if isinstance(time, np.datetime64):
        return str(np.datetime_as_string(time, "auto"))
    return repr(float(time)).removesuffix(".0")


def counts_like_years(config: SplitConfig, times: Array) -> Iterator[str]:
    """A warning for each row count that may have been meant as the first year."""
    ends = np.array([np.nanmin(times), np.nanmax(times)])
    first, last = (
        ends.astype("datetime64[Y]").astype(int) + 1970 if ends.dtype.kind == "M" else ends
    )
    for key in ("validation", "test"):
        size = getattr(config, key)
        if isinstance(size, int) and max(first, 1900) < size <= min(last, 2100):
            yield (
                f"split.{key}: {size} is taken as a number of rows. For the rows from that year "
                f'on, put it in quotes: "{size}".'
            )


def _first_time(config: SplitConfig, times: Array, key: str, text: str) -> Any:
    if times.dtype.kind != "M" and is_number(text):
        return float(text)
    _need_dates(config, times, key, "a fraction, a row count or a first value in quotes")
    try:
        return np.datetime64(parse_moment(text))
    except ValueError:
        raise UserError(f"split.{key}: {text} is no date. Write one such as 2012-01-01.") from None


def _need_dates(config: SplitConfig, times: Array, key: str, instead: str) -> None:
    if times.dtype.kind != "M":
        raise UserError(
            f"split.{key}: {getattr(config, key)} needs dates, but {config.column} holds numbers. "
            f"Give {instead}, or list the column in dataset.dates."
        )


def _gap(config: SplitConfig, times: Array) -> Any:
    if isinstance(config.gap, str):
        _need_dates(config, times, "gap", "a plain number")
        return np.timedelta64(parse_duration(config.gap))
    if times.dtype.kind != "M":
        return config.gap or 0
    if config.gap:
        raise UserError(f"split.gap: {config.gap:g} has no unit. Write, say, {config.gap:g}d.")
    return np.timedelta64(0, "s")
