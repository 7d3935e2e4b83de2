"""Features and one model, fitted together."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mlassess.features.blocks import Blocks, Features
from mlassess.features.matrix import Matrix
from mlassess.features.target import Target
from mlassess.models.base import Model, Outputs
from mlassess.progress import Progress
from mlassess.rows import Rows
from mlassess.threads import in_threads
from mlassess.workflow.spec import Workflow
from mlassess.workflow.training import prepare
from mlassess.workflow.trials import Trial, trial_folds, try_on_folds

_ROWS_FOR_ONE_FOLD = 50_000
_ROWS_AT_ONCE = 20_000  # the added features of a large table would fill the memory


@dataclass(frozen=True)
class Pipeline:
    model_type: str
    features: Features
    target: Target
    model: Model
    warnings: list[str] = field(default_factory=list)  # from fitting; not saved

    def outputs(self, table: pd.DataFrame, jobs: int) -> Outputs:
        """(rows, 1) in the target's own units, or (rows, classes)."""
        if len(table) <= _ROWS_AT_ONCE or not isinstance(self.features, Blocks):
            return self.outputs_for(self.features.transform(table, jobs), jobs)
        starts = range(0, len(table), _ROWS_AT_ONCE)
        parts = [table.iloc[start : start + _ROWS_AT_ONCE] for start in starts]
        return np.vstack(list(in_threads(lambda part: self.outputs(part, 1), parts, jobs)))

    def outputs_for(self, matrix: Matrix, jobs: int) -> Outputs:
        return self.target.decode(self.model.predict(matrix, jobs))


def fit_pipeline(workflow: Workflow, rows: Rows, jobs: int, progress: Progress) -> Pipeline:
    """A parameter that is left open is first chosen on inner folds."""
    if workflow.model.is_tuned:
        folds = trial_folds(rows, 3 if len(rows) < _ROWS_FOR_ONE_FOLD else 1)
        [trial] = try_on_folds([workflow], rows, folds, jobs, progress)
        # If some fold is too small to learn from, the whole may still do.
        model = trial.model if isinstance(trial, Trial) else workflow.model.settled(None, 1.0)
        workflow = workflow.bare(model)
    config, encoded, target, training = prepare(workflow, rows, jobs, progress)
    warnings = list(encoded.warnings)
    if workflow.model.half_life and rows.times is None:
        warnings.append("model.half_life has no effect, since the split is not by time.")
    return Pipeline(config.type, encoded.features, target, config.fit(training), warnings)
