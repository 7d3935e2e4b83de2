"""A forecast's predictor: the workflow's model on scaled lags, and for `auto` a blend."""

from dataclasses import replace
from typing import Any

import numpy as np

from mlassess.assessment.statistics import statistic
from mlassess.config.model import ModelConfig, model_class
from mlassess.forecasting.backtest import Backtest
from mlassess.forecasting.lags import LEVEL, LOCAL, SCALE
from mlassess.metrics import METRICS
from mlassess.models.auto import Auto
from mlassess.progress import SILENT
from mlassess.record import Member
from mlassess.rows import Rows
from mlassess.workflow.decisions import inner_predictions
from mlassess.workflow.fitting import fit_workflow
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.scaling import Scaling
from mlassess.workflow.spec import Workflow
from mlassess.workflow.weights import choose_weights

_ROUNDS = {"quick": 80, "standard": 250, "thorough": 1000}
_WIDEST = 20.0  # scales: the first sale after a long run of zeros must not drown all other rows


def fit_forecaster(workflow: Workflow, rows: Rows, backtest: Backtest, jobs: int) -> Predictor:
    """Like `fit_workflow`, it learns from `rows` alone: the backtest only divides them."""
    if not isinstance(workflow.model, Auto):
        return _fit_scaled(workflow, rows, jobs)
    member = workflow.bare(_global_model(workflow.model, workflow.metric))

    def fitted(one: Workflow, on: Rows) -> Predictor:
        if (key := (repr(one), on.key)) not in backtest.fits:
            backtest.fits[key] = _fit_scaled(one, on, jobs)
        return backtest.fits[key]

    scaled = _scaled(workflow.metric, rows, LEVEL)
    inner = np.full((1 + len(LOCAL), len(rows), 1), np.nan)
    inner[1:, :, 0] = rows.columns[list(LOCAL)].to_numpy().T
    for fold in backtest.folds:
        train, held_out = rows.find(fold.train), rows.find(fold.validation)
        if len(train) > 1 and len(held_out):
            unscaled = replace(fitted(member, rows.take(train)), scaling=None, never_negative=False)
            inner[0, held_out] = unscaled.outputs(rows.columns.iloc[held_out], jobs)
    scored = np.flatnonzero(~np.isnan(inner[0, :, 0]))
    shares = choose_weights(inner[:, scored], scaled, scored, _on_scale(workflow)).tolist()

    def score(outputs: Any) -> float | None:
        level, scale = (rows.columns[[name]].to_numpy() for name in (LEVEL, SCALE))
        about = backtest.about.iloc[rows.positions[scored]].reset_index(drop=True)
        predictions = inner_predictions(
            rows, np.where(np.isnan(inner[0]), np.nan, level + scale * outputs)
        )
        predictions = replace(
            predictions, about=predictions.about.assign(naive_error=about["naive_error"])
        )
        return statistic(workflow.metric, predictions).value if len(scored) else None

    members = zip(("global_boosting", *LOCAL), shares, inner, strict=True)
    local = {name: share for name, share in zip(LOCAL, shares[1:], strict=True) if share}
    return replace(
        fitted(member.reseeded(workflow.repeat), rows),
        weights=shares[:1],
        scaling=Scaling(LEVEL, SCALE, local),
        members=[Member(name=name, weight=share, value=score(one)) for name, share, one in members],
    )


def _global_model(auto: Auto, metric: str) -> ModelConfig:
    rounds = _ROUNDS[auto.effort]
    section = {
        "type": "gradient_boosting",
        "loss": "absolute_error" if METRICS[metric].takes_absolute_errors else None,
        "n_estimators": rounds,
        "learning_rate": round(0.06 * (250 / rounds) ** 0.7, 3),
        "min_samples_leaf": 50,
        "colsample_bytree": 0.5,
        "extra_trees": True,
        "max_bins": 63,
        "half_life": 0.5,
    }
    return model_class("gradient_boosting").model_validate(section).with_defaults("regression")


def _fit_scaled(workflow: Workflow, rows: Rows, jobs: int) -> Predictor:
    level = None if workflow.model.count_parameter else LEVEL
    scaled = _scaled(workflow.metric, rows, level)
    if level:
        scaled = replace(scaled, target=scaled.target.clip(-_WIDEST, _WIDEST))
    predictor = fit_workflow(_on_scale(workflow), scaled, jobs, SILENT)
    return replace(
        predictor, scaling=Scaling(level, SCALE, {}), never_negative=bool(rows.target.min() >= 0)
    )


def _on_scale(workflow: Workflow) -> Workflow:
    """With the metric that stands for its own on scaled targets."""
    is_absolute = METRICS[workflow.metric].takes_absolute_errors
    return replace(workflow, metric="mae" if is_absolute else "rmse")


def _scaled(metric: str, rows: Rows, level: str | None) -> Rows:
    """Where the metric is in the target's units, a large series counts for more."""
    scale, about = rows.columns[SCALE].to_numpy(), METRICS[metric]
    target = (rows.target - (rows.columns[level].to_numpy() if level else 0)) / scale
    weights = rows.weights
    if not (metric == "mase" or about.takes_logs or about.divides_by_truth):
        weights = scale / scale.max() * (1 if weights is None else weights)
    columns = rows.columns.drop(columns=[LEVEL, SCALE])
    return replace(rows, columns=columns, target=target, weights=weights, encodings={})
