"""Models tried on inner folds: what each predicts for rows it did not see, and where it stops."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mlassess.config.model import ModelConfig
from mlassess.errors import UserError
from mlassess.models.base import FitPath, HeldOut, Outputs
from mlassess.progress import SILENT, Progress
from mlassess.rows import Rows
from mlassess.splits.dividing import Indices
from mlassess.threads import in_threads
from mlassess.workflow.spec import Workflow
from mlassess.workflow.training import prepare

_TIME_BLOCKS = 7  # after the first: the folds by time are the last of these


class InnerFold(NamedTuple):
    training: Rows
    held_out: Rows
    positions: Indices  # of the held-out rows, among all


class Trial(NamedTuple):
    model: ModelConfig  # with what the folds chose for it
    outputs: Outputs  # (rows, outputs), NaN for a row that no fold holds out


Explore = Callable[[Workflow, InnerFold, int], FitPath]


def trial_folds(rows: Rows, count: int) -> list[InnerFold]:
    """Up to `count` folds, or none if the rows are too few. A single one holds out a fifth.

    By time they are the latest few, whose training rows come nearest to the whole.
    """

    def divide() -> list[InnerFold]:
        folds = []
        with suppress(UserError):
            if rows.times is not None:
                folds = rows.inner_folds(_TIME_BLOCKS if count > 1 else 4)[-count:]
            else:
                folds = rows.inner_folds(count if count > 1 else 5)[:count]
        taken = [
            InnerFold(rows.take(fold.train), rows.take(fold.validation), fold.validation)
            for fold in folds
        ]
        return [fold for fold in taken if _has_weight(fold.training) and _has_weight(fold.held_out)]

    return rows.cached(("inner folds", count), divide)


def _has_weight(rows: Rows) -> bool:
    return rows.weights is None or bool(rows.weights.any())


def explore(workflow: Workflow, fold: InnerFold, jobs: int) -> FitPath:
    """One model fitted on one fold. The path's outputs are in the target's own units."""
    config, encoded, target, training = prepare(workflow, fold.training, jobs, SILENT)
    held_out = fold.held_out
    key = workflow.model.recipe, config.most_rows, repr(workflow.ordered), workflow.log_target
    X = held_out.cached(key, lambda: encoded.features.transform(held_out.columns, jobs))
    if not config.is_tuned:
        outputs = target.decode(config.fit(training).predict(X, jobs))
        return FitPath(0, lambda _: outputs)

    # A class that the model never saw says nothing of where to stop, so its rows get no weight.
    y, weights = held_out.target, held_out.weights
    if target.seen and not (known := np.isin(y, target.seen)).all():
        y = np.where(known, y, target.seen[0])
        weights = np.where(known, 1.0 if weights is None else weights, 1e-12)
    path = config.explore(training, HeldOut(X, target.encode(y), weights))
    return FitPath(path.best, lambda step: target.decode(path.outputs_at(step)))


def try_on_folds(
    workflows: list[Workflow],
    rows: Rows,
    folds: list[InnerFold],
    jobs: int,
    progress: Progress,
    explore_one: Explore = explore,
) -> list[Trial | UserError]:
    """Each workflow's trial, or why it cannot be fitted. They run side by side.

    A tuned model is judged at the mean of the folds' best steps: each fold's own would flatter it.
    """
    tasks = [(workflow, fold) for workflow in workflows for fold in folds]

    def work(task: tuple[Workflow, InnerFold]) -> FitPath | UserError:
        workflow, fold = task
        threads = max(1, jobs // len(tasks))
        try:
            if workflow.model.is_randomised:
                return explore_one(workflow, fold, threads)
            key = "path", repr(workflow.with_seed(0))
            return fold.training.cached(key, lambda: explore_one(workflow, fold, threads))
        except UserError as error:
            return error

    paths = list(progress.counting("Inner folds", in_threads(work, tasks, jobs), len(tasks)))

    def conclude(index: int) -> Trial | UserError:
        own = paths[index * len(folds) : (index + 1) * len(folds)]
        found = [path for path in own if isinstance(path, FitPath)]
        failed = (error for error in own if isinstance(error, UserError))
        return next(failed, None) or _trial(workflows[index].model, rows, folds, found)

    return list(in_threads(conclude, range(len(workflows)), jobs))


def _trial(model: ModelConfig, rows: Rows, folds: list[InnerFold], paths: list[FitPath]) -> Trial:
    """The folds' paths, one for each, gathered at the mean of their best steps."""
    if not folds:
        return untried(model, rows)
    outputs = _unknown_outputs(rows)
    step = float(np.mean([path.best for path in paths]))
    for fold, path in zip(folds, paths, strict=True):
        outputs[fold.positions] = path.outputs_at(round(step))
    growth = len(rows) / float(np.mean([len(fold.training) for fold in folds]))
    return Trial(model.settled(step, growth) if model.is_tuned else model, outputs)


def untried(model: ModelConfig, rows: Rows) -> Trial:
    """What stands in for a trial where no fold could be used: the usual step, and no outputs."""
    return Trial(model.settled(None, 1.0) if model.is_tuned else model, _unknown_outputs(rows))


def _unknown_outputs(rows: Rows) -> Outputs:
    return np.full((len(rows), len(rows.classes) or 1), np.nan)
