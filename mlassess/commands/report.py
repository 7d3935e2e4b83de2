"""`report`: a saved run, or another view of it."""

from collections.abc import Iterable
from pathlib import Path

from mlassess.store.run import Run


def report(
    run: Run,
    threshold: float | None = None,
    by: str | None = None,
    data: Path | None = None,
    reading: Iterable[str] = (),
) -> Run:
    """The run at another `threshold`, and with its scores `by` the slices of a column.

    `data` and `reading` say where its table is and how to read it, if the run lacks that column.
    """
    if threshold is None and by is None:
        return run
    # Only now, as the plain report needs nothing heavy.
    from mlassess.config.loading import load_reading
    from mlassess.experiment import views
    from mlassess.experiment.run_columns import TableSource

    if threshold is not None:
        run = views.at_threshold(run, threshold)
    if by is not None:
        run = views.by_column(run, by, TableSource(data, load_reading(reading)))
    return run
