"""Results go to stdout; progress, warnings and errors go to stderr."""

import errno
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from mlassess.progress import Progress
from mlassess.reports.blocks import Block
from mlassess.reports.text import printable

if TYPE_CHECKING:
    from rich.console import Console


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports one as an invalid argument."""
    return isinstance(error, BrokenPipeError) or (
        sys.platform == "win32" and error.errno == errno.EINVAL
    )


def _send(stream: TextIO | None, text: str) -> None:
    if stream is None:  # closed before the start
        return
    try:
        stream.write(text.encode(stream.encoding, "backslashreplace").decode(stream.encoding))
        stream.flush()
    except OSError as error:
        if not _is_closed_pipe(error):
            raise
        # The reader, such as `head`, has had enough. The exit status must still tell of the gates.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def write(text: str) -> None:
    _send(sys.stdout, text)


def note(message: str) -> None:
    with suppress(OSError):
        _send(sys.stderr, printable(message) + "\n")


def warn(*messages: str | None) -> None:
    for message in filter(None, messages):
        note(f"Warning: {message}")


def write_json(document: object) -> None:
    write(json.dumps(document, indent=2, allow_nan=False) + "\n")


def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    terminal = bool(stream) and stream.isatty()
    colours = terminal and not os.environ.get("NO_COLOR")
    return Console(
        file=stream,
        force_terminal=terminal,
        color_system="auto" if colours else None,
        no_color=not colours,
        width=shutil.get_terminal_size().columns if terminal else 80,
        highlight=False,
    )


def write_blocks(blocks: Iterable[Block]) -> None:
    from mlassess.reports import terminal

    write(terminal.render(blocks, _console(sys.stdout)))


class _Notes(Progress):
    def note(self, message: str) -> None:
        note(message)


@contextmanager
def progress() -> Iterator[Progress]:
    """Bars on a terminal; elsewhere only the notes."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield _Notes()
        return
    from mlassess.cli.bars import Bars, display_on

    with display_on(_console(sys.stderr)) as display:
        yield Bars(display)
