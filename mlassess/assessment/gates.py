"""Conditions on a finished run. Whatever cannot be checked fails."""

from mlassess.config.schema import Gate
from mlassess.record import Comparison, GateResult, Record, headline_part


def on_finding(gate: Gate, record: Record) -> GateResult:
    assert gate.finding
    raised = [found["message"] for found in record["findings"] if found["code"] == gate.finding]
    return {
        "finding": gate.finding,
        "passed": not raised,
        "rule": f"no {gate.finding} finding",
        "message": raised[0] if raised else "not raised",
    }


def on_bounds(gate: Gate, record: Record) -> GateResult:
    assert gate.metric
    part = headline_part(record)
    value = record["metrics"][part][gate.metric]["value"] if part != "train" else None
    bounds = {"at least": gate.min, "at most": gate.max}
    rule = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None)
    passed = (
        value is not None
        and (gate.min is None or value >= gate.min)
        and (gate.max is None or value <= gate.max)
    )
    return {
        "metric": gate.metric,
        "passed": passed,
        "rule": f"{gate.metric} {rule}",
        "message": "undefined on these rows" if value is None else f"{part} {value:.6g}",
    }


def on_comparison(gate: Gate, outcome: Comparison | str) -> GateResult:
    """`outcome` is the comparison, or the reason why there is none."""
    assert gate.metric
    rule = f"{gate.metric} not worse than {gate.not_worse_than} by more than {gate.margin or 0:g}"
    if isinstance(outcome, str):
        return {
            "metric": gate.metric,
            "passed": False,
            "rule": rule,
            "message": outcome,
            "unchecked": True,
        }
    change = outcome["difference"]
    message = f"{outcome['verdict']}: {change['value']:+.4g}"
    if change["low"] is not None:
        message += f" ({change['low']:+.4g} to {change['high']:+.4g})"
    message = ". ".join([message, *outcome["notes"]])
    return {"metric": gate.metric, "passed": outcome["passed"], "rule": rule, "message": message}
