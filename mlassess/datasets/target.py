"""The column to predict, what its values show it to be, and the weight of each row."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from mlassess import limits
from mlassess.array_types import Array, Floats, Integers
from mlassess.datasets.roles import LoadRequest
from mlassess.errors import UserError, listing, quote, suggest
from mlassess.reading.cells import Column, among, matches
from mlassess.reading.columns import ColumnReader, category_kind
from mlassess.reading.kinds import CategoryColumn, ColumnKind, NumberColumn
from mlassess.reading.labels import TRUTH, CodedLabels, case_twins, read_labels, same_label
from mlassess.reading.numbers import NumberReader
from mlassess.reading.sheet import Sheet

# Rows of nines as surveys write them, and the round negative numbers of instruments.
_MISSING_CODE = re.compile(r"-?9{2,}(\.9+)?|-?9{2,}[78]|-1|-[1-9]00+|-7{3,}|-8{3,}|-32768")
_MOST_CODES = 3  # at one end: refused, not known and not asked
_FEWEST_TO_JUDGE = 20  # among fewer, 99 may well be an amount
_AS_CLASSES = "If the target holds classes, set task: classification."

_LONGEST_SCALE = 10  # ratings and codes go no higher
_RAREST_END = 0.03  # of the rows, at the largest value
_MOST_CUT_OFF = 10  # rows that the tail's decay would put past the largest value
_CHANCE = 3.0  # standard errors, by which chance may make a second peak
_FEWEST_SMALL = 0.05  # of the values above 0, those up to 3; whole sums of money have few


@dataclass(frozen=True)
class TypedTarget:
    known: Integers  # the rows that have a value
    values: Array  # (known rows,): float64, or int32 codes into `classes`
    classes: list[str]
    kind: ColumnKind
    note: str = ""


def read_target(
    column: Column, sheet: Sheet, reader: ColumnReader, request: LoadRequest, keys: Collection[str]
) -> TypedTarget:
    """`keys` are those of the config that name the column."""
    learnt = request.layout.target if request.layout else None
    if request.task == "regression":
        target = _read_amounts(column, reader, learnt)
        if "dataset.numeric" not in keys and column.index not in reader.any_unit:
            # New rows take reading keys only.
            _check_missing_codes(column, target, "ignore_units" if learnt else "numeric")
    else:
        declared = "dataset.categorical" in keys or "dataset.ordered" in keys
        if isinstance(learnt, CategoryColumn):
            labels = read_labels(column, reader.numbers, learnt.known)
        else:
            labels = _read_classes(column, sheet, reader.numbers, declared)
        if request.layout is None:
            _check_classes(column.where, labels)
        known = np.flatnonzero(labels.codes >= 0)
        codes = labels.codes[known].astype(np.int32)
        kind = category_kind(column.name, labels)
        note = "" if declared or learnt else _mixed_labels_note(labels.levels)
        target = TypedTarget(known, codes, labels.levels, kind, note)
    if not len(target.known):
        raise UserError(f"{column.where}: no row has a target. Check dataset.target.")
    return target


def _mixed_labels_note(classes: list[str]) -> str:
    words = [label for label in classes if not re.fullmatch(r"[-+\d.,eE]*\d", label)]
    if not words or 2 * len(words) >= len(classes):
        return ""
    return (
        f"has the class{'es' * (len(words) > 1)} {listing(words)} beside numbers. If that means "
        "missing, list it in dataset.na_values."
    )


def _read_amounts(column: Column, reader: ColumnReader, learnt: ColumnKind | None) -> TypedTarget:
    if isinstance(learnt, NumberColumn):
        typed = reader.number_as(column, learnt)
    else:
        typed = reader.number(column, _AS_CLASSES)
    if (huge := np.abs(typed.values) > limits.LARGEST_TARGET).any():
        raise column.refuse_row(
            int(huge.argmax()),
            f"is past the limit of {limits.LARGEST_TARGET:g} for a target. If it stands for a "
            "missing value, list it in dataset.na_values; otherwise use a larger unit.",
        )
    known = np.flatnonzero(~np.isnan(typed.values))
    return TypedTarget(known, typed.values[known], [], typed.kind, typed.note)


def missing_codes(values: Floats) -> list[str]:
    """The numbers such as -999 that stand for "missing" among (rows,) values.

    They are the least or the greatest, look like such codes, and lie farther from all the others
    than those lie from each other. A price capped at 999 does not.
    """
    values = values[~np.isnan(values)]
    found: list[str] = []
    for direction in (1, -1):
        outermost = np.unique(values)[::direction][:_MOST_CODES]
        codes = list(takewhile(_MISSING_CODE.fullmatch, (f"{value:.15g}" for value in outermost)))
        for count in range(len(codes), 0, -1):
            coded = np.isin(values, outermost[:count])
            if _stands_apart(outermost[count - 1], int(coded.sum()), values[~coded]):
                values, found = values[~coded], found + codes[:count]
                break
    return found


def _stands_apart(code: float, count: int, others: Floats) -> bool:
    """Whether the `count` rows from `code` outwards are no amounts like the `others`."""
    kinds, counts = np.unique(others, return_counts=True)
    if len(kinds) < 2:
        return False
    recurs = count > 1
    if code == -1:  # a real -1 would be no commoner than its neighbour
        return bool(kinds[0] >= 0 and len(kinds) >= _FEWEST_TO_JUDGE and count > 2 * counts[0])
    # Below a column of positive amounts, a recurring -999 needs no distance to stand out.
    if recurs and code < 0 <= kinds[0] and "99" in str(code):
        return True
    if code > 0 and len(others) < _FEWEST_TO_JUDGE:
        return False
    if len(kinds) == 2 and np.ptp(kinds) > 1:  # 0, 5 and 99 may be three prices
        return False
    distance = np.abs(kinds - code).min()
    return bool(distance > np.ptp(kinds) * (1 if code < 0 else 2 if recurs else 10))


def _check_missing_codes(column: Column, target: TypedTarget, waiver: str) -> None:
    if codes := missing_codes(target.values):
        coded = target.known[target.values == float(codes[0])]
        raise column.refuse_row(
            int(coded[0]),
            f"lies far from the other targets, in {len(coded):,} row{'s' * (len(coded) > 1)}, and "
            f"looks like a code for a missing value. If it is one, list {' and '.join(codes)} in "
            f"dataset.na_values; if it is an amount, list the column in dataset.{waiver}.",
        )


def is_count(values: Floats) -> bool:
    """Whole numbers from 0 that thin out until the rows run out. A rating has a ceiling instead."""
    kinds, sizes = np.unique(values, return_counts=True)
    if len(kinds) < 3 or kinds[0] != 0 or (kinds % 1).any() or values.mean() > 0.45 * kinds[-1]:
        return False
    if sizes[-1] > max(2, _RAREST_END * len(values)):
        return False
    if kinds[-1] > _LONGEST_SCALE:
        return bool((values[values > 0] <= 3).mean() >= _FEWEST_SMALL)
    sizes = np.bincount(values.astype(np.intp))
    if sizes[-1] * min(1, sizes[-1] / max(sizes[-2], 1)) > _MOST_CUT_OFF:
        return False
    sizes = sizes[1:]  # 0 may be a peak of its own; above it there must be just one
    peak, steps = sizes.argmax(), np.diff(sizes)
    steps[:peak] *= -1
    has_second_peak = (steps > _CHANCE * np.sqrt(sizes[1:] + sizes[:-1])).any()
    return bool(sizes[0] and not has_second_peak and 2 * peak < len(sizes) - 1)


def amount_metrics(values: Floats, has_exposure: bool) -> list[str]:
    """The metrics for a count or for an amount that is mostly 0; none for any other target."""
    if values.min() < 0:
        return []
    if is_count(values):
        return ["poisson_deviance", "gini", "bias", "rmse"]
    if (values == 0).mean() > 0.5 and len(np.unique(values)) > 2:
        return ["tweedie_deviance", "gini", "bias", "rmse"]
    return ["poisson_deviance", "gini", "bias", "rmse"] if has_exposure else []


def _read_classes(
    column: Column, sheet: Sheet, numbers: NumberReader, declared: bool
) -> CodedLabels:
    """Refuses labels that may or may not be classes, unless the config has `declared` them."""
    labels = read_labels(column, numbers, keep_na=True)
    if declared:
        return labels
    if "NA" in labels.levels:
        is_na = among(column.values, ["NA"])
        if not _writes_missing_as_na(sheet, column.index):
            raise column.refuse(
                is_na,
                "could be a class or missing. If it means missing, list it in dataset.na_values; "
                "if it is a class, list the column in dataset.categorical.",
            )
        labels = read_labels(column.blank(is_na), numbers)
    if twins := case_twins(labels.levels):
        raise column.refuse_row(
            int(np.argmax(labels.codes == labels.levels.index(twins[1]))),
            f"differs only in case from {quote(twins[0])}. If they are one class, write them one "
            "way; if they are two, list the column in dataset.categorical.",
        )
    words = [level.lower() for level in labels.levels]
    if len(words) > 2 and TRUTH.keys() >= set(words) and max(map(len, words)) > 1:
        raise UserError(
            f"{column.where} writes yes and no in several ways: {listing(labels.levels)}. Write "
            "them one way; if each is a class of its own, list the column in dataset.categorical."
        )
    return labels


def _writes_missing_as_na(sheet: Sheet, target_index: int) -> bool:
    """Whether another column has NA, as R writes it: for all that is missing, not among codes."""
    for index in range(len(sheet.parts)):
        cells = sheet.column(index)
        if index == target_index or not cells.is_text or cells.count(cells.empty()):
            continue
        if among(cells.values, ["NA"]).any() and not matches(cells.values, "[A-Z]{0,5}").all():
            return True
        if among(cells.values, ["NA", ""]).all():
            return True
    return False


def read_weights(column: Column, numbers: NumberReader) -> Floats:
    """(rows,), none of them negative or missing, and not all 0."""
    weights = numbers.read(column, "dataset.weight needs numbers.")
    if (wrong := ~(weights >= 0)).any():
        raise column.refuse_row(
            int(wrong.argmax()),
            f"is no weight, as in {wrong.sum():,} of the rows. dataset.weight needs a number of 0 "
            "or more in every row that has a target.",
        )
    if not weights.any():
        raise UserError(f"{column.where}: every weight is 0. Check dataset.weight.")
    return weights


def check_exposures(column: Column, exposures: Floats, target: Floats | None = None) -> None:
    """Refuses one that is missing or negative, or is 0 beside a target that is not."""
    if (wrong := ~(exposures >= 0)).any():
        raise column.refuse_rows(
            wrong, "is no exposure. dataset.exposure needs a number of 0 or more in every row."
        )
    if target is not None and (wrong := (exposures == 0) & (target != 0)).any():
        raise column.refuse_rows(
            wrong, "is no exposure for a target other than 0. Correct it, or remove the row."
        )


def _check_classes(where: str, labels: CodedLabels) -> None:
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


def _continuous(labels: CodedLabels) -> bool:
    """Half-star ratings are classes, and so are a few hundred well-filled product codes."""
    sizes = np.bincount(labels.codes[labels.codes >= 0])
    count, rows = len(sizes), sizes.sum()
    if any("." in labels.spellings.get(level, level) for level in labels.levels):
        return bool(count > 20 or (count > 5 and 2 * count > rows))
    if count > 100 and 20 * np.count_nonzero(sizes == 1) > count:
        return True
    return bool(count > 20 and 3 * count > rows)


def find_class(label: str, classes: list[str], key: str) -> int:
    if label in classes:
        return classes.index(label)
    matches = [code for code, other in enumerate(classes) if same_label(label, other)]
    if len(matches) != 1:
        raise UserError(f"{key}: no row has the label {quote(label)}. {suggest(label, classes)}")
    return matches[0]


def against_rest(classes: list[str], positive: int) -> list[str]:
    label = classes[positive]
    return [classes[1 - positive] if len(classes) == 2 else f"not {label}", label]
