"""A forecast's predictor: the workflow's model on scaled lags, and for `auto` a blend."""

from dataclasses import replace

import numpy as np

from mlassess.array_types import Floats
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.config.model import ModelConfig, model_class
from mlassess.forecasting.backtest import WIDEST, Backtest, blend_weights, row_weights
from mlassess.forecasting.lags import AGAINST_RECENT, LEVEL, LOCAL, SCALE
from mlassess.metrics import METRICS
from mlassess.models.auto import Auto
from mlassess.record import Member
from mlassess.rows import Rows
from mlassess.workflow.fitting import fit_workflow
from mlassess.workflow.predictor import Predictor, Scaling
from mlassess.workflow.spec import Workflow

_ROUNDS = {"quick": 50, "standard": 150, "thorough": 600}


def fit_forecaster(workflow: Workflow, rows: Rows, backtest: Backtest, jobs: int) -> Predictor:
    """Like `fit_workflow`, it learns from `rows` alone: the backtest only divides them."""
    if not isinstance(workflow.model, Auto):
        return _fit_scaled(workflow, rows, jobs)
    member = workflow.bare(_global_model(workflow.model, workflow.metric))
    if workflow.metric == "pinball":  # the local models forecast no quantiles
        return _fit_scaled(member.reseeded(workflow.repeat), rows, jobs)

    def fitted(one: Workflow, on: Rows) -> Predictor:
        if (key := (repr(one), on.key)) not in backtest.fits:
            backtest.fits[key] = _fit_scaled(one, on, jobs)
        return backtest.fits[key]

    inner = np.full(len(rows), np.nan)
    for fold in backtest.folds:
        train, held_out = rows.find(fold.train), rows.find(fold.validation)
        if len(train) > 1 and len(held_out):
            predictor = fitted(member, rows.take(train))
            inner[held_out] = predictor.outputs(rows.columns.iloc[held_out], jobs)[:, 0]
    scored = rows.take(np.flatnonzero(~np.isnan(inner)))
    level, scale = scored.columns[LEVEL].to_numpy(), _divisors(scored)
    forecasts = np.column_stack([(inner[~np.isnan(inner)] - level) / scale, scored.columns[LOCAL]])
    prior = np.array([1, *backtest.level_weights]) / 2
    truth = (scored.target - level) / scale
    shares = blend_weights(forecasts, truth, scale, workflow.metric, prior).tolist()

    def score(forecast: Floats) -> float | None:
        about = backtest.about.iloc[scored.positions]
        predictions = Predictions(about, scored.target, level + scale * forecast, [])
        return statistic(workflow.metric, predictions).value if len(scored) else None

    members = zip(["global_boosting", *LOCAL], shares, forecasts.T, strict=True)
    return replace(
        fitted(member.reseeded(workflow.repeat), rows),
        weights=shares[:1],
        scaling=Scaling(LEVEL, SCALE, dict(zip(LOCAL, shares[1:], strict=True))),
        members=[Member(name=name, weight=share, value=score(one)) for name, share, one in members],
    )


def _divisors(rows: Rows) -> Floats:
    return np.asarray(rows.columns[SCALE].replace(0, 1))


def _global_model(auto: Auto, metric: str) -> ModelConfig:
    rounds, loss = _ROUNDS[auto.effort], None
    if METRICS[metric].takes_absolute_errors:
        loss = "quantile" if metric == "pinball" else "absolute_error"
    section = {
        "type": "gradient_boosting",
        "loss": loss,
        "n_estimators": rounds,
        "learning_rate": round(0.08 * (150 / rounds) ** 0.7, 3),
        "min_samples_leaf": 25,
        "colsample_bytree": 0.5,
        "subsample": 0.5,
        "extra_trees": True,
        "max_bins": 63,
        "half_life": 0.5,
    }
    return model_class("gradient_boosting").model_validate(section).with_defaults("regression")


def _fit_scaled(workflow: Workflow, rows: Rows, jobs: int) -> Predictor:
    """The model learns how far the target lies from each row's level, in units of its scale."""
    metric, scale = workflow.metric, _divisors(rows)
    level = None if workflow.model.count_parameter else LEVEL
    target = rows.target / scale
    if level:
        target = (target - rows.columns[level].to_numpy() / scale).clip(-WIDEST, WIDEST)
    scaled = replace(
        rows.without([LEVEL, SCALE]),
        target=target,
        weights=row_weights(metric, scale) * (1 if rows.weights is None else rows.weights),
        monotone={
            name + end: way
            for name, way in rows.monotone.items()
            for end in ("", AGAINST_RECENT)
            if name + end in rows.columns
        },
    )
    if metric != "pinball":  # others need the target's own units
        metric = "mae" if METRICS[metric].takes_absolute_errors else "rmse"
    predictor = fit_workflow(replace(workflow, metric=metric), scaled, jobs)
    return replace(
        predictor, scaling=Scaling(level, SCALE, {}), never_negative=bool(rows.target.min() >= 0)
    )
