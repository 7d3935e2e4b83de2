"""The `split` section."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from mlassess import limits
from mlassess.config.model import OpenFraction
from mlassess.config.section import Count, NonNegative, Section, Seed, Text, expecting

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_moment(text: str) -> datetime:
    """A year, or an ISO date or time, in UTC and without a zone, like the tables' dates."""
    moment = datetime.fromisoformat(f"{text}-01-01" if len(text) == 4 else text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d+(\.\d+)?", text, re.ASCII))


def parse_duration(text: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|min|h|d|w)", text.lower())
    if not match:
        raise ValueError("not a duration")
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def _moment(text: str) -> str:
    if not is_number(text):
        parse_moment(text)
    return text


def _duration(text: str) -> str:
    parse_duration(text)
    return text


Size = Annotated[
    Count | OpenFraction | Annotated[str, AfterValidator(_moment)],
    expecting("a fraction below 1, a number of rows, or a first date such as 2012-01-01"),
]
Gap = Annotated[
    NonNegative | Annotated[str, AfterValidator(_duration)],
    expecting("a duration such as 7d (units: s, min, h, d, w), or a number for a numeric column"),
]


class SplitConfig(Section):
    """Which rows train, which validate, and which are sealed."""

    type: Literal["random", "time", "none"] = "random"
    column: Text | None = Field(None, description="The column that orders a time split.")
    validation: Size | None = Field(None, description="A fraction, row count or first date.")
    test: Size | None = Field(None, description="The sealed part, in the same forms.")
    gap: Gap | None = Field(None, description="Dropped between training and what follows.")
    group: Text | None = Field(None, description="A column whose groups each stay on one side.")
    folds: Annotated[int, Field(ge=2, le=limits.FOLDS)] | None = Field(
        None, description="k-fold when random, rolling origin when time."
    )
    seed: Seed = 0

    @property
    def time_column(self) -> str | None:
        return None if self.type == "random" else self.column

    def unused_keys(self) -> list[str]:
        """Keys that are set but mean nothing to this type of split, as after an override."""
        unused = {
            "random": ["column", "gap", *(["validation"] if self.folds else [])],
            "time": [],
            "none": ["validation", "folds"],
        }[self.type]
        return [f"split.{key}" for key in unused if getattr(self, key) is not None]
