"""Blocks as text for a terminal. Users' text goes in as Text, so it is never read as markup."""

from collections.abc import Iterable

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from mlassess.reports.blocks import Block, Command, Heading, Items, Paragraph, TextTable
from mlassess.reports.text import printable

_STYLES = {"plain": "", "good": "green", "bad": "bold red", "warning": "yellow", "faint": "dim"}


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style, overflow="fold")


def render(blocks: Iterable[Block], console: Console) -> str:
    with console.capture() as capture:
        previous = None
        for block in blocks:
            attached = isinstance(block, Paragraph) and block.tone == "faint"
            if previous and not isinstance(previous, Heading) and not attached:
                console.print()
            _draw(block, console)
            previous = block
    return "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())


def _draw(block: Block, console: Console) -> None:
    match block:
        case Heading():
            console.print(_text(block.text, "bold"))
        case Paragraph():
            console.print(_text(block.text, _STYLES[block.tone]))
        case Command():
            for line in block.text.split("\n"):
                console.print(_text(f"  {line}"), soft_wrap=True)
        case Items():
            grid = Grid.grid(padding=(0, 2))
            grid.add_column(no_wrap=True)
            grid.add_column(overflow="fold")
            for item in block.items:
                grid.add_row(_text(item.label, _STYLES[item.tone] or "dim"), _text(item.text))
                if item.detail:
                    grid.add_row("", _text(item.detail, "dim"))
            console.print(grid)
        case TextTable():
            console.print(_table(block, console.width))


def _table(table: TextTable, width: int) -> Grid:
    grid = Grid(box=None, pad_edge=False, header_style="dim")
    longest = [
        max((len(row[at]) for row in table.rows), default=0) for at in range(len(table.header))
    ]
    # Long text and headers fold first; short cells, such as numbers and ids, stay whole.
    whole = [
        size if size <= 20 or at >= table.text_columns else 10 for at, size in enumerate(longest)
    ]
    if sum(whole) + 2 * len(whole) - 2 > width:
        whole = [0] * len(whole)
    for at, title in enumerate(table.header):
        grid.add_column(
            _text(title),
            justify="left" if at < table.text_columns else "right",
            style="bold" if at == table.stressed else "",
            overflow="fold",
            no_wrap=whole[at] >= max(longest[at], len(title), 1),
        )
    for row in table.rows:
        grid.add_row(*map(_text, row))
    return grid
