"""Categories and class labels: text, in which one value may have several spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.errors import listing, quote
from mlassess.reading.cells import Cells, Column, among, matches
from mlassess.reading.missing import MISSING_WORDS
from mlassess.reading.numbers import NumberReader
from mlassess.reading.units import number_pattern

# How false and true are written, in lower case.
TRUTH_PAIRS = (("false", "true"), ("0", "1"), ("no", "yes"), ("n", "y"), ("f", "t"))
TRUTH = {word: bool(bit) for pair in TRUTH_PAIRS for bit, word in enumerate(pair)}

_NUMBER = {mark: re.compile(number_pattern(mark), re.ASCII) for mark in ".,"}
# 1E5 is more likely a code than a number; a program would have written 1E+05 or 1.0E5.
_PLAIN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]\d{1,2})?|-?\d\.\d+[eE]\d\d?", re.ASCII)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(\d\d?|\d{4,})")
_CLOCK = re.compile(r"([01]?\d|2[0-3])(?::([0-5]\d)(?::([0-5]\d))?|\.([0-5]\d)\.([0-5]\d))")
# Only these can have another spelling, which spares looking at most text value by value.
_RESPELLABLE = r"[-+.,:' \deE]+|(?i:true|false)|(?s:.*[^\x00-\x7f].*)"
_WHOLE = r"0|-?[1-9]\d*"
_LONGEST_NUMBER = 40
_LONGEST_CASED_CODE = 2


def _number(text: str, numbers: NumberReader | None) -> Decimal | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    if _PLAIN.fullmatch(text) and not (numbers and _EITHER_WAY.fullmatch(text)):
        return Decimal(text)
    if not any(pattern.fullmatch(text) for pattern in _NUMBER.values()):
        return None
    if re.search(r"[eE](\d|[+-]\d{3})", text):
        return None
    mark = numbers.mark if numbers else None
    if mark is None and numbers and numbers.point_is_usual:
        mark = None if "," in text else "."
    elif mark is None and _DECIMAL_COMMA.fullmatch(text):
        mark = ","
    if mark is None or not _NUMBER[mark].fullmatch(text):
        return None
    return Decimal(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))


def label_key(label: object, numbers: NumberReader | None = None) -> str:
    """What all spellings of a label share: 5, 5.0 and 05 give "5"; TRUE and True give "true"."""
    text = unicodedata.normalize("NFC", str(label).strip())
    if text.lower() in ("true", "false"):
        return text.lower()
    if clock := _CLOCK.fullmatch(text):
        hour, minute, second = clock[1], clock[2] or clock[4], clock[3] or clock[5] or "00"
        return f"{hour:0>2}:{minute}:{second}"
    number = _number(text, numbers)
    if number is None:
        return text
    digits = f"{number:f}"
    return (digits.rstrip("0").rstrip(".") if "." in digits else digits) if number else "0"


def fold_label(text: str) -> str:
    """A label without what typing changes: letter case, spacing, width and a final period."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def same_label(first: object, second: object) -> bool:
    return fold_label(label_key(first)) == fold_label(label_key(second))


def _level(text: str, key: str) -> str:
    """As written, but that 12.0 is 12. The zeros of 007 and 1.10 may mean something."""
    if re.fullmatch(_WHOLE, key) and not re.fullmatch(r"[+-]?\d+|0\d.*", text):
        return key
    return unicodedata.normalize("NFC", text)


@dataclass(frozen=True)
class CodedLabels:
    codes: NDArray[np.signedinteger]  # (rows,), -1 where missing
    levels: list[str]
    spellings: dict[str, str]  # the key of each level that is not its own key

    def categorical(self) -> pd.Categorical:
        levels = pd.CategoricalDtype(pd.Index(self.levels, dtype=str))
        return pd.Categorical.from_codes(self.codes, dtype=levels, validate=False)

    @property
    def numeric(self) -> bool:
        return all(_PLAIN.fullmatch(self.spellings.get(level, level)) for level in self.levels)


class KnownLevels:
    """The levels of an earlier reading, to be found under any of their spellings."""

    def __init__(self, levels: Sequence[str], spellings: Mapping[str, str]) -> None:
        """`spellings` has the key of each level that is not its own key."""
        self.codes = {level: code for code, level in enumerate(levels)}
        self._levels, self._spellings = levels, spellings

    @cached_property
    def dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(pd.Index(self._levels, dtype=str))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {self._spellings.get(level, level): level for level in reversed(self._levels)}

    @cached_property
    def _by_fold(self) -> dict[str, str]:
        """Without the levels that only their case tells apart, which must match exactly."""
        folds = {level: fold_label(key) for key, level in self._by_key.items()}
        counts = Counter(folds.values())
        found = {fold: level for level, fold in folds.items() if counts[fold] == 1}
        is_truth = any(found.keys() == set(pair) for pair in TRUTH_PAIRS)
        if is_truth or found.keys() <= {"true", "false"}:
            level_of = {TRUTH[fold]: level for fold, level in found.items()}
            found |= {word: level_of[truth] for word, truth in TRUTH.items() if truth in level_of}
        return found

    def find(self, text: str, key: str) -> str:
        """The level that a value spells, or else the value's key."""
        if text in self.codes:
            return text
        if key in self._by_key:
            return self._by_key[key]
        return self._by_fold.get(fold_label(key), key)


def read_labels(
    column: Column,
    numbers: NumberReader,
    known: KnownLevels | None = None,
    *,
    keep_na: bool = False,
) -> CodedLabels:
    """Levels in order: as numbers if all are, else as text.

    With `known`, values are spelled as they were then. With `keep_na`, NA among words is a label.
    """
    cells = numbers.na.blank(column.as_text()).distinct()
    texts: list[str] = cells.values.to_pylist()
    whole = matches(cells.values, _WHOLE)
    keys = list(texts)
    for index in np.flatnonzero(matches(cells.values, _RESPELLABLE) & ~whole):
        keys[index] = label_key(texts[index], numbers if column.is_text else None)
        texts[index] = _level(texts[index], keys[index])

    missing = {"", *MISSING_WORDS}
    if known is not None:
        missing = {word for word in missing if word not in known.codes}
    elif "NA" in texts and (keep_na or cells.count(cells.empty())):
        # Among words, where missing values are left empty, NA means something: Namibia, say.
        words = (key for key in keys if key not in missing and not _PLAIN.fullmatch(key))
        if any(words):
            missing.remove("NA")
    missing.update(map(label_key, numbers.na.words(column.index)))
    texts = [
        "" if text in missing or key in missing else text
        for text, key in zip(texts, keys, strict=True)
    ]
    if known is None:
        texts = _one_spelling(texts, cells)
    else:
        texts = [text and known.find(text, key) for text, key in zip(texts, keys, strict=True)]

    key_of = {text: key for text, key in zip(texts, keys, strict=True) if text}
    if all(map(_PLAIN.fullmatch, key_of.values())):
        levels = sorted(key_of, key=lambda level: (float(key_of[level]), level))
    else:
        levels = sorted(key_of)
    code_of = {level: code for code, level in enumerate(levels)}
    codes = np.array([code_of.get(text, -1) for text in texts], _code_type(len(texts)))
    spellings = {level: key_of[level] for level in levels if key_of[level] != level}
    return CodedLabels(cells.spread(codes), levels, spellings)


def _code_type(count: int) -> np.dtype[Any]:
    return np.min_scalar_type(-count - 2)


def _one_spelling(texts: list[str], cells: Cells) -> list[str]:
    """`texts`, one for each of the cells' values, with Yes, yes and YES as the commonest of them.

    In a column of nothing but one or two characters, case may be the point: AA, Aa and aa.
    """
    folds = list(map(fold_label, texts))
    if len(set(folds)) == len(set(texts)) or max(map(len, texts)) <= _LONGEST_CASED_CODE:
        return texts
    sizes = cells.sizes()
    commonest: dict[str, str] = {}
    for index in sorted(range(len(texts)), key=lambda index: (-sizes[index], texts[index])):
        commonest.setdefault(folds[index], texts[index])
    return [commonest[fold] if fold else text for text, fold in zip(texts, folds, strict=True)]


def read_known(column: Column, numbers: NumberReader, known: KnownLevels) -> pd.Categorical:
    """New rows' categories, spelled as in training. Most are already, which is quick to see."""
    if not column.is_text or numbers.na.words(column.index):
        return read_labels(column, numbers, known).categorical()
    cells = column.distinct() if column.codes is None else column
    texts: list[str] = cells.values.to_pylist()
    codes = np.array([known.codes.get(text, -1) for text in texts])
    others = np.flatnonzero((codes < 0) & ~cells.empty())
    dtype = known.dtype
    if len(others):
        found = read_labels(
            replace(column, values=cells.values.take(others), codes=None), numbers, known
        )
        unseen = [level for level in found.levels if level not in known.codes]
        if unseen:
            dtype = pd.CategoricalDtype(dtype.categories.append(pd.Index(unseen, dtype=str)))
        codes[others] = np.append(dtype.categories.get_indexer(found.levels), -1)[found.codes]
    narrow = codes.astype(_code_type(len(dtype.categories)))
    return pd.Categorical.from_codes(cells.spread(narrow), dtype=dtype, validate=False)


def read_text(column: Column, numbers: NumberReader) -> pd.Categorical:
    """Free text: each different cell is a category, as written."""
    cells = numbers.na.blank(column.as_text()).distinct()
    present = ~among(cells.values, ["", *MISSING_WORDS])
    codes = np.where(present, present.cumsum() - 1, -1)
    levels = pd.Index(cells.values.filter(present).to_pandas(), dtype=str)
    return pd.Categorical.from_codes(cells.spread(codes), levels, validate=False)


def read_ordered(column: Column, numbers: NumberReader, levels: Sequence[str]) -> CodedLabels:
    """Categories spelled as `levels` spells them. Any other value is refused."""
    spellings = {level: label_key(level) for level in levels}
    labels = read_labels(column, numbers, KnownLevels(levels, spellings))
    unlisted = [code for code, level in enumerate(labels.levels) if level not in spellings]
    if unlisted:
        raise column.refuse_row(
            int(np.isin(labels.codes, unlisted).argmax()),
            f"is not among the column's levels in dataset.ordered ({listing(levels)}). "
            "Add it there, or to dataset.na_values.",
        )
    return CodedLabels(labels.codes, labels.levels, spellings)


def case_twins(levels: Sequence[str]) -> list[str]:
    """The levels that only their case tells from another."""
    folds = list(map(fold_label, levels))
    counts = Counter(folds)
    return [level for fold, level in sorted(zip(folds, levels, strict=True)) if counts[fold] > 1]


def case_warning(name: str, levels: Sequence[str]) -> list[str]:
    twins = case_twins(levels)
    if not twins:
        return []
    return [
        f"Column {quote(name)} has labels that differ only in case, and they are kept apart: "
        f"{listing(twins)}."
    ]
