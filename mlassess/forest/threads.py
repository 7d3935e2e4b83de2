"""Work shared among threads, for all of mlassess. It is here because the forest stands alone."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Never waits for its threads: Ctrl-C may leave a lock held that they need in order to end."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_threads(
    work: Callable[[T], R], items: Iterable[T], jobs: int, ahead: int | None = None
) -> Iterator[R]:
    """Results in order. The caller only waits, so Ctrl-C reaches it even during native code.

    With `ahead`, at most that many items are started beyond the one that the caller waits for.
    """
    with thread_pool(jobs) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if ahead is not None and len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def run_all(work: Callable[[T], R], items: Sequence[T], jobs: int) -> list[R]:
    """For short tasks, which are not worth a thread unless they can run side by side."""
    alone = jobs == 1 or len(items) == 1
    return list(map(work, items) if alone else in_threads(work, items, jobs))
