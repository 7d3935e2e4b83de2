"""The steps that follow the model: calibration, and a threshold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.assessment.calibration import fit_calibration
from mlassess.assessment.predictions import Predictions, decide
from mlassess.assessment.thresholds import choose_threshold
from mlassess.errors import UserError
from mlassess.models.base import Outputs
from mlassess.rows import Rows
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.spec import Workflow


def with_decisions(
    predictor: Predictor, workflow: Workflow, rows: Rows, outputs: Outputs | None
) -> Predictor:
    """`outputs` (rows, classes) are from models that had not seen the row, or NaN."""
    rule = workflow.threshold
    if rule and rule.value is not None:
        predictor = replace(predictor, threshold=rule.value)
    if not workflow.tuning_key:
        return predictor

    assert outputs is not None
    inner = inner_predictions(rows, outputs, predictor.are_scores)
    if len(np.unique(inner.truth)) < 2:
        key = workflow.tuning_key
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


def inner_predictions(rows: Rows, outputs: Outputs, are_scores: bool = False) -> Predictions:
    """Of those of `rows` that have outputs and weight."""
    known = {"time": rows.times, "group": rows.groups, "weight": rows.weights}
    about = pd.DataFrame(
        {name: values for name, values in known.items() if values is not None},
        index=range(len(rows)),
    )
    probabilities = outputs if rows.classes else None
    made = Predictions(about, rows.target, decide(outputs), rows.classes, probabilities, are_scores)
    return made.take(np.flatnonzero(~np.isnan(outputs).any(axis=1) & (made.weights > 0)))
