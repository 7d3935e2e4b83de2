"""What a predictor gets from the rows that it was scored on: intervals, and typical rows."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mlassess.assessment.conformal import Errors, fit_intervals
from mlassess.assessment.predictions import Predictions
from mlassess.datasets.layout import Layout
from mlassess.errors import quote
from mlassess.experiment.results import Results
from mlassess.experiment.saved import load_predictions
from mlassess.inspection.reasons import choose_background
from mlassess.metrics import METRICS
from mlassess.splits.units import find_columns
from mlassess.store import files
from mlassess.store.run import SavedRun, damaged, has_file, read_table
from mlassess.workflow.group_effects import (
    GroupEffects,
    fit_group_effects,
    intraclass_correlation,
    residuals_of,
)
from mlassess.workflow.predictor import Predictor
from mlassess.workflow.saving import load_predictor


def held_out_errors(results: Results) -> Errors | None:
    """For a regression that has rows which its model did not see."""
    data, parts = results.resamples.data, results.reported_parts
    if results.resamples.rows.classes or parts.keys() == {"train"}:
        return None
    names = [] if data.image else results.predictor.columns  # a pixel tells nothing by itself
    features = data.columns[names].set_axis(data.rows)
    return _errors(parts, features, results.config.dataset.log_target)


def _errors(parts: Mapping[str, Predictions], features: pd.DataFrame, log_target: bool) -> Errors:
    """Those of the validation rows or else the out-of-bag ones, as far as `features` has them.

    `features` is indexed by the predictions' `row`.
    """
    held_out = parts["validation" if "validation" in parts else "oob"]
    lines = features.index.get_indexer(held_out.about["row"])
    known = np.flatnonzero(lines >= 0)
    never_negative = all(part.truth.min() >= 0 for part in parts.values())
    return Errors(held_out.take(known), features.iloc[lines[known]], log_target, never_negative)


def whole_predictor(results: Results) -> Predictor:
    """The predictor that the run keeps, with all that predicting can be asked for."""
    predictor = replace(results.predictor, group_effects=_group_effects(results))
    data, split = results.resamples.data, results.resamples.plan.split
    table, errors = data.columns[predictor.columns], held_out_errors(results)
    typical = table.iloc[split.validation if split.folds else results.learnt]
    background, proxy = choose_background(predictor, typical, with_proxy=True)
    return replace(
        predictor,
        intervals=fit_intervals(errors) if errors else None,
        background=background,
        proxy=proxy,
        missing_shares={} if data.image else table.isna().iloc[results.learnt].mean().to_dict(),
    )


def _group_effects(results: Results) -> GroupEffects | None:
    """For a model that was tuned on groups which it can tell by its own columns."""
    resamples, model, predictor = results.resamples, results.config.model, results.predictor
    together, is_tuned = resamples.plan.config.together, model.blended or model.is_tuned
    if resamples.rows.groups is None or not (together and is_tuned and results.n_folds):
        return None
    columns = predictor.features
    if together != "copies":
        columns = find_columns(resamples.data, together, "split.together")
    if predictor.are_scores or not set(columns) <= set(predictor.features):
        return None
    # A mean residual does not suit a quantile, nor a jump at one value a monotone column.
    if resamples.rows.quantile or resamples.rows.monotone.keys() & columns:
        return None
    scored, in_logs = results.parts["validation"], predictor.in_logs
    held_out = resamples.rows.take(resamples.plan.split.validation)
    assert held_out.groups is not None
    residuals = residuals_of(held_out, scored.outputs, in_logs)
    correlation = intraclass_correlation(residuals, held_out.groups)
    learnt = resamples.rows.take(results.learnt)
    residuals = residuals_of(learnt, predictor.outputs(learnt.columns, 1), in_logs)
    is_amount = bool(learnt.exposure) or METRICS[results.config.metrics[0]].needs_amounts
    relative = is_amount and not (in_logs or learnt.classes) and learnt.target.min() >= 0
    if learnt.exposure and not relative:
        return None
    return fit_group_effects(learnt, columns, residuals, correlation, bool(relative))


def load_whole_predictor(run: SavedRun) -> tuple[Predictor, Layout]:
    """Formats 1 and 2 kept a predictor's errors and typical rows in the run's other files."""
    predictor, layout = load_predictor(run, files.PREDICTOR)
    if run.record["format"] > 2:
        return predictor, layout
    features = None
    if has_file(run, files.ROWS):
        table = _kept_columns(run, predictor.columns)
        background, _ = choose_background(predictor, table, with_proxy=False)
        predictor = replace(predictor, background=background)
        if not layout.image:
            features = table
            predictor = replace(predictor, missing_shares=table.isna().mean().to_dict())
    errors = _saved_errors(run, features)
    return replace(predictor, intervals=fit_intervals(errors) if errors else None), layout


def _saved_errors(run: SavedRun, features: pd.DataFrame | None) -> Errors | None:
    """As `held_out_errors`, from a run's files. `features` is indexed by line in those."""
    names: list[str] = [part for part in ("train", "oob", "validation") if part in run.metrics]
    are_kept = all(has_file(run, files.predictions_file(part)) for part in names)
    if run.record["task"] != "regression" or names == ["train"] or not are_kept:
        return None
    parts = {part: load_predictions(run, part) for part in names}
    rows = parts.get("validation", parts["train"]).about["row"]
    if features is None:
        features = pd.DataFrame(index=range(len(rows)))
    features = features.set_axis(rows.take(features.index))
    return _errors(parts, features, run.record["config"]["dataset"]["log_target"])


def _kept_columns(run: SavedRun, columns: list[str]) -> pd.DataFrame:
    table = read_table(run, files.ROWS)
    if missing := [name for name in columns if name not in table]:
        raise damaged(run, files.ROWS, f"it lacks {quote(missing[0])}")
    return table[columns]
