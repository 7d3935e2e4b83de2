"""The search for columns whose combinations predict what the columns alone do not."""

import math
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from mlassess.array_types import Codes, Floats
from mlassess.features.arrays import Arrays
from mlassess.features.cells import Key
from mlassess.features.target import Responses

_PAIRED, _EXTENDING = 12, 24  # the columns among which pairs are sought, and those that may join
_LEAST_GAIN = 10.0  # in units of what a cross would explain by chance
_DEEPEST, _BEAM = 5, 5
_LEAST_GROWTH = 1.2  # of a cross's gain, for one more column
_MOST_COMBINATIONS = 2**53  # so that each has an exact number in any JSON reader

Cross = tuple[int, ...]  # places among the keys, in order


class CrossSearch:
    """Crosses are judged on the residuals of the main effects."""

    def __init__(self, keys: list[Key], table: Arrays, responses: Responses) -> None:
        self._keys = by_gain(keys, table, responses)[:_EXTENDING]
        self._codes = [key.codes(table) for key in self._keys]
        self._residuals, self._weights = responses.values.copy(), responses.weights
        for codes in self._codes[:_PAIRED] * 2:
            counts = np.bincount(codes, self._weights) + 10
            for residual in self._residuals.T:
                residual -= (np.bincount(codes, residual * self._weights) / counts)[codes]
        chance = np.average(self._residuals**2, axis=0, weights=self._weights).sum()
        self._least = _LEAST_GAIN * chance
        pairs = combinations(range(min(_PAIRED, len(self._keys))), 2)
        self._pairs: dict[Cross, float] = {
            (first, second): self._gain_with(self._codes[first], second) for first, second in pairs
        }

    def pairs(self) -> list[list[Key]]:
        """Those that gain more than chance would, the best first."""
        return [self._keys_of(one) for one in _best(self._pairs) if self._pairs[one] > self._least]

    @cached_property
    def deeper(self) -> list[list[Key]]:
        """Crosses of three columns and more, the best first, by a beam search from the pairs."""
        found: dict[Cross, float] = {}
        latest = self._pairs
        for _ in range(2, _DEEPEST):
            grown: dict[Cross, float] = {}
            for cross in _best(latest)[:_BEAM]:
                grown |= self._extensions(cross, latest[cross])
            latest = {cross: grown[cross] for cross in _best(grown)[: 2 * _BEAM]}
            found |= latest
        return [self._keys_of(cross) for cross in _best(found)]

    def _extensions(self, cross: Cross, gain: float) -> dict[Cross, float]:
        """The crosses with one more column that gain clearly more."""
        codes = self._codes[cross[0]]
        for at in cross[1:]:
            codes = _crossed(codes, self._codes[at])
        room = _MOST_COMBINATIONS / math.prod(len(key.levels) + 2 for key in self._keys_of(cross))
        gains = {
            tuple(sorted([*cross, at])): self._gain_with(codes, at)
            for at, key in enumerate(self._keys)
            if at not in cross and len(key.levels) + 2 < room
        }
        least = _LEAST_GROWTH * gain + self._least
        return {one: gains[one] for one in gains if gains[one] > least}

    def _gain_with(self, codes: Codes, at: int) -> float:
        return _gain(_crossed(codes, self._codes[at]), self._residuals, self._weights)

    def _keys_of(self, cross: Cross) -> list[Key]:
        return [self._keys[at] for at in cross]


def _best(gains: dict[Cross, float]) -> list[Cross]:
    return sorted(gains, key=lambda cross: -gains[cross])


def _crossed(first: Codes, second: Codes) -> Codes:
    codes: Codes = pd.factorize(first * (second.max() + 1) + second)[0]
    return codes


def by_gain(keys: list[Key], table: Arrays, responses: Responses) -> list[Key]:
    """The keys, from the one whose cells best predict the responses to the worst."""
    gains = [_gain(key.codes(table), responses.values, responses.weights) for key in keys]
    return [keys[at] for at in np.argsort(np.negative(gains), kind="stable")]


def recurs(guesses: Floats, values: Floats) -> bool:
    """Whether `guesses`, made from other rows, explain far more of `values` than chance would.

    Both are (rows, responses), and `values` have a mean square of 1.
    """
    agreement = (guesses * values).sum()
    return bool(agreement > 0 and agreement**2 > _LEAST_GAIN * (guesses**2).sum())


def _gain(codes: Codes, values: Floats, weights: Floats) -> float:
    """The sum of squares of `values` (rows, any) that the other rows of each row's cell explain."""
    others = np.bincount(codes, weights)[codes] - weights + 5
    gain = 0.0
    for weighted in values.T * weights:
        guesses = (np.bincount(codes, weighted)[codes] - weighted) / others
        gain += max(0.0, guesses @ weighted) ** 2 / (guesses**2 @ weights + 1e-12)
    return gain
