"""Tasks in threads. The kernels release the GIL, so threads run them side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def check_jobs(n_jobs: int) -> None:
    if n_jobs < 1:
        raise ValueError(f"n_jobs must be at least 1, not {n_jobs}")


def map_in_threads(
    task: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int,
    on_result: Callable[[int], None] | None = None,
) -> list[Result]:
    """Results in the order of `items`. After Ctrl-C or an error, only running tasks finish."""
    results = []
    pool = ThreadPoolExecutor(n_jobs)
    try:
        alone = n_jobs == 1 or len(items) == 1
        for result in map(task, items) if alone else pool.map(task, items):
            results.append(result)
            if on_result:
                on_result(len(results))
    finally:
        # Without waiting: Ctrl-C may leave a lock held that the threads need in order to end.
        pool.shutdown(wait=False, cancel_futures=True)
    return results
