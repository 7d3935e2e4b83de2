"""`report`: a saved run, or another view of it."""

from mlassess.store.run import Run


def report(run: Run, threshold: float | None = None, by: str | None = None) -> Run:
    """The run at another `threshold`, and with its scores `by` the slices of a column."""
    if threshold is None and by is None:
        return run
    from mlassess.experiment import views  # only now, as the plain report needs nothing heavy

    if threshold is not None:
        run = views.at_threshold(run, threshold)
    return run if by is None else views.by_column(run, by)
