"""Two runs, one verdict; and the gates, which may need one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mlassess.assessment import comparison, gates
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.config.rules import metric_problem
from mlassess.config.schema import Config
from mlassess.errors import UserError, listing
from mlassess.metrics import METRICS
from mlassess.pipeline.reloading import load_predictions
from mlassess.record import (
    Comparison,
    ConfigChange,
    GateResult,
    Record,
    Side,
    metric_names,
    seed_noise,
)
from mlassess.store.lookup import find_run
from mlassess.store.run import Run, require_finished

_PASSING = {
    None: ("better", "equivalent", "inconclusive"),
    "not-worse": ("better", "equivalent"),
    "better": ("better",),
}

Scored = tuple[Record, Predictions]


def scored(run: Run) -> Scored:
    return require_finished(run).record, load_predictions(run)


def compare(
    base: Scored,
    new: Scored,
    metric: str | None = None,
    margin: float = 0,
    require: str | None = None,
) -> Comparison:
    """`metric` defaults to BASE's primary one, so that a change cannot choose its own yardstick."""
    records = base[0], new[0]
    name = metric or metric_names(base[0] if _is_trained(base[0]) else new[0])[0]
    try:
        pair = comparison.pair(base[1], new[1])
    except UserError as error:
        raise UserError(f"runs {base[0]['id']} and {new[0]['id']} do not pair: {error}") from None
    before, after = (_side(name, *both) for both in zip(records, pair, strict=True))
    change, units = comparison.difference(name, *pair, [seed_noise(record) for record in records])
    verdict = comparison.verdict(name, change, margin)
    method, notes, changes = units.method, [], _changes_between(*records)
    if comparison.identical(name, *pair):
        method = "none needed, as the predictions are identical"
        notes = ["BASE and NEW are the same run."] * (base[0]["id"] == new[0]["id"])
    else:
        notes = [*_notes("BASE", base[0]), *_notes("NEW", new[0]), *_split_note(changes)]
    return {
        "metric": name,
        "verdict": verdict,
        "difference": change,
        "margin": margin,
        "require": require,
        "passed": verdict in _PASSING[require],
        "rows": len(pair[0]),
        "method": method,
        "base": before,
        "new": after,
        "config_changes": changes,
        "notes": notes,
    }


def _is_trained(record: Record) -> bool:
    return "model" in record["config"]


def _require_metric(name: str, record: Record) -> None:
    if problem := metric_problem(name, record["task"]):
        raise UserError(f"run {record['id']}: {problem}")
    # A trained run measured its seed noise for its own metrics only.
    if _is_trained(record) and name not in metric_names(record):
        raise UserError(
            f"run {record['id']} has no {name}; it has {listing(metric_names(record))}. Choose one "
            f"of those with --metric, or train it again with {name} in `metrics`."
        )


def _side(name: str, record: Record, predictions: Predictions) -> Side:
    _require_metric(name, record)
    if METRICS[name].needs in ("scores", "probabilities") and predictions.probabilities is None:
        raise UserError(
            f"run {record['id']} has no probabilities, which {name} needs. Score it again with "
            "--probability, or choose another --metric."
        )
    value = statistic(name, predictions).value
    if value is None:
        raise UserError(
            f"run {record['id']}: {name} is undefined on its rows. Choose another --metric."
        )
    noise = seed_noise(record)
    return {
        "id": record["id"],
        "name": record["name"],
        "value": value,
        "seed_noise": noise["method"],
        "seed_sd": noise.get("sd", {}).get(name),
    }


def _notes(label: str, record: Record) -> Iterator[str]:
    if seed_noise(record)["method"] == "unknown":
        how = (
            "Train it with repeats=5 to measure it."
            if _is_trained(record)
            else "It was made by another tool."
        )
        yield f"The seed noise of {label} is unknown, so the interval may be too narrow. {how}"
    if any(found["code"] == "leakage" for found in record["findings"]):
        yield f"{label} raised the leakage finding, so its score may not be real."


def _split_note(changes: list[ConfigChange]) -> Iterator[str]:
    if keys := [change["key"] for change in changes if change["key"].startswith("split.")]:
        yield (
            f"The splits differ ({', '.join(keys)}), and an easier split scores better with the "
            "same model. Train both on one split to judge the models alone."
        )


def _flattened(value: Any, key: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {key: value}
    inner = (_flattened(item, f"{key}.{name}" if key else name) for name, item in value.items())
    return {name: item for part in inner for name, item in part.items()}


def config_changes(base: dict[str, Any], new: dict[str, Any]) -> list[ConfigChange]:
    before, after = _flattened(base), _flattened(new)
    # repr, since max_features of 1 and of 1.0 are different settings.
    return [
        {"key": key, "base": before.get(key), "new": after.get(key)}
        for key in {**before, **after}
        if repr(before.get(key)) != repr(after.get(key))
    ]


def _changes_between(base: Record, new: Record) -> list[ConfigChange]:
    if _is_trained(base) != _is_trained(new):
        return []
    ignored = {"name"}
    if base["data"]["checksum"] == new["data"]["checksum"]:
        ignored.add("dataset.path")  # the same file in another checkout
    before, after = (record["config"].get("model", {}) for record in (base, new))
    # A parameter that only one of two models has says no more than model.type does.
    ignored |= {f"model.{name}" for name in before.keys() ^ after.keys()} - {"model.bagging"}
    return [c for c in config_changes(base["config"], new["config"]) if c["key"] not in ignored]


def load_baselines(config: Config, runs_dir: Path) -> dict[str, Scored]:
    """The runs that the gates name. Loaded before training, so that a wrong name costs no wait."""
    baselines = {}
    for index, gate in enumerate(config.gates):
        if gate.not_worse_than and gate.metric:
            try:
                baseline = scored(find_run(gate.not_worse_than, runs_dir))
                _require_metric(gate.metric, baseline[0])
            except UserError as error:
                raise UserError(f"gates.{index}.not_worse_than: {error}") from None
            baselines[gate.not_worse_than] = baseline
    return baselines


def apply_gates(
    config: Config, record: Record, validation: Predictions | None, baselines: dict[str, Scored]
) -> Iterator[GateResult]:
    for gate in config.gates:
        if gate.finding:
            yield gates.on_finding(gate, record)
        elif not gate.not_worse_than:
            yield gates.on_bounds(gate, record)
        else:
            assert validation is not None
            runs = baselines[gate.not_worse_than], (record, validation)
            try:
                yield gates.on_comparison(
                    gate, compare(*runs, gate.metric, gate.margin or 0, "not-worse")
                )
            except UserError as error:
                yield gates.on_comparison(gate, str(error))
