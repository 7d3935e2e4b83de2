"""The one way in which anything is fitted: a fold, a seed, an inner fold, the refit, a Dask task."""

from dataclasses import replace

import numpy as np

from mlassess.assessment import thresholds
from mlassess.errors import UserError
from mlassess.models.base import Outputs
from mlassess.progress import SILENT, Progress
from mlassess.rows import Rows
from mlassess.workflow.blending import fit_blend
from mlassess.workflow.inner import inner_outputs
from mlassess.workflow.pipeline import encode, fit_pipeline
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.spec import Workflow


def fit_workflow(
    workflow: Workflow, rows: Rows, jobs: int = 1, progress: Progress = SILENT
) -> Predictor:
    """Features, model and threshold. It sees no row but `rows`, so no step can leak."""
    if workflow.model.blended:
        predictor = fit_blend(workflow, rows, jobs, progress, fit_workflow)
    else:
        pipeline = fit_pipeline(workflow, rows, jobs, progress)
        are_scores = bool(rows.classes) and not workflow.model.gives_probabilities
        predictor = Predictor(
            [pipeline], [1.0], workflow.log_target, are_scores, warnings=pipeline.warnings
        )
    if workflow.threshold:
        predictor = _with_threshold(predictor, workflow, rows, jobs)
    return predictor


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
    return whole, out_of_bag


def _with_threshold(predictor: Predictor, workflow: Workflow, rows: Rows, jobs: int) -> Predictor:
    rule = workflow.threshold
    assert rule
    if rule.value is not None:
        return replace(predictor, threshold=rule.value)
    unseen = None
    if workflow.model.leaves_rows_out:
        _, unseen = training_outputs(predictor, workflow, rows, jobs)
    if unseen is None:
        unseen = inner_outputs(workflow.bare(), rows, jobs, fit_workflow, "threshold")
    scored = ~np.isnan(unseen[:, 1])
    if not rows.target[scored].any():
        raise UserError(
            "threshold: no positive training row could be scored by a model that had not seen "
            "it. Give the threshold as a number, or add rows."
        )
    threshold, met = thresholds.tune(rule, rows.target[scored], unseen[scored, 1])
    warnings = list(predictor.warnings)
    if not met:
        warnings.append(
            f"No threshold gives {thresholds.describe(rule)} on the training side, so the one "
            "that comes closest is used."
        )
    return replace(predictor, threshold=threshold, warnings=warnings)
