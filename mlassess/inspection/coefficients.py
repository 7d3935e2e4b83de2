"""A linear model's coefficients, for the table's own columns and in their own units."""

from typing import Any

import numpy as np
import pandas as pd

from mlassess.assessment.slices import plain_value
from mlassess.features.matrix import RawColumns
from mlassess.models.coefficients import LOG, LinearModel
from mlassess.record import Coefficient
from mlassess.workflow.predictor import Pipeline

_MOST_TERMS, _MOST_LEVELS, _MOST_CLASSES, _MOST_COLUMNS = 20, 8, 6, 200
_AVERAGED = 50  # rows, as the model `linear` lets columns interact


def coefficients(
    pipeline: Pipeline, table: pd.DataFrame, text: tuple[str, ...]
) -> list[Coefficient]:
    """Those that move the predictions of `table` most. None, unless the model is linear.

    Each is read off the model as the change from one value of a column to another, which undoes
    any scaling or encoding. So where a number has a curve, it is the slope across its middle.
    """
    (slopes, has_log_link), target = _slopes(pipeline), pipeline.target
    is_legible = target.n_classes <= _MOST_CLASSES and table.shape[1] <= _MOST_COLUMNS
    if slopes is None or not is_legible or len(target.seen) < target.n_classes:
        return []
    found: list[tuple[float, Coefficient]] = []
    for column in table:
        cells = table[column].dropna()
        if column in text or cells.dtype.kind == "M" or cells.nunique() < 2:
            continue
        if cells.dtype == "category":
            shares = cells.value_counts(normalize=True).iloc[:_MOST_LEVELS]
            shares = shares[shares > 0]
            points, unit = pd.Series(shares.index), 1.0
            terms = [f"{plain_value(level)}, against {plain_value(points[0])}" for level in points]
            spreads = np.sqrt(shares.to_numpy() * (1 - shares.to_numpy()))
        else:
            low, high = cells.quantile([0.1, 0.9])
            points = pd.Series([low, high] if low < high else [cells.min(), cells.max()])
            terms, unit = ["per unit"] * 2, points[1] - points[0]
            spreads = np.full(2, cells.std())
        rows = table.iloc[np.tile(np.arange(_AVERAGED) * len(table) // _AVERAGED, len(points))]
        rows = rows.reset_index(drop=True)
        rows[column] = points.repeat(_AVERAGED).array
        decisions = pipeline.features.transform(rows) @ slopes
        decisions *= 1 if has_log_link else target.unit
        means = decisions.reshape(len(points), _AVERAGED, -1).mean(axis=1)
        for at in range(1, len(points)):
            values = (means[at] - means[0]) / unit
            line = Coefficient(column=column, term=terms[at], values=values.tolist())
            line["in_logs"] = has_log_link or target.log
            found.append((np.abs(values).max() * spreads[at], line))
    found.sort(key=lambda one: -one[0])
    return [line for size, line in found if np.isfinite(size)][:_MOST_TERMS]


def _slopes(pipeline: Pipeline) -> tuple[Any, bool]:
    """(features, decisions) or None, and whether the link is a log."""
    model = pipeline.model
    if isinstance(model, LinearModel):
        return model.coefficients.mean(axis=0), model.link == LOG
    estimator = getattr(model, "estimator", None)
    module = type(estimator).__module__
    slopes = getattr(estimator, "coef_", None) if "sklearn.linear_model" in module else None
    if slopes is None or isinstance(pipeline.features, RawColumns):
        return None, False
    return np.atleast_2d(slopes).T, "glm" in module and getattr(estimator, "power", 1) > 0
