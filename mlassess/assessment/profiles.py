"""A rough picture of each row in numbers, for any columns, that no outlier or rare level upsets.

A number or a date gives three terms: its rank, how far that is from the middle, and whether it is
a gap. A category gives a term for each of its commonest levels, and one for a gap.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Profile = NDArray[np.float32]  # (rows, terms); on the fitted rows each has mean 0 and variance 1
Table = Mapping[Any, pd.Series]

# Ranks are the normal scores of these quantiles, and the lines between them.
_QUANTILES = np.array([0.01, 0.05, 0.16, 0.31, 0.5, 0.69, 0.84, 0.95, 0.99])
_NORMAL_SCORES = np.array([-2.33, -1.64, -1.0, -0.5, 0.0, 0.5, 1.0, 1.64, 2.33])
_MOST_LEVELS = 6
_FEWEST_ROWS = 10  # of a level, or of gaps, to have a term


@dataclass(frozen=True)
class _Ranks:
    knots: NDArray[np.float64]
    scores: NDArray[np.float64]
    has_gaps: bool

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        numbers = _numbers(values)
        known = np.sort(numbers[np.isfinite(numbers)])
        has_gaps = len(numbers) - len(known) >= _FEWEST_ROWS
        if not len(known):
            return cls(np.zeros(1), np.zeros(1), has_gaps)
        quantiles = known[(_QUANTILES * len(known)).astype(np.intp)]
        knots, knot = np.unique(quantiles, return_inverse=True)
        return cls(knots, np.bincount(knot, _NORMAL_SCORES) / np.bincount(knot), has_gaps)

    def terms(self, values: pd.Series) -> Iterator[NDArray[Any]]:
        ranks = np.interp(_numbers(values), self.knots, self.scores)
        gaps = np.isnan(ranks)
        ranks[gaps] = 0
        yield ranks
        yield np.abs(ranks)
        if self.has_gaps:
            yield gaps


@dataclass(frozen=True)
class _Levels:
    levels: pd.Index
    kept: list[int]  # places among the levels
    has_gaps: bool

    @classmethod
    def fit(cls, values: pd.Series) -> Self:
        labels = _labels(values)
        gaps, *counts = np.bincount(labels.codes + np.intp(1), minlength=1).tolist()
        commonest = np.argsort(np.negative(counts), kind="stable")[:_MOST_LEVELS]
        kept = [code for code in commonest.tolist() if counts[code] >= _FEWEST_ROWS]
        return cls(labels.categories, kept, gaps >= _FEWEST_ROWS)

    def terms(self, values: pd.Series) -> Iterator[NDArray[Any]]:
        labels = _labels(values)
        codes = self.kept
        if labels.categories is not self.levels:
            codes = labels.categories.get_indexer(self.levels.take(self.kept)).tolist()
        for code in codes:
            yield labels.codes == code if code >= 0 else np.zeros(len(values), bool)
        if self.has_gaps:
            yield labels.codes < 0


@dataclass(frozen=True)
class Profiles:
    """Gives rows their profiles, with the terms in the order of the fitted table's columns."""

    columns: dict[Any, _Ranks | _Levels]
    starts: list[int]  # each column's first term, and then the number of terms
    means: NDArray[np.float32]
    deviations: NDArray[np.float32]

    @classmethod
    def fit(cls, table: Table) -> tuple[Self, Profile]:
        """Also gives the profile of `table` itself."""
        columns, starts = {}, [0]
        found: list[NDArray[Any]] = []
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

    def times(self, coefficients: NDArray[np.float32], table: Table) -> NDArray[np.float64]:
        """The profile of `table` times `coefficients` (terms,), reading only what that needs."""
        slopes = coefficients.astype(np.float64) / self.deviations
        total = np.full(len(next(iter(table.values()))), -slopes @ self.means)
        for (name, column), (start, stop) in zip(
            self.columns.items(), pairwise(self.starts), strict=True
        ):
            if slopes[start:stop].any():
                for slope, term in zip(slopes[start:stop], column.terms(table[name]), strict=True):
                    total += slope * term
        return total


def _numbers(values: pd.Series) -> NDArray[np.float64]:
    if values.dtype.kind == "M":
        return np.asarray((values.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return np.asarray(values.to_numpy(np.float64, na_value=np.nan))


def _labels(values: pd.Series) -> pd.Categorical:
    labels = values.array
    return labels if isinstance(labels, pd.Categorical) else pd.Categorical(labels)
