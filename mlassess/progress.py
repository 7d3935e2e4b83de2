"""How long work tells a front end what it is doing, without knowing of any."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """Ignores everything. The command line overrides these methods to draw on stderr."""

    def update(self, label: str, done: int, total: int) -> None:
        """`done` of `total` steps are over; each label is one bar, which goes when it is full."""

    def note(self, message: str) -> None:
        """Something the user should know while waiting."""

    def counting(self, label: str, items: Iterable[T], total: int) -> Iterator[T]:
        """The items, with a bar that counts those that the caller is done with."""
        self.update(label, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            self.update(label, done, total)


SILENT = Progress()


class Stopwatch:
    """Seconds spent in each stage."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start
