"""Fitting a blend: its members, and their weights."""

import numpy as np
import pandas as pd

from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.statistics import statistic
from mlassess.metrics import METRICS
from mlassess.models.base import Outputs
from mlassess.progress import Progress
from mlassess.record import Member
from mlassess.rows import Rows
from mlassess.workflow.inner import FitWorkflow, inner_outputs
from mlassess.workflow.predictor import Predictor, weighted_mean
from mlassess.workflow.spec import Workflow

_STEPS = 20


def fit_blend(
    workflow: Workflow, rows: Rows, jobs: int, progress: Progress, fit: FitWorkflow
) -> Predictor:
    """Each member is a workflow of its own, fitted by `fit`."""
    members = [workflow.bare(model) for model, _ in workflow.model.blended]
    given = [weight for _, weight in workflow.model.blended]
    inner = np.stack([inner_outputs(one, rows, jobs, fit, "model.weights") for one in members])
    scored = np.flatnonzero(~np.isnan(inner).any(axis=(0, 2)))
    inner, held_out = inner[:, scored], rows.take(scored)
    shares = _greedy_weights(workflow, inner, held_out) if None in given else np.array(given)
    shares = shares / shares.sum()

    pipelines, weights, warnings = [], [], []
    for member, share in zip(members, shares, strict=True):
        if share:
            fitted = fit(member, rows, jobs, progress)
            pipelines += fitted.pipelines
            weights += [float(share) * weight for weight in fitted.weights]
            warnings += fitted.warnings
    summary = [
        Member(name=one.model.type, weight=float(share), value=_score(workflow, outputs, held_out))
        for one, share, outputs in zip(members, shares, inner, strict=True)
    ]
    return Predictor(pipelines, weights, workflow.log_target, members=summary, warnings=warnings)


def _score(workflow: Workflow, outputs: Outputs, rows: Rows) -> float | None:
    about = pd.DataFrame({} if rows.weights is None else {"weight": rows.weights})
    probabilities = outputs if rows.classes else None
    predictions = Predictions(about, rows.target, decide(outputs), rows.classes, probabilities)
    return statistic(workflow.metric, predictions).value


def _greedy_weights(workflow: Workflow, inner: Outputs, rows: Rows) -> Outputs:
    """(members,) from their outputs (members, rows, outputs): each step adds the most helpful."""

    def shortfall(counts: Outputs) -> float:
        mean = weighted_mean(inner, list(counts / counts.sum()), workflow.log_target)
        value = _score(workflow, mean, rows)
        return np.inf if value is None else METRICS[workflow.metric].shortfall(value)

    counts, steps = np.zeros(len(inner)), np.eye(len(inner))
    for _ in range(_STEPS):
        counts = min((counts + step for step in steps), key=shortfall)
    return counts
