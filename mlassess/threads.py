"""The bound on threads, and work shared out within it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cpus() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _blas_libraries() -> Any:
    """NumPy and SciPy each bring their own, and only a loaded one can be limited."""
    import numpy  # noqa: F401
    from threadpoolctl import ThreadpoolController

    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # the command sets it, to skip this import
        import scipy.linalg  # noqa: F401
    return ThreadpoolController().select(user_api="blas")


def one_blas_thread() -> Any:
    """From now on, or for a `with` block. The order of BLAS's sums depends on its threads."""
    return _blas_libraries().limit(limits=1)


@contextmanager
def bounded_threads(jobs: int | None) -> Iterator[int]:
    """Holds the libraries to `jobs` threads, by default the CPUs this process may use."""
    import pyarrow

    jobs = jobs or usable_cpus()
    before = pyarrow.cpu_count()
    pyarrow.set_cpu_count(jobs)
    try:
        with one_blas_thread():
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
