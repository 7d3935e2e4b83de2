"""Fitting a workflow in this process, on a DataFrame."""

import numpy as np
import pandas as pd

from mlassess.config.loading import load_config
from mlassess.rows import Rows
from mlassess.workflow.fitting import fit_workflow
from mlassess.workflow.spec import Workflow


def typed(columns):
    """As the reader gives them: floats, dates and categories."""
    table = pd.DataFrame(columns)
    kinds = {name: cells.dtype.kind for name, cells in table.items() if cells.dtype.kind != "M"}
    return table.astype({n: float if kind in "ifb" else "category" for n, kind in kinds.items()})


def rows_of(columns, target, classify=False, **more):
    if not classify:
        return Rows(typed(columns), np.asarray(target, float), [], **more)
    labels, codes = np.unique(target, return_inverse=True)
    return Rows(typed(columns), codes, [str(label) for label in labels], **more)


def fit(model, rows, metric=None, jobs=1, seed=0):
    task = "classification" if rows.classes else "regression"
    config = load_config({"task": task, "dataset": {"type": "digits"}, "model": model})
    metric = metric or ("log_loss" if rows.classes else "rmse")
    return fit_workflow(Workflow(config.model, metric, seed), rows, jobs)


def predict(predictor, columns):
    """(rows,) of values, or of the last class's probabilities."""
    return predictor.outputs(typed(columns), 1)[:, -1]


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))
