"""A run's results, as the fields of its record."""

from collections.abc import Iterator

import numpy as np

from mlassess.advice import finding
from mlassess.assessment import thresholds
from mlassess.assessment.conformal import measure_coverage
from mlassess.assessment.predictions import Predictions, ruled_out
from mlassess.errors import listing, quote
from mlassess.experiment.fingerprints import row_sets, split_fingerprints
from mlassess.experiment.held_out import held_out_errors
from mlassess.experiment.if_new import scores_if_new
from mlassess.experiment.insights import add_insights
from mlassess.experiment.personal_ids import personal_id_warning
from mlassess.experiment.recording import new_assessment
from mlassess.experiment.results import Results
from mlassess.experiment.series_baseline import add_series_baseline
from mlassess.experiment.tasks import trained_task
from mlassess.findings.model import model_findings
from mlassess.findings.table import table_findings
from mlassess.metrics import METRICS
from mlassess.record import Assessment, Data, Finding, IfNew, IntervalCoverage, Threshold
from mlassess.workflow.fitting import tunes_out_of_bag

_USUAL_LEVEL = 0.9


def assess(results: Results) -> Assessment:
    config, resamples = results.config, results.resamples
    data, plan = resamples.data, resamples.plan
    shown = dict(results.parts)
    if not config.model.reports_oob:
        shown.pop("oob", None)
    assessment = new_assessment(
        config.metrics,
        shown,
        results.baseline,
        config.threshold,
        model=config.model.describe(),
        split=plan.description,
        data=Data(source=data.source, checksum=data.checksum, target=str(config.dataset.target)),
        rows=_row_counts(results),
        findings=_findings(results),
        warnings=_warnings(results),
    )
    assessment["fingerprints"] |= split_fingerprints(resamples)
    if data.joins:
        assessment["data"]["joins"] = data.joins
    if plan.reason:
        assessment["split_reason"] = plan.reason
    if members := results.predictor(results.saved_task).members:
        assessment["members"] = members
    if config.calibrate:
        assessment["calibration"] = _calibration(results)
    if threshold := _threshold(results):
        assessment["threshold"] = threshold
    if coverage := _interval_coverage(results, shown):
        assessment["prediction_intervals"] = coverage
    if if_new := _if_new(results, assessment):
        assessment["if_new"] = if_new
    if results.n_folds:
        assessment["seed_noise"] = results.seed_noise()
    add_insights(results, assessment)
    add_series_baseline(results, assessment)
    return assessment


def _if_new(results: Results, assessment: Assessment) -> list[IfNew]:
    if not results.n_folds or not results.resamples.structures:
        return []
    main = assessment["metrics"]["validation"][results.config.metrics[0]]["value"]
    threshold = results.fold_fits[-1].threshold
    if main is None:
        return []
    return list(scores_if_new(results.config, results.resamples, main, threshold))


def _row_counts(results: Results) -> dict[str, int]:
    resamples = results.resamples
    counts = {part: len(rows) for part, rows in row_sets(resamples).items()}
    counts["fitted"] = len(resamples.training_indices(results.saved_task.fold))
    counts["without_target"] = resamples.data.without_target
    return counts | {"undated": resamples.plan.undated}


def _calibration(results: Results) -> str:
    trained = results.fits[trained_task(results.n_folds)]
    if trained.calibration is None:
        return f"left as they were, as no correction did clearly better on {_inner_rows(results)}"
    return f"calibrated on {_inner_rows(results)}{_flattery(results)}"


def _inner_rows(results: Results) -> str:
    out_of_bag = tunes_out_of_bag(results.config.model, results.resamples.rows)
    return "out-of-bag rows" if out_of_bag else "inner folds"


def _flattery(results: Results) -> str:
    config = results.config
    shown = "oob" in results.parts and config.model.reports_oob
    flattered = shown and any(map(config.oob_is_tuned_for, config.metrics))
    return ", which flatters the out-of-bag scores" if flattered else ""


def _threshold(results: Results) -> Threshold | None:
    config, trained = results.config, trained_task(results.n_folds)
    rule, value = config.threshold, results.fits[trained].threshold
    if rule is None or value is None:
        return None
    if rule.value is not None:
        return {"value": value, "chosen": "set in the config"}
    chosen = f"tuned on {_inner_rows(results)} for {thresholds.describe(rule)}{_flattery(results)}"
    threshold: Threshold = {"value": value, "chosen": chosen}
    if results.n_folds > 1:
        threshold["folds"] = [fit.threshold or 0.0 for fit in results.fold_fits]
    if results.saved_task != trained:
        threshold["refitted"] = results.fits[results.saved_task].threshold or 0.0
    return threshold


def _interval_coverage(results: Results, parts: dict[str, Predictions]) -> IntervalCoverage | None:
    """How `predict --interval` does, for a regression that has rows which its model did not see."""
    data = results.resamples.data
    if results.resamples.rows.classes or not parts.keys() & {"validation", "oob"}:
        return None
    names = [] if data.image else results.predictor(results.saved_task).columns
    features = data.columns[names].set_axis(data.rows)
    errors = held_out_errors(parts, features, results.config.dataset.log_target)
    return measure_coverage(errors, _USUAL_LEVEL)


def _findings(results: Results) -> list[Finding]:
    config, resamples = results.config, results.resamples
    rows, model = resamples.rows, config.model
    parts = dict(results.parts)
    if not results.n_folds and not model.reports_oob:
        parts.pop("oob", None)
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
        last_fold=results.last_fold() if config.split.type == "time" else None,
        drifting=[name for one in found if one["code"] == "drift" for name in one["columns"]],
    )
    if epochs := max(fit.unconverged_after or 0 for fit in results.fits.values()):
        message = f"The fit stopped at max_iter ({epochs}) while its loss was still falling."
        found.append(finding("not-converged", message, max_iter=epochs))
    return [one for one in found if one["code"] not in config.silence]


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
