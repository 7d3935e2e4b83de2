"""Rows in, a predictor out: for a fold, a repeat or the refit, here or on a cluster's worker."""

from dataclasses import replace

import numpy as np

from mlassess.assessment.statistics import statistic
from mlassess.config.model import ModelConfig
from mlassess.errors import UserError
from mlassess.models.base import Outputs
from mlassess.models.blend import Blended, BlendPlan
from mlassess.models.linear import without_solver_warnings
from mlassess.progress import SILENT, Progress
from mlassess.record import Member
from mlassess.rows import Rows
from mlassess.threads import in_threads
from mlassess.workflow.cache import FitCache
from mlassess.workflow.decisions import inner_predictions, with_decisions
from mlassess.workflow.inner_folds import InnerFold, inner_folds
from mlassess.workflow.predictor import Pipeline, Predictor, weighted_mean
from mlassess.workflow.spec import Workflow
from mlassess.workflow.training import encode
from mlassess.workflow.trials import InnerTrial, try_on_folds, unknown_outputs, untried, voting_rows
from mlassess.workflow.weights import choose_weights

_INNER_FOLDS = 3
_ROWS_FOR_ONE_FOLD = 50_000
# Only a third of the members vote out of bag. With few, that is much noisier than the whole model.
_FEWEST_TO_TUNE_OUT_OF_BAG = 30


def fit_workflow(
    workflow: Workflow,
    rows: Rows,
    jobs: int = 1,
    progress: Progress = SILENT,
    cache: FitCache | None = None,
) -> Predictor:
    """Features, model, calibration and threshold. It sees only `rows`, so no step can leak.

    `cache` also tells it the run's folds, which may serve as inner ones.
    """
    cache = cache or FitCache(rows.positions)
    inner = None
    if isinstance(workflow.model, Blended):
        # Members are sized as for the refit, so that folds share fits, unless that is far larger.
        planned_rows = min(len(cache.refit), 2 * len(rows))
        plan = workflow.model.plan(rows, planned_rows, workflow.metric, workflow.log_target)
        # Python's warning filters are shared, so the members' threads must not set them.
        with without_solver_warnings():
            predictor, inner = _fit_blend(workflow, plan, rows, jobs, progress, cache)
    else:
        settled = _tune(workflow.bare(), rows, jobs, progress, cache)
        predictor = fit_single(workflow.bare(), settled, rows, jobs, progress, cache)

    if workflow.decision_key and inner is None:
        inner = _inner_outputs(predictor, workflow, rows, jobs, cache)
    return with_decisions(predictor, workflow, rows, inner)


def _tune(
    workflow: Workflow, rows: Rows, jobs: int, progress: Progress, cache: FitCache
) -> ModelConfig:
    """The model, with any parameter that was left open chosen on inner folds."""
    if not workflow.model.is_tuned:
        return workflow.model
    count = _INNER_FOLDS if len(rows) < _ROWS_FOR_ONE_FOLD else 1
    folds = inner_folds(rows, count, cache.outer_folds)
    voting = voting_rows(rows, folds, repeat=0)
    [trial] = try_on_folds([workflow], rows, folds, voting, jobs, progress, cache)
    # If some fold is too small to learn from, the whole may still do.
    return (trial if isinstance(trial, InnerTrial) else untried(workflow.model, rows)).model


def fit_single(
    workflow: Workflow,
    settled: ModelConfig,
    rows: Rows,
    jobs: int,
    progress: Progress,
    cache: FitCache,
) -> Predictor:
    """The workflow's one model on all of `rows`, with its open parameters as in `settled`."""
    fit = cache.fit(workflow, rows, jobs, progress)
    pipeline = Pipeline(settled.type, fit.features, fit.target, fit.path.model(settled))
    are_scores = bool(rows.classes) and not settled.gives_probabilities
    return Predictor(
        [pipeline],
        weights=[1.0],
        in_logs=workflow.log_target,
        are_scores=are_scores,
        warnings=fit.warnings,
    )


def _fit_blend(
    workflow: Workflow, plan: BlendPlan, rows: Rows, jobs: int, progress: Progress, cache: FitCache
) -> tuple[Predictor, Outputs]:
    """Try the members, weigh them, and fit those with weight. Also gives its inner outputs."""
    workflow = replace(workflow, log_target=plan.in_logs)
    trials, notes = _try_members(workflow, plan, rows, jobs, progress, cache)

    inner = np.stack([trial.outputs for trial in trials.values()])
    scored = np.flatnonzero(~np.isnan(inner).any(axis=(0, 2)))
    if plan.weights is None:
        shares = choose_weights(inner[:, scored], rows, scored, workflow, plan.geometric).tolist()
    else:
        shares = plan.weights
    used = {name: share for name, share in zip(trials, shares, strict=True) if share}

    def fit_member(name: str) -> Predictor:
        member = workflow.bare(plan.members[name]).reseeded(workflow.repeat)
        threads = max(1, jobs // len(used))
        kept = cache.emptied() if workflow.repeat and member.model.is_randomised else cache
        if member.model.blended:
            return fit_workflow(member, rows, threads, SILENT, kept)
        return fit_single(member, trials[name].model, rows, threads, SILENT, kept)

    fitted = list(progress.counting("Members", in_threads(fit_member, used, jobs), len(used)))
    members = [
        Member(
            name=name,
            weight=share,
            value=_inner_score(workflow.metric, rows, trial.outputs),
            config=trial.model.model_dump(mode="json", exclude_defaults=True),
        )
        for (name, trial), share in zip(trials.items(), shares, strict=True)
    ]
    pairs = zip(used.values(), fitted, strict=True)
    predictor = Predictor(
        pipelines=[pipeline for one in fitted for pipeline in one.pipelines],
        weights=[share * weight for share, one in pairs for weight in one.weights],
        in_logs=plan.in_logs,
        never_negative=plan.never_negative,
        geometric=plan.geometric,
        members=members,
        warnings=list(dict.fromkeys(notes + [text for one in fitted for text in one.warnings])),
    )
    return predictor, weighted_mean(inner, shares, plan.in_logs, plan.geometric)


def _try_members(
    workflow: Workflow, plan: BlendPlan, rows: Rows, jobs: int, progress: Progress, cache: FitCache
) -> tuple[dict[str, InnerTrial], list[str]]:
    """The trials of the members that can be fitted, by name, and a note for each other one."""
    folds = inner_folds(rows, plan.folds, cache.outer_folds)
    voting = voting_rows(rows, folds, workflow.repeat)
    members = {name: workflow.bare(model) for name, model in plan.members.items()}
    single = [member for member in members.values() if not member.model.blended]
    tried = iter(try_on_folds(single, rows, folds, voting, jobs, progress, cache))

    trials, notes = {}, list(plan.notes)
    for name, member in members.items():
        is_nested = member.model.blended
        trial = _try_whole(member, rows, folds, jobs, cache) if is_nested else next(tried)
        if isinstance(trial, UserError):
            notes.append(f"The member {name} is left out. {trial}")
        else:
            trial.outputs[~voting] = np.nan
            trials[name] = trial
    if not trials or (len(trials) < len(members) and not plan.may_leave_out):
        # Either a fold is too small, or the fit on all the rows will say what is wrong.
        trials = {name: untried(model, rows) for name, model in plan.members.items()}
        folds, notes = [], list(plan.notes)
    if not folds and plan.weights is None:
        notes.append("The members weigh the same, since no inner folds could judge them.")
    return trials, notes


def _inner_score(metric: str, rows: Rows, outputs: Outputs) -> float | None:
    predictions = inner_predictions(rows, outputs)
    return statistic(metric, predictions).value if len(predictions) else None


def _try_whole(
    workflow: Workflow, rows: Rows, folds: list[InnerFold], jobs: int, cache: FitCache
) -> InnerTrial | UserError:
    """A trial in which each fold makes the workflow's choices anew, on inner folds of its own."""
    outputs = unknown_outputs(rows)
    for fold in folds:
        try:
            predictor = fit_workflow(workflow, fold.training, jobs, SILENT, cache)
        except UserError as error:
            return error
        outputs[fold.positions] = predictor.outputs(fold.held_out.columns, jobs)
    return InnerTrial(workflow.model, outputs)


def _inner_outputs(
    predictor: Predictor, workflow: Workflow, rows: Rows, jobs: int, cache: FitCache
) -> Outputs:
    """(rows, classes), each row as predicted by a model like this one that had not seen it."""
    if tunes_out_of_bag(workflow.model, rows):
        _, out_of_bag = training_outputs(predictor, workflow, rows, jobs)
        if out_of_bag is not None:
            return out_of_bag
    folds = inner_folds(rows, _INNER_FOLDS, cache.outer_folds, recent=False)
    if not folds:
        raise UserError(
            f"{workflow.decision_key}: the training rows do not divide into the {_INNER_FOLDS} "
            "inner folds that choose it. Give it in numbers, or add rows."
        )
    trial = _try_whole(workflow.bare(), rows, folds, jobs, cache)
    if isinstance(trial, UserError):
        raise trial
    return trial.outputs


def training_outputs(
    predictor: Predictor, workflow: Workflow, rows: Rows, jobs: int
) -> tuple[Outputs, Outputs | None]:
    """For the rows it was fitted on: its outputs and, if there are fair ones, those out of bag.

    The second is NaN for a row that every member saw.
    """
    pipeline = predictor.single
    # With groups, an out-of-bag row's own group is still in the bag, which flatters it.
    if pipeline is None or not workflow.model.leaves_rows_out or rows.groups is not None:
        return predictor.outputs(rows.columns, jobs), None
    both = pipeline.model.predict_with_oob(encode(workflow, rows, jobs).matrix, jobs)
    whole, out_of_bag = (predictor.combine([pipeline.target.decode(one)]) for one in both)
    return predictor.scaled(whole, rows.columns), predictor.scaled(out_of_bag, rows.columns)


def tunes_out_of_bag(model: ModelConfig, rows: Rows) -> bool:
    """Whether out-of-bag predictions may stand in for inner folds.

    They may not by time or with groups, where a row's neighbours in the bag give it away.
    """
    are_independent = rows.times is None and rows.groups is None
    has_votes = model.leaves_rows_out and model.n_members >= _FEWEST_TO_TUNE_OUT_OF_BAG
    return are_independent and has_votes
