"""An experiment's outcome, as the fields of its record."""

from collections.abc import Iterator

import numpy as np

from mlassess.advice import finding
from mlassess.assessment import thresholds
from mlassess.assessment.statistics import statistic
from mlassess.assessment.summary import add_scores
from mlassess.config.model import Forest, bagging_of, leaves_rows_out, reports_oob
from mlassess.config.schema import Config
from mlassess.errors import listing, quote
from mlassess.findings import data_findings, model_findings
from mlassess.metrics import METRICS
from mlassess.pipeline.outcome import Outcome
from mlassess.pipeline.problem import Problem
from mlassess.record import Finding, Record, Threshold, headline_part
from mlassess.splits.dividing import counts_like_years, written_time


def assess(outcome: Outcome) -> Record:
    config, problem, split = outcome.config, outcome.problem, outcome.problem.split
    record: Record = {
        "model": _describe_model(config),
        "split": _describe_split(config, problem),
        "data": {
            "source": problem.data.source,
            "checksum": problem.data.checksum,
            "target": str(config.dataset.target),
        },
        "rows": {part: len(rows) for part, rows in problem.row_sets().items()},
        "fingerprints": problem.fingerprints(),
    }
    if problem.data.without_target:
        record["rows"]["without_target"] = problem.data.without_target
    if problem.classes:
        record["classes"] = problem.classes
    parts = {
        part: p for part, p in outcome.parts.items() if part != "oob" or reports_oob(config.model)
    }
    guesses = {name: statistic(name, outcome.baseline(name)).value for name in config.metrics}
    record["metrics"] = {"baseline": {name: {"value": value} for name, value in guesses.items()}}
    add_scores(record, config.metrics, parts)
    if threshold := _threshold(outcome):
        record["threshold"] = threshold
    if split.folds:
        record["seed_noise"] = outcome.seed_noise()
    findings = [*_data_findings(config, problem), *_model_findings(outcome, record)]
    record["findings"] = [found for found in findings if found["code"] not in config.silence]
    record["warnings"] = list(dict.fromkeys(_warnings(outcome)))
    return record


def _describe_model(config: Config) -> str:
    model = config.model
    if isinstance(model, Forest):
        return f"{model.type}, {model.n_estimators:,} tree{'s' * (model.n_estimators > 1)}"
    bagging = bagging_of(model)
    return f"{model.type}, a bag of {bagging.n_estimators:,}" if bagging else model.type


def _describe_split(config: Config, problem: Problem) -> str:
    split = config.split
    words = ["random" if split.type == "random" else "none"]
    if split.type == "time" and problem.times is not None:
        first = written_time(problem.times[problem.split.validation].min())
        start = split.validation if isinstance(split.validation, str) else first
        words = [f"by time ({split.column}) from {start}", *[f"gap {split.gap}"] * bool(split.gap)]
    elif split.group:
        words.append(f"grouped by {split.group}")
    elif split.type == "random" and config.task == "classification":
        words.append("stratified")
    if split.folds and split.type != "none":
        words.append(f"{split.folds} {'rolling ' * (split.type == 'time')}folds")
    return ", ".join(words)


def _threshold(outcome: Outcome) -> Threshold | None:
    config = outcome.config
    rule, value = config.threshold, outcome.kept.threshold
    if rule is None or value is None:
        return None
    if rule.value is not None:
        return {"value": value, "chosen": "set in the config"}
    rows = "out-of-bag rows" if config.has_fair_oob else "inner folds"
    threshold: Threshold = {
        "value": value,
        "chosen": f"tuned on {rows} for {thresholds.describe(rule)}",
    }
    if reports_oob(config.model) and any(map(config.oob_is_tuned_for, config.metrics)):
        threshold["chosen"] += ", which flatters those rows' scores"
    if len(fits := outcome.fold_fits()) > 1:
        threshold["folds"] = [fit.threshold or 0.0 for fit in fits]
    return threshold


def _data_findings(config: Config, problem: Problem) -> list[Finding]:
    key = tuple(config.silence)
    if key not in problem.findings:
        problem.findings[key] = list(_inspect_data(config, problem))
    return problem.findings[key]


def _inspect_data(config: Config, problem: Problem) -> Iterator[Finding]:
    split, table, clock = problem.split, problem.table, config.split.time_column

    def suspects(code: str) -> list[str]:
        return [n for n in table if n != clock and f"{code}:{n}" not in config.silence]

    yield from data_findings.leakage(
        table[suspects("leakage")], problem.target, split.kept.train, problem.times, problem.groups
    )
    if not split.folds:
        return
    last = split.folds[-1]
    yield from data_findings.duplicates(table, problem.target, last.train, last.validation)
    if (times := problem.times) is not None:  # at random, the sides differ by chance alone
        free = [n for n in suspects("drift") if not data_findings.is_date_part(table[n], times)]
        yield from data_findings.drift(table[free], last.train, last.validation)
    else:
        yield from data_findings.random_split_on_dates(problem.data.columns)


def _model_findings(outcome: Outcome, record: Record) -> Iterator[Finding]:
    config, parts = outcome.config, outcome.parts
    part, baseline = headline_part(record), outcome.baseline(config.metrics[0])
    if part == "oob":
        baseline = baseline.take(
            np.flatnonzero(baseline.about["row"].isin(parts[part].about["row"]))
        )
    yield from model_findings.against_baseline(record, parts[part], baseline)
    yield from model_findings.imbalance(record, parts[part])
    ensemble = isinstance(config.model, Forest) or leaves_rows_out(config.model)
    yield from model_findings.overfitting(parts, config.dataset.log_target, ensemble)
    if part == "oob":  # out-of-bag rows are a random split too
        yield from data_findings.random_split_on_dates(outcome.problem.data.columns)
    if config.split.type == "time" and (earlier_and_later := outcome.last_fold()):
        yield from model_findings.time_shift(config.metrics[0], *earlier_and_later)
    if not all(fit.converged for fit in outcome.fits.values()):
        epochs = getattr(config.model, "max_iter", None)
        message = f"SGD stopped at max_iter ({epochs}) while its loss was still falling."
        yield finding("not-converged", message, max_iter=epochs)


def _warnings(outcome: Outcome) -> Iterator[str]:
    config, problem, parts = outcome.config, outcome.problem, outcome.parts
    yield from problem.data.warnings
    for key in config.split.unused_keys():
        yield f"{key} has no effect on this split."
    if problem.times is not None:
        yield from counts_like_years(config.split, problem.times)
    for entry in config.silence:
        if (column := entry.partition(":")[2]) and column not in problem.table:
            yield f"silence: {quote(column)} is not a feature, so {quote(entry)} has no effect."
    if config.repeats > 1 and not problem.split.folds:
        yield "repeats has no effect without validation rows."
    for fit in outcome.fits.values():
        yield from fit.warnings
    for fold, fit in zip(problem.split.folds, outcome.fold_fits(), strict=True):
        if problem.classes and len(
            new := np.setdiff1d(problem.target[fold.validation], fit.target.seen)
        ):
            labels = listing(problem.classes[code] for code in new)
            yield f"No training row has the class {labels}, so its validation rows count as errors."
    unscored = len(parts["train"]) - (len(parts["oob"]) if "oob" in parts else 0)
    if reports_oob(config.model) and not config.has_fair_oob:
        yield "No out-of-bag score: each row's own group is in the bag, and would flatter it."
    elif reports_oob(config.model) and unscored > 0.01 * len(parts["train"]):
        yield f"{unscored:,} rows were in every bag, so the out-of-bag score leaves them out."
    if any(METRICS[name].takes_logs for name in config.metrics):
        negative = int((parts.get("validation", parts["train"]).predicted < 0).sum())
        if negative:
            yield f"{negative:,} predictions are negative; metrics of logs count them as 0."
