"""The fits of one run, gathered into predictions for each part of the split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlassess.array_types import Floats, Indices
from mlassess.assessment import noise
from mlassess.assessment.calibration import Calibration
from mlassess.assessment.predictions import Predictions, decide
from mlassess.config.model import Average
from mlassess.config.schema import Config
from mlassess.experiment.resamples import Resamples
from mlassess.experiment.tasks import REFIT, FitResult, FitTask, trained_task
from mlassess.features.target import from_logs
from mlassess.metrics import METRICS
from mlassess.models.base import Outputs
from mlassess.record import SeedNoise
from mlassess.workflow.predictor import Predictor


@dataclass(frozen=True)
class Members:
    """What each tree or bagged member predicts for the validation rows, or a sample of them."""

    outputs: Floats  # (members, rows, 1 or classes)
    in_logs: bool
    rows: Predictions
    thresholds: Floats | None  # (rows,): each one's fold's
    calibrations: Sequence[Calibration | None] = ()  # one for each fold

    def predictions_of(self, mean: Outputs) -> Predictions:
        """The predictions of a model whose members' outputs average to `mean`."""
        outputs = from_logs(mean) if self.in_logs else mean
        outputs = outputs * self.rows.exposures[:, None]
        for fold, calibration in enumerate(self.calibrations, 1):
            if calibration:
                in_fold = np.asarray(self.rows.about.get("fold", 1) == fold).reshape(-1, 1)
                outputs = np.where(in_fold, calibration.apply(mean), outputs)
        return self.rows.with_outputs(outputs, decide(outputs, self.thresholds))

    def take(self, rows: Indices) -> "Members":
        thresholds = None if self.thresholds is None else self.thresholds[rows]
        return replace(
            self, outputs=self.outputs[:, rows], rows=self.rows.take(rows), thresholds=thresholds
        )


@dataclass(frozen=True)
class Results:
    config: Config
    resamples: Resamples
    fits: dict[FitTask, FitResult]

    @property
    def n_folds(self) -> int:
        return len(self.resamples.folds)

    @property
    def fold_fits(self) -> list[FitResult]:
        return [self.fits[FitTask(fold)] for fold in range(self.n_folds)]

    @property
    def trained_fit(self) -> FitResult:
        """The fit whose training rows are scored."""
        return self.fits[trained_task(self.n_folds)]

    @property
    def saved_fit(self) -> FitResult:
        """The refit if there is one, else the only fold's."""
        return self.fits.get(REFIT, self.trained_fit)

    @property
    def predictor(self) -> Predictor:
        """The one that `predict` will use."""
        assert self.saved_fit.predictor
        return self.saved_fit.predictor

    @property
    def learnt(self) -> Indices:
        """The rows that `predictor` was fitted on."""
        return self.resamples.training_indices(None if REFIT in self.fits else 0)

    @property
    def validated(self) -> Predictor | None:
        """The last fold's predictor, if that is another one. `explain` needs unseen rows."""
        return self.fold_fits[-1].predictor if self.n_folds and REFIT in self.fits else None

    @cached_property
    def parts(self) -> dict[str, Predictions]:
        """train and, where there are any such rows, oob and validation."""
        validation = self._validation(repeat=0) if self.n_folds else None
        fit = self.trained_fit
        parts = {"train": fit.train, "oob": fit.oob, "validation": validation}
        return {name: part for name, part in parts.items() if part}

    @property
    def reported_parts(self) -> dict[str, Predictions]:
        """The same, with oob only if the config asks for that score."""
        reports_oob = self.config.model.reports_oob
        return {name: part for name, part in self.parts.items() if name != "oob" or reports_oob}

    def baseline(self, metric: str) -> Predictions:
        """Each fold's training average or class frequencies, on its validation rows if any."""
        return self._baselines["mean" if METRICS[metric].mean_baseline else self.config.average]

    @cached_property
    def members(self) -> Members | None:
        rows, outputs, thresholds, start = [], [], [], 0
        for fold, fit in zip(self.resamples.folds, self.fold_fits, strict=True):
            if fit.members is None:
                return None
            rows.append(start + fit.members.rows)
            outputs.append(fit.members.outputs)
            thresholds.append(np.full(len(fit.members.rows), fit.threshold or 0.0))
            start += len(fold.validation)
        if not rows:
            return None
        return Members(
            outputs=outputs[0] if len(outputs) == 1 else np.concatenate(outputs, axis=1),
            in_logs=self.config.dataset.log_target,
            rows=self.parts["validation"].take(np.concatenate(rows)),
            thresholds=np.concatenate(thresholds) if self.config.threshold else None,
            calibrations=[fit.calibration for fit in self.fold_fits],
        )

    def seed_noise(self) -> SeedNoise:
        names = self.config.metrics
        if not self.config.model.is_randomised:
            return {"method": "deterministic"}
        seeds = 1 + max(task.repeat for task in self.fits)
        if seeds > 1:
            repeated_folds = sum(task.repeat == 1 for task in self.fits)
            scale = (self.n_folds / repeated_folds) ** 0.5
            return noise.from_repeats(names, map(self._validation, range(seeds)), scale)
        if self.members:
            return noise.from_members(names, self.members.outputs, self.members.predictions_of)
        return {"method": "unknown", "count": 1}

    def _validation(self, repeat: int) -> Predictions:
        """Every fold's rows, each decided by its own fold's predictor.

        A fold that was not repeated keeps the predictions of its first fit.
        """
        fits = [
            self.fits.get(FitTask(fold, repeat), fit) for fold, fit in enumerate(self.fold_fits)
        ]
        folds = [fit.validation for fit in fits if fit.validation is not None]
        if len(folds) == 1:
            return folds[0]
        pooled = self.resamples.predictions(
            self.resamples.plan.split.validation,
            outputs=np.vstack([one.outputs for one in folds]),
            predicted=np.concatenate([one.predicted for one in folds]),
            are_scores=folds[-1].are_scores,
        )
        numbers = np.repeat(np.arange(1, len(folds) + 1), [len(one) for one in folds])
        return replace(pooled, about=pooled.about.assign(fold=numbers))

    @cached_property
    def _baselines(self) -> dict[Average, Predictions]:
        scored = self.parts["validation" if self.n_folds else "train"]
        folds = self.resamples.folds or [self.resamples.plan.split.kept]
        sizes = [len(fold.validation) or len(fold.train) for fold in folds]
        averages: set[Average] = {"mean", self.config.average}
        baselines = {}
        for average in averages:
            constants = [self.resamples.constant(fold.train, average) for fold in folds]
            baselines[average] = scored.guessing(np.repeat(constants, sizes, axis=0))
        return baselines
