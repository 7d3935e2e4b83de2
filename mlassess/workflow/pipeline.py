"""Features and one model, fitted together."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mlassess.config.model import ModelConfig
from mlassess.features.blocks import Blocks, Features
from mlassess.features.matrix import Matrix
from mlassess.features.target import Target
from mlassess.models.base import Model, Outputs
from mlassess.progress import Progress
from mlassess.rows import Rows
from mlassess.threads import in_threads
from mlassess.workflow.shared import Shared
from mlassess.workflow.spec import Workflow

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


def fit_pipeline(
    workflow: Workflow,
    settled: ModelConfig,
    rows: Rows,
    jobs: int,
    progress: Progress,
    shared: Shared,
) -> Pipeline:
    """The workflow's fit on `rows`, stopped at the parameters that `settled` has."""
    fit = shared.fit(workflow, rows, jobs, progress)
    return Pipeline(settled.type, fit.features, fit.target, fit.path.model(settled), fit.warnings)
