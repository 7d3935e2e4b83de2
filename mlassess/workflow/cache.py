"""The fits of one run, kept so that its folds, repeats and refit can share them."""

from dataclasses import dataclass, field, replace

import numpy as np

from mlassess.array_types import Indices
from mlassess.progress import Progress
from mlassess.rows import Rows
from mlassess.splits.dividing import Fold
from mlassess.workflow.spec import Workflow
from mlassess.workflow.training import Fit, fit_model

# The sets of rows whose fits are kept add up to at most this many rows, or so many tables.
_ROWS_KEPT, _TABLES_KEPT = 1_000_000, 3


@dataclass(frozen=True)
class FitCache:
    """The row numbers of a run's folds and refit, and the fits that have been made so far.

    A fit is found only by the rows that it learnt from. So nothing here can leak, and forgetting
    the fits changes no result.
    """

    refit: Indices
    outer_folds: list[Fold] = field(default_factory=list)
    seeds_each_fold: bool = False  # whether each set of rows but the refit's has a seed of its own
    # By the key of some rows: their number, and their fits by workflow.
    _fits: dict[bytes, tuple[int, dict[str, Fit]]] = field(default_factory=dict, init=False)

    def fit(self, workflow: Workflow, rows: Rows, jobs: int, progress: Progress) -> Fit:
        """The fit of `workflow` on exactly these rows, made the first time that it is asked for."""
        if not workflow.model.is_randomised:
            workflow = replace(workflow, seed=0)
        elif self.seeds_each_fold and not np.array_equal(rows.positions, self.refit):
            workflow = workflow.with_drawn_seed(*rows.key)
        if workflow.model.n_members > 1:  # a forest or a bag, which takes too much memory to keep
            return fit_model(workflow, rows, jobs, progress)
        _, fits = self._fits.setdefault(rows.key, (len(rows), {}))
        if (key := repr(workflow)) not in fits:
            fits[key] = fit_model(workflow, rows, jobs, progress)
        return fits[key]

    def emptied(self) -> "FitCache":
        """For fits that nothing will ask for again."""
        return FitCache(self.refit, self.outer_folds, self.seeds_each_fold)

    def trim(self) -> None:
        """Forget the oldest sets of rows, until the rest are few enough."""
        excess = sum(size for size, _ in self._fits.values())
        excess -= max(_ROWS_KEPT, _TABLES_KEPT * len(self.refit))
        while excess > 0:
            size, _ = self._fits.pop(next(iter(self._fits)))
            excess -= size
