"""Running the commands that a page of the docs shows. `sh` blocks run; `console` blocks do not."""

import re
import shlex

from tests.command import ROOT


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def follow(cli, block, added=None):
    """What each of the block's commands printed, by the command without its first word.

    `added` gives one more argument for some of the commands.
    """
    printed, added = {}, dict(added or {})
    for line in block.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "mlassess"
        command = " ".join(arguments)
        if command in added:
            arguments.append(added.pop(command))
        printed[command] = cli(*arguments).text
    assert not added
    return printed


def follow_page(cli, page, added=None):
    commands = "".join(text for language, text in blocks(page) if language == "sh")
    return follow(cli, commands, added)
