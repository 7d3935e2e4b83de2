"""The `split` section."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from mlassess import limits
from mlassess.config.model import OpenFraction, Problems
from mlassess.config.section import Count, NonNegative, Section, Seed, Text, expecting
from mlassess.errors import quote

DEFAULT_VALIDATION = 0.2
MOST_ID_PARTS = 8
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


Time = Annotated[
    Text | Annotated[list[Text], Field(min_length=1, max_length=6)],
    expecting("a column, or the parts of a time from the largest down, as in [year, month, day]"),
]
Together = Annotated[
    Literal["copies"] | Annotated[list[Text], Field(min_length=1)],
    expecting("copies, or a list of columns such as [age, town]"),
]
Neighbours = Annotated[
    Literal["all"] | Annotated[list[Text], Field(min_length=1)],
    expecting("all, or a list of columns such as [latitude, longitude]"),
]
IdParts = Annotated[
    Annotated[list[Annotated[int, Field(ge=1, le=MOST_ID_PARTS)]], Field(min_length=1)],
    expecting(f"a list of numbers from 1 to {MOST_ID_PARTS}, such as [2] for S01 in rec_S01_3"),
]
# Of the keys that say which rows stay on one side, the first that is set counts.
GROUP_KEYS = ("group", "id_parts", "neighbours", "together")


class SplitConfig(Section):
    """Which rows train, which validate, and which are sealed."""

    type: Literal["auto", "random", "time", "none"] = Field(
        "auto", description="auto: by time, by group or at random, whichever the table needs."
    )
    column: Time | None = Field(None, description="What orders a time split: a column, or parts.")
    file_order: bool | None = Field(None, description="The file's order stands for the time.")
    validation: Size | None = Field(None, description="A fraction, row count or first date.")
    test: Size | None = Field(None, description="The sealed part, in the same forms.")
    gap: Gap | None = Field(None, description="Dropped between training and what follows.")
    group: Text | None = Field(
        None, description="A column whose groups each stay on one side; never a feature."
    )
    together: Together | None = Field(
        None, description="Rows equal in these columns stay on one side; copies: in all of them."
    )
    id_parts: IdParts | None = Field(
        None, description="Rows whose ids share these parts stay on one side."
    )
    neighbours: Neighbours | None = Field(
        None, description="Rows that lie close together in these columns stay on one side."
    )
    folds: Annotated[int, Field(ge=2, le=limits.FOLDS)] | None = Field(
        None, description="k-fold when random, rolling origin when time."
    )
    stable: bool = Field(False, description="A row keeps its side as the table grows.")
    hash_as_written: bool = Field(
        False, description="Hash rows as run format 2 did, to keep the sides of its stable splits."
    )
    seed: Seed = 0

    @property
    def time_columns(self) -> list[str]:
        """The column that orders the rows, or its parts; none under a random split."""
        if self.type == "random" or self.column is None:
            return []
        return [self.column] if isinstance(self.column, str) else self.column

    @property
    def follows_file(self) -> bool:
        """Whether the rows' places in the file stand for their times."""
        return bool(self.file_order) and self.type != "random" and self.column is None

    @property
    def time_column(self) -> str | None:
        """The column to read as a time. Parts are read like any other column."""
        return self.time_columns[0] if len(self.time_columns) == 1 else None

    @property
    def time_name(self) -> str:
        """What to call the time in a message or on an axis."""
        return "the file's order" if self.follows_file else ", ".join(self.time_columns)

    @property
    def grouped(self) -> bool:
        """Whether rows are held out in groups. Whether a table has copies, only its plan knows."""
        by_columns = isinstance(self.together, list)
        return bool(self.group or self.id_parts or self.neighbours or by_columns)

    @property
    def states_groups(self) -> bool:
        return any(getattr(self, key) for key in GROUP_KEYS)

    @property
    def needs_time(self) -> bool:
        """Whether some key makes sense only if the rows are ordered in time."""
        dated = isinstance(self.validation, str) or isinstance(self.test, str)
        return bool(self.column or self.file_order or self.gap or dated)

    def with_defaults(self, dates: Sequence[str] = ()) -> Self:
        """With the defaults that depend on other keys. `dates` is dataset.dates."""
        defaults: dict[str, object] = {}
        by_time = self.type == "time" or (self.type == "auto" and self.needs_time)
        if by_time and not (self.column or self.file_order) and len(dates) == 1:
            defaults["column"] = dates[0]
        if self.type in ("random", "time") and self.validation is None and not self.folds:
            defaults["validation"] = DEFAULT_VALIDATION
        return self.model_copy(update=defaults)

    def problems(self) -> Problems:
        """Each key, from the top of the config, that contradicts another, and what to do."""
        if self.type == "time" and not (self.column or self.file_order):
            yield ("split", "column"), "a time split needs this key. Name the column of dates."
        if len(set(self.time_columns)) < len(self.time_columns):
            yield ("split", "column"), "a part is repeated. List each once, from the year down."
        if self.group and self.group in self.time_columns:
            yield ("split", "group"), "this column also orders the rows. Remove one of the keys."
        ordered = self.time_columns or self.follows_file
        for name in ("validation", "test"):
            size = getattr(self, name)
            used = f"split.{name}" not in self.unused_keys()
            if used and isinstance(size, str) and self.type != "auto" and not ordered:
                remedy = "Set split.type: time and split.column, or give a fraction or a row count."
                yield ("split", name), f"the date {quote(size)} needs a time split. {remedy}"

    def unused_keys(self) -> list[str]:
        """Keys that are set but mean nothing to this type of split, as after an override."""
        unused = {
            "auto": [],
            "random": ["column", "file_order", "gap", *(["validation"] if self.folds else [])],
            "time": [],
            "none": ["validation", "folds"],
        }[self.type]
        stated = [key for key in GROUP_KEYS if getattr(self, key)]
        unused += [key for key in stated[1:] if getattr(self, key) != "copies"]
        unused += ["file_order"] if self.column and self.type != "random" else []
        return [f"split.{key}" for key in unused if getattr(self, key) is not None]
