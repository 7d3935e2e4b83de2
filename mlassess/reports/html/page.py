"""Sections of blocks and charts, as one HTML file that fetches nothing and runs nothing."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeAlias

import jinja2
from markupsafe import Markup

import mlassess
from mlassess.reports.blocks import Block, Items, Paragraph, TextTable, Tone
from mlassess.reports.html.terms import Glossary
from mlassess.reports.text import printable

if TYPE_CHECKING:
    from mlassess.reports.html.drawing import Chart
    from mlassess.reports.html.tree import TreeBox


@dataclass(frozen=True)
class Overview:
    """Plain sentences, which use no term that would need explaining."""

    paragraphs: list[str]


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Verbatim:
    """Lines of a file, as they are."""

    text: str


@dataclass(frozen=True)
class Folded:
    """Hidden until the reader opens it."""

    summary: str
    content: Block | Verbatim


@dataclass(frozen=True)
class Panel:
    """Text and tables that can stand beside a chart or another panel."""

    title: str
    pieces: Sequence[Block | Folded]


Piece: TypeAlias = "Block | Chart | Panel | Tile | Verbatim | Folded | TreeBox | Overview"
Sections: TypeAlias = dict[str, Iterable[Piece]]  # by title


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _kind(piece: Piece) -> str:
    return type(piece).__name__


def _row_kind(piece: Piece) -> str:
    return {"Chart": "abreast", "Panel": "abreast", "Tile": "tiles"}.get(_kind(piece), "")


def _texts(piece: Any) -> Iterator[str]:
    """The words that a piece, or a list of them, shows."""
    match piece:
        case list():
            for one in piece:
                yield from _texts(one)
        case Panel():
            yield piece.title
            yield from _texts(list(piece.pieces))
        case Tile():
            yield from (piece.label, piece.detail)
        case Paragraph():
            yield piece.text
        case Items():
            yield from (f"{item.label} {item.text} {item.detail}" for item in piece.items)
        case TextTable():
            yield from piece.header
            yield from (row[0] for row in piece.rows)
        case _ if _kind(piece) == "Chart":
            yield from (piece.title, *piece.labels(), piece.caption)
        case _ if _kind(piece) == "TreeBox":
            yield piece.detail
            yield from _texts(piece.children)


def _breakable(text: str) -> Markup:
    """A long name such as min_samples_leaf may fold at its underscores on a phone."""
    text = printable(text)
    return Markup("_<wbr>").join(text.split("_") if len(text) > 11 else [text])


def _source(chart: "Chart") -> str:
    # As an image, a figure keeps its ids to itself and can hold nothing active.
    return "data:image/svg+xml;base64," + base64.b64encode(chart.svg()).decode()


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"breakable": _breakable, "kind": _kind, "source": _source}
    glossary = Glossary()

    def new_terms(piece: Any) -> list[tuple[str, str]]:
        return glossary.new_in("\n".join(_texts(piece)))

    return environment.get_template(template).render(new_terms=new_terms, **values)


def render(title: str, subtitle: str, sections: Sections) -> str:
    """Empty sections are left out. Neighbouring tiles, or charts and panels, share a row.

    Each term of the field is explained under the piece in which it first appears.
    """
    grouped = [
        (name, [(kind, list(run)) for kind, run in groupby(pieces, _row_kind)])
        for name, pieces in sections.items()
    ]
    return _render(
        "page.html",
        title=title,
        subtitle=subtitle,
        sections=[(name, groups) for name, groups in grouped if groups],
        version=mlassess.__version__,
    )


def render_fragment(title: str, subtitle: str, pieces: Iterable[Piece]) -> str:
    """Text and tables in one element, for another page to hold."""
    return _render("fragment.html", title=title, subtitle=subtitle, pieces=pieces)
