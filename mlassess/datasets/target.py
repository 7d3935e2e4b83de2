"""The column to predict."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlassess import limits
from mlassess.datasets.dataset import Task
from mlassess.errors import UserError, listing, quote
from mlassess.reading.labels import Labels, case_warning, read_labels
from mlassess.reading.numbers import NumberReader
from mlassess.reading.sheet import Column


@dataclass(frozen=True)
class Target:
    values: NDArray[Any]  # (rows,): float64, or int32 codes into `classes`
    known: NDArray[np.int64]  # the rows that have a value
    classes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_target(column: Column, numbers: NumberReader, task: Task) -> Target:
    where = f"{column.places.files[0][1]}, column {quote(column.name)}"
    if task == "regression":
        values = numbers.read(column, "If the target holds classes, set task: classification.")
        if (huge := np.abs(values) > limits.LARGEST_TARGET).any():
            raise column.refuse_row(
                int(huge.argmax()),
                f"is past the limit of {limits.LARGEST_TARGET:g} for a target. If it stands for a "
                "gap, list it in dataset.na_values; otherwise use a larger unit.",
            )
        target = Target(values, np.flatnonzero(~np.isnan(values)))
    else:
        labels = read_labels(column, numbers, keep_na=True)
        _check_classes(where, labels)
        warnings = case_warning(column.name, labels.levels)
        if "NA" in labels.levels:
            warnings.append(
                f"'NA' in column {quote(column.name)} is taken for a class. If it means missing, "
                "list it in dataset.na_values."
            )
        codes = labels.codes.astype(np.int32)
        target = Target(codes, np.flatnonzero(codes >= 0), labels.levels, warnings)
    if not len(target.known):
        raise UserError(f"{where}: no row has a target. Check dataset.target.")
    return target


def _check_classes(where: str, labels: Labels) -> None:
    count = len(labels.levels)
    if labels.numeric and _continuous(labels):
        raise UserError(
            f"{where} holds {count:,} different numbers ({listing(labels.levels[:4])}...), which "
            "look like amounts, not classes. Set task: regression."
        )
    if count > limits.CLASSES:
        raise UserError(
            f"{where} has {count:,} classes, past the limit of {limits.CLASSES:,}. "
            "Check dataset.target, or merge the rare classes."
        )


def _continuous(labels: Labels) -> bool:
    """Half-star ratings are classes, and so are a few hundred well-filled product codes."""
    sizes = np.bincount(labels.codes[labels.codes >= 0])
    count, rows = len(sizes), sizes.sum()
    if any("." in labels.spellings.get(level, level) for level in labels.levels):
        return bool(count > 20 or (count > 5 and 2 * count > rows))
    if count > 100 and 20 * np.count_nonzero(sizes == 1) > count:
        return True
    return bool(count > 20 and 3 * count > rows)
