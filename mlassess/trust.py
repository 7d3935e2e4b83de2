"""The modules that the user has allowed to be imported. No config or run can add to them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_trusted: ContextVar[frozenset[str]] = ContextVar("trusted", default=frozenset())


@contextmanager
def trusting(modules: Iterable[str]) -> Iterator[None]:
    """For one command, or one call from Python."""
    token = _trusted.set(frozenset(modules))
    try:
        yield
    finally:
        _trusted.reset(token)


def is_trusted(module: str) -> bool:
    """Whether the user has named this module, or a package that holds it."""
    return any(f"{module}.".startswith(f"{named}.") for named in _trusted.get())
