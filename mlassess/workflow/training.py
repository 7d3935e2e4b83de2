"""Features and one model, fitted on some rows. Every fit of a run is made here."""

from dataclasses import dataclass, field

import numpy as np

from mlassess.array_types import Matrix
from mlassess.errors import UserError
from mlassess.features.arrays import Arrays
from mlassess.features.blocks import Features
from mlassess.features.monotone import fit_monotone, matrix_signs
from mlassess.features.recipes import Encoded, fit_features
from mlassess.features.target import Target
from mlassess.models.base import FitPath, HeldOut, Outputs, Training, balanced_weights
from mlassess.progress import Progress
from mlassess.rows import Rows
from mlassess.workflow.spec import Workflow


@dataclass(frozen=True)
class Fit:
    """A fit whose stopping point is still open. Held-out rows may score it, and never change it."""

    workflow: Workflow
    features: Features
    target: Target
    path: FitPath
    warnings: list[str]
    # By the key of the held-out rows, and for outputs by the step as well.
    _best_steps: dict[bytes, int] = field(default_factory=dict)
    _outputs: dict[tuple[bytes, int], Outputs] = field(default_factory=dict)

    def best_step(self, held_out: Rows, jobs: int) -> int:
        """The step of the path at which these rows have the least loss."""
        if held_out.key not in self._best_steps:
            self._best_steps[held_out.key] = self.path.best_step(self._encoded(held_out, jobs))
        return self._best_steps[held_out.key]

    def outputs(self, held_out: Rows, step: int, jobs: int) -> Outputs:
        """(rows, 1) in the target's own units, or (rows, classes)."""
        key = held_out.key, step
        if key not in self._outputs:
            outputs = self.path.outputs_at(step, self._matrix(held_out, jobs), jobs)
            self._outputs[key] = self.target.decode(outputs) * held_out.exposures[:, None]
        return self._outputs[key]

    def _matrix(self, held_out: Rows, jobs: int) -> Matrix:
        key = _features_key(self.workflow), self.workflow.model.most_rows
        arrays = held_out.cached("arrays", lambda: Arrays.of(held_out.columns))
        return held_out.cached(key, lambda: self.features.transform(arrays, jobs))

    def _encoded(self, held_out: Rows, jobs: int) -> HeldOut:
        rates = held_out.as_rates()
        y, weights, seen = rates.target, rates.weights, self.target.seen
        # A class that the model never saw says nothing of where to stop, so it gets no weight.
        is_known = np.isin(y, seen) if seen else np.ones(len(y), bool)
        if self.workflow.model.class_weight:
            weights = balanced_weights(y, weights)
        weights = np.where(is_known, 1.0 if weights is None else weights, 1e-12)
        y = np.where(is_known, y, seen[0]) if seen else y
        return HeldOut(self._matrix(held_out, jobs), self.target.encode(y), weights)


def fit_model(workflow: Workflow, rows: Rows, jobs: int, progress: Progress) -> Fit:
    """Sample the rows that the model takes, encode them, weigh recent ones, and start the path."""
    model, rows = workflow.learner, rows.as_rates()
    assert model.keeps_monotone or not rows.monotone
    _check_counts(workflow, rows)
    if model.most_rows and len(rows) > model.most_rows:
        rows = rows.thinned(model.most_rows)
    encoded = encode(workflow, rows, jobs)
    counts = model.count_parameter is not None
    target = Target.fit(rows.target, len(rows.classes), workflow.log_target, keep_zero=counts)
    weights, warnings = rows.weights, list(encoded.warnings)
    if model.half_life and rows.times is None:
        warnings.append("model.half_life has no effect, since the split is not by time.")
    elif model.half_life:
        weights = rows.recency(model.half_life) * (1.0 if weights is None else weights)
    training = Training(
        X=encoded.matrix,
        y=target.encode(rows.target),
        n_classes=len(target.seen),
        unordered=encoded.features.unordered,
        seed=workflow.seed,
        jobs=jobs,
        progress=progress,
        weights=None if weights is None else weights / weights.mean(),
        groups=rows.groups,
        quantile=rows.quantile or 0.5,
        monotone=matrix_signs(encoded.features, rows.monotone),
    )
    path = model.for_prepared_rows().path(training)
    return Fit(workflow, encoded.features, target, path, warnings)


def encode(workflow: Workflow, rows: Rows, jobs: int) -> Encoded:
    """Features fitted on `rows`, once for all the fits that have the same feature settings."""
    recipe, ordered, log = workflow.model.recipe, workflow.ordered, workflow.log_target
    rows, fit = rows.as_rates(), fit_monotone if rows.monotone else fit_features
    return rows.cached(_features_key(workflow), lambda: fit(recipe, rows, ordered, log, jobs))


def _features_key(workflow: Workflow) -> tuple[object, ...]:
    return workflow.model.recipe, repr(workflow.ordered), workflow.log_target


def _check_counts(workflow: Workflow, rows: Rows) -> None:
    config, target = workflow.model, rows.target
    if config.count_parameter is None:
        return
    if config.needs_positive_target and target.min() <= 0:
        need, found, remedy = "amounts above 0", f"{target.min():g}", "poisson or squared_error"
    elif target.min() < 0 or not target.any():
        found = f"{target.min():g}" if target.any() else "nothing but 0"
        need, remedy = "counts and amounts", "squared_error"
    else:
        return
    raise UserError(
        f"model.{config.count_parameter}: {getattr(config, config.count_parameter)} is for {need}, "
        f"but the training rows' target has {found}. Use {remedy}."
    )
