"""One fit: features, model and threshold from a fold's training rows, then its predictions.

This is the unit of work that a cluster's worker does.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mlassess.assessment import thresholds
from mlassess.config.model import Sgd, gives_probabilities
from mlassess.config.schema import Config
from mlassess.errors import UserError
from mlassess.features.matrix import Features, Matrix, Pixels, fit_columns
from mlassess.features.target import Target
from mlassess.models.base import Fitted, Outputs, Training
from mlassess.models.table import fit_model, start_up
from mlassess.pipeline.predictor import Predictor, Recipe
from mlassess.pipeline.problem import Problem
from mlassess.progress import SILENT, Progress, Stopwatch
from mlassess.splits.dividing import Fold, Indices, make_split

_INNER_FOLDS = 3
# Each member's own predictions are kept for at most this many validation rows, and numbers.
_MEMBER_ROWS, _MEMBER_CELLS = 100_000, 12_000_000


@dataclass(frozen=True)
class Job:
    fold: int | None  # an index into the split's folds; None for the model that is kept
    repeat: int = 0


@dataclass(frozen=True)
class Prepared:
    features: Features
    train: Matrix
    validation: Matrix
    warnings: list[str]


@dataclass
class Fit:
    """Outputs are in the target's own units, but for `members`, which are as fitted."""

    target: Target
    converged: bool
    threshold: float | None = None
    validation: Outputs | None = None
    members: NDArray[np.float64] | None = None  # (members, len(member_rows), outputs)
    member_rows: Indices | None = None  # positions among the fold's validation rows
    # These four are for the model that is kept only, but `oob` also for the last rolling fold.
    predictor: Predictor | None = None
    train: Outputs | None = None
    oob: Outputs | None = None  # NaN for a row that every member saw
    first_bag: NDArray[np.bool_] | None = None  # the training rows that the first member saw
    warnings: list[str] = field(default_factory=list)
    watch: Stopwatch = field(default_factory=Stopwatch)


def jobs_for(config: Config, problem: Problem) -> list[Job]:
    """Fold by fold, so that a fold's matrices are made once; the kept model's come last."""
    folds, repeats = problem.split.folds, range(config.repeats)
    if len(folds) == 1:
        return [Job(None, repeat) for repeat in repeats]
    return [*(Job(fold, repeat) for fold in range(len(folds)) for repeat in repeats), Job(None)]


def fold_of(problem: Problem, index: int | None) -> Fold:
    return problem.split.kept if index is None else problem.split.folds[index]


def prepare(config: Config, problem: Problem, index: int | None, jobs: int) -> Prepared:
    key = (index, isinstance(config.model, Sgd) and not problem.data.image)
    prepared: Prepared | None = problem.prepared.get(key)
    if prepared is None:
        if not problem.keeps_all:
            problem.prepared.clear()
        prepared = problem.prepared[key] = _prepare(config, problem, fold_of(problem, index), jobs)
    return prepared


def _prepare(config: Config, problem: Problem, fold: Fold, jobs: int) -> Prepared:
    training, warnings = problem.table.iloc[fold.train], list[str]()
    features: Features
    if image := problem.data.image:
        features = Pixels(problem.data.features, image.full_scale)
    else:
        linear = isinstance(config.model, Sgd)
        features, warnings = fit_columns(training, config.dataset.ordered, linear, jobs)
    validation = features.transform(problem.table.iloc[fold.validation], jobs)
    return Prepared(features, features.transform(training, jobs), validation, warnings)


def fit(
    config: Config, problem: Problem, job: Job, jobs: int, progress: Progress, keep: bool = False
) -> Fit:
    """`keep` also returns the predictor of a model that the run does not save."""
    watch, fold = Stopwatch(), fold_of(problem, job.fold)
    with watch.timing("prepare"):
        prepared = prepare(config, problem, job.fold, jobs)
    seed = config.seed
    if job.repeat:  # unrelated to the repeats of the next seed up
        seed = int(np.random.RandomState([config.seed, job.repeat]).randint(2**31 - 1))
    with watch.timing("start"):
        watch.seconds["compile"] = start_up(config.model, progress)
    watch.seconds["start"] -= watch.seconds["compile"]
    with watch.timing("fit"):
        fitted, target = _train(config, problem, fold.train, prepared, seed, jobs, progress)

    result = Fit(target, fitted.converged, warnings=list(prepared.warnings), watch=watch)
    model, kept = fitted.model, job == Job(None)
    latest = config.split.type == "time" and job == Job(len(problem.split.folds) - 1)
    with watch.timing("assess"):
        if fitted.in_bag is not None and (kept or latest or config.threshold):
            both = model.predict_with_oob(prepared.train, fitted.in_bag, jobs)
            result.train = target.decode(both[0])
            result.oob = target.decode(both[1]) if config.has_fair_oob else None
            bag = np.unpackbits(fitted.in_bag[0], count=len(fold.train), bitorder="little")
            result.first_bag = bag.astype(bool)
        elif kept:
            result.train = target.decode(model.predict(prepared.train, jobs))
        if len(fold.validation):
            result.validation = target.decode(model.predict(prepared.validation, jobs))
            if model.n_members > 1 and not job.repeat:
                result.member_rows = _member_rows(problem, fold, model.n_members)
                result.members = model.predict_members(
                    prepared.validation[result.member_rows], jobs
                )
    with watch.timing("fit"):
        _set_threshold(result, config, problem, fold.train, seed, jobs)
    if kept or keep:
        scores = bool(problem.classes) and not gives_probabilities(config.model)
        layout = problem.data.layout
        recipe = Recipe(
            config.model.type, prepared.features, target, result.threshold, scores, layout
        )
        result.predictor = Predictor(recipe, model)
    else:
        result.train = result.first_bag = None
        result.oob = result.oob if latest else None
    return result


def _train(
    config: Config,
    problem: Problem,
    rows: Indices,
    prepared: Prepared,
    seed: int,
    jobs: int,
    progress: Progress,
) -> tuple[Fitted, Target]:
    truth = problem.target[rows]
    target = Target.fit(truth, len(problem.classes), config.dataset.log_target)
    y, unordered = target.encode(truth), prepared.features.unordered
    training = Training(prepared.train, y, len(target.seen), unordered, seed, jobs, progress)
    return fit_model(config.model, training), target


def _member_rows(problem: Problem, fold: Fold, n_members: int) -> Indices:
    most = min(_MEMBER_ROWS, _MEMBER_CELLS // (n_members * max(1, len(problem.classes))))
    share = max(1, most // len(problem.split.folds))
    return np.sort(np.random.default_rng(0).permutation(len(fold.validation))[:share])


def _set_threshold(
    result: Fit, config: Config, problem: Problem, train: Indices, seed: int, jobs: int
) -> None:
    rule = config.threshold
    if rule is None or rule.value is not None:
        result.threshold = rule.value if rule else None
        return
    if result.oob is not None:
        scores = result.oob[:, 1]
    else:
        scores = _inner_scores(config, problem, train, seed, jobs)
    scored = ~np.isnan(scores)
    truth = problem.target[train][scored]
    if not truth.any():
        raise UserError(
            "threshold: no positive training row could be scored by a model that had not seen "
            "it. Give the threshold as a number, or add rows."
        )
    result.threshold, met = thresholds.tune(rule, truth, scores[scored])
    if not met:
        result.warnings.append(
            f"No threshold gives {thresholds.describe(rule)} on the training side, so the one "
            "that comes closest is used."
        )


def _inner_scores(
    config: Config, problem: Problem, train: Indices, seed: int, jobs: int
) -> NDArray[np.float64]:
    """Each training row's score from a model that did not see it; NaN where there is none."""
    kind = "random" if problem.times is None else "time"
    inner = {"type": kind, "folds": _INNER_FOLDS, "validation": None, "test": None}
    try:
        split = make_split(
            config.split.model_copy(update=inner),
            len(train),
            times=None if problem.times is None else problem.times[train],
            groups=None if problem.groups is None else problem.groups[train],
            labels=problem.target[train],
        )
    except UserError:
        raise UserError(
            f"threshold: the training rows do not divide into the {_INNER_FOLDS} inner folds that "
            "tune it. Give the threshold as a number."
        ) from None
    scores = np.full(len(train), np.nan)
    for part in split.folds:
        fold = Fold(train[part.train], train[part.validation])
        if np.ptp(problem.target[fold.train]):
            prepared = _prepare(config, problem, fold, jobs)
            fitted, _ = _train(config, problem, fold.train, prepared, seed, jobs, SILENT)
            scores[part.validation] = fitted.model.predict(prepared.validation, jobs)[:, 1]
    return scores


def fit_here(config: Config, problem: Problem, jobs: int, progress: Progress) -> dict[Job, Fit]:
    todo, fits = jobs_for(config, problem), dict[Job, Fit]()
    for job in todo:
        report_fits(progress, problem, len(fits), len(todo))
        fits[job] = fit(config, problem, job, jobs, progress)
    report_fits(progress, problem, len(todo), len(todo))
    return fits


def report_fits(progress: Progress, problem: Problem, done: int, total: int) -> None:
    if total > 1:
        progress.update(
            "Folds and refit" if len(problem.split.folds) > 1 else "Repeats", done, total
        )
