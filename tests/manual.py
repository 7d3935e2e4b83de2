"""Running the commands that a page of the docs shows. `sh` blocks run; `console` blocks do not."""

import re
import shlex

from tests.command import ROOT


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def follow(cli, block):
    """What each of the block's commands printed, by the command without its first word."""
    printed = {}
    for line in block.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "mlassess"
        printed[" ".join(arguments)] = cli(*arguments).text
    return printed


def follow_page(cli, page):
    return follow(cli, "".join(text for language, text in blocks(page) if language == "sh"))
