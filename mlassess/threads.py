"""The bound on threads, and work shared out within it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from mlassess.forest.threads import in_threads as in_threads
from mlassess.forest.threads import thread_pool as thread_pool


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
