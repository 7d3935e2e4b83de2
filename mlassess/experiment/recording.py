"""The fields of a record that `train`, `evaluate` and `score` all fill in the same way."""

from collections.abc import Iterable, Mapping, Sequence

from mlassess.assessment.curves import gains
from mlassess.assessment.predictions import Predictions, fingerprint
from mlassess.assessment.summary import Baseline, score_parts
from mlassess.config.schema import Config, ThresholdRule
from mlassess.datasets.dataset import Dataset
from mlassess.experiment.fingerprints import pairing_fingerprints
from mlassess.record import Assessment, Data, Finding

USUAL_LEVEL = 0.9  # of the prediction intervals whose coverage a record gives


def data_record(config: Config, data: Dataset) -> Data:
    record = Data(source=data.source, checksum=data.checksum, target=str(config.dataset.target))
    if data.joins:
        record["joins"] = data.joins
    return record


def new_assessment(
    metrics: Sequence[str],
    parts: Mapping[str, Predictions],
    baseline: Baseline,
    threshold: ThresholdRule | None = None,
    *,
    model: str,
    split: str,
    data: Data,
    rows: Mapping[str, int],
    findings: list[Finding],
    warnings: Iterable[str],
) -> Assessment:
    """`rows` counts them by part, and by each reason for leaving some out."""
    counts = {name: count for name, count in rows.items() if count}
    assessment: Assessment = {
        "model": model,
        "split": split,
        "data": data,
        "rows": {"train": 0, "validation": 0, "test": 0} | counts,
        "fingerprints": {},
        **score_parts(metrics, parts, baseline, threshold),  # type: ignore[typeddict-item]
        "findings": findings,
        "warnings": list(dict.fromkeys(warnings)),
    }
    if classes := next(iter(parts.values())).classes:
        assessment["classes"] = classes
    if scored := parts.get("validation"):
        by_place = fingerprint(scored.about["row"], scored.truth)
        assessment["fingerprints"] = {"validation": by_place, **pairing_fingerprints(scored)}
        if table := gains(scored):
            assessment["gains"] = table
    return assessment
