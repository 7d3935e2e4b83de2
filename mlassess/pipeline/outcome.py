"""The fits of one experiment, gathered into predictions for each part of the split."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mlassess.assessment import noise
from mlassess.assessment.predictions import Predictions, decide
from mlassess.config.model import is_randomised
from mlassess.config.schema import Config
from mlassess.features.target import Target
from mlassess.models.base import Outputs
from mlassess.pipeline.fitting import Fit, Job
from mlassess.pipeline.predictor import Predictor
from mlassess.pipeline.problem import Problem
from mlassess.record import SeedNoise
from mlassess.splits.dividing import Indices


def predictions_for(
    problem: Problem, rows: Indices, outputs: Outputs, by: Predictor
) -> Predictions:
    probabilities = outputs if problem.classes else None
    about, truth, predicted = problem.about(rows), problem.target[rows], by.decide(outputs)
    return Predictions(
        about, truth, predicted, problem.classes, probabilities, by.recipe.are_scores
    )


@dataclass(frozen=True)
class Outcome:
    config: Config
    problem: Problem
    fits: dict[Job, Fit]

    @property
    def kept(self) -> Fit:
        return self.fits[Job(None)]

    @property
    def predictor(self) -> Predictor:
        assert self.kept.predictor
        return self.kept.predictor

    def fold_fits(self, repeat: int = 0) -> list[Fit]:
        """The fits that have validation rows, in the order of the split's folds."""
        n = len(self.problem.split.folds)
        return [self.fits[Job(None if n == 1 else fold, repeat)] for fold in range(n)]

    @cached_property
    def parts(self) -> dict[str, Predictions]:
        """train and, where there are any such rows, oob and validation."""
        kept, rows = self.kept, self.problem.split.kept.train
        assert kept.train is not None
        parts = {"train": predictions_for(self.problem, rows, kept.train, self.predictor)}
        if kept.oob is not None and (missed := ~np.isnan(kept.oob).any(axis=1)).any():
            oob = kept.oob[missed]
            parts["oob"] = predictions_for(self.problem, rows[missed], oob, self.predictor)
        if self.problem.split.folds:
            parts["validation"] = self._validation(0)
        return parts

    def last_fold(self) -> tuple[Predictions, Predictions] | None:
        """One model's out-of-bag and validation predictions; the refit has seen more rows."""
        fold, fit = self.problem.split.folds[-1], self.fold_fits()[-1]
        if fit.oob is None or fit.validation is None or np.isnan(fit.oob).all():
            return None

        def scored(rows: Indices, outputs: Outputs) -> Predictions:
            made = predictions_for(self.problem, rows, outputs, self.predictor)
            return replace(made, predicted=decide(outputs, fit.threshold))

        missed = ~np.isnan(fit.oob).any(axis=1)
        return scored(fold.train[missed], fit.oob[missed]), scored(fold.validation, fit.validation)

    def _validation(self, repeat: int) -> Predictions:
        """Every fold's rows, each decided by its own fold's threshold."""
        split, fits = self.problem.split, self.fold_fits(repeat)
        outputs = [fit.validation for fit in fits if fit.validation is not None]
        pooled = predictions_for(self.problem, split.validation, np.vstack(outputs), self.predictor)
        if len(fits) == 1:
            return replace(pooled, predicted=decide(outputs[0], fits[0].threshold))
        decided = [decide(own, fit.threshold) for own, fit in zip(outputs, fits, strict=True)]
        fold = np.repeat(np.arange(1, len(fits) + 1), [len(own) for own in outputs])
        return replace(
            pooled, about=pooled.about.assign(fold=fold), predicted=np.concatenate(decided)
        )

    def baseline(self, metric: str) -> Predictions:
        """Each fold's training mean or class frequencies, on its validation rows if it has any."""
        split, truth, target = self.problem.split, self.problem.target, self.kept.target
        if metric in ("mse", "rmse", "r2"):  # for these, the mean of the logs is too easy to beat
            target = replace(target, log=False)
        outputs = np.vstack(
            [
                np.tile(
                    target.baseline(truth[fold.train]),
                    (len(fold.validation) or len(fold.train), 1),
                )
                for fold in split.folds or [split.kept]
            ]
        )
        scored = self.parts["validation" if split.folds else "train"]
        return replace(scored.with_outputs(outputs, decide(outputs)), are_scores=False)

    @cached_property
    def members(self) -> "Members | None":
        fits = self.fold_fits()
        if not fits or fits[0].members is None:
            return None
        starts = np.cumsum([0, *(len(fold.validation) for fold in self.problem.split.folds)])
        rows, outputs, thresholds = [], [], []
        for start, fit in zip(starts, fits, strict=False):
            assert fit.members is not None and fit.member_rows is not None
            rows.append(start + fit.member_rows)
            # Classes are widened now, as folds may have seen different ones; logs stay logs.
            outputs.append(fit.target.decode(fit.members) if self.problem.classes else fit.members)
            thresholds.append(np.full(len(fit.member_rows), fit.threshold or 0.0))
        return Members(
            outputs[0] if len(outputs) == 1 else np.concatenate(outputs, axis=1),
            self.parts["validation"].take(np.concatenate(rows)),
            np.concatenate(thresholds) if self.config.threshold else None,
            self.kept.target,
        )

    def seed_noise(self) -> SeedNoise:
        names, repeats = self.config.metrics, self.config.repeats
        if not is_randomised(self.config.model):
            return {"method": "deterministic"}
        if repeats > 1:
            return noise.from_repeats(names, map(self._validation, range(repeats)))
        if self.members:
            return noise.from_members(names, self.members.outputs, self.members.predictions_of)
        return {"method": "unknown"}


@dataclass(frozen=True)
class Members:
    """What each tree or bagged member predicts for the validation rows, or a sample of them."""

    outputs: NDArray[np.float64]  # (members, rows, 1 or classes), in logs with a log target
    rows: Predictions
    thresholds: NDArray[np.float64] | None  # for each row, its fold's
    target: Target

    def predictions_of(self, mean: Outputs) -> Predictions:
        """The predictions of a model whose members' outputs average to `mean`."""
        outputs = mean if self.rows.classes else self.target.decode(mean)
        return self.rows.with_outputs(outputs, decide(outputs, self.thresholds))
