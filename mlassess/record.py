"""The JSON record of a run and of a comparison. docs/run-format.md describes each field.

Plain dictionaries, so that showing a saved run needs no heavy import. Fields may be added; none
may be removed or change its meaning without a new FORMAT and a migration.
"""

from typing import Any, Literal, NotRequired, TypedDict

from mlassess.metrics import Task

FORMAT = 1
OTHER_THRESHOLD = "given with --threshold"

Status = Literal["running", "finished", "failed", "interrupted"]
Verdict = Literal["better", "worse", "equivalent", "inconclusive"]


class Estimate(TypedDict):
    value: float | None
    low: NotRequired[float | None]
    high: NotRequired[float | None]


Scores = dict[str, Estimate]


class ClassScores(TypedDict):
    label: str
    precision: float | None
    recall: float | None
    f1: float | None
    support: int


class ClassReport(TypedDict):
    per_class: list[ClassScores]
    accuracy: float
    macro: ClassScores
    weighted: ClassScores
    confusion_matrix: list[list[int]]  # rows are the truth, in the order of per_class


class Threshold(TypedDict):
    value: float
    chosen: str
    folds: NotRequired[list[float]]


class SeedNoise(TypedDict):
    method: Literal["jackknife", "repeats", "deterministic", "unknown"]
    count: NotRequired[int]
    sd: NotRequired[dict[str, float | None]]


class Finding(TypedDict):
    code: str
    columns: list[str]
    message: str
    advice: str
    evidence: dict[str, Any]


class GateResult(TypedDict):
    metric: NotRequired[str]
    finding: NotRequired[str]
    passed: bool
    rule: str
    message: str
    unchecked: NotRequired[bool]


class Slice(TypedDict):
    slice: str
    rows: int
    metrics: Scores


class Slices(TypedDict):
    column: str
    slices: list[Slice]


class Data(TypedDict):
    source: str
    checksum: str
    target: str


class Record(TypedDict, total=False):
    """Every run has the fields down to `task`; the others arrive when it finishes."""

    format: int
    id: str
    name: str
    status: Status
    path: str
    created: str
    task: Task
    error: str
    config: dict[str, Any]
    model: str
    split: str
    data: Data
    classes: list[str]
    rows: dict[str, int]
    fingerprints: dict[str, str]
    metrics: dict[str, Scores]
    intervals: dict[str, str]
    folds: list[dict[str, float | None]]
    fold_summary: dict[str, dict[str, float | None]]
    class_reports: dict[str, ClassReport]
    threshold: Threshold
    seed_noise: SeedNoise
    by: Slices
    test_looks: int
    findings: list[Finding]
    gates: list[GateResult]
    warnings: list[str]
    seconds: dict[str, float]
    versions: dict[str, str]
    git: dict[str, Any]
    files: dict[str, str]


class Side(TypedDict):
    id: str
    name: str
    value: float
    seed_noise: str
    seed_sd: float | None


class ConfigChange(TypedDict):
    key: str
    base: Any
    new: Any


class Comparison(TypedDict):
    metric: str
    verdict: Verdict
    difference: Estimate
    margin: float
    require: str | None
    passed: bool
    rows: int
    method: str
    base: Side
    new: Side
    config_changes: list[ConfigChange]
    notes: list[str]


class TrialResult(TypedDict):
    id: str | None
    overrides: dict[str, Any]
    value: float | None
    tied_with_best: bool
    reused: bool
    group: NotRequired[int]  # trials are ranked only against those scored on the same rows
    difference: NotRequired[Estimate]  # from the group's best
    seconds: NotRequired[float]
    passed: NotRequired[bool]
    error: NotRequired[str]


class Ranking(TypedDict):
    best: str
    recommended: str
    command: str


class Sweep(TypedDict):
    best: str | None  # None unless there is exactly one group
    recommended: NotRequired[str]
    command: NotRequired[str]
    metric: str
    on: str
    keys: list[str]
    trials: list[TrialResult]
    groups: list[Ranking]
    notes: list[str]


def metric_names(record: Record) -> list[str]:
    """The run's metrics; the first is the primary one."""
    return list(next(iter(record["metrics"].values())))


def headline_part(record: Record) -> str:
    """The most honest part that `train` scored."""
    return next(part for part in ("validation", "oob", "train") if part in record["metrics"])


def seed_noise(record: Record) -> SeedNoise:
    unknown: SeedNoise = {"method": "unknown"}
    return record.get("seed_noise", unknown)
