"""Dates that are set after the outcome, such as the last update of a customer who left."""

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Times

_FEWEST_ROWS = 20  # on each side
_LEAST_AUC = 0.8
_TIMES_OLDER = 5
_TIMES_DENSER = 2


def outcome_auc(dates: Times, target: Array) -> float | None:
    """If the dates follow the outcome, the ROC AUC with which a row's age tells its class.

    Rows of one class are then still being updated, and pile up at the end, while the others
    stopped at any time. A trend or a season changes the classes' shares, but piles up no rows.
    Both arrays are (rows,). A target of floats has no classes, and gives None.
    """
    known = ~np.isnat(dates)
    if target.dtype.kind == "f" or known.sum() < 2 * _FEWEST_ROWS:
        return None
    ticks, classes = dates[known].astype(np.int64), target[known]
    first, last = np.quantile(ticks, [0.01, 0.99])  # a mistyped date must not set the span
    if first == last:
        return None
    ages = pd.Series(np.clip((last - ticks) / (last - first), 0, 1))
    by_class = ages.groupby(classes).median()
    recent = np.isin(classes, by_class.index[by_class * _TIMES_OLDER < by_class.max()])
    n_recent, n_old = int(recent.sum()), int((~recent).sum())
    if min(n_recent, n_old) < _FEWEST_ROWS:
        return None
    # Against the time just before, since a growing business also has most rows at the end.
    window = min(max(ages[recent].quantile(0.75), 0.5 / ages.nunique()), 0.25)
    before = ages.between(2 * window, 4 * window).mean() / 2
    piled_up = (ages <= window).mean() >= _TIMES_DENSER * max(before, window)
    auc = (ages.rank()[~recent].mean() - (n_old + 1) / 2) / n_recent
    return float(auc) if piled_up and auc >= _LEAST_AUC else None
