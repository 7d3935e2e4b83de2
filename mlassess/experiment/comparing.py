"""Two runs, one verdict."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mlassess.assessment import comparison
from mlassess.assessment.noise import on_shared_rows
from mlassess.assessment.pairing import pair
from mlassess.assessment.predictions import Predictions
from mlassess.assessment.statistics import statistic
from mlassess.config.rules import metric_problem
from mlassess.errors import UserError, listing
from mlassess.experiment.saved import load_predictions
from mlassess.metrics import METRICS
from mlassess.record import (
    Assessment,
    Comparison,
    ConfigChange,
    Header,
    SeedNoise,
    Side,
    is_trained,
    metric_names,
    seed_noise,
)
from mlassess.store.run import SavedRun

_OTHER_HASH = " To split as a run of format 2 did, set split.hash_as_written: true."
_PASSING = {
    None: ("better", "equivalent", "inconclusive"),
    "not-worse": ("better", "equivalent"),
    "better": ("better",),
}


class Scored(NamedTuple):
    """A run, saved or about to be, with its validation predictions."""

    header: Header
    assessment: Assessment
    validation: Predictions | None

    @classmethod
    def load(cls, run: SavedRun) -> "Scored":
        return cls(run.record, run.record, load_predictions(run))


def compare_scored(
    base: Scored,
    new: Scored,
    metric: str | None = None,
    margin: float = 0,
    require: str | None = None,
) -> Comparison:
    """`metric` defaults to BASE's primary one, so that a change cannot choose its own measure."""
    assert base.validation is not None and new.validation is not None
    name = metric or metric_names((base if is_trained(base.header) else new).assessment)[0]
    ids = base.header["id"], new.header["id"]
    try:
        paired = pair(base.validation, new.validation)
    except UserError as error:
        upgrade = _OTHER_HASH * (base.header["format"] == 2 < new.header["format"])
        raise UserError(f"runs {ids[0]} and {ids[1]} do not pair: {error}{upgrade}") from None
    sides = _side(name, base, paired[0]), _side(name, new, paired[1])
    shared = len(paired[0])

    noises = [_noise(base, new, shared), _noise(new, base, shared)]
    change, units = comparison.difference(name, *paired, noises)
    verdict, method = comparison.verdict(name, change, margin), units.method
    least_margin = comparison.passing_margin(name, change)
    changes = _changes_between(base, new)
    notes = list(_sharing_note(shared, len(base.validation), len(new.validation)))
    if comparison.identical(name, *paired):
        method = "none needed, as the predictions are identical"
        notes += ["BASE and NEW are the same run."] * (ids[0] == ids[1])
    else:
        notes += [*_notes("BASE", base), *_notes("NEW", new), *_split_note(changes, new)]
        if any(map(_was_fitted_once, noises)):
            verdict, least_margin = "inconclusive", None
    return {
        "metric": name,
        "verdict": verdict,
        "difference": change,
        "margin": margin,
        "passing_margin": least_margin,
        "require": require,
        "passed": verdict in _PASSING[require],
        "rows": shared,
        "method": method,
        "base": sides[0],
        "new": sides[1],
        "config_changes": changes,
        "notes": notes,
    }


def require_metric(name: str, run: Scored) -> None:
    header, names = run.header, metric_names(run.assessment)
    if problem := metric_problem(name, header["task"]):
        raise UserError(f"run {header['id']}: {problem}")
    # A trained run measured its seed noise for its own metrics only.
    if is_trained(header) and name not in names:
        raise UserError(
            f"run {header['id']} has no {name}; it has {listing(names)}. Choose one of those with "
            f"--metric, or train it again with {name} in `metrics`."
        )


def _side(name: str, run: Scored, predictions: Predictions) -> Side:
    require_metric(name, run)
    run_id = run.header["id"]
    if (
        predictions.classes
        and METRICS[name].needs != "labels"
        and predictions.probabilities is None
    ):
        raise UserError(
            f"run {run_id} has no probabilities, which {name} needs. Score it again with "
            "--probability, or choose another --metric."
        )
    value = statistic(name, predictions).value
    if value is None:
        raise UserError(f"run {run_id}: {name} is undefined on its rows. Choose another --metric.")
    noise = seed_noise(run.assessment)
    return {
        "id": run_id,
        "name": run.header["name"],
        "value": value,
        "seed_noise": noise["method"],
        "seed_sd": noise.get("sd", {}).get(name),
    }


def _noise(run: Scored, other: Scored, shared_rows: int) -> SeedNoise:
    """A run's seed noise on the shared rows. If unknown, the other's of the same type stands in."""
    types = [one.header["config"].get("model", {}).get("type") for one in (run, other)]
    borrows = seed_noise(run.assessment)["method"] == "unknown" and types[0] == types[1]
    source = other if borrows and "sd" in seed_noise(other.assessment) else run
    rows = source.assessment["rows"]["validation"]
    return on_shared_rows(seed_noise(source.assessment), rows, shared_rows)


def _was_fitted_once(noise: SeedNoise) -> bool:
    return noise["method"] == "unknown" and noise.get("count") == 1


def _sharing_note(shared: int, in_base: int, in_new: int) -> Iterator[str]:
    if shared < max(in_base, in_new):
        yield (
            f"The runs share {shared:,} of their {in_base:,} and {in_new:,} validation rows, and "
            "are compared on those."
        )


def _notes(label: str, run: Scored) -> Iterator[str]:
    noise = seed_noise(run.assessment)
    if _was_fitted_once(noise):
        yield (
            f"The seed noise of {label} is unknown, as it has repeats: 1, and a firm verdict "
            "needs it. Train it without that key."
        )
    elif noise["method"] == "unknown":
        cause = "Train it again to measure that." * is_trained(run.header)
        yield (
            f"The seed noise of {label} is unknown, so the verdict is about these two fitted "
            f"models, and another seed may score differently. {cause or 'Another tool made it.'}"
        )
    if any(found["code"] == "leakage" for found in run.assessment["findings"]):
        yield f"{label} raised the leakage finding, so its score may not be real."


def _split_note(changes: list[ConfigChange], new: Scored) -> Iterator[str]:
    keys = [change["key"] for change in changes if change["key"].startswith("split.")]
    if keys and "evaluates" not in new.assessment:
        yield (
            f"The splits differ ({', '.join(keys)}), and an easier split scores better with the "
            "same model. Train both on one split to judge the models alone."
        )


def config_changes(base: dict[str, Any], new: dict[str, Any]) -> list[ConfigChange]:
    """The dotted keys whose values differ. A key that one lacks is as good as switched off."""
    before, after = _flattened(base), _flattened(new)
    changes: list[ConfigChange] = []
    for key in {**before, **after}:
        old, changed = before.get(key), after.get(key)
        both_off = (key not in before or key not in after) and not old and not changed
        # repr, since max_features of 1 and of 1.0 are different settings.
        if repr(old) != repr(changed) and not both_off:
            changes.append({"key": key, "base": old, "new": changed})
    return changes


def _flattened(value: Any, key: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {key: value}
    inner = (_flattened(item, f"{key}.{name}" if key else name) for name, item in value.items())
    return {name: item for part in inner for name, item in part.items()}


def _changes_between(base: Scored, new: Scored) -> list[ConfigChange]:
    if is_trained(base.header) != is_trained(new.header):
        return []
    configs = base.header["config"], new.header["config"]
    ignored = {"name", "split.hash_as_written"}
    if base.assessment["data"]["checksum"] == new.assessment["data"]["checksum"]:
        ignored.add("dataset.path")  # the same file in another checkout
    before, after = (config.get("model", {}) for config in configs)
    # A parameter that only one of two models has says no more than model.type does.
    ignored |= {f"model.{name}" for name in before.keys() ^ after.keys()} - {"model.bagging"}
    return [change for change in config_changes(*configs) if change["key"] not in ignored]
