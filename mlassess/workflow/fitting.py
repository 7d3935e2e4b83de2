"""The one way that anything is fitted: a fold, a seed, an inner fold, the refit, a Dask task."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.assessment.calibration import fit_calibration
from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.thresholds import choose_threshold
from mlassess.config.model import ModelConfig
from mlassess.config.threshold import ThresholdRule
from mlassess.errors import UserError
from mlassess.models.base import Outputs
from mlassess.progress import SILENT, Progress
from mlassess.rows import Rows
from mlassess.workflow.blending import fit_blend
from mlassess.workflow.inner import inner_outputs
from mlassess.workflow.pipeline import fit_pipeline
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.spec import Workflow
from mlassess.workflow.training import encode

# Only a third of the members vote out of bag. With few, that is much noisier than the whole model.
_FEWEST_TO_TUNE_OUT_OF_BAG = 30


def fit_workflow(
    workflow: Workflow, rows: Rows, jobs: int = 1, progress: Progress = SILENT
) -> Predictor:
    """Features, model, calibration and threshold. It sees only `rows`, so no step can leak."""
    if workflow.model.blended:
        predictor = fit_blend(workflow, rows, jobs, progress, fit_workflow)
    else:
        pipeline = fit_pipeline(workflow, rows, jobs, progress)
        are_scores = bool(rows.classes) and not workflow.model.gives_probabilities
        predictor = Predictor(
            [pipeline], [1.0], workflow.log_target, are_scores, warnings=pipeline.warnings
        )
    rule = workflow.threshold
    if rule and rule.value is not None:
        predictor, rule = replace(predictor, threshold=rule.value), None
    if workflow.calibrate or rule:
        inner = _inner_predictions(predictor, workflow, rows, jobs)
        if workflow.calibrate:
            predictor, inner = _with_calibration(predictor, inner)
        if rule:
            predictor = _with_threshold(predictor, rule, inner)
    return replace(predictor, inner=None)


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


def tunes_out_of_bag(model: ModelConfig, rows: Rows) -> bool:
    """Whether out-of-bag predictions may stand in for inner folds.

    They may not by time or with groups, where a row's neighbours in the bag give it away.
    """
    are_independent = rows.times is None and rows.groups is None
    has_votes = model.leaves_rows_out and model.n_members >= _FEWEST_TO_TUNE_OUT_OF_BAG
    return are_independent and has_votes


def _inner_predictions(
    predictor: Predictor, workflow: Workflow, rows: Rows, jobs: int
) -> Predictions:
    """The training rows, each as predicted by a model like this one that had not seen it."""
    key = "calibrate" if workflow.calibrate else "threshold"
    outputs = predictor.inner
    if outputs is None and tunes_out_of_bag(workflow.model, rows):
        _, outputs = training_outputs(predictor, workflow, rows, jobs)
    if outputs is None:
        outputs = inner_outputs(workflow.bare(), rows, jobs, fit_workflow, key)
    known = {"time": rows.times, "group": rows.groups, "weight": rows.weights}
    about = pd.DataFrame(
        {name: values for name, values in known.items() if values is not None},
        index=range(len(rows)),
    )
    inner = Predictions(
        about, rows.target, decide(outputs), rows.classes, outputs, predictor.are_scores
    )
    inner = inner.take(np.flatnonzero(~np.isnan(outputs).any(axis=1) & (inner.weights > 0)))
    if len(np.unique(inner.truth)) < 2:
        raise UserError(
            f"{key}: this needs training rows of two classes, each predicted by a model that had "
            f"not seen it, and there are too few. Add rows of the rarer class, or remove {key}."
        )
    return inner


def _with_calibration(predictor: Predictor, inner: Predictions) -> tuple[Predictor, Predictions]:
    """The predictor and its inner predictions, both calibrated."""
    calibration = fit_calibration(inner)
    if calibration is None:
        return predictor, inner
    assert inner.probabilities is not None
    probabilities = calibration.apply(inner.probabilities)
    inner = replace(inner.with_outputs(probabilities, decide(probabilities)), are_scores=False)
    return replace(predictor, calibration=calibration, are_scores=False), inner


def _with_threshold(predictor: Predictor, rule: ThresholdRule, inner: Predictions) -> Predictor:
    threshold, warning = choose_threshold(rule, inner)
    warnings = [*predictor.warnings, warning] if warning else predictor.warnings
    return replace(predictor, threshold=threshold, warnings=warnings)
