"""What the fits of one run share."""

from dataclasses import dataclass, field, replace

import numpy as np

from mlassess.progress import Progress
from mlassess.rows import Rows
from mlassess.splits.dividing import Fold, Indices
from mlassess.workflow.spec import Workflow
from mlassess.workflow.training import Fit, fit_model

# The cache is bounded by the training rows of its fits: this many, or so many times the table's.
_ROWS_KEPT, _TABLES_KEPT = 500_000, 8


@dataclass(frozen=True)
class Shared:
    """It holds row numbers but no rows, and a fit is found only by the rows that it learnt from.

    So nothing here can leak, and an empty cache gives the same results as a full one.
    """

    refit: Indices  # `auto` plans for this many rows in every fold, so that the folds share fits
    outer_folds: list[Fold] = field(default_factory=list)
    seeds_each_fold: bool = False  # whether each set of rows but the refit's has a seed of its own
    _fits: dict[tuple[bytes, str], tuple[int, Fit]] = field(default_factory=dict)

    def fit(self, workflow: Workflow, rows: Rows, jobs: int, progress: Progress) -> Fit:
        """The fit of `workflow` on exactly these rows, made the first time that it is asked for."""
        if not workflow.model.is_randomised:
            workflow = replace(workflow, seed=0)
        elif self.seeds_each_fold and not np.array_equal(rows.positions, self.refit):
            workflow = workflow.with_drawn_seed(*rows.key)
        key = rows.key, repr(workflow)
        if known := self._fits.get(key):
            return known[1]
        fit = fit_model(workflow, rows, jobs, progress)
        if workflow.model.n_members == 1:  # forests and bags take too much memory to keep
            self._fits[key] = len(rows), fit
        return fit

    def trim(self) -> None:
        """Forget the oldest fits, until the rest are few enough."""
        excess = sum(size for size, _ in self._fits.values())
        excess -= max(_ROWS_KEPT, _TABLES_KEPT * len(self.refit))
        while excess > 0:
            size, _ = self._fits.pop(next(iter(self._fits)))
            excess -= size
