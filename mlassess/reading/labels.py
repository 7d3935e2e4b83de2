"""Categories and class labels: text, in which one value may have several spellings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mlassess.errors import listing, quote
from mlassess.reading.cells import matches
from mlassess.reading.numbers import GAPS, NumberReader, number_pattern
from mlassess.reading.sheet import Column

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
_TRUTH_SPELLINGS = {"true": ("1", "t", "T"), "false": ("0", "f", "F")}  # as databases export them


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


def same_label(first: object, second: object) -> bool:
    return label_key(first) == label_key(second)


def _level(text: str, key: str) -> str:
    """As written, but that 12.0 is 12. The zeros of 007 and 1.10 may mean something."""
    if re.fullmatch(_WHOLE, key) and not re.fullmatch(r"[+-]?\d+|0\d.*", text):
        return key
    return unicodedata.normalize("NFC", text)


@dataclass(frozen=True)
class Labels:
    codes: NDArray[np.signedinteger]  # (rows,), -1 where missing
    levels: list[str]
    spellings: dict[str, str]  # the key of each level that new rows could not find by key alone

    def categorical(self) -> pd.Categorical:
        levels = pd.CategoricalDtype(pd.Index(self.levels, dtype=str))
        return pd.Categorical.from_codes(self.codes, dtype=levels, validate=False)

    @property
    def numeric(self) -> bool:
        return all(_PLAIN.fullmatch(self.spellings.get(level, level)) for level in self.levels)


def read_labels(
    column: Column,
    numbers: NumberReader,
    known: Mapping[str, str] | None = None,
    *,
    keep_na: bool = False,
) -> Labels:
    """Levels in order: as numbers if all are, else as text.

    With `known`, the spellings of an earlier reading, values are spelled as they were then.
    """
    cells = numbers.without_na(column.cells.as_text()).distinct()
    texts: list[str] = cells.values.to_pylist()
    whole = matches(cells.values, _WHOLE)
    keys = list(texts)
    for index in np.flatnonzero(matches(cells.values, _RESPELLABLE) & ~whole):
        keys[index] = label_key(texts[index], numbers if column.cells.is_text else None)
        texts[index] = _level(texts[index], keys[index])

    missing = {"", *GAPS}
    if known is not None:
        missing -= known.keys()
    elif "NA" in texts and (keep_na or cells.count(cells.empty())):
        # Among words, in a file that leaves its gaps empty, NA means something: Namibia, say.
        words = (key for key in keys if key not in missing and not _PLAIN.fullmatch(key))
        if any(words):
            missing.remove("NA")
    missing.update(label_key(value) for value in numbers.na_values)
    if known is not None:
        by_key = {key: level for level, key in reversed(list(known.items()))}
        if by_key and by_key.keys() <= _TRUTH_SPELLINGS.keys():
            for key, level in list(by_key.items()):
                by_key |= dict.fromkeys(_TRUTH_SPELLINGS[key], level)
        texts = [t if t in known else by_key.get(k, k) for t, k in zip(texts, keys, strict=True)]

    key_of = {t: k for t, k in zip(texts, keys, strict=True) if not {t, k} & missing}
    if all(map(_PLAIN.fullmatch, key_of.values())):
        levels = sorted(key_of, key=lambda level: (float(key_of[level]), level))
    else:
        levels = sorted(key_of)
    code_of = {level: code for code, level in enumerate(levels)}
    codes = np.array([code_of.get(text, -1) for text in texts], np.min_scalar_type(-len(texts) - 2))
    respelled = {key for level, key in key_of.items() if key != level or level in GAPS}
    if _TRUTH_SPELLINGS.keys() & key_of.values():  # all, to show if the column holds nothing else
        respelled = set(key_of.values())
    spellings = {level: key_of[level] for level in levels if key_of[level] in respelled}
    return Labels(cells.spread(codes), levels, spellings)


def read_ordered(column: Column, numbers: NumberReader, levels: Sequence[str]) -> Labels:
    """Categories spelled as `levels` spells them. Any other value is refused."""
    spellings = {level: label_key(level) for level in levels}
    labels = read_labels(column, numbers, spellings)
    unlisted = [code for code, level in enumerate(labels.levels) if level not in spellings]
    if unlisted:
        raise column.refuse_row(
            int(np.isin(labels.codes, unlisted).argmax()),
            f"is not among the column's levels in dataset.ordered ({listing(levels)}). "
            "Add it there, or to dataset.na_values.",
        )
    return Labels(labels.codes, labels.levels, spellings)


def case_warning(name: str, levels: Sequence[str]) -> list[str]:
    folded = [unicodedata.normalize("NFKC", level).casefold().rstrip(".") for level in levels]
    counts = Counter(folded)
    if len(counts) == len(levels):
        return []
    alike = [level for key, level in sorted(zip(folded, levels, strict=True)) if counts[key] > 1]
    only_case = len(counts) == len(set(map(str.casefold, levels)))
    way = "case" if only_case else "case, width or a final period"
    return [
        f"Column {quote(name)} has labels that differ only in {way}, and they are kept apart: "
        f"{listing(alike)}."
    ]
