"""`compare`: is NEW really better or worse than BASE?"""

from mlassess.experiment.comparing import Scored, compare_scored
from mlassess.record import Comparison
from mlassess.store.run import Run


def compare(
    base: Run, new: Run, metric: str | None = None, margin: float = 0, require: str | None = None
) -> Comparison:
    return compare_scored(Scored.load(base), Scored.load(new), metric, margin, require)
