"""Conditions on a finished run. Whatever cannot be checked fails."""

from pathlib import Path

import numpy as np

from mlassess.assessment.intervals import bare_scores
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.slices import slice_labels
from mlassess.assessment.summary import decision_rates
from mlassess.config.schema import Config, Gate
from mlassess.datasets.dataset import Dataset
from mlassess.errors import UserError, quote, suggest
from mlassess.experiment.comparing import Scored, compare_scored, require_metric
from mlassess.metrics import METRICS
from mlassess.progress import Progress
from mlassess.record import Assessment, Finding, GateResult, headline_part, rounded_up
from mlassess.store.looks import with_test_reuse
from mlassess.store.lookup import find_accepted

_FEWEST_IN_A_GROUP = 20  # rows; the rate of fewer is mostly chance


def load_baselines(config: Config, runs_dir: Path, progress: Progress) -> dict[str, Scored]:
    """The runs that the gates name. Loaded before training, so that a wrong name costs no wait."""
    baselines = {}
    for index, gate in enumerate(config.gates):
        if gate.not_worse_than and gate.metric:
            try:
                run, note = find_accepted(gate.not_worse_than, runs_dir)
                baselines[gate.not_worse_than] = Scored.load(run)
                require_metric(gate.metric, baselines[gate.not_worse_than])
            except UserError as error:
                raise UserError(f"gates.{index}.not_worse_than: {error}") from None
            if note:
                progress.note(note)
    return baselines


def check_gaps(config: Config, data: Dataset, classes: list[str]) -> None:
    """Refuses a gate on a gap that these rows cannot give, before any wait."""
    for index, gate in enumerate(config.gates):
        if gate.by and gate.by not in data.columns:
            problem = f"the table has no column {quote(gate.by)}."
            raise UserError(f"gates.{index}.by: {problem} {suggest(gate.by, list(data.columns))}")
        if gate.gap and gate.gap not in METRICS and len(classes) != 2:
            raise UserError(
                f"gates.{index}.gap: {gate.gap} needs two classes. Set dataset.positive."
            )


def apply_gates(
    config: Config, run: Scored, baselines: dict[str, Scored], data: Dataset, test_looks: int = 0
) -> list[GateResult]:
    findings = with_test_reuse(run.assessment["findings"], test_looks, config.silence)
    results = []
    for gate in config.gates:
        if gate.finding:
            results.append(_on_finding(gate, findings))
        elif gate.gap and run.validation:
            results.append(_on_gap(gate, run.validation, data))
        elif gate.not_worse_than:
            results.append(_on_comparison(gate, baselines[gate.not_worse_than], run))
        else:
            results.append(_on_bounds(gate, run.assessment))
    return results


def _on_finding(gate: Gate, findings: list[Finding]) -> GateResult:
    assert gate.finding
    raised = [found["message"] for found in findings if found["code"] == gate.finding]
    return {
        "finding": gate.finding,
        "passed": not raised,
        "rule": f"no {gate.finding} finding",
        "message": raised[0] if raised else "not raised",
    }


def _on_bounds(gate: Gate, record: Assessment) -> GateResult:
    assert gate.metric
    part = headline_part(record)
    value = record["metrics"][part][gate.metric]["value"] if part != "train" else None
    return {
        "metric": gate.metric,
        "passed": value is not None and meets_bounds(gate, value, value),
        "rule": describe_bounds(gate),
        "message": "undefined on these rows" if value is None else f"{part} {_beside(value, gate)}",
    }


def meets_bounds(gate: Gate, low: float, high: float) -> bool:
    """Whether any value from `low` to `high` does."""
    return (gate.min is None or high >= gate.min) and (gate.max is None or low <= gate.max)


def describe_bounds(gate: Gate) -> str:
    bounds = {"at least": gate.min, "at most": gate.max}
    stated = (f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
    return f"{gate.metric} {' and '.join(stated)}"


def _beside(value: float, gate: Gate) -> str:
    """As a table of scores has it, unless that would look the same as a bound."""
    is_short = 1e-3 <= abs(value) < 10 and round(value, 4) not in (gate.min, gate.max)
    return f"{value:.4f}" if is_short else f"{value:,.6g}"


def _on_gap(gate: Gate, predictions: Predictions, data: Dataset) -> GateResult:
    assert gate.gap and gate.max is not None
    rule = f"{gate.gap} differs by at most {gate.max:g} between the groups of {gate.by}"
    result: GateResult = {"metric": gate.gap, "passed": False, "rule": rule, "message": ""}
    if gate.by not in data.columns:
        return {**result, "message": "these rows have no such column", "unchecked": True}
    labels = slice_labels(data.columns[gate.by].set_axis(data.rows).loc[predictions.about["row"]])
    values: dict[str, float] = {}
    for label in labels.categories:
        own = predictions.take(np.flatnonzero(labels == label))
        if len(own) >= _FEWEST_IN_A_GROUP:
            scores = bare_scores([gate.gap], own) if gate.gap in METRICS else decision_rates(own)
            if (value := scores[gate.gap]["value"]) is not None:
                values[label] = value
    if len(values) < 2:
        return {**result, "message": f"fewer than two groups of {_FEWEST_IN_A_GROUP} rows have one"}
    low, *_, high = sorted(values, key=values.__getitem__)
    gap = values[high] - values[low]
    message = (
        f"{_beside(gap, gate)}: from {values[low]:.4f} for {low} to {values[high]:.4f} for {high}"
    )
    if left_out := len(labels.unique()) - len(values):
        message += f"; {left_out} with too few rows left out"
    return {**result, "passed": gap <= gate.max, "message": message}


def _on_comparison(gate: Gate, baseline: Scored, run: Scored) -> GateResult:
    assert gate.metric
    margin = gate.margin or 0
    rule = f"{gate.metric} not worse than {gate.not_worse_than} by more than {margin:g}"
    result: GateResult = {"metric": gate.metric, "passed": False, "rule": rule, "message": ""}
    try:
        outcome = compare_scored(baseline, run, gate.metric, margin, "not-worse")
    except UserError as error:
        return {**result, "message": str(error), "unchecked": True}
    change = outcome["difference"]
    message = f"{outcome['verdict']}: {change['value']:+.4g}"
    if change["low"] is not None:
        message += f" ({change['low']:+.4g} to {change['high']:+.4g})"
    if not outcome["passed"] and outcome["passing_margin"] is not None:
        message += f"; it would pass at a margin of {rounded_up(outcome['passing_margin'])}"
    message = ". ".join([message, *outcome["notes"]])
    return {**result, "passed": outcome["passed"], "message": message}
