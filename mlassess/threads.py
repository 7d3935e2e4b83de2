"""The one bound on threads."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def bounded_threads(jobs: int | None) -> Iterator[int]:
    """Holds the libraries to `jobs` threads, by default the CPUs this process may use."""
    import numpy  # noqa: F401 (threadpoolctl can only limit what is loaded)
    import pyarrow
    from threadpoolctl import threadpool_limits

    if jobs is None:
        from joblib import cpu_count

        jobs = int(cpu_count())
    before = pyarrow.cpu_count()
    pyarrow.set_cpu_count(jobs)
    try:
        # One BLAS thread, since the order of its sums would otherwise depend on `jobs`.
        with threadpool_limits(1, user_api="blas"):
            yield jobs
    finally:
        pyarrow.set_cpu_count(before)
