"""What a report is made of, wherever it is shown. All text here is plain; renderers escape it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "good", "bad", "warning", "faint"]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Command:
    """Lines to copy, so they are never wrapped."""

    text: str


@dataclass(frozen=True)
class Item:
    label: str
    text: str
    tone: Tone = "plain"
    detail: str = ""


@dataclass(frozen=True)
class Items:
    items: list[Item]


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # so many align left; the numbers after them, right
    stressed: int | None = None  # the column that holds the answer


Block = Heading | Paragraph | Command | Items | TextTable


def notes(messages: list[str]) -> Iterator[Block]:
    if messages:
        yield Items([Item("Note", message, "warning") for message in messages])
