"""The one error that is the user's to fix, and the signals that are no error at all."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_LONGEST_QUOTE = 60
_MOST_LISTED = 12
_MOST_CHOICES = 100  # more than any list of the program's own; a table may have more columns


class UserError(Exception):
    """Bad usage, config or data. The message gives the place, the value and the remedy."""


class Refusals:
    """Gathers what is wrong with a file, so that one message can say all of it."""

    def __init__(self) -> None:
        self.errors: list[UserError] = []

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.errors.append(error)

    def check(self) -> None:
        """Raises them as one error, in which advice that is the same is given once."""
        messages = list(dict.fromkeys(map(str, self.errors)))
        if len(messages) == 1:
            raise self.errors[0]
        if not messages:
            return
        lines, said = [f"There are {len(messages):,} problems to settle:"], set[str]()
        for message in messages[:_MOST_CHOICES]:
            problem, *advice = re.split(r"(?<=\.) (?=If |To |Set |List )", message)
            lines.append(" ".join(["-", problem, *(one for one in advice if one not in said)]))
            said.update(advice)
        raise UserError("\n".join(lines))


def interruption(error: BaseException | None) -> BaseException | None:
    """The signal behind an error, if any: one that lands inside a lock or native code breaks it."""
    while isinstance(error, Exception | GeneratorExit):
        error = error.__context__
    return error


def quote(value: object) -> str:
    """A user's value as it goes into a message: quoted, escaped and of bounded length."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def listing(values: Iterable[object], most: int = _MOST_LISTED) -> str:
    """The first few values, quoted, and how many more there are."""
    every = list(values)
    shown = ", ".join(quote(value) for value in every[:most])
    hidden = len(every) - most
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that names the choice that `name` is a slip for, or else the choices."""
    every = list(dict.fromkeys(choices))
    meant = _meant(_letters(str(name)), {_letters(choice): choice for choice in reversed(every)})
    if meant is not None:
        return f"Did you mean {quote(meant)}?"
    return f"Choose from {listing(every, _MOST_CHOICES)}."


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name[:200].casefold())


def _meant(name: str, choices: dict[str, str]) -> str | None:
    """The choice that is a slip or two away, else the only one that `name` is short for."""
    if not name:
        return None
    allowed = 0 if len(name) < 3 else 1 if len(name) < 8 else 2
    for near in difflib.get_close_matches(name, choices):
        if _slips(name, near) <= allowed:
            return choices[near]
    longer = [
        choice
        for letters, choice in choices.items()
        if len(name) >= 3 and (letters.startswith(name) or letters.endswith(name))
    ]
    return longer[0] if len(longer) == 1 else None


def _slips(first: str, second: str) -> int:
    """How many letters were added, left out or changed. One out of place counts once."""
    steps = difflib.SequenceMatcher(None, first, second).get_opcodes()
    edits = sum(max(i2 - i1, j2 - j1) for step, i1, i2, j1, j2 in steps if step != "equal")
    return 1 if edits == 2 and sorted(first) == sorted(second) else edits
