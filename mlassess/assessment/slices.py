"""Dividing rows into a few slices by the values of one column."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Codes, Floats, Indices, Mask

_MOST_SLICES = 24
_RANGES = 5
_PERIODS = ("%Y-%m-%d", "%Y-%m", "%Y")
_BINS, _WIDTHS = 20, (1, 2, 3, 4, 6, 10)  # a segment of a number is so many bins wide
_LONGEST_VALUE = 60


def slice_labels(values: pd.Series) -> pd.Categorical:
    """Each value if there are few; otherwise periods, fifths, or the commonest and the rest."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        labels = _commonest(pd.Categorical(values))
    elif values.dtype.kind == "M":
        codes, dates = pd.factorize(values, sort=True)
        named = [dates.strftime(period) for period in _PERIODS]
        periods = next((p for p in named if p.nunique() <= _MOST_SLICES), named[-1])
        labels = pd.Categorical(periods).take(codes, allow_fill=True)
    elif values.nunique() <= _MOST_SLICES:
        codes, numbers = pd.factorize(values, sort=True)
        labels = pd.Categorical.from_codes(codes, [_written(number) for number in numbers])
    else:
        labels = _ranges(values)
    return _filled(labels, labels.isna(), "(missing)")


def _written(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _ranges(values: pd.Series) -> pd.Categorical:
    cuts = np.unique(values.quantile(np.arange(1, _RANGES) / _RANGES, interpolation="lower"))
    fifth = pd.Series(np.searchsorted(cuts, values), values.index).where(values.notna())
    ends = values.groupby(fifth).agg(["min", "max"])
    names = [" to ".join(dict.fromkeys(map(_written, pair))) for pair in ends.to_numpy()]
    return pd.Categorical.from_codes(pd.factorize(fifth, sort=True)[0], names)


def _commonest(labels: pd.Categorical) -> pd.Categorical:
    counts = labels.value_counts()
    kept = labels.categories.isin(counts.nlargest(_MOST_SLICES).index)
    rare = (labels.codes >= 0) & ~kept[labels.codes] if len(kept) else np.zeros(len(labels), bool)
    return _filled(labels.remove_categories(labels.categories[~kept]), rare, "(other)")


def _filled(labels: pd.Categorical, where: Mask, name: str) -> pd.Categorical:
    while name in labels.categories:
        name = f"({name})"
    codes = np.where(where, len(labels.categories), labels.codes)
    return pd.Categorical.from_codes(codes, [*labels.categories, name])


def rank_bins(values: Array) -> Codes:
    """Each value's rank if few differ; else bins of about equal size that part no equal values."""
    _, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(values)
    _, bins = np.unique((middles * _BINS).astype(np.intp), return_inverse=True)
    return ranks if len(counts) <= _MOST_SLICES else bins[ranks]


class Segments(NamedTuple):
    """A column's commonest levels or its ranges, which overlap, and its missing values."""

    values: pd.Series
    cells: Codes  # (rows,); 0 is missing
    spans: Indices  # (segments, 2): the first cell, and the one after the last

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        known, cells = values.notna().to_numpy(), np.zeros(len(values), np.intp)
        if isinstance(values.dtype, pd.CategoricalDtype):
            codes = values.cat.codes.to_numpy()[known]
            places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
            cells[known] = 1 + np.minimum(places[codes], _MOST_SLICES)  # the rare ones share one
            count, widths = min(cells.max(), _MOST_SLICES), [1]
        else:
            cells[known] = 1 + rank_bins(values.to_numpy()[known])
            count = cells.max()
            widths = [width for width in _WIDTHS if width <= max(1, count / 2)]
        spans = [(at, at + width) for width in widths for at in range(1, count + 2 - width)]
        return cls(values, cells, np.array([(0, 1), *spans]))

    def totals(self, terms: Array) -> Floats:
        """(segments,): the sum of `terms` (rows,) in each."""
        running = np.append(0, np.bincount(self.cells, terms).cumsum())
        return np.asarray(running[self.spans[:, 1]] - running[self.spans[:, 0]])

    def rows(self, at: int) -> Mask:
        return np.asarray((self.spans[at, 0] <= self.cells) & (self.cells < self.spans[at, 1]))

    def name(self, at: int) -> str:
        own = self.values[self.rows(at)]
        ends = own.iloc[:1] if own.dtype == "category" else [own.min(), own.max()]
        return " to ".join(dict.fromkeys(map(plain_value, ends)))


def plain_value(value: Any) -> str:
    """A cell as a person would write it: a fraction to four digits, or two decimals if more."""
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float):
        if not 1e-9 < abs(value) < 1e15:
            return f"{value + 0.0:.4g}"
        decimals = max(2, 3 - math.floor(math.log10(abs(value))))
        return np.format_float_positional(value, decimals, trim="-")
    text = " ".join(str(value).split())
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."
