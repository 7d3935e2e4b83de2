"""What the parts of an expression evaluate to, and which kind may stand for which."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

import numpy as np
import pandas as pd

from mlassess.array_types import Array, Floats, Mask
from mlassess.errors import quote
from mlassess.reading.labels import TRUTH
from mlassess.reading.packed_dates import NO_DATE

Kind = Literal["number", "condition", "date", "text", "null"]
Constant = float | bool | str | None

_NOUNS: dict[Kind, str] = {
    "number": "a number",
    "condition": "a condition",
    "date": "a date",
    "text": "text",
}
_REMEDIES: dict[tuple[Kind, Kind], str] = {
    ("text", "number"): "Use number(...) for digits, a comparison for words, or concat to join.",
    ("text", "date"): "List the column in dataset.dates.",
    ("date", "number"): "Take a part such as year(...), subtract a date, or use add_days.",
    ("number", "date"): 'Use a column of dates, a quoted one like "2005-01-01", or date(...).',
    ("number", "text"): "Put it in quotes, or use text(...). For yes and no, write true or false.",
}


@dataclass(frozen=True)
class Span:
    """A piece of an expression's text."""

    start: int
    text: str


class Mistake(Exception):
    """What is wrong with a piece of an expression, and the remedy."""

    def __init__(self, span: Span, problem: str) -> None:
        super().__init__(problem)
        self.span, self.problem = span, problem


@dataclass(frozen=True)
class Value:
    """A value for each row. `data` is (rows,), or (1,) where all rows share it.

    Numbers and conditions are float64 and dates datetime64[us], with NaN or NaT where missing. Text
    is codes into `levels`, with -1 where missing, so that each distinct text is worked on once.
    """

    kind: Kind
    data: Array
    levels: Sequence[str] = ()
    span: Span = Span(0, "")
    constant: Constant = None  # if it was written out in the expression

    @classmethod
    def of_constant(cls, constant: Constant, span: Span) -> "Value":
        if constant is None:
            return cls("null", np.array([np.nan]), (), span)
        if isinstance(constant, str):
            return cls("text", np.array([0]), [constant], span, constant)
        kind: Kind = "condition" if isinstance(constant, bool) else "number"
        return cls(kind, np.array([constant], np.float64), (), span, constant)

    @classmethod
    def of_column(cls, column: pd.Series, span: Span) -> "Value":
        values = column.array
        if isinstance(values, pd.Categorical):
            return cls("text", values.codes, values.categories.tolist(), span)
        return cls("date" if column.dtype.kind == "M" else "number", column.to_numpy(), (), span)

    def to_array(self, rows: int) -> Any:
        """(rows,) as a column is held. Text is trimmed, and missing if empty, as in a file."""
        data = np.broadcast_to(self.data, rows)
        if self.kind != "text":
            return data.copy()
        codes, used = pd.factorize(data)
        trimmed = [self.levels[code].strip() if code >= 0 else "" for code in used.tolist()]
        levels = pd.Index(sorted(set(trimmed) - {""}), dtype=str)
        return pd.Categorical.from_codes(levels.get_indexer(trimmed)[codes], levels)

    def missing(self) -> Mask:
        if self.kind == "text":
            return self.spread([not level.strip() for level in self.levels], missing=True)
        return np.asarray(np.isnan(self.data))

    def spread(self, per_level: Sequence[Any], missing: Any = np.nan) -> Array:
        """(levels,) to (rows,), for text."""
        return np.array([*per_level, missing]).take(self.data)

    def as_kind(self, kind: Kind, user: str) -> "Value":
        """The same value as `kind`, which `user`, a function or an operator, needs."""
        if self.kind == kind or (self.kind, kind) == ("condition", "number"):
            return self
        if self.kind == "null":
            missing = NO_DATE if kind == "date" else -1 if kind == "text" else np.nan
            return replace(self, kind=kind, data=np.array([missing]))
        if kind == "condition" and self.kind != "date":
            return replace(self, kind=kind, data=self._truth(user))
        if (self.kind, kind) == ("text", "number") and self._is_yes_or_no():
            return replace(self, kind=kind, data=self._truth(user))
        if kind == "date" and isinstance(self.constant, str):
            return replace(self, kind=kind, data=np.array([self._quoted_date()]))
        remedy = _REMEDIES.get((self.kind, kind), "Compare it, or use another column.")
        if isinstance(self.constant, str):
            remedy = "Remove the quotes; a column's name goes in backticks."
        raise Mistake(
            self.span, f"is {_NOUNS[self.kind]}, where {user} needs {_NOUNS[kind]}. {remedy}"
        )

    def _is_yes_or_no(self) -> bool:
        return self.constant is None and all(level.lower() in TRUTH for level in self.levels)

    def _truth(self, user: str) -> Floats:
        """A column of 0 and 1, or of yes and no, is a condition as it stands."""
        if self.kind == "text":
            bits = self.spread([TRUTH.get(level.lower(), np.nan) for level in self.levels])
        else:
            bits = np.where(np.isin(self.data, (0, 1)), self.data, np.nan)
        wrong = np.isnan(bits) & ~self.missing()
        if wrong.any():
            first = self.data[wrong.argmax()]
            shown = quote(self.levels[first]) if self.kind == "text" else f"{first:g}"
            raise Mistake(
                self.span,
                f"has the value {shown}, where {user} needs true or false. Compare it, as in "
                'size > 0 or region == "north".',
            )
        return bits

    def _quoted_date(self) -> np.datetime64:
        try:
            moment = datetime.fromisoformat(str(self.constant).strip())
        except ValueError:
            moment = None
        if moment is None or moment.tzinfo:
            raise Mistake(
                self.span,
                'is no date. Write it as "2005-01-31" or "2005-01-31 14:30", without a zone.',
            )
        return np.datetime64(moment, "us")


def alike(values: Sequence[Value], user: str) -> list[Value]:
    """The values as one kind: a date's if there is one, else that of the first column."""
    known = [value for value in values if value.kind != "null"]
    columns = [value for value in known if value.constant is None]
    kinds = {value.kind for value in known}
    kind: Kind
    if "date" in kinds:
        kind = "date"
    elif kinds == {"text", "condition"}:
        kind = "condition"
    elif "text" in kinds:
        kind = (columns or known)[0].kind
    else:
        kind = "condition" if kinds == {"condition"} else "number"
    return [value.as_kind(kind, user) for value in values]
