"""Results go to stdout; progress, warnings and errors go to stderr."""

import errno
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from mlassess.errors import UserError
from mlassess.progress import Progress
from mlassess.reports.blocks import Block
from mlassess.reports.text import printable
from mlassess.store.outputs import Kind, OutputGuard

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


def warn(messages: Iterable[str]) -> None:
    for message in messages:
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


def require_one_format(as_json: bool, other: bool, flag: str = "--markdown") -> None:
    if as_json and other:
        raise UserError(f"--json and {flag} both want stdout. Give one of them.")


def show(document: object, blocks: Iterable[Block], as_json: bool, markdown: bool = False) -> None:
    """A command's result, in the form that its flags ask for."""
    if as_json:
        write_json(document)
    elif markdown:
        from mlassess.reports.markdown import render

        write(render(blocks))
    else:
        write_blocks(blocks)


def guard(
    force: bool, inputs: list[Path | str | None], html: Path | None, junit: Path | None
) -> OutputGuard:
    """Refuses a page or a JUnit report that may not be written, before any work is done."""
    guarded = OutputGuard(force, inputs)
    guarded.check(html, "page")
    guarded.check(junit, "junit")
    return guarded


def save(path: Path, kind: Kind, content: bytes, force: bool = False) -> None:
    OutputGuard(force).save(path, kind, content)
    note(f"Wrote {path}")


class _Notes(Progress):
    def note(self, message: str) -> None:
        note(message)


@contextmanager
def progress() -> Iterator[Progress]:
    """Bars on a terminal; elsewhere only the notes."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield _Notes()
        return
    from mlassess.cli.bars import Bars

    with Bars(_console(sys.stderr)) as bars:
        yield bars
