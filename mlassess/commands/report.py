"""`report`: a saved run at another threshold, or slice by slice. Nothing is retrained or saved."""

import copy

import numpy as np

from mlassess.assessment.classes import decision_rates
from mlassess.assessment.intervals import scores_with_intervals
from mlassess.assessment.slices import slice_labels
from mlassess.assessment.summary import score_parts
from mlassess.config.schema import ThresholdRule
from mlassess.errors import UserError
from mlassess.experiment.run_columns import TableSource, find_column
from mlassess.experiment.saved import load_predictions
from mlassess.metrics import METRICS
from mlassess.record import Slice, metric_names, with_scores
from mlassess.store.run import SavedRun

_ABOUT_THE_PRIMARY_METRIC = ("no-better-than-baseline", "time-shift")


def at_threshold(run: SavedRun, threshold: float) -> SavedRun:
    record = copy.deepcopy(run.record)
    parts: list[str] = [part for part in ("train", "oob", "validation") if part in run.metrics]
    saved = {part: load_predictions(run, part) for part in parts}
    some = saved[parts[0]]
    if len(some.classes) != 2 or some.probabilities is None or some.are_scores:
        raise UserError(
            f"--threshold: run {run.id} does not have probabilities for exactly two classes. "
            "Leave the flag out, or train with dataset.positive."
        )
    names = metric_names(record)
    moved = {part: one.at_threshold(threshold) for part, one in saved.items()}
    has_costs = record.pop("costs", None)
    rule = ThresholdRule.model_validate(record["config"]["threshold"]) if has_costs else None
    record = with_scores(record, score_parts(names, moved, rule=rule))
    record["threshold"] = {
        "value": threshold,
        "chosen": "given with --threshold",
        "overridden": True,
    }
    # Trying thresholds on the test rows would be a look that is never counted.
    for by_part in (record["metrics"], record["class_reports"], record.get("intervals", {})):
        by_part.pop("test", None)
    record.pop("seed_noise", None)
    record.pop("weak_spots", None)
    record["gates"] = []
    if METRICS[names[0]].needs == "labels":
        record.pop("importance", None)
        record["findings"] = [
            f for f in record["findings"] if f["code"] not in _ABOUT_THE_PRIMARY_METRIC
        ]
    record["warnings"].append(
        "Gates, weak spots, seed noise and test scores belong to the run's own threshold and are "
        "left out. A threshold picked by looking at these rows makes their scores optimistic."
    )
    return SavedRun(run.path, record)


def by_column(run: SavedRun, column: str, source: TableSource) -> SavedRun:
    predictions = load_predictions(run)
    column, values = find_column(run, predictions, column, source)
    labels, names = slice_labels(values), metric_names(run.record)
    slices: list[Slice] = []
    for code, label in enumerate(labels.categories):
        if len(rows := np.flatnonzero(labels.codes == code)):
            own = predictions.take(rows)
            scores, _ = scores_with_intervals(names, own)
            slices.append({"slice": label, "rows": len(rows), "metrics": scores})
            if len(own.classes) == 2:
                slices[-1]["rates"] = decision_rates(own)
    return SavedRun(run.path, {**run.record, "by": {"column": column, "slices": slices}})
