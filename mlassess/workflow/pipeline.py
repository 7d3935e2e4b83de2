"""Features and one model, fitted together."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from mlassess.features.matrix import Features, Matrix, Pixels, fit_columns
from mlassess.features.target import Target
from mlassess.models.base import Model, Outputs, Training
from mlassess.progress import Progress
from mlassess.rows import Rows
from mlassess.workflow.spec import Workflow


@dataclass(frozen=True)
class Pipeline:
    model_type: str
    features: Features
    target: Target
    model: Model
    warnings: list[str] = field(default_factory=list)  # from fitting; not saved

    def outputs(self, table: pd.DataFrame, jobs: int) -> Outputs:
        """(rows, 1) in the target's own units, or (rows, classes)."""
        return self.outputs_for(self.features.transform(table, jobs), jobs)

    def outputs_for(self, matrix: Matrix, jobs: int) -> Outputs:
        return self.target.decode(self.model.predict(matrix, jobs))


class Encoded(NamedTuple):
    features: Features
    matrix: Matrix  # of the rows that the features were fitted on
    warnings: list[str]


def fit_pipeline(workflow: Workflow, rows: Rows, jobs: int, progress: Progress) -> Pipeline:
    config = workflow.model
    encoded = encode(workflow, rows, jobs)
    counts = config.count_parameter is not None
    target = Target.fit(rows.target, len(rows.classes), workflow.log_target, keep_zero=counts)
    training = Training(
        X=encoded.matrix,
        y=target.encode(rows.target),
        n_classes=len(target.seen),
        unordered=encoded.features.unordered,
        seed=workflow.seed,
        jobs=jobs,
        progress=progress,
        weights=None if rows.weights is None else rows.weights / rows.weights.mean(),
    )
    return Pipeline(config.type, encoded.features, target, config.fit(training), encoded.warnings)


def encode(workflow: Workflow, rows: Rows, jobs: int) -> Encoded:
    """Features fitted on `rows`, once for all the fits that have the same feature settings."""
    linear = workflow.model.is_linear and not rows.full_scale
    key = linear, repr(workflow.ordered)
    if key not in rows.encodings:
        features: Features
        if rows.full_scale:
            features, warnings = Pixels(list(rows.columns), rows.full_scale), list[str]()
        else:
            features, warnings = fit_columns(rows.columns, workflow.ordered, linear, jobs)
        rows.encodings[key] = Encoded(features, features.transform(rows.columns, jobs), warnings)
    encoded: Encoded = rows.encodings[key]
    return encoded
