"""Finding the column that names the rows."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from mlassess.array_types import Floats, Integers
from mlassess.errors import UserError
from mlassess.reading.cells import Column, matches
from mlassess.reading.columns import ColumnReader
from mlassess.reading.keys import unique_ids
from mlassess.reading.sheet import Sheet

FEWEST_TO_CALL_UNIQUE = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key)$|^id[\W_])|[a-z](Id|ID)$")
_NUMBER_NAME = re.compile(
    r"(?i:(number|nummer|[\W_](no|nr|num|code)\.?|#)$)|[a-z](No|Nr|Num|Code)$"
)
_CODE = r"[\w#/-]*\d[\w#/-]*"  # not a name or an email address, which a run should not hold
_YEARS = (1000, 2200)
_GLANCE = 100  # rows, which rule out most columns
_UNLIKELY = 0.01


def looks_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def find_id(sheet: Sheet, reader: ColumnReader, free: list[int], target: Floats) -> str | None:
    """Of the `free` columns, one that has its own value in each row and measures nothing.

    `target` is (rows,) amounts or class codes, with NaN where it is missing.
    """
    names = sheet.source.names.all

    def rank(index: int) -> tuple[bool, bool]:
        return not looks_like_id(names[index]), not _NUMBER_NAME.search(names[index])

    for index in sorted(free, key=rank):
        top = sheet.parts[index][0]
        top = top.take(np.arange(min(len(top), _GLANCE))).as_text().distinct()
        may_be_any = index == free[0] or looks_like_id(names[index])
        if len(top.values) < len(top) or not (may_be_any or matches(top.values, _CODE).all()):
            continue
        column = sheet.column(index)
        with suppress(UserError):
            if _is_id(column, reader, target, is_first=index == free[0]):
                unique_ids(column, "")
                return names[index]
    return None


def _is_id(column: Column, reader: ColumnReader, target: Floats, is_first: bool) -> bool:
    if looks_like_id(column.name):
        return True
    text = column.as_text().values
    whole = matches(text, r"\d{1,18}").all()
    numbers = column.spread(text.cast("int64").to_numpy()) if whole else None
    if numbers is not None and _counts_rows(numbers):
        # Further right, 1, 2, 3 more often counts days or months than rows.
        return is_first or bool(_NUMBER_NAME.search(column.name))
    if len(column) < FEWEST_TO_CALL_UNIQUE:
        return False
    kind = reader.infer(column).kind.kind
    if kind != "number" or numbers is None:
        return kind == "category"
    if _YEARS[0] <= numbers.min() and numbers.max() <= _YEARS[1] and np.ptp(numbers) < 300:
        return bool(_NUMBER_NAME.search(column.name))
    if _NUMBER_NAME.search(column.name):
        return _never_tie(numbers) or _digits(numbers) >= 5
    assigned = _never_tie(numbers) or (_digits(numbers) >= 6 and _are_uniform(numbers))
    return assigned and not _predicts(numbers, target)


def _counts_rows(numbers: Integers) -> bool:
    """Whether they are the numbers from 0 or 1 up, in any order."""
    count = len(numbers)
    in_order = count >= FEWEST_TO_CALL_UNIQUE or (count >= 3 and (np.diff(numbers) > 0).all())
    return bool(in_order and numbers.min() <= 1 and np.ptp(numbers) == count - 1)


def _digits(numbers: Integers) -> int:
    """How many digits nearly all of them have; 0 if their lengths differ."""
    short, long = (len(str(int(end))) for end in np.quantile(numbers, [0.12, 1]))
    return long if short == long else 0


def _never_tie(numbers: Integers) -> bool:
    """Whether they lie so close that measurements would have repeated a value.

    Two independent draws are equal half as often as they are 1 apart.
    """
    expected_ties = np.count_nonzero(np.diff(np.sort(numbers)) == 1) / 2
    return bool(np.exp(-expected_ties) < _UNLIKELY**2)


def _are_uniform(numbers: Integers) -> bool:
    """By the Kolmogorov-Smirnov test, with enough rows for it to tell amounts from random ids."""
    count = len(numbers)
    if count < 200 or np.gcd.reduce(numbers - numbers.min()) != 1:
        return False
    shares = (np.sort(numbers) - numbers.min()) / np.ptp(numbers)
    distance = np.abs(shares - np.linspace(0, 1, count)).max()
    return bool(2 * np.exp(-2 * count * distance**2) > _UNLIKELY)


def _predicts(numbers: Integers, target: Floats) -> bool:
    """Whether the target depends on them, by a chi-squared test on the quantiles of both."""
    from scipy.special import chdtrc

    rows = pd.DataFrame({"number": numbers, "target": target}).dropna()
    bins = int(np.clip(np.sqrt(len(rows) / 20), 2, 8))
    binned = np.ceil(rows.rank(pct=True) * bins)
    levels = rows["target"] if rows["target"].nunique() <= 10 else binned["target"]
    counts = pd.crosstab(binned["number"], levels).to_numpy()
    if min(counts.shape) < 2:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    statistic = ((counts - expected) ** 2 / expected).sum()
    return bool(chdtrc((len(counts) - 1) * (counts.shape[1] - 1), statistic) < _UNLIKELY)
