"""`leakage`: columns that give the target away, alone or as a sum or product."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlassess.advice import finding
from mlassess.array_types import Array, Floats, Indices
from mlassess.errors import listing, quote
from mlassess.record import Finding
from mlassess.splits.outcome_dates import outcome_auc

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 2_000_000, 30
_ALONE_FROM = 0.95  # of the target's variation, explained by one column
_TOGETHER_FROM = 0.999  # by several; honest formulas, such as a diamond's price, reach 0.98
_MOST_FORMULA_ROWS, _MOST_TERMS = 2_000, 40
_PERCENTAGE = re.compile(r"(?i)%|pct|percent|rate|discount|off|tax|vat|margin")
_MISFITS = 0.05  # of the rows, which may break a formula without hiding it


def leakage(
    table: pd.DataFrame,
    target: Array,
    rows: Indices,
    times: Array | None,
    groups: Indices | None,
) -> Iterator[Finding]:
    """Looks at some of `rows`. `target`, `times` and `groups` have an entry for each of `table`."""
    size = min(_MOST_ROWS, max(500, _MOST_CELLS // max(1, table.shape[1])))
    rows = np.random.default_rng(0).permutation(rows)[:size]
    rows = rows[~table.iloc[rows].duplicated().to_numpy()]  # copies are neighbours in every column
    table, truth = table.iloc[rows], target[rows]
    times = None if times is None else times[rows]
    formula = _formula(table, truth) if truth.dtype.kind == "f" else None
    if formula and not all(_is_clock(table[name], times) for name in formula["columns"]):
        yield formula
        table = table.drop(columns=formula["columns"])
    units = rows if groups is None else groups[rows]
    yield from _single_columns(table, truth, units, times)


def _single_columns(
    table: pd.DataFrame, truth: Array, units: Indices, times: Array | None
) -> Iterator[Finding]:
    """A column leaks if rows that are neighbours in it have nearly the same target."""
    if truth.dtype.kind == "f":
        # Ranks, so that a few huge values can neither hide a leak nor pose as one.
        truth = pd.Series(truth).rank().to_numpy()
    for name, column in table.items():
        order = np.argsort(_sortable(column), kind="stable")
        apart = np.diff(units[order]) != 0  # a group's own rows are alike in every column
        explained = _explained(truth[order[:-1][apart]], truth[order[1:][apart]])
        if explained >= _ALONE_FROM and not _is_clock(column, times):
            yield _alone(name, explained)
        elif column.dtype.kind == "M" and (auc := outcome_auc(column.to_numpy(), truth)):
            message = (
                f"{quote(name)} seems to be set after the outcome: rows of one class pile up at "
                f"its latest dates, so that a row's age alone has a ROC AUC of {auc:.2f}."
            )
            yield finding("leakage", message, [name], roc_auc=auc)


def _alone(name: str, explained: float) -> Finding:
    message = f"{quote(name)} alone explains {explained:.1%} of the target's variation."
    return finding("leakage", message, [name], explained=explained)


def _sortable(column: pd.Series) -> Array:
    """One number for each row, equal where the values are; missing values sort to one end."""
    if column.dtype.kind == "M":
        # A smooth series is close to its neighbours in time, so only a date's missing values count.
        return np.asarray(column.isna())
    if column.dtype.kind in "fiub":
        return np.nan_to_num(np.asarray(column, np.float64), nan=-np.inf)
    values = column.astype("category").array
    if values.categories.is_monotonic_increasing:
        return np.asarray(values.codes)
    # Free text is numbered in the order of the file, which may be sorted by the target.
    shuffled = np.random.default_rng(0).permutation(len(values.categories) + 1)
    return np.asarray(shuffled[values.codes])


def _explained(first: Array, second: Array) -> float:
    """How much more alike the targets of these pairs are than those of any two of their rows.

    Half the squared step between neighbours estimates the variance that a column leaves
    unexplained, for any shape of relation and with no model to fit.
    """
    both = np.concatenate([first, second])
    if len(first) < _FEWEST_ROWS or not np.ptp(both):
        return 0.0
    if both.dtype.kind == "f":
        return float(1 - np.mean((first - second) ** 2) / (2 * both.var()))
    shares = np.bincount(both) / len(both)
    return float(1 - np.mean(first != second) / (1 - shares @ shares))


def _is_clock(column: pd.Series, times: Array | None) -> bool:
    """Whether the column only counts time, like a row number."""
    if times is None:
        return False
    in_order = times[np.lexsort((times, _sortable(column)))]
    return bool(in_order[0] < in_order[-1] and (in_order[1:] >= in_order[:-1]).all())


def _formula(table: pd.DataFrame, truth: Floats) -> Finding | None:
    """The columns of which the target is a weighted sum or, on their logs, a product."""
    numbers = table.iloc[:_MOST_FORMULA_ROWS].select_dtypes("number")
    values, truth = numbers.to_numpy(np.float64), truth[:_MOST_FORMULA_ROWS]
    names = np.array(numbers.columns, object)
    # A discount d enters a product as 1 - d, and a tax as 1 + d.
    in_percent = np.array([bool(_PERCENTAGE.search(name)) for name in names], bool)
    rates = values / np.where(in_percent & (values > 1).any(axis=0), 100, 1)
    is_rate = ~((rates < 0) | (rates >= 1)).any(axis=0)
    factors = np.hstack([values, 1 - rates[:, is_rate], 1 + rates[:, is_rate]])
    forms = {
        "sum": (names, values, truth),
        "product": (np.append(names, [names[is_rate]] * 2), _log(factors), _log(truth)),
    }
    for form, (terms, matrix, wanted) in forms.items():
        known = ~np.isnan(wanted)
        chosen, explained = _exact_terms(matrix[known], wanted[known])
        columns = [name for name in names if name in terms[chosen]]
        if len(columns) == 1:
            return _alone(columns[0], explained)
        if columns:
            message = (
                f"The target follows from {listing(columns)}: as a {form} they explain "
                f"{explained:.2%} of its variation."
            )
            advice = "Add those that are not known when you predict to dataset.drop."
            evidence = {"explained": explained, "form": form}
            return finding("leakage", message, columns, advice=advice, **evidence)
    return None


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))


def _exact_terms(matrix: Floats, truth: Floats) -> tuple[list[int], float]:
    """The fewest columns of `matrix` (rows, terms) that give `truth`, and how well; or none."""
    if len(truth) < _FEWEST_ROWS or not matrix.shape[1]:
        return [], 0.0
    half = len(truth) // 2
    chosen = _forward_selection(np.nan_to_num(matrix[:half]), truth[:half])
    explained = _held_out_fit(matrix[:, chosen], truth)
    if explained < _TOGETHER_FROM:
        return [], 0.0
    for term in list(chosen):
        rest = [other for other in chosen if other != term]
        without = _held_out_fit(matrix[:, rest], truth)
        # A small part of a total is needed too, if the fit is far less exact without it.
        if 1 - without <= min(1 - _TOGETHER_FROM, max(3 * (1 - explained), 1e-12)):
            chosen, explained = rest, without
    return chosen, explained


def _forward_selection(matrix: Floats, truth: Floats) -> list[int]:
    """Columns, each the one that explains most of what the earlier ones leave, while any does."""
    matrix, left = _standardised(matrix), _standardised(truth)
    chosen: list[int] = []
    while len(chosen) < min(_MOST_TERMS, len(truth) // 3) and left @ left > 1e-18:
        lengths = (matrix**2).sum(axis=0)
        gains = (left @ matrix) ** 2 / np.where(lengths > 1e-12, lengths, np.inf)
        best = int(gains.argmax())
        if gains[best] < 0.01 * (left @ left):
            break
        chosen.append(best)
        direction = matrix[:, best] / np.sqrt(lengths[best])
        left = left - direction * (direction @ left)
        matrix = matrix - np.outer(direction, direction @ matrix)
    return chosen


def _standardised(values: Floats) -> Floats:
    """Each column with mean 0 and a largest size of 1, so that units do not count."""
    centred = values - values.mean(axis=0)
    size = np.abs(centred).max(axis=0)
    return np.asarray(centred / np.where(size > 0, size, 1))


def _held_out_fit(matrix: Floats, truth: Floats) -> float:
    """R² of least squares from the first half of the rows on the second, less a few misfits.

    Rows with a missing value are left out, unless the column is mostly missing: those count as 0.
    """
    missing = np.isnan(matrix)
    complete = ~missing[:, missing.mean(axis=0) < 0.3].any(axis=1)
    if complete.sum() < _FEWEST_ROWS:
        return 0.0
    design = _standardised(np.nan_to_num(matrix[complete]))
    design, truth = np.column_stack([design, np.ones(len(design))]), _standardised(truth[complete])
    half = len(truth) // 2
    fitting = np.arange(half)
    for _ in range(3):
        weights = np.linalg.lstsq(design[fitting], truth[fitting], rcond=None)[0]
        errors = np.abs(truth - design @ weights)
        fitting = _best_fitted(errors[:half])
    scored = half + _best_fitted(errors[half:])
    variance = truth[scored].var()
    return float(1 - np.mean(errors[scored] ** 2) / variance) if variance > 1e-20 else 0.0


def _best_fitted(errors: Floats) -> Indices:
    return np.argsort(errors)[: len(errors) - int(_MISFITS * len(errors))]
