"""Which rows of a labelled table a run already knows.

One row that equals a known one proves nothing, as rows repeat by chance. So each question is asked
once, of the whole file: does it hold known rows, and are their outcomes the old ones?
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.array_types import Hashes, Indices, Mask
from mlassess.config.schema import Config
from mlassess.datasets.dataset import Dataset
from mlassess.experiment.memory import Memory, group_hashes, id_hashes, outcomes, row_hashes
from mlassess.splits.keys import mix, numbered, target_values
from mlassess.splits.units import find_columns

_SIGNIFICANCE = 1e-4
_TELLING_CHANGES = 30  # from one row to the next; a sequence with so many recurs by no chance
_MISPLACED = 0.05  # the share of ids that may name another known row
_CORRECTED = 0.1  # of the outcomes that chance would change; so few are corrections in any table


class Recognised(NamedTuple):
    """Each array is (new rows,)."""

    learnt: Mask
    of_known_group: Mask
    sealed_keys: Hashes  # a sealed row's own key, so that its look is counted; 0 for any other
    notes: list[str]


def recognise(
    memory: Memory, config: Config, data: Dataset, usual_error: Callable[[], float]
) -> Recognised:
    """`usual_error` gives the model's mean absolute error, or its share of wrong classes."""
    summary, known = memory
    names = find_columns(data, summary.hashed, "the model's columns")
    columns = data.columns[names].set_axis(summary.hashed, axis=1)
    outlines, content = row_hashes(summary, columns, target_values(data))
    new = pd.DataFrame({"outline": outlines, "content": content, "target": outcomes(data)})
    matcher = _Matcher(memory, new, bool(data.classes), usual_error, [])
    if data.ids is None:
        partners = matcher.by_values()
    else:
        partners = matcher.by_id(id_hashes(summary, data.ids))
    learnt = np.append(~known["sealed"], False)[partners]
    sealed_keys = np.append(known["key"].where(known["sealed"], 0), np.uint64(0))[partners]

    of_known_group = np.zeros(len(new), bool)
    if "group" in known and (groups := group_hashes(summary, config.split, data)) is not None:
        of_known_group = _among(groups, known["group"][~known["sealed"]])
    return Recognised(learnt, of_known_group, sealed_keys, matcher.notes)


@dataclass
class _Matcher:
    """Finds partners: (new rows,), each row's position among the known rows, or -1."""

    memory: Memory
    new: pd.DataFrame  # outline, content and target
    has_classes: bool
    usual_error: Callable[[], float]
    notes: list[str]

    @property
    def nobody(self) -> Indices:
        return np.full(len(self.new), -1)

    def by_id(self, ids: Hashes) -> Indices:
        """Ids decide, unless they name other rows than in training, as row numbers do."""
        known = self.memory.rows
        known_ids = known["id" if "id" in known else "key"].to_numpy()
        # Where an id has several rows, the unchanged one is the old one.
        with_content = mix(known_ids) + known["content"].to_numpy()
        partners = _pair(with_content, mix(ids) + self.new["content"].to_numpy())
        partners = _pair(known_ids, ids, partners)
        paired = partners >= 0
        if not paired.any() and self.memory.summary.as_written:  # they may be spelled another way
            return self.by_values()
        if not paired.any():
            if count := np.count_nonzero(self._by_content()[1] >= 0):
                self.notes.append(
                    f"{count:,} rows equal training rows, more than chance explains, but their ids "
                    "are new, so they are scored. If they were renumbered, remove the id column."
                )
            return partners

        edited = ~self._agree("outline", partners)
        misplaced = edited & _among(self.new["content"][paired], known["content"])
        if misplaced.mean() > _MISPLACED:
            return self.by_values()
        if edited.mean() < 0.5:
            return self._unless_outcomes_are_new(partners, len(edited))
        return partners if self._only_features_were_edited(partners) else self.by_values()

    def by_values(self) -> Indices:
        known = self.memory.rows
        equal, beyond_chance = self._by_content()
        others = np.delete(known["outline"].to_numpy(), equal[equal >= 0])
        if self._overlap(others, self.new["outline"].to_numpy()[equal < 0]):
            partners = _pair(known["outline"].to_numpy(), self.new["outline"].to_numpy(), equal)
            # Among k rows with one outline, opposite changes cancel, and about √k of them show.
            sizes = self.new["outline"][partners >= 0].value_counts()
            return self._unless_outcomes_are_new(partners, np.sqrt(sizes).sum())
        if count := np.count_nonzero((equal >= 0) & (beyond_chance < 0)):
            self.notes.append(
                f"{count:,} rows equal training rows, as chance explains in this table, so they "
                "are scored. If the file does hold training rows, dataset.id tells them apart."
            )
        return beyond_chance

    def _by_content(self) -> tuple[Indices, Indices]:
        """Partners for all equal rows, and for those of them that chance does not explain."""
        known, new = self.memory.rows["content"].to_numpy(), self.new["content"].to_numpy()
        in_order = self._in_order()
        equal = _pair(known, new, in_order)
        others = np.delete(known, in_order[in_order >= 0])
        return equal, equal if self._overlap(others, new[in_order < 0]) else in_order

    def _in_order(self) -> Indices:
        """The training table in its own order, or one of its ends at the file's other end."""
        from scipy.signal import correlate

        known, new, partners = self.memory.rows, self.new["content"].to_numpy(), self.nobody
        if "position" not in known or not _among(new, known["content"]).any():
            return partners
        # As points on a circle, rows add 1 to a correlation if they are equal, and less if not.
        positions, content = known["position"].to_numpy(), known["content"].to_numpy()
        table = np.zeros(positions.max() + 1, complex)
        table[positions] = _on_circle(content)
        overlaps = correlate(np.ones(len(new)), np.abs(table))
        all_equal = overlaps - correlate(_on_circle(new), table).real < 1e-7
        rows = positions + np.argmax(overlaps * all_equal) - positions.max()
        inside = np.flatnonzero((rows >= 0) & (rows < len(new)))
        changes = np.count_nonzero(np.diff(new[np.sort(rows[inside])]))
        is_telling = len(inside) == len(known) or changes >= _TELLING_CHANGES
        if is_telling and np.array_equal(new[rows[inside]], content[inside]):
            partners[rows[inside]] = inside
        return partners

    def _overlap(self, known: Hashes, new: Hashes) -> bool:
        """Whether they share more rows than two samples of one population do."""
        summary, rows = self.memory
        if not _among(new, known).any():
            return False
        never_by_chance = summary.chance * len(new) < _SIGNIFICANCE and rows["outline"].is_unique
        return never_by_chance or _p_value_of_overlap(known, new) < _SIGNIFICANCE

    def _only_features_were_edited(self, partners: Indices) -> bool:
        """Whether the paired rows have the very same targets, which chance would not give."""
        summary, known = self.memory
        if "target" not in known or summary.latest:  # with another time, it is another row
            return False
        targets = known["target"].take(partners[partners >= 0])
        changes = np.count_nonzero(~self._agree("target", partners) & targets.notna())
        by_chance = _chance_of_differing(targets.dropna()) * targets.count()
        return bool(by_chance > -np.log(_SIGNIFICANCE) and changes <= by_chance / 100)

    def _unless_outcomes_are_new(self, partners: Indices, rows: float) -> Indices:
        """`rows` is how many of the paired rows would show a change."""
        changed = ~self._agree("content", partners) & self._agree("outline", partners)
        if not changed.any():
            return partners
        if self._are_corrections(partners, changed.sum() / rows):
            self.notes.append(
                f"{changed.sum():,} training rows have another target here. That is far less "
                "change than new outcomes would bring, so they count as corrected."
            )
            return partners
        self.notes.append(
            f"{len(changed):,} rows are training rows with new outcomes, so they are scored. They "
            "may be easier than rows that the model has never met."
        )
        return self.nobody

    def _are_corrections(self, partners: Indices, share_changed: float) -> bool:
        """New outcomes differ from old ones by more than a good model's predictions do."""
        known, after = self.memory.rows, self.new["target"][partners >= 0]
        by_chance = _chance_of_differing(after)
        if share_changed <= _CORRECTED * by_chance:
            return True
        if self.has_classes:
            return share_changed <= min(self.usual_error(), by_chance) / 2
        if "target" not in known:  # a run of format 2 cannot tell rounding from a new outcome
            return True
        change = (after - known["target"].to_numpy()[partners[partners >= 0]]).abs().mean()
        return bool(change <= self.usual_error() / 4)

    def _agree(self, column: str, partners: Indices) -> Mask:
        """(paired rows,)."""
        paired = partners >= 0
        known = self.memory.rows[column].to_numpy()[partners[paired]]
        return np.asarray(known == self.new[column].to_numpy()[paired])


def _pair(known: Hashes, new: Hashes, so_far: Indices | None = None) -> Indices:
    """Partners for equal hashes, one to one and in their order, among the rows that have none."""
    partners = np.full(len(new), -1) if so_far is None else so_far.copy()
    free = np.delete(np.arange(len(known)), partners[partners >= 0])
    found = pd.Index(numbered(known[free])).get_indexer(numbered(new[partners < 0]))
    partners[partners < 0] = np.append(free, -1)[found]
    return partners


def _p_value_of_overlap(known: Hashes, new: Hashes) -> float:
    """At most the chance of so many pairs, were all the rows dealt to the two sides at random.

    It is Chernoff's bound for a permutation test. Of k equal rows, a binomial number a are dealt to
    the known side, and make min(a, k - a) pairs. Many pairs show a part of the known table best,
    and few known rows without a pair show the whole of it.
    """
    from scipy.special import logsumexp
    from scipy.stats import binom

    def statistics(dealt: Indices, size: Indices) -> Indices:
        pairs = np.minimum(dealt, size - dealt)
        return np.stack([pairs, pairs - dealt])

    codes = pd.factorize(np.concatenate([known, new]))[0]
    sizes = np.bincount(codes)
    observed = statistics(np.bincount(codes[: len(known)], minlength=len(sizes)), sizes).sum(axis=1)
    tilts = np.geomspace(1e-3, 30, 30)
    log_bounds = -np.outer(tilts, observed)
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        dealt = np.arange(size + 1)
        log_chances = binom.logpmf(dealt, size, len(known) / len(codes))
        tilted = log_chances + np.multiply.outer(tilts, statistics(dealt, size))
        log_bounds += count * logsumexp(tilted, axis=2)
    return float(np.exp(log_bounds.min()))


def _on_circle(hashes: Hashes) -> NDArray[np.complex128]:
    return np.asarray(np.exp(2j * np.pi * (hashes / 2.0**64)))


def _chance_of_differing(targets: pd.Series) -> float:
    return float(1 - (targets.value_counts(normalize=True) ** 2).sum())


def _among(values: Hashes | pd.Series, known: Hashes | pd.Series) -> Mask:
    return np.asarray(pd.Index(values).isin(known))
