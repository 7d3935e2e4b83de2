"""The one error that is the user's to fix."""

import difflib
from collections.abc import Iterable

_LONGEST_QUOTE = 60
_MOST_LISTED = 12


class UserError(Exception):
    """Bad usage, config or data. The message gives the place, the value and the remedy."""


def quote(value: object) -> str:
    """A user's value as it goes into a message: quoted, escaped and of bounded length."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def listing(values: Iterable[object]) -> str:
    """The first few values, quoted, and how many more there are."""
    every = list(values)
    shown = ", ".join(quote(value) for value in every[:_MOST_LISTED])
    hidden = len(every) - _MOST_LISTED
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to `name`, or else the choices."""
    by_folded_name = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold()[:200], by_folded_name, n=1)
    if nearest:
        return f"Did you mean {quote(by_folded_name[nearest[0]])}?"
    return f"Choose from {listing(by_folded_name.values())}."
