"""Which fits a run needs, and one of them: the unit of work that a cluster's worker does."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mlassess.array_types import Floats, Indices
from mlassess.assessment.calibration import Calibration
from mlassess.assessment.predictions import Predictions, decide
from mlassess.config.schema import Config
from mlassess.experiment.resamples import Resamples
from mlassess.forecasting.fitting import fit_forecaster
from mlassess.progress import Progress, Stopwatch
from mlassess.rows import Rows
from mlassess.workflow.cache import FitCache
from mlassess.workflow.fitting import fit_workflow, training_outputs
from mlassess.workflow.predictor import Pipeline, Predictor
from mlassess.workflow.spec import Workflow
from mlassess.workflow.training import encode

_SEEDS = 3  # enough to keep verdicts between seeds under 5%; see docs/statistics.md
_MEMBERS_FOR_JACKKNIFE = 3  # fewer give its variance no more than one degree of freedom
# Each member's own predictions are kept for at most this many validation rows, and numbers.
_MEMBER_ROWS, _MEMBER_CELLS = 100_000, 12_000_000


class FitTask(NamedTuple):
    fold: int | None  # an index into the split's folds; None for the refit
    repeat: int = 0  # above 0, the same fit with another seed


REFIT = FitTask(None)


class MemberOutputs(NamedTuple):
    rows: Indices  # positions among the fold's validation rows
    outputs: Floats  # (members, rows, outputs), in logs with a log target


@dataclass(frozen=True)
class FitResult:
    calibration: Calibration | None
    threshold: float | None
    unconverged_after: int  # epochs; 0 if it converged
    warnings: list[str]
    seconds: dict[str, float]
    validation: Predictions | None
    members: MemberOutputs | None
    # These are kept for the last fold and the refit only.
    predictor: Predictor | None
    train: Predictions | None
    oob: Predictions | None  # of the rows that some member did not see


# Runs some tasks, here or on a cluster, and gives their results in order.
TaskRunner = Callable[[Config, Resamples, list[FitTask]], Iterable[FitResult]]


def plan_tasks(config: Config, n_folds: int) -> list[FitTask]:
    """Fold by fold, so that a fold's matrices are made once; the refit comes last.

    Unless `repeats` is stated, a blend repeats only its last fold, on the same inner fits.
    """
    model, seeds = config.model, config.repeats or 1
    by_default = config.repeats is None and model.is_randomised
    if by_default and (config.forecast or model.n_members < _MEMBERS_FOR_JACKKNIFE):
        seeds = _SEEDS
    first_repeated = n_folds - 1 if by_default and (model.blended or config.forecast) else 0
    tasks = [
        FitTask(fold, repeat)
        for fold in range(n_folds)
        for repeat in range(seeds if fold >= first_repeated else 1)
    ]
    return [*tasks, REFIT] if config.refit or n_folds != 1 else tasks


def trained_task(n_folds: int) -> FitTask:
    """The fit whose training rows are scored: of a single hold-out, else the refit."""
    return FitTask(0) if n_folds == 1 else REFIT


def run_tasks(
    config: Config, resamples: Resamples, tasks: list[FitTask], jobs: int, progress: Progress
) -> Iterator[FitResult]:
    """The tasks in turn. Where they have inner folds, they share their fits."""
    model, cache = config.model, _nothing_fitted(config, resamples)
    has_inner_folds = model.blended or model.is_tuned or Workflow.of(config).decision_key
    # The fits of a further seed take memory, so keep them only if a later task can use them.
    seeds_kept = _SEEDS if model.blended or len(resamples.folds) > 1 else 1
    for task in tasks:
        keeps = has_inner_folds and task.repeat < seeds_kept
        yield run_task(config, resamples, task, jobs, progress, cache if keeps else None)
        cache.trim()


def _nothing_fitted(config: Config, resamples: Resamples) -> FitCache:
    # A blend's last fold gives the noise of all, which holds only if their seeds are unrelated.
    seeds_each_fold = config.model.blended and len(resamples.folds) > 1
    return FitCache(resamples.plan.refit, resamples.folds, seeds_each_fold)


def run_task(
    config: Config,
    resamples: Resamples,
    task: FitTask,
    jobs: int,
    progress: Progress,
    cache: FitCache | None = None,
) -> FitResult:
    """Fit the workflow on the task's training rows, and predict its validation rows.

    `cache` spares the fits that earlier tasks made. The result is the same without it.
    """
    cache = cache or _nothing_fitted(config, resamples)
    watch, n_folds = Stopwatch(), len(resamples.folds)
    workflow = _workflow_for(config, task)
    with watch.timing("start"):
        watch.seconds["compile"] = workflow.model.start_up(progress)
    watch.seconds["start"] -= watch.seconds["compile"]

    with watch.timing("prepare"):
        rows = resamples.training_rows(task.fold)
        if not (workflow.model.blended or workflow.model.most_rows or resamples.backtest):
            encode(workflow, rows, jobs)  # ahead, so that a sweep's first trial looks no slower
    with watch.timing("fit"):
        if resamples.backtest:
            predictor = fit_forecaster(workflow, rows, resamples.backtest, jobs)
        else:
            predictor = fit_workflow(workflow, rows, jobs, progress, cache)

    is_last = task == FitTask(n_folds - 1)
    shows_shift = is_last and rows.times is not None and workflow.model.leaves_rows_out
    train = oob = validation = members = None
    with watch.timing("assess"):
        if task == trained_task(n_folds) or shows_shift:
            train, oob = _training_predictions(predictor, workflow, rows, resamples, jobs)
        if task.fold is not None:
            validation = resamples.predict(predictor, resamples.folds[task.fold].validation, jobs)
            if predictor.single and predictor.single.model.n_members > 1 and not task.repeat:
                members = _member_outputs(predictor.single, resamples, task.fold, jobs)

    return FitResult(
        calibration=predictor.calibration,
        threshold=predictor.threshold,
        unconverged_after=max(one.model.unconverged_after or 0 for one in predictor.pipelines),
        warnings=predictor.warnings,
        seconds=dict(watch.seconds),
        validation=validation,
        members=members,
        predictor=predictor if is_last or task == REFIT else None,
        train=train,
        oob=oob,
    )


def _training_predictions(
    predictor: Predictor, workflow: Workflow, rows: Rows, resamples: Resamples, jobs: int
) -> tuple[Predictions, Predictions | None]:
    """Of the rows that it was fitted on, and of those out of bag if there are any."""
    outputs, out_of_bag = training_outputs(predictor, workflow, rows, jobs)
    predicted = predictor.decide(outputs, rows.columns)
    train = resamples.predictions(rows.positions, outputs, predicted, predictor.are_scores)
    if out_of_bag is None:
        return train, None
    oob = train.with_outputs(out_of_bag, decide(out_of_bag, predictor.threshold))
    return train, oob.take(np.flatnonzero(~np.isnan(out_of_bag).any(axis=1))) or None


def _workflow_for(config: Config, task: FitTask) -> Workflow:
    """The config's workflow, with the seed that this repeat is to have."""
    workflow = Workflow.of(config)
    if config.model.blended and config.repeats is None:
        return replace(workflow, repeat=task.repeat)
    return workflow.reseeded(task.repeat)


def _member_outputs(
    pipeline: Pipeline, resamples: Resamples, fold: int, jobs: int
) -> MemberOutputs:
    """What each tree or bagged member predicts for the fold's validation rows, or a sample."""
    cells_a_row = pipeline.model.n_members * max(1, len(resamples.rows.classes))
    most = min(_MEMBER_ROWS, _MEMBER_CELLS // cells_a_row) // len(resamples.folds)
    validation = resamples.folds[fold].validation
    chosen = np.sort(np.random.default_rng(0).permutation(len(validation))[: max(1, most)])
    matrix = pipeline.features.transform(resamples.rows.columns.iloc[validation[chosen]], jobs)
    outputs = pipeline.model.predict_members(matrix, jobs)
    return MemberOutputs(chosen, pipeline.target.restore(outputs))
