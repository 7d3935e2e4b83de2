"""The bound on threads, and work shared out within it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cpus() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@contextmanager
def bounded_threads(jobs: int | None) -> Iterator[int]:
    """Holds the libraries to `jobs` threads, by default the CPUs this process may use."""
    import numpy  # noqa: F401 (threadpoolctl can only limit what is loaded)
    import pyarrow
    from threadpoolctl import threadpool_limits

    jobs = jobs or usable_cpus()
    before = pyarrow.cpu_count()
    pyarrow.set_cpu_count(jobs)
    try:
        # One BLAS thread, since the order of its sums would otherwise depend on `jobs`.
        with threadpool_limits(1, user_api="blas"):
            yield jobs
    finally:
        pyarrow.set_cpu_count(before)


@contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """Never waits for its threads: Ctrl-C may leave a lock held that they need in order to end."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_threads(work: Callable[[T], R], items: Iterable[T], jobs: int) -> Iterator[R]:
    """Results in order. The caller only waits, so Ctrl-C reaches it even during native code."""
    with thread_pool(jobs) as pool:
        yield from pool.map(work, items)
