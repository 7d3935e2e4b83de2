"""The steps that follow the model: exposure, a quantile's level, calibration and a threshold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.assessment.calibration import fit_calibration
from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.thresholds import choose_threshold
from mlassess.errors import UserError
from mlassess.features.target import best_constant
from mlassess.models.base import Outputs
from mlassess.rows import Rows
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.spec import Workflow


def with_decisions(
    predictor: Predictor, workflow: Workflow, rows: Rows, outputs: Outputs | None
) -> Predictor:
    """`outputs` (rows, classes) are from models that had not seen the row, or NaN."""
    predictor, rule = replace(predictor, exposure=rows.exposure), workflow.threshold
    if rows.quantile and outputs is not None:
        predictor = _levelled(predictor, rows, outputs[:, 0])
    if rule and rule.value is not None:
        predictor = replace(predictor, threshold=rule.value)
    if not workflow.decision_key:
        return predictor

    assert outputs is not None
    inner = inner_predictions(rows, outputs, predictor.are_scores)
    if len(np.unique(inner.truth)) < 2:
        key = workflow.decision_key
        raise UserError(
            f"{key}: this needs training rows of two classes, each predicted by a model that had "
            f"not seen it, and there are too few. Add rows of the rarer class, or remove {key}."
        )
    if workflow.calibrate and (calibration := fit_calibration(inner)):
        assert inner.probabilities is not None
        probabilities = calibration.apply(inner.probabilities)
        inner = replace(inner.with_outputs(probabilities, decide(probabilities)), are_scores=False)
        predictor = replace(predictor, calibration=calibration, are_scores=False)
    if rule and rule.value is None:
        threshold, warning = choose_threshold(rule, inner)
        warnings = [*predictor.warnings, warning] if warning else predictor.warnings
        predictor = replace(predictor, threshold=threshold, warnings=warnings)
    return predictor


def _levelled(predictor: Predictor, rows: Rows, inner: Outputs) -> Predictor:
    """Shifted so that the right share of unseen rows is below it. A fit's own rows flatter that."""
    rates = rows.as_rates()
    weights = np.ones(len(rows)) if rates.weights is None else rates.weights
    known = ~np.isnan(inner) & (weights > 0)
    if not known.any():
        return predictor
    truth, predicted = rates.target[known], inner[known] / rows.exposures[known]
    if predictor.in_logs:
        truth, predicted = np.log1p(truth), np.log1p(predicted)
    [shift] = best_constant(truth - predicted, 0, "median", weights[known], rows.quantile).tolist()
    pipelines = [
        replace(one, target=replace(one.target, offset=one.target.offset + shift))
        for one in predictor.pipelines
    ]
    return replace(predictor, pipelines=pipelines)


def inner_predictions(rows: Rows, outputs: Outputs, are_scores: bool = False) -> Predictions:
    """Of those of `rows` that have outputs and weight."""
    about = pd.DataFrame(rows.about, index=range(len(rows)))
    probabilities = outputs if rows.classes else None
    made = Predictions(about, rows.target, decide(outputs), rows.classes, probabilities, are_scores)
    return made.take(np.flatnonzero(~np.isnan(outputs).any(axis=1) & (made.weights > 0)))
