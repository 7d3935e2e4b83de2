"""Dividing rows into a few slices by the values of one column."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MOST_SLICES = 24
_RANGES = 5
_PERIODS = ("%Y-%m-%d", "%Y-%m", "%Y")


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


def _filled(labels: pd.Categorical, where: NDArray[np.bool_], name: str) -> pd.Categorical:
    while name in labels.categories:
        name = f"({name})"
    codes = np.where(where, len(labels.categories), labels.codes)
    return pd.Categorical.from_codes(codes, [*labels.categories, name])
