"""Blocks as GitHub-flavoured Markdown, for a pull-request comment."""

import re
from collections.abc import Iterable

from mlassess.reports.blocks import Block, Command, Heading, Items, Paragraph, TextTable
from mlassess.reports.text import printable

_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# GitHub turns these into mentions and links even when they are escaped, unless they are broken.
_AUTOLINK = re.compile(r"(@|#|:(?=//)|www(?=\.))")


def _escaped(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_ENTITIES)
    return _AUTOLINK.sub(r"\1&ZeroWidthSpace;", text)


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_block(block, first=not at) for at, block in enumerate(blocks)) + "\n"


def _block(block: Block, first: bool) -> str:
    match block:
        case Heading():
            return f"{'##' if first else '###'} {_escaped(block.text)}"
        case Paragraph():
            return _escaped(block.text)
        case Command():
            return "\n".join(f"    {printable(line)}" for line in block.text.split("\n"))
        case Items():
            return "\n".join(
                f"- **{_escaped(item.label)}**: {_escaped(item.text)}"
                + (f"  \n  {_escaped(item.detail)}" if item.detail else "")
                for item in block.items
            )
        case TextTable():
            rule = [":--" if at < block.text_columns else "--:" for at in range(len(block.header))]
            header, *rows = ([*map(_escaped, row)] for row in (block.header, *block.rows))
            return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))
