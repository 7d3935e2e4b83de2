"""Rows that belong together: those of one customer, hospital or place, and copies.

Pairs of rows screen many groupings cheaply, and the most promising few are measured.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Indices
from mlassess.errors import listing, quote
from mlassess.splits import hints
from mlassess.splits.neighbours import neighbour_groups
from mlassess.splits.probe import (
    BEYOND_NOISE,
    LARGE,
    NOTICEABLE,
    HoldOutCost,
    SplitProbe,
    Structure,
    deal,
    ranks,
    standard_errors,
)
from mlassess.splits.units import id_parts

_MOST_MEASURED, _MOST_PAIRS, _MOST_ATTRIBUTES = 3, 5_000, 24
_MANY_GROUPS, _SEVERAL_GROUPS, _FEWEST_GROUPS = 10, 8, 4
_NEARLY_ALWAYS = 0.9
_COPIED_COLUMNS = 0.75  # a copy may have an id or a batch number of its own
_MOSTLY_RECALLED = 0.35  # of the variance
_RECALLED_RATIO = 2.0  # near copies at least halve the squared error
_RECALLED_SHARE = 0.15  # of the variance; the neighbours of a smooth function give less


@dataclass(frozen=True, eq=False)
class Grouping:
    """Candidate groups, whose codes rise with the columns' values. -1 is no group."""

    columns: list[str]
    codes: Indices
    keys: dict[str, Any]
    is_code: bool = False  # one column whose values only name things
    is_ordered: bool = True  # whether the next group has nearly the same values
    sizes: Indices = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "sizes", np.bincount(self.codes[self.codes >= 0]))

    @property
    def blocks(self) -> Indices:
        """With a group of its own for each row that has none."""
        alone = self.codes < 0
        return np.where(alone, len(self.sizes) + np.cumsum(alone) - 1, self.codes)

    @property
    def repeated(self) -> float:
        """The share of the rows that have company."""
        return float(self.sizes[self.sizes > 1].sum() / len(self.codes))

    @property
    def are_small(self) -> bool:
        """Whether a row's group has on average no more rows than there are groups."""
        return bool(self.sizes @ self.sizes <= len(self.sizes) * self.sizes.sum())

    @property
    def are_even(self) -> bool:
        """As by design. The counts of values that occur by chance have a variance of their mean."""
        return bool(self.sizes.var() < 0.5 * self.sizes.mean() and self.sizes.mean() >= 2)

    @property
    def is_copy(self) -> bool:
        return not self.columns

    def is_named(self, pattern: str) -> bool:
        return self.is_code and hints.is_like(self.columns[0], pattern)


class Likeness(NamedTuple):
    """Of the target within groups, beyond what groups with nearly the same values share."""

    gain: float  # as a share of the variance of all rows
    z: float
    smooth: bool  # whether the next group is much more alike than any other
    fixed: bool


def find_groups(probe: SplitProbe, times: Indices | None) -> list[Structure]:
    """The groupings that cost something to hold out. Rows of one of the `times` are no evidence."""
    responses = _responses(probe)
    candidates = [*_single_columns(probe), *_parts_of_the_id(probe), *_attributes(probe)]
    explained = [] if times is None else [times]
    found: list[Structure] = []
    for _ in range(_MOST_MEASURED):
        screened = [(one, _likeness(probe, one, responses, explained)) for one in candidates]
        screened = [pair for pair in screened if _is_promising(*pair)]
        screened.sort(key=lambda pair: -_priority(*pair))
        if not screened:
            break
        (best, likeness), candidates = screened[0], [one for one, _ in screened[1:]]
        finer = (one.blocks for one in found if 2 * one.blocks.max() >= len(best.sizes))
        if structure := _measured(probe, best, likeness, next(finer, None)):
            found.append(structure)
            explained.append(best.blocks)
    return found


def group_cost(probe: SplitProbe, blocks: Indices, beside: Indices | None = None) -> HoldOutCost:
    """Of holding these groups out, beside single rows or the groups `beside`."""
    rows = probe.sample(blocks)
    new = probe.by_groups(rows, blocks)
    return probe.cost(rows, blocks[rows], new, as_known(probe, rows, blocks, new, beside))


def as_known(
    probe: SplitProbe, rows: Indices, blocks: Indices, new: Floats, beside: Indices | None
) -> Floats:
    """The outputs for rows of known groups, where `new` are those for rows of new ones."""
    known = probe.by_groups(rows, beside)
    if beside is not None:
        return known
    # Trees are slow to find an id among many columns, where target encoding finds it at once.
    truth = probe.truth(rows)
    recalled = new + _means_of_other_folds(truth - new, blocks[rows])
    return min(known, recalled, key=lambda outputs: np.nansum(np.square(outputs - truth)))


def _means_of_other_folds(residuals: Floats, groups: Indices) -> Floats:
    """For each row, the shrunken mean of its group's residuals in the other random folds."""
    table = pd.DataFrame(np.nan_to_num(residuals)).assign(count=1.0)
    folds = deal(np.arange(len(groups)))
    sums = table.groupby(groups).transform("sum") - table.groupby([groups, folds]).transform("sum")
    counts = sums.pop("count").to_numpy()
    return np.asarray(sums.to_numpy() / (counts[:, None] + 1))


def _responses(probe: SplitProbe) -> list[Floats]:
    """The target and, for amounts, what a forest with large leaves fails to explain of it."""
    if probe.n_classes:
        return [probe.y]
    rows = probe.sample()
    smooth = probe.fit(rows, leaf=int(len(rows) ** 0.5 / 2) + 1).trees
    return [probe.y, probe.y - smooth.predict(probe.matrix, 1)[:, 0]]


def _single_columns(probe: SplitProbe) -> Iterator[Grouping]:
    if len(probe.table.columns) < 2:  # a lone column is all there is to learn from
        return
    for name, codes in probe.codes.items():
        if probe.table[name].dtype.kind != "M" and _FEWEST_GROUPS <= codes.max() + 1 < len(probe):
            is_id = probe.is_text(name) or hints.is_like(name, hints.ID)
            is_code = is_id or _are_codes(probe.table[name].dropna().unique())
            yield Grouping([name], codes, {"together": [name]}, is_code, not is_id)


def _are_codes(values: Floats) -> bool:
    """Whether distinct numbers are whole, and have few holes or are long and of one length."""
    least, most = values.min(), values.max()
    dense = len(values) >= 0.8 * (most - least + 1)
    alike = least >= 10_000 and int(np.log10(least)) == int(np.log10(most))
    return bool((dense or alike) and not (values % 1).any())


def _parts_of_the_id(probe: SplitProbe) -> Iterator[Grouping]:
    """Each part alone, and the first few together."""
    if probe.ids is None or (count := len(id_parts(probe.ids.iloc[:100]).columns)) < 2:
        return
    parts, count = id_parts(probe.ids), min(count, 5)
    singles = [[number] for number in range(1, count + 1)]
    for numbers in singles + [list(range(1, end)) for end in range(3, count + 1)]:
        codes = parts.groupby(numbers).ngroup().fillna(-1).to_numpy(np.intp)
        if _FEWEST_GROUPS <= codes.max() + 1 < len(probe):
            yield Grouping([str(probe.ids.name)], codes, {"id_parts": numbers}, True, False)


def _attributes(probe: SplitProbe) -> Iterator[Grouping]:
    """Copies, and the columns that together best tell an entity that has no id."""
    names = list(probe.codes)
    every = _crossed(probe, names)
    if every.max() + 1 < len(probe):
        yield Grouping([], every, {"together": "copies"}, is_ordered=False)
    in_features = _crossed(probe, probe.features)
    if in_features.max() < every.max() and len(probe.features) <= _MOST_ATTRIBUTES:
        yield Grouping(probe.features, in_features, {"together": probe.features}, is_ordered=False)
    chosen: list[str] = []
    codes, crossings = np.zeros(len(probe), np.intp), []
    for name in _by_recurrence(probe)[:_MOST_ATTRIBUTES]:
        finer = ranks(codes * (len(probe) + 1) + probe.codes[name] + 1)
        if finer.max() + 1 == len(probe) or finer.max() == every.max():
            break
        if finer.max() > codes.max():
            codes, chosen = finer, [*chosen, name]
            crossings.append(Grouping(chosen, codes, {"together": chosen}))
    crossings = [one for one in crossings[1:] if 20 * one.sizes.max() <= len(probe)]
    if crossings := [one for one in crossings if _repeat_beyond_chance(probe, one)]:
        yield max(crossings, key=lambda one: _likeness(probe, one, [probe.y], []).gain)


def _crossed(probe: SplitProbe, names: list[str], shuffled: bool = False) -> Indices:
    """Codes for the rows' values in these columns, each `shuffled` on its own if asked."""
    random, hashes = np.random.RandomState(0), np.zeros(len(probe), np.int64)
    for name in names:
        codes = random.permutation(probe.codes[name]) if shuffled else probe.codes[name]
        hashes += codes * random.randint(2**62, dtype=np.int64)
    return np.asarray(pd.factorize(hashes)[0])


def _by_recurrence(probe: SplitProbe) -> list[str]:
    """The columns, first those in which a row most often equals the row that matches it best."""
    names = [name for name in probe.codes if probe.table[name].dtype.kind != "M"]
    shares = {name: np.bincount(probe.codes[name] + 1) / len(probe) for name in names}
    chance = {name: float(share @ share) for name, share in shares.items()}
    names = [name for name in names if chance[name] < _NEARLY_ALWAYS]
    asking = probe.shuffled[: int(np.clip(2e8 / len(probe) / (len(names) + 1), 20, 200))]
    surprise = np.zeros((len(asking), len(probe)), np.float32)
    for name in names:
        codes = probe.codes[name]
        rarity = -np.log(shares[name][codes[asking] + 1]).astype(np.float32)
        surprise += (codes[asking, None] == codes) * rarity[:, None]
    surprise[np.arange(len(asking)), asking] = -1
    matches = surprise.argmax(axis=1)

    def agreement(name: str) -> tuple[float, float]:
        equal = np.mean(probe.codes[name][asking] == probe.codes[name][matches])
        return round((equal - chance[name]) / (1 - chance[name]), 2), -chance[name]

    return sorted(names, key=agreement, reverse=True)


def _likeness(
    probe: SplitProbe, grouping: Grouping, responses: list[Floats], explained: list[Indices]
) -> Likeness:
    """By pairs of rows. Those that a finer grouping of `explained` joins already do not count."""
    codes, sizes = grouping.codes, grouping.sizes
    shuffled = probe.shuffled[codes[probe.shuffled] >= 0]
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    starts, own = np.cumsum(sizes) - sizes, codes[order]
    places = np.flatnonzero(own[1:] == own[:-1])
    for blocks in explained:
        if 2 * blocks.max() >= len(sizes):
            places = places[blocks[order[places]] != blocks[order[places + 1]]]
    if len(places) < 3:
        return Likeness(0.0, 0.0, False, False)
    paired = grouping.repeated * len(places) / (len(order) - len(sizes))
    places = places[:: 1 + len(places) // _MOST_PAIRS]
    beside = np.where(own[places] + 1 < len(sizes), own[places] + 1, own[places] - 1)
    rows, mates = order[places], order[places + 1]
    nearby = order[starts[beside] + places % sizes[beside]]
    anywhere = np.random.RandomState(0).choice(order, len(rows))

    unequal = np.mean(probe.labels[rows] != probe.labels[mates])
    fixed = bool(unequal <= (1 - _NEARLY_ALWAYS) * probe.chance_of_unequal)
    found = []
    for values in responses:
        within = probe.distance(rows, mates, values)
        others = [nearby, anywhere] if grouping.is_ordered else [anywhere]
        steps = min((probe.distance(rows, one, values) for one in others), key=np.mean) - within
        smooth = bool(2 * steps.mean() < 1 - within.mean())
        found.append(Likeness(paired * steps.mean(), standard_errors(steps), smooth, fixed))
    return max(found)


def _is_promising(grouping: Grouping, likeness: Likeness) -> bool:
    """Whether the rows are alike, and a new group is a question that someone might ask."""
    named = grouping.is_named(hints.ENTITY)
    # A value that fills much of a column will recur.
    has_a_giant = grouping.sizes.max() > max(len(grouping.codes) / 10, 3 * grouping.sizes.mean())
    if has_a_giant or likeness.z < (2 if named else BEYOND_NOISE):
        return False
    if grouping.are_small and len(grouping.sizes) >= _MANY_GROUPS:
        return not likeness.smooth or (grouping.is_code and likeness.gain >= _RECALLED_SHARE)
    fewest = _FEWEST_GROUPS if grouping.is_named(hints.ID) else _SEVERAL_GROUPS
    several = len(grouping.sizes) >= fewest
    return several and not likeness.smooth and (grouping.is_code or likeness.fixed)


def _priority(grouping: Grouping, likeness: Likeness) -> float:
    """Of groupings that are about as good, an id goes first, then copies, then the coarser."""
    simple = 0.2 * grouping.is_named(hints.ID) + 0.3 * grouping.is_code
    simple += 0.05 * grouping.is_copy
    return likeness.gain * (1 + simple - 0.01 * math.log(len(grouping.sizes)))


def _measured(
    probe: SplitProbe, grouping: Grouping, likeness: Likeness, beside: Indices | None
) -> Structure | None:
    cost, fixed = group_cost(probe, grouping.blocks, beside), likeness.fixed
    are_copies = not grouping.is_code and _share_constant(probe, grouping) >= _COPIED_COLUMNS
    if fixed:  # A few exact copies are certain long before their cost is.
        is_evident = cost.z >= (1 if are_copies else BEYOND_NOISE)
        is_evident &= are_copies or grouping.is_code or cost.exceeds(NOTICEABLE)
        recalls = is_evident and _repeat_beyond_chance(probe, grouping)
    else:
        recalls = grouping.are_small and _is_costly_to_ignore(probe, grouping, cost)
    leads = recalls and len(grouping.sizes) >= _MANY_GROUPS
    leads &= not grouping.is_named(hints.RECURRING)
    if not leads and not cost.exceeds(NOTICEABLE):
        return None
    keys = grouping.keys
    if fixed and "together" in keys and grouping.is_code and not grouping.is_ordered:
        keys = {"group": grouping.columns[0]}  # as a feature it could teach only known labels
    evidence = _evidence(grouping, fixed, are_copies)
    found = Structure("group", grouping.columns, keys, grouping.blocks, leads, evidence, fixed)
    return replace(found, kind="neighbours", columns=[]) if are_copies else found


def _is_costly_to_ignore(probe: SplitProbe, grouping: Grouping, cost: HoldOutCost) -> bool:
    """The less the groups look like a study's subjects, the more they must cost."""
    if grouping.is_named(hints.ENTITY) or (len(grouping.columns) == 1 and grouping.are_even):
        return cost.z >= 2 and cost.ratio >= NOTICEABLE**0.5
    if grouping.is_code:
        return cost.exceeds(LARGE)
    # Rows that are equal throughout but differ in their target are equal by chance.
    are_distinct = _crossed(probe, list(probe.codes)).max() > _NEARLY_ALWAYS * len(probe)
    return bool(are_distinct and cost.share >= _MOSTLY_RECALLED)


def _repeat_beyond_chance(probe: SplitProbe, grouping: Grouping) -> bool:
    """A narrow table repeats itself even with each column shuffled on its own."""
    if len(grouping.columns) == 1:
        return True
    by_chance = np.bincount(_crossed(probe, grouping.columns or list(probe.codes), shuffled=True))
    return bool(grouping.sizes @ (grouping.sizes - 1) >= 2 * by_chance @ (by_chance - 1))


def _share_constant(probe: SplitProbe, grouping: Grouping) -> float:
    """Of the columns, those in which a group's rows are nearly always equal."""
    rows = np.flatnonzero(pd.Series(grouping.blocks).duplicated())
    firsts = np.unique(grouping.blocks, return_index=True)[1][ranks(grouping.blocks)[rows]]
    equal = [np.mean(codes[rows] == codes[firsts]) for codes in probe.codes.values()]
    return float(np.mean(np.array(equal) >= _NEARLY_ALWAYS))


def _evidence(grouping: Grouping, fixed: bool, are_copies: bool) -> str:
    share = f"{grouping.repeated:.0%} of the rows"
    if are_copies:
        return f"{share} have a copy" + ", but for a column or two" * bool(grouping.columns)
    shared = f"their {listing(grouping.columns)}"
    if "id_parts" in grouping.keys:
        shared = f"a part of their {quote(grouping.columns[0])}"
    alike = "have the same target" if fixed else "have similar targets"
    return f"{share} share {shared} with other rows, and such rows {alike}"


def find_neighbours(probe: SplitProbe, beside: Indices | None) -> Iterator[Structure]:
    """Clusters in all columns, such as near copies, or else in the two that matter most."""
    numbers = [name for name in probe.features if probe.codes[name].max() >= 5 * _MANY_GROUPS]
    numbers = [name for name in numbers if not probe.is_text(name)]
    if len(numbers) < 2:
        return
    weights = dict(zip(probe.features, probe.fit(probe.sample()).importances, strict=True))
    plane = sorted(sorted(numbers, key=weights.__getitem__)[-2:], key=numbers.index)
    rows = np.sort(probe.shuffled[: max(3_000, 30 * int(len(probe) ** 0.5))])
    for names in [[], plane] if 3 * sum(map(weights.__getitem__, plane)) >= 1 else [[]]:
        blocks = -1 - np.arange(len(probe))
        blocks[rows] = neighbour_groups(probe.table[names or list(probe.table)].take(rows))
        cost = group_cost(probe, blocks, beside)
        if cost.exceeds(LARGE) and cost.share >= _RECALLED_SHARE / 3:
            recalls = cost.exceeds(_RECALLED_RATIO) and cost.share >= _RECALLED_SHARE
            leads = not names and recalls and cost.z_by_block >= BEYOND_NOISE
            evidence = "many rows have near copies, which give their target away"
            yield Structure(
                "neighbours", names, {"neighbours": names or "all"}, blocks, leads, evidence
            )
            return
