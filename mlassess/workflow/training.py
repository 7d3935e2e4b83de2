"""A workflow's rows as its model takes them."""

from typing import NamedTuple

from mlassess.config.model import ModelConfig
from mlassess.errors import UserError
from mlassess.features.fitting import Encoded, fit_features
from mlassess.features.target import Target
from mlassess.models.base import Training
from mlassess.progress import Progress
from mlassess.rows import Rows
from mlassess.workflow.spec import Workflow


class Prepared(NamedTuple):
    config: ModelConfig
    encoded: Encoded
    target: Target
    training: Training


def encode(workflow: Workflow, rows: Rows, jobs: int) -> Encoded:
    """Features fitted on `rows`, once for all the fits that have the same feature settings."""
    recipe, ordered, log = workflow.model.recipe, workflow.ordered, workflow.log_target
    key = recipe, repr(ordered), log
    return rows.cached(key, lambda: fit_features(recipe, rows, ordered, log, jobs))


def prepare(workflow: Workflow, rows: Rows, jobs: int, progress: Progress) -> Prepared:
    """Thin the rows to what the model takes, encode columns and target, and weigh recent rows."""
    config = workflow.model
    _check_counts(workflow, rows)
    if config.most_rows and len(rows) > config.most_rows:
        rows = rows.thinned(config.most_rows)
    encoded = encode(workflow, rows, jobs)
    counts = config.count_parameter is not None
    target = Target.fit(rows.target, len(rows.classes), workflow.log_target, keep_zero=counts)
    weights = rows.weights
    if config.half_life and rows.times is not None:
        weights = rows.recency(config.half_life) * (1.0 if weights is None else weights)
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
    )
    return Prepared(config.for_prepared_rows(), encoded, target, training)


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
