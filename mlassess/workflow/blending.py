"""Fitting a blend: its members are tried on inner folds, weighted, and fitted on all the rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.statistics import statistic
from mlassess.config.model import BlendPlan, ModelConfig
from mlassess.errors import UserError
from mlassess.models.base import FitPath, Outputs
from mlassess.models.ridge import without_solver_warnings
from mlassess.progress import SILENT, Progress
from mlassess.record import Member
from mlassess.rows import Rows
from mlassess.splits.dividing import Indices
from mlassess.threads import in_threads
from mlassess.workflow.inner import FitWorkflow
from mlassess.workflow.predictor import Predictor, weighted_mean
from mlassess.workflow.spec import Workflow
from mlassess.workflow.trials import InnerFold, Trial, explore, trial_folds, try_on_folds, untried
from mlassess.workflow.weights import choose_weights


def fit_blend(
    workflow: Workflow, rows: Rows, jobs: int, progress: Progress, fit: FitWorkflow
) -> Predictor:
    """Each member is a workflow of its own, and may be a blend in turn.

    `fit` is `fit_workflow`, which calls this function and so cannot be imported here.
    """
    plan = workflow.model.plan(rows, workflow.metric, workflow.log_target)
    workflow = replace(workflow, log_target=plan.in_logs)
    # Python's warning filters are shared, so the members' threads must not be the ones to set them.
    with without_solver_warnings():
        trials, notes = _try_members(workflow, plan, rows, jobs, progress, fit)
        inner = np.stack([trial.outputs for trial in trials.values()])
        scored = np.flatnonzero(~np.isnan(inner).any(axis=(0, 2)))
        if plan.weights is None:
            shares = choose_weights(inner[:, scored], rows, scored, workflow)
        else:
            shares = np.array(plan.weights) / sum(plan.weights)
        used = [trial.model for trial, share in zip(trials.values(), shares, strict=True) if share]
        fitted = _fit_members(workflow, used, rows, jobs, progress, fit)

    members = [
        Member(
            name=name,
            weight=float(share),
            value=_score(workflow.metric, rows, scored, trial.outputs[scored]),
            config=_section(trial.model),
        )
        for (name, trial), share in zip(trials.items(), shares, strict=True)
    ]
    pairs = list(zip(shares[shares > 0].tolist(), fitted, strict=True))
    return Predictor(
        pipelines=[pipeline for one in fitted for pipeline in one.pipelines],
        weights=[share * weight for share, one in pairs for weight in one.weights],
        in_logs=plan.in_logs,
        never_negative=plan.never_negative,
        members=members,
        warnings=list(dict.fromkeys(notes + [text for one in fitted for text in one.warnings])),
        inner=weighted_mean(inner, shares.tolist(), plan.in_logs),
    )


def _try_members(
    workflow: Workflow, plan: BlendPlan, rows: Rows, jobs: int, progress: Progress, fit: FitWorkflow
) -> tuple[dict[str, Trial], list[str]]:
    """The trials of the members that can be fitted, by name, and a note for each other one."""

    def explore_member(member: Workflow, fold: InnerFold, threads: int) -> FitPath:
        if not member.model.blended:
            return explore(member, fold, threads)
        nested = fit(member, fold.training, threads, SILENT)
        outputs = nested.outputs(fold.held_out.columns, threads)
        return FitPath(0, lambda _: outputs)

    members = [workflow.bare(model) for model in plan.members.values()]
    folds = trial_folds(rows, plan.folds)
    results = try_on_folds(members, rows, folds, jobs, progress, explore_member)
    failures = [result for result in results if isinstance(result, UserError)]
    if len(failures) == len(members) or (failures and not plan.may_leave_out):
        # Either a fold is too small, or the fit on all the rows will say what is wrong.
        results = [untried(model, rows) for model in plan.members.values()]
        folds = []

    trials, notes = {}, list(plan.notes)
    for name, result in zip(plan.members, results, strict=True):
        if isinstance(result, Trial):
            trials[name] = result
        else:
            notes.append(f"The member {name} is left out. {result}")
    if not folds and plan.weights is None:
        notes.append("The members weigh the same, since no inner folds could judge them.")
    return trials, notes


def _fit_members(
    workflow: Workflow,
    models: list[ModelConfig],
    rows: Rows,
    jobs: int,
    progress: Progress,
    fit: FitWorkflow,
) -> list[Predictor]:
    def fit_member(model: ModelConfig) -> Predictor:
        member, threads = workflow.bare(model), max(1, jobs // len(models))
        if model.is_randomised:
            return fit(member, rows, threads, SILENT)
        key = "predictor", repr(member.with_seed(0))
        return rows.cached(key, lambda: fit(member, rows, threads, SILENT))

    return list(progress.counting("Members", in_threads(fit_member, models, jobs), len(models)))


def _score(metric: str, rows: Rows, scored: Indices, outputs: Outputs) -> float | None:
    if not len(scored):
        return None
    weights = {} if rows.weights is None else {"weight": rows.weights[scored]}
    about = pd.DataFrame(weights, index=range(len(scored)))
    chances = outputs if rows.classes else None
    made = Predictions(about, rows.target[scored], decide(outputs), rows.classes, chances)
    return statistic(metric, made).value


def _section(model: ModelConfig) -> dict[str, Any]:
    """The `model` section that trains it alone, without what goes without saying."""
    return model.model_dump(mode="json", exclude_defaults=True)
