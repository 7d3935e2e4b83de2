"""Models tried on inner folds: where each stops, and what it predicts for rows it did not see."""

from typing import NamedTuple

import numpy as np

from mlassess.array_types import Mask
from mlassess.config.model import ModelConfig
from mlassess.errors import UserError
from mlassess.models.base import Learner, Outputs
from mlassess.progress import SILENT, Progress
from mlassess.rows import Rows
from mlassess.threads import in_threads
from mlassess.workflow.cache import FitCache
from mlassess.workflow.inner_folds import InnerFold
from mlassess.workflow.spec import Workflow
from mlassess.workflow.training import Fit


class InnerTrial(NamedTuple):
    model: ModelConfig  # with what the folds chose for it
    outputs: Outputs  # (rows, outputs), NaN for a row that no fold holds out


def try_on_folds(
    workflows: list[Workflow],
    rows: Rows,
    folds: list[InnerFold],
    voting: Mask,
    jobs: int,
    progress: Progress,
    cache: FitCache,
) -> list[InnerTrial | UserError]:
    """Each workflow's trial, or why it cannot be fitted. They run side by side.

    A tuned model is judged at the mean of the folds' best steps: each fold's own would flatter it.
    A fold counts by how many of its held-out rows are `voting` (rows,).
    """
    if not folds:
        return [untried(workflow.model, rows) for workflow in workflows]
    tasks = [(workflow, fold) for workflow in workflows for fold in folds]
    threads = max(1, jobs // max(1, len(tasks)))

    def fit_on(task: tuple[Workflow, InnerFold]) -> tuple[Fit, int] | UserError:
        workflow, fold = task
        try:
            fit = cache.fit(workflow, fold.training, threads, SILENT)
            if workflow.model.is_tuned:
                return fit, fit.best_step(fold.held_out, threads)
            fit.outputs(fold.held_out, 0, threads)  # here, while the threads are evenly loaded
        except UserError as error:
            return error
        return fit, 0

    found = list(progress.counting("Inner folds", in_threads(fit_on, tasks, jobs), len(tasks)))
    votes = [np.count_nonzero(voting[fold.positions]) for fold in folds]
    growth = len(rows) / float(np.average([len(fold.training) for fold in folds], weights=votes))

    def conclude(index: int) -> InnerTrial | UserError:
        own = found[index * len(folds) : (index + 1) * len(folds)]
        fitted = [one for one in own if not isinstance(one, UserError)]
        if len(fitted) < len(own):
            return next(one for one in own if isinstance(one, UserError))
        step = float(np.average([best for _, best in fitted], weights=votes))
        outputs = unknown_outputs(rows)
        for fold, (fit, _) in zip(folds, fitted, strict=True):
            outputs[fold.positions] = fit.outputs(fold.held_out, round(step), threads)
        return InnerTrial(workflows[index].learner.settled(step, growth), outputs)

    return list(in_threads(conclude, range(len(workflows)), jobs))


def untried(model: ModelConfig, rows: Rows) -> InnerTrial:
    """What stands in for a trial where no fold could be used: the usual step, and no outputs."""
    settled = model.settled(None, 1.0) if isinstance(model, Learner) else model
    return InnerTrial(settled, unknown_outputs(rows))


def unknown_outputs(rows: Rows) -> Outputs:
    return np.full((len(rows), len(rows.classes) or 1), np.nan)


def voting_rows(rows: Rows, folds: list[InnerFold], repeat: int) -> Mask:
    """(rows,) The held-out rows that choose the weights, and weigh the folds' stopping points.

    A repeat reuses the first seed's inner fits, so on the same rows it would make the same choices.
    Leaving out a quarter moves them about as far as another seed does; see docs/statistics.md.
    """
    voting = np.zeros(len(rows), bool)
    if not folds:
        return voting
    random = np.random.RandomState(0)
    held_out = np.concatenate([random.permutation(fold.positions) for fold in folds])
    voting[held_out] = True
    if not repeat:
        return voting
    fewer = voting.copy()
    fewer[np.array_split(held_out, 4)[repeat % 4]] = False
    counted = fewer if rows.weights is None else fewer & (rows.weights > 0)
    return fewer if len(np.unique(rows.target[counted])) > 1 else voting
