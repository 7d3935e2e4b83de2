"""What training learnt of how a column is written, so that new rows are read the same way.

Runs save these. A field that a run does not have takes the default under which it was read then.
"""

from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from mlassess.reading.calendars import LAST_SHORT_YEAR
from mlassess.reading.labels import KnownLevels


class Saved(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class NumberColumn(Saved):
    name: str
    kind: Literal["number"] = "number"
    empty: bool = False  # it had no value, so not even its kind is known
    units: Annotated[list[str], Field(min_length=1)] | None = None  # "" is none; None: unchecked
    inexact: bool = False  # it had bounds or ranges, such as <1 or 10 - 20
    respelled: bool = False  # it had several spellings of its unit


class CategoryColumn(Saved):
    name: str
    kind: Literal["category"] = "category"
    levels: list[str] | None = None  # None: only those in `spellings` are known
    spellings: dict[str, str] = {}  # the `label_key` of each level that is not its own

    @cached_property
    def known(self) -> KnownLevels:
        return KnownLevels(self.levels or list(self.spellings), self.spellings)


class TextColumn(Saved):
    name: str
    kind: Literal["text"] = "text"


class DateColumn(Saved):
    name: str
    kind: Literal["date"] = "date"
    format: str | None = None
    # With offsets from UTC, "local" is read as the clock stood, and "other" is converted to UTC.
    zone: Literal["utc", "local", "other"] | None = None
    utc_months: list[int] = []  # for "local": those in which the clock may be on UTC, from 1
    last_year: Annotated[int, Field(ge=100, le=9999)] = LAST_SHORT_YEAR  # that two digits can mean


ColumnKind = Annotated[
    NumberColumn | CategoryColumn | TextColumn | DateColumn, Field(discriminator="kind")
]
