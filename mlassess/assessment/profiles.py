"""A rough picture of each row in numbers, for any columns, that no outlier or rare level upsets.

A number or a date gives three terms: its rank, how far that is from the middle, and whether it is
missing. A category gives a term for each of its commonest levels, and one for missing.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.array_types import Array, Floats

Profile = NDArray[np.float32]  # (rows, terms); on the fitted rows each has mean 0 and variance 1
SeriesByName = Mapping[Any, pd.Series]

# Ranks are the normal scores of these quantiles, and the lines between them.
_QUANTILES = np.array([0.01, 0.05, 0.16, 0.31, 0.5, 0.69, 0.84, 0.95, 0.99])
_NORMAL_SCORES = np.array([-2.33, -1.64, -1.0, -0.5, 0.0, 0.5, 1.0, 1.64, 2.33])
_MOST_LEVELS = 6
_FEWEST_ROWS = 10  # of a level, or of missing values, to have a term


@dataclass(frozen=True)
class _Ranks:
    knots: list[float]
    scores: list[float]
    flag: bool  # whether missing has a term

    def __post_init__(self) -> None:
        if not 0 < len(self.knots) == len(self.scores):
            raise ValueError("it needs one score for each knot")

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        numbers = _numbers(values)
        known = np.sort(numbers[np.isfinite(numbers)])
        flag = len(numbers) - len(known) >= _FEWEST_ROWS
        if not len(known):
            return cls([0.0], [0.0], flag)
        quantiles = known[(_QUANTILES * len(known)).astype(np.intp)]
        knots, knot = np.unique(quantiles, return_inverse=True)
        scores = np.bincount(knot, _NORMAL_SCORES) / np.bincount(knot)
        return cls(knots.tolist(), scores.tolist(), flag)

    def terms(self, values: pd.Series) -> Iterator[Array]:
        ranks = np.interp(_numbers(values), self.knots, self.scores)
        missing = np.isnan(ranks)
        ranks[missing] = 0
        yield ranks
        yield np.abs(ranks)
        if self.flag:
            yield missing


@dataclass(frozen=True)
class _Levels:
    levels: list[str]
    flag: bool

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        labels = _labels(values)
        missing, *counts = np.bincount(labels.codes + np.intp(1), minlength=1).tolist()
        commonest = np.argsort(np.negative(counts), kind="stable")[:_MOST_LEVELS]
        levels = labels.categories.tolist()
        kept = [levels[code] for code in commonest.tolist() if counts[code] >= _FEWEST_ROWS]
        return cls(kept, missing >= _FEWEST_ROWS)

    def terms(self, values: pd.Series) -> Iterator[Array]:
        labels = _labels(values)
        for level in self.levels:
            yield np.asarray(labels == level)
        if self.flag:
            yield labels.codes < 0


@dataclass(frozen=True)
class _Effect:
    column: str | None
    encoder: _Ranks | _Levels
    slopes: list[float]  # one for each of the encoder's terms

    def __post_init__(self) -> None:
        n_terms = len(self.encoder.levels) if isinstance(self.encoder, _Levels) else 2
        if len(self.slopes) != n_terms + self.encoder.flag:
            raise ValueError("it needs one slope for each term")


@dataclass(frozen=True)
class ProfileModel:
    """A linear function of a row's profile. It reads only the columns that have an effect."""

    intercept: float
    effects: list[_Effect]

    def predict(self, table: SeriesByName) -> Floats:
        total = np.full(len(next(iter(table.values()))), self.intercept)
        for effect in self.effects:
            terms = effect.encoder.terms(table[effect.column])
            for slope, term in zip(effect.slopes, terms, strict=True):
                total += slope * term
        return total


@dataclass(frozen=True)
class Profiles:
    """Gives rows their profiles, with the terms in the order of the fitted table's columns."""

    columns: dict[Any, _Ranks | _Levels]
    starts: list[int]  # each column's first term, and then the number of terms
    means: NDArray[np.float32]
    deviations: NDArray[np.float32]

    @classmethod
    def fit(cls, table: SeriesByName) -> tuple[Self, Profile]:
        """Also gives the profile of `table` itself."""
        columns, starts = {}, [0]
        found: list[Array] = []
        for name, values in table.items():
            columns[name] = (_Ranks if values.dtype.kind in "biufM" else _Levels).fit(values)
            found += columns[name].terms(values)
            starts.append(len(found))
        terms = np.array(found, np.float32).reshape(len(found), len(values)).T
        means = terms.mean(axis=0)
        terms -= means
        deviations = np.sqrt(np.einsum("ij,ij->j", terms, terms) / len(terms))
        deviations[deviations < 1e-4] = np.inf  # a constant term is 0 for every row
        terms /= deviations
        return cls(columns, starts, means, deviations), terms

    def model(self, coefficients: NDArray[np.float32]) -> ProfileModel:
        """The profile times `coefficients` (terms,)."""
        slopes = coefficients.astype(np.float64) / self.deviations
        columns = zip(self.columns.items(), pairwise(self.starts), strict=True)
        effects = [
            _Effect(name, encoder, slopes[start:stop].tolist())
            for (name, encoder), (start, stop) in columns
            if slopes[start:stop].any()
        ]
        return ProfileModel(float(-slopes @ self.means), effects)


def _numbers(values: pd.Series) -> Floats:
    if values.dtype.kind == "M":
        return np.asarray((values.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return np.asarray(values.to_numpy(np.float64, na_value=np.nan))


def _labels(values: pd.Series) -> pd.Categorical:
    labels = values.array
    return labels if isinstance(labels, pd.Categorical) else pd.Categorical(labels)
