"""A run's results, as the fields of its record."""

from collections.abc import Iterator

import numpy as np

from mlassess.advice import finding
from mlassess.assessment import thresholds
from mlassess.assessment.conformal import measure_coverage
from mlassess.assessment.predictions import Predictions, ruled_out
from mlassess.assessment.statistics import statistic
from mlassess.assessment.weak_spots import weak_spots
from mlassess.errors import listing, quote
from mlassess.experiment.backtesting import assess_backtest
from mlassess.experiment.fingerprints import row_sets, split_fingerprints
from mlassess.experiment.held_out import held_out_errors
from mlassess.experiment.if_new import scores_if_new
from mlassess.experiment.personal_ids import personal_id_warning
from mlassess.experiment.recording import USUAL_LEVEL, data_record, new_assessment
from mlassess.experiment.results import Results
from mlassess.experiment.series_baseline import add_series_baseline
from mlassess.findings.model import model_findings
from mlassess.findings.table import table_findings
from mlassess.inspection.coefficients import coefficients
from mlassess.inspection.probing import Unseen
from mlassess.metrics import METRICS, skill_metric
from mlassess.models.estimator import EstimatorModel
from mlassess.record import Assessment, Finding, Importance, Threshold
from mlassess.workflow.fitting import tunes_out_of_bag

# Whether importance is cheap. Work is counted in trees walked by one row, so that every machine
# makes the same choice.
_A_RUN = 40_000_000  # to start, read, assess and save
_FITTING, _BLENDING = 10, 30  # to learn from a row, against predicting it
_A_COLUMN = 100_000  # for each member of a blend: to encode it again, and its interval
_AN_INTERVAL = 50  # for each row of a column
_SHARE_OF_THE_RUN = 0.1
_FEWEST_SHUFFLED, _MOST_SHUFFLED, _MOST_ROWS = 500, 1000, 2000


def assess(results: Results, jobs: int) -> Assessment:
    backtest = results.resamples.backtest
    assessment = assess_backtest(results, backtest) if backtest else _assess_rows(results, jobs)
    assessment["fingerprints"] |= split_fingerprints(results.resamples)
    if members := results.predictor.members:
        assessment["members"] = members
    if results.n_folds:
        assessment["seed_noise"] = results.seed_noise()
    return assessment


def _assess_rows(results: Results, jobs: int) -> Assessment:
    """Of any run but a forecast."""
    config, plan = results.config, results.resamples.plan
    assessment = new_assessment(
        config.metrics,
        results.reported_parts,
        results.baseline,
        config.threshold,
        model=config.model.describe(),
        split=plan.description,
        data=data_record(config, results.resamples.data),
        rows=_row_counts(results),
        findings=_findings(results),
        warnings=_warnings(results),
    )
    if plan.reason:
        assessment["split_reason"] = plan.reason
    if config.calibrate:
        assessment["calibration"] = _calibration(results)
    if threshold := _threshold(results):
        assessment["threshold"] = threshold
    errors = held_out_errors(results)
    if errors and (coverage := measure_coverage(errors, USUAL_LEVEL)):
        assessment["prediction_intervals"] = coverage
    if if_new := list(scores_if_new(results)):
        assessment["if_new"] = if_new
    if not results.resamples.data.image:
        _add_insights(results, assessment, jobs)
    add_series_baseline(results, assessment)
    return assessment


def _row_counts(results: Results) -> dict[str, int]:
    resamples = results.resamples
    counts = {part: len(rows) for part, rows in row_sets(resamples).items()}
    counts["fitted"] = len(results.learnt)
    counts["without_target"] = resamples.data.without_target
    return counts | {"undated": resamples.plan.undated}


def _calibration(results: Results) -> str:
    if results.trained_fit.calibration is None:
        return f"left as they were, as no correction did clearly better on {_inner_rows(results)}"
    return f"calibrated on {_inner_rows(results)}{_oob_caveat(results)}"


def _inner_rows(results: Results) -> str:
    out_of_bag = tunes_out_of_bag(results.config.model, results.resamples.rows)
    return "out-of-bag rows" if out_of_bag else "inner folds"


def _oob_caveat(results: Results) -> str:
    is_tuned_for = map(results.config.oob_is_tuned_for, results.config.metrics)
    flattered = "oob" in results.reported_parts and any(is_tuned_for)
    return ", which flatters the out-of-bag scores" if flattered else ""


def _threshold(results: Results) -> Threshold | None:
    rule, value = results.config.threshold, results.trained_fit.threshold
    if rule is None or value is None:
        return None
    if rule.value is not None:
        return {"value": value, "chosen": "set in the config"}
    chosen = (
        f"tuned on {_inner_rows(results)} for {thresholds.describe(rule)}{_oob_caveat(results)}"
    )
    threshold: Threshold = {"value": value, "chosen": chosen}
    if results.n_folds > 1:
        threshold["folds"] = [fit.threshold or 0.0 for fit in results.fold_fits]
    if results.saved_fit is not results.trained_fit:
        threshold["refitted"] = results.saved_fit.threshold or 0.0
    return threshold


def _findings(results: Results) -> list[Finding]:
    config, resamples = results.config, results.resamples
    rows, model = resamples.rows, config.model
    parts = results.parts if results.n_folds else results.reported_parts
    by_out_of_bag = not results.n_folds and "oob" in parts

    key = tuple(config.silence), by_out_of_bag
    if key not in resamples.findings:
        resamples.findings[key] = table_findings(
            resamples.data,
            resamples.plan,
            rows.target,
            resamples.structures,
            config.silence,
            by_out_of_bag,
        )
    found = list(resamples.findings[key])
    found += model_findings(
        config.metrics,
        parts,
        results.baseline,
        log_target=config.dataset.log_target,
        ensemble=model.n_members > 1 or bool(model.blended),
        last_fold=_last_fold(results) if config.split.type == "time" else None,
        drifting=[name for one in found if one["code"] == "drift" for name in one["columns"]],
    )
    if epochs := max(fit.unconverged_after for fit in results.fits.values()):
        message = f"The fit stopped at max_iter ({epochs}) while its loss was still falling."
        found.append(finding("not-converged", message, max_iter=epochs))
    return [one for one in found if one["code"] not in config.silence]


def _last_fold(results: Results) -> tuple[Predictions, Predictions] | None:
    """One model's out-of-bag and validation predictions; the refit has seen more rows."""
    fit = results.fold_fits[-1]
    return (fit.oob, fit.validation) if fit.oob and fit.validation else None


def _warnings(results: Results) -> Iterator[str]:
    config, resamples, parts = results.config, results.resamples, results.parts
    rows = resamples.rows
    yield from resamples.data.warnings
    yield from resamples.plan.warnings
    yield from personal_id_warning(config.dataset.id, resamples.data.ids)
    for entry in config.silence:
        if (column := entry.partition(":")[2]) and column not in rows.columns:
            yield f"silence: {quote(column)} is not a feature, so {quote(entry)} has no effect."
    if (config.repeats or 1) > 1 and not results.n_folds:
        yield "repeats has no effect without validation rows."
    for fit in results.fits.values():
        yield from fit.warnings
    for fold in resamples.folds if rows.classes else []:
        if len(new := np.setdiff1d(rows.target[fold.validation], rows.target[fold.train])):
            labels = listing(rows.classes[code] for code in new)
            yield f"No training row has the class {labels}, so its validation rows count as errors."
    if config.model.reports_oob:
        unscored = len(parts["train"]) - len(parts.get("oob", []))
        if rows.groups is not None:
            yield "No out-of-bag score: each row's own group is in the bag, and would flatter it."
        elif unscored > 0.01 * len(parts["train"]):
            yield f"{unscored:,} rows were in every bag, so the out-of-bag score leaves them out."
    deviances = [name for name in config.metrics if METRICS[name].is_deviance]
    if deviances and (count := ruled_out(parts.get("validation", parts["train"])).sum()):
        yield (
            f"{deviances[0]} is undefined: {count:,} predictions are 0 or less. Those of auto, "
            "gradient_boosting and linear never are, if that is the first of the metrics."
        )
    if any(METRICS[name].takes_logs for name in config.metrics):
        negative = int((parts.get("validation", parts["train"]).predicted < 0).sum())
        if negative:
            yield f"{negative:,} predictions are negative; metrics of logs count them as 0."


def _add_insights(results: Results, assessment: Assessment, jobs: int) -> None:
    """Adds `coefficients`, `weak_spots` and `importance`, where they apply."""
    data, saved = results.resamples.data, results.predictor
    table = data.columns[saved.features]
    if saved.single:
        learnt = results.learnt
        sample = table.iloc[learnt[:: len(learnt) // _MOST_ROWS + 1]]
        if found := coefficients(saved.single, sample, data.text):
            assessment["coefficients"] = found
    if not results.n_folds:
        return
    validation = table.iloc[results.resamples.plan.split.validation]
    validation = validation.drop(columns=list(data.text), errors="ignore")
    primary = results.config.metrics[0]
    assessment["weak_spots"] = weak_spots(primary, results.parts["validation"], validation)
    if ranked := _cheap_importance(results, jobs):
        assessment["importance"] = ranked


def _cheap_importance(results: Results, jobs: int) -> list[Importance]:
    """Of the last fold's model with one shuffle, unless that is much work beside the run."""
    resamples, fit = results.resamples, results.fold_fits[-1]
    predictor, rows = fit.predictor, resamples.folds[-1].validation
    assert predictor and fit.validation
    if any(isinstance(one.model, EstimatorModel) for one in predictor.pipelines):
        return []  # nothing tells what its predictions cost
    unseen = Unseen(predictor, resamples.rows.columns.iloc[rows], fit.validation)
    fitted = sum(len(resamples.training_indices(task.fold)) for task in results.fits)
    run = _A_RUN + fitted * unseen.cost_of_a_row * (_FITTING if predictor.single else _BLENDING)
    for_a_column = _SHARE_OF_THE_RUN * run / (len(predictor.columns) + 1)
    for_its_rows = for_a_column - _A_COLUMN * len(predictor.pipelines)
    affordable = int(for_its_rows / (unseen.cost_of_a_row + _AN_INTERVAL))
    if affordable < min(len(rows), _FEWEST_SHUFFLED):
        return []
    unseen = unseen.sample(min(affordable, _MOST_SHUFFLED))
    metric = skill_metric(results.config.metrics)
    if statistic(metric, unseen.predictions).value is None:
        return []
    columns = {name: [name] for name in predictor.features}
    ranked, _ = unseen.importance(metric, columns, shuffles=1, jobs=jobs)
    return ranked
