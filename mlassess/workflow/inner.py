"""Predictions for training rows by models that did not see them."""

from collections.abc import Callable

import numpy as np

from mlassess.errors import UserError
from mlassess.models.base import Outputs
from mlassess.progress import SILENT, Progress
from mlassess.rows import Rows
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.spec import Workflow

FitWorkflow = Callable[[Workflow, Rows, int, Progress], Predictor]

_INNER_FOLDS = 3


def inner_outputs(workflow: Workflow, rows: Rows, jobs: int, fit: FitWorkflow, key: str) -> Outputs:
    """(rows, outputs), NaN for a row that no inner fold holds out. `key` is what needs them."""
    try:
        folds = rows.inner_folds(_INNER_FOLDS)
    except UserError:
        raise UserError(
            f"{key}: the training rows do not divide into the {_INNER_FOLDS} inner folds that "
            "choose it. Give it in numbers, or add rows."
        ) from None
    outputs = np.full((len(rows), len(rows.classes) or 1), np.nan)
    for fold in folds:
        training = rows.take(fold.train)
        if not rows.classes or np.ptp(training.target):
            predictor = fit(workflow, training, jobs, SILENT)
            outputs[fold.validation] = predictor.outputs(rows.columns.iloc[fold.validation], jobs)
    return outputs
