"""Sections of blocks and charts, as one HTML file that fetches nothing and runs nothing."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import jinja2
from markupsafe import Markup

import mlassess
from mlassess.reports.blocks import Block, Tone
from mlassess.reports.html.drawing import Chart
from mlassess.reports.html.tree import Branch
from mlassess.reports.text import printable


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Listing:
    """Lines of a file, as they are."""

    text: str


@dataclass(frozen=True)
class Folded:
    """Hidden until the reader opens it."""

    summary: str
    content: Block | Listing


@dataclass(frozen=True)
class Panel:
    """Text and tables that can stand beside a chart or another panel."""

    title: str
    pieces: Iterable[Block | Folded]


Piece = Block | Chart | Panel | Tile | Listing | Folded | Branch


@dataclass(frozen=True)
class Section:
    title: str
    pieces: Iterable[Piece]


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _kind(piece: Piece) -> str:
    return type(piece).__name__


def _row_kind(piece: Piece) -> str:
    return "abreast" if isinstance(piece, Chart | Panel) else "tiles" * isinstance(piece, Tile)


def _breakable(text: str) -> Markup:
    """A long name such as min_samples_leaf may fold at its underscores on a phone."""
    text = printable(text)
    return Markup("_<wbr>").join(text.split("_") if len(text) > 11 else [text])


def _source(chart: Chart) -> str:
    # As an image, a figure keeps its ids to itself and can hold nothing active.
    return "data:image/svg+xml;base64," + base64.b64encode(chart.svg()).decode()


def render(title: str, subtitle: str, sections: Iterable[Section]) -> str:
    """Empty sections are left out. Neighbouring tiles, or charts and panels, share a row."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"breakable": _breakable, "kind": _kind, "source": _source}
    grouped = [
        (section.title, [(kind, list(run)) for kind, run in groupby(section.pieces, _row_kind)])
        for section in sections
    ]
    return environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=[(name, groups) for name, groups in grouped if groups],
        version=mlassess.__version__,
    )
