"""Finding rows that belong together: those of one customer, patient or device, and copies.

docs/splits.md gives the rules in words.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.datasets.survey import looks_like_id
from mlassess.errors import listing, quote
from mlassess.splits.keys import mix
from mlassess.splits.likeness import Grouping, Sample
from mlassess.splits.recurring import recurring_sets
from mlassess.splits.times import is_named_like_a_part, words

_FEWEST_PAIRS, _FEWEST_TWINS = 10, 6
_FEWEST_GROUPS, _FEWEST_NAMED_GROUPS = 20, 10
_MOST_TRIED, _MOST_SEEDS, _MOST_STEPS = 25, 5, 4
_LEAST_REPEATED, _LEAST_COPIED = 0.1, 0.01  # of the rows
_TINY_GROUPS = 25  # times as many groups as a typical one has rows
_CONSTANT = 0.9  # agreement or likeness from which a column is taken to describe the entity

_ID = r"id|uuid|guid|key|no|nr|num|number|code|ref|name|hash"
_ENTITY_NAME = re.compile(
    r"\b(customer|cust|client|user|member|account|acct|visitor|guest|buyer|shopper|borrower|"
    r"subscriber|patient|subject|subj|participant|respondent|person|individual|household|family|"
    r"student|pupil|child|employee|worker|player|driver|speaker|animal|device|sensor|machine|"
    rf"vehicle|session)( ?({_ID}))?$|^(id|pid|uid)$"
)
_RECURRING_NAME = re.compile(
    r"\b(post ?code|postal|zip\w*|plz|city|town|county|state|province|country|region|district|"
    r"area|neighbou?rhood|suburb|tract|type|kind|category|class|model|brand|make|product|sku|"
    r"item|store|shop|branch|lat|latitude|lon|long|longitude)s?\b"
)
_BATCH_NAME = re.compile(r"\b(batch|export\w*|import\w*|load\w*|file|run|version|copy|row|index)\b")


@dataclass(frozen=True)
class Entity:
    """What tells the rows that belong together."""

    kind: Literal["id", "attributes", "copies"]
    columns: list[str]  # none for copies that are equal in every column
    repeated: float  # about what share of the rows have company
    fixes_target: bool  # whether a group's rows all have the same target

    @property
    def evidence(self) -> str:
        """Half a sentence for the user."""
        share = f"about {self.repeated:.0%} of the rows"
        if self.kind == "copies":
            apart = ", but for an id, a batch or a time" if self.columns else ""
            return f"{share} have a copy{apart}"
        shared = quote(self.columns[0]) if self.kind == "id" else listing(self.columns)
        alike = "have the same target" if self.fixes_target else "resemble each other"
        return f"{share} share their {shared} with other rows, and such rows {alike}"


def find_entity(sample: Sample) -> Entity | None:
    """The strongest sign that rows belong together: an id, else copies, else shared attributes."""
    if len(sample.names) < 2:  # a lone column is all there is to learn from
        return None
    if ids := list(_ids(sample)):
        # Where patients have visits and both have ids, the patient must stay whole.
        best = min(ids, key=lambda one: (not _has_entity_name(one), len(one.sizes), one.names))
        return _entity("id", best)
    copies = find_copies(sample)
    attributes = list(_shared_attributes(sample)) or _recurring_attributes(sample)
    shared = max(attributes, key=lambda one: one.repeated, default=None)
    if shared and not (copies and copies.repeated >= 0.9 * shared.repeated):
        return _entity("attributes", shared)
    return copies


def _entity(kind: Literal["id", "attributes"], grouping: Grouping) -> Entity:
    return Entity(kind, grouping.names, grouping.repeated, _fixes_target(grouping))


def _fixes_target(grouping: Grouping) -> bool:
    return bool(grouping.agreement[-1] >= _CONSTANT and _beyond_chance(grouping))


def _beyond_chance(grouping: Grouping, likeness: float | None = None) -> bool:
    """Whether the target is alike within groups by more than luck gives so few pairs.

    With a rare class, nearly all pairs agree, and only those that hold the class tell anything.
    """
    telling = grouping.n_pairs * min(1, 2 * (1 - grouping.sample.chance[-1]))
    likeness = grouping.likeness[-1] if likeness is None else likeness
    return bool(likeness * np.sqrt(telling) >= 3.5)


def _has_entity_name(grouping: Grouping) -> bool:
    return bool(_ENTITY_NAME.search(words(grouping.names[0])))


def _are_many_and_small(grouping: Grouping, leeway: int = 1) -> bool:
    """Small means that a group has no more rows than there are groups, times the `leeway`."""
    groups = len(grouping.sizes)
    return groups >= _FEWEST_GROUPS and grouping.typical_size <= leeway * groups


def _constant_columns(grouping: Grouping) -> tuple[int, int]:
    """How many of the other columns a group settles, and how many others vary at all."""
    others = grouping.sample.chance[:-1] < 0.95
    others[grouping.columns] = False
    settled = (grouping.likeness[:-1] >= _CONSTANT) & (grouping.own_likeness[:-1] >= 0.5)
    return int((settled & others).sum()), int(others.sum())


def _repeating_columns(sample: Sample, fewest_values: int) -> list[int]:
    """Columns of many values that do repeat, those with the most values first."""
    filled = (sample.codes[:, :-1] >= 0).sum(axis=0)
    usable = (sample.distinct >= fewest_values) & (filled - sample.distinct >= _FEWEST_PAIRS)
    usable &= np.array([kind.kind != "M" for kind in sample.table.dtypes], bool)
    columns = np.flatnonzero(usable).tolist()
    return sorted(columns, key=lambda column: (-sample.distinct[column], sample.names[column]))


def _ids(sample: Sample) -> Iterator[Grouping]:
    """The columns that name a repeated entity."""
    for tried, column in enumerate(_repeating_columns(sample, _FEWEST_NAMED_GROUPS)):
        named = _ENTITY_NAME.search(words(sample.names[column]))
        if not named and (tried >= _MOST_TRIED or not _could_be_codes(sample, column)):
            continue
        grouping = Grouping.by(sample, [column])
        if grouping.n_pairs >= _FEWEST_PAIRS and _names_an_entity(grouping):
            yield grouping


def _could_be_codes(sample: Sample, column: int) -> bool:
    """Text, or whole numbers that are named like an id, come first, or run without many holes."""
    if not sample.ordered[column]:
        return True
    values = sample.table.iloc[:, column].dropna().to_numpy(np.float64)
    if (values % 1).any():
        return False
    dense = sample.distinct[column] >= 0.8 * sample.share * (np.ptp(values) + 1)
    return bool(dense or column == 0 or looks_like_id(sample.names[column]))


def _names_an_entity(grouping: Grouping) -> bool:
    """The less a column's name suggests an entity, the more its rows must show."""
    name, sizes = grouping.names[0], grouping.sizes
    constant, others = _constant_columns(grouping)
    if _has_entity_name(grouping):
        alike = _beyond_chance(grouping) or constant > 0
        return alike and grouping.repeated >= 0.02 and grouping.typical_size <= 20 * len(sizes)
    likeness = grouping.own_likeness[-1]
    described = constant >= max(2, others / 3)
    # Values that occur by chance have counts whose variance is at least their mean.
    by_design = sizes.var() < 0.6 * sizes.mean() and sizes.mean() >= 2
    resembling = _resembling_columns(grouping) >= max(2, others / 3)
    telling = described or (_fixes_target(grouping) and (by_design or resembling))
    leeway = 10 if telling and likeness >= 0.5 else 1
    if not _are_many_and_small(grouping, leeway) or grouping.repeated < _LEAST_REPEATED:
        return False
    if not _tells_groups_apart(grouping):
        return False
    recurs = _will_recur(grouping)
    if _fixes_target(grouping) and likeness >= 0.5:
        return described or not recurs
    if recurs or is_named_like_a_part(name):
        return False
    # In a trial, growth over time may drown the target's likeness; the layout still tells.
    if by_design and _has_own_treatment(grouping) and _is_in_blocks(grouping):
        return True
    alike = _beyond_chance(grouping) and likeness >= 0.2
    like_an_id = looks_like_id(name) or _are_serial_numbers(grouping)
    return bool(alike and (described or resembling or by_design or like_an_id))


def _resembling_columns(grouping: Grouping) -> int:
    """In how many of the other columns a group's rows are much alike, as one device's readings."""
    alike = (grouping.own_likeness[:-1] >= 0.5) & (grouping.sample.chance[:-1] < 0.95)
    alike[grouping.columns] = False
    return int(alike.sum())


def _are_serial_numbers(grouping: Grouping) -> bool:
    """Whether the values hold digits, and each has so few rows that it names one thing."""
    values = grouping.sample.table.iloc[:200, grouping.columns[0]].dropna().astype(str)
    tiny = _TINY_GROUPS * grouping.typical_size <= len(grouping.sizes)
    return bool(tiny and values.str.contains(r"\d").all())


def _will_recur(grouping: Grouping) -> bool:
    """Whether the groups are those of a column that is named like a place or a kind of thing."""
    sample = grouping.sample
    same_groups = (grouping.agreement[:-1] >= 0.5) & (sample.distinct >= 0.8 * len(grouping.sizes))
    same_groups[grouping.columns[0]] = True
    names = (sample.names[column] for column in np.flatnonzero(same_groups))
    return any(_RECURRING_NAME.search(words(name)) for name in names)


def _has_own_treatment(grouping: Grouping) -> bool:
    """Whether each group keeps one level of a factor, as each chick keeps its diet."""
    sample = grouping.sample
    factors = (sample.distinct > 1) & (sample.distinct <= len(grouping.sizes) / 4)
    kept = (grouping.agreement[:-1] >= 0.98) & (sample.chance[:-1] < 0.8)
    return bool((factors & kept).any())


def _is_in_blocks(grouping: Grouping) -> bool:
    """Whether the file lists one group after another."""
    codes = grouping.sample.codes[:, grouping.columns[0]]
    return bool(np.count_nonzero(np.diff(codes)) < len(grouping.sizes))


def _tells_groups_apart(grouping: Grouping) -> bool:
    """Whether the column is enough: an age leaves several people in one group, and an id none."""
    return bool(not grouping.sample.ordered[grouping.columns[0]] or not _next_column(grouping))


def _next_column(grouping: Grouping) -> list[int]:
    """The column that best divides the groups into entities, if any does."""
    agreement = grouping.agreement[:-1]
    varied = grouping.sample.chance[:-1] < 0.6
    if np.count_nonzero((agreement >= 0.98) & varied) >= len(grouping.columns) + 1:
        return []  # something else is constant too, so each group is one entity already
    dividing = (agreement < 0.98) & varied
    agreement = np.where(dividing, grouping.own_agreement[:-1], 0)
    return [int(agreement.argmax())] if agreement.max() >= 0.1 else []


def _shared_attributes(sample: Sample) -> Iterator[Grouping]:
    """Entities with no id: a few columns that together fall into small groups of like targets."""
    columns = _repeating_columns(sample, _FEWEST_GROUPS)[:_MOST_TRIED]
    seeds = [Grouping.by(sample, [column]) for column in columns]
    seeds.sort(key=lambda seed: -seed.own_likeness[-1])
    for grouping in seeds[:_MOST_SEEDS]:
        for _ in range(_MOST_STEPS):
            if grouping.n_pairs < _FEWEST_PAIRS or not (further := _next_column(grouping)):
                break
            finer = Grouping.by(sample, grouping.columns + further)
            if finer.n_pairs < _FEWEST_PAIRS:
                break
            if finer.likeness[-1] < grouping.likeness[-1] + 0.02 and _has_no_giant(grouping):
                break
            grouping = finer
        if grouping.n_pairs >= _FEWEST_PAIRS and _describes_an_entity(grouping):
            yield grouping


def _recurring_attributes(sample: Sample) -> Iterator[Grouping]:
    """Entities whose attributes are each too coarse to start from, but recur as a whole."""
    for columns in recurring_sets(sample):
        grouping = Grouping.by(sample, columns)
        if grouping.n_pairs < _FEWEST_PAIRS or grouping.repeated < _LEAST_REPEATED:
            continue
        fixed = _fixes_target(grouping)
        if not (_are_many_and_small(grouping, 10 if fixed else 1) and _has_no_giant(grouping)):
            continue
        # Among many columns, a few that go together are common: houses of one estate.
        constant, others = _constant_columns(grouping)
        if not fixed and len(columns) + constant < others - constant:
            continue
        fine = [sample.names[one] for one in columns if sample.distinct[one] >= _FEWEST_GROUPS]
        if any(_RECURRING_NAME.search(words(name)) for name in fine):
            continue
        # What the attributes themselves say of the target, rows that nearly match show as well.
        nearly = [grouping, Grouping.by(sample, columns[::-1])]
        own_likeness = grouping.likeness[-1] - max(one.neighbour_likeness[-1] for one in nearly)
        least = 0.35 if sample.ordered[-1] else 0.2
        if own_likeness >= least and _beyond_chance(grouping, own_likeness):
            yield grouping


def _has_no_giant(grouping: Grouping) -> bool:
    return bool(grouping.sizes.max() <= 0.05 * len(grouping.sample))


def _describes_an_entity(grouping: Grouping) -> bool:
    if not (_are_many_and_small(grouping) and _beyond_chance(grouping) and _has_no_giant(grouping)):
        return False
    constant, others = _constant_columns(grouping)
    likeness = grouping.own_likeness[-1]
    fixed = _fixes_target(grouping) and likeness >= 0.3
    if fixed and constant >= max(2, 0.7 * others):  # all but copies
        return grouping.repeated >= _LEAST_COPIED
    if _will_recur(grouping):
        return False
    if _fixes_target(grouping):
        return bool(fixed and grouping.repeated >= _LEAST_REPEATED)
    # Text that is no id by itself is a factor, and so are its crossings with other factors.
    if not grouping.sample.ordered[grouping.columns[0]]:
        return False
    attributes = constant + len(grouping.columns)
    described = attributes >= max(2, (others + len(grouping.columns)) / 5)
    # A class shows only about half of the likeness that lies behind it.
    least = 0.5 if grouping.sample.ordered[-1] else 0.2
    return bool(likeness >= least and described and grouping.repeated >= 0.85)


def find_copies(sample: Sample) -> Entity | None:
    """Rows that are equal in every column and the target, or in all but ids and batch numbers."""
    every = list(range(len(sample.names)))
    content = [column for column in every if not _is_bookkeeping(sample, column)]
    found, least = None, _LEAST_COPIED
    for columns in [every, content] if 0 < len(content) < len(every) else [every]:
        copied = _copied_share(sample, columns)
        if copied >= least:
            names = [] if columns is every else _fewest_that_tell(sample, columns)
            found = Entity("copies", names, copied, _fixes_target(Grouping.by(sample, columns)))
            least = copied + _LEAST_COPIED
    return found


def _fewest_that_tell(sample: Sample, columns: list[int]) -> list[str]:
    """A list short enough for a config, which tells rows apart as well as all these columns do."""
    by_variety = sorted(columns, key=lambda column: sample.chance[column])
    twins, count = count_twins(sample.codes[:, columns]), 8
    while count_twins(sample.codes[:, by_variety[:count]]) > twins:
        count *= 2
    return [sample.names[column] for column in sorted(by_variety[:count])]


def _is_bookkeeping(sample: Sample, column: int) -> bool:
    name = sample.names[column]
    unique = sample.distinct[column] == len(sample)
    return bool(unique or looks_like_id(name) or _BATCH_NAME.search(words(name)))


def _copied_share(sample: Sample, columns: list[int]) -> float:
    """About what share of the rows are copies in these columns and the target; 0 if by chance."""
    codes = sample.codes[:, [*columns, -1]]
    twins = count_twins(codes)
    if twins < _FEWEST_TWINS:
        return 0.0
    # A narrow table repeats itself even with each column shuffled on its own.
    equal = count_twins(codes[:, :-1])
    by_chance = count_twins(np.random.default_rng(0).permuted(codes[:, :-1], axis=0))
    # Columns that depend on each other repeat more than that, but then with any target.
    if equal < _FEWEST_TWINS + 3 * by_chance or twins < 0.6 * equal:
        return 0.0
    return min(1.0, twins / len(sample) / sample.share)


def count_twins(codes: NDArray[np.int32]) -> int:
    """How many rows of `codes` (rows, columns) are equal to another."""
    weights = mix(np.arange(1, codes.shape[1] + 1, dtype=np.uint64))
    return int(pd.Series(codes.astype(np.uint64) @ weights).duplicated(keep=False).sum())
