"""The JSON records of runs, comparisons, sweeps and monitoring. docs/run-format.md has a run's.

Plain dictionaries, as `--json` prints them. A saved record is read strictly, so any change to its
fields needs a new FORMAT and a migration.
"""

from decimal import ROUND_CEILING, Context
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from mlassess.metrics import Task

FORMAT = 3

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
    refitted: NotRequired[float]  # the saved model's own, where the scores are another's
    overridden: NotRequired[bool]  # by `report --threshold`; never saved


class SeedNoise(TypedDict):
    method: Literal["jackknife", "repeats", "deterministic", "unknown"]
    count: NotRequired[int]  # with `unknown`, 1 if the config asked for a single fit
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
    rates: NotRequired[Scores]  # for two classes


class Slices(TypedDict):
    column: str
    slices: list[Slice]


class WeakSpot(TypedDict):
    """A segment of the validation rows whose errors are one-sided or larger, beyond chance."""

    column: str
    level: str  # a value, or a range of them
    rows: int
    value: float | None  # the primary metric on these rows
    kind: Literal["too_low", "too_high", "larger"]
    predicted: NotRequired[float]  # if one-sided: the mean prediction, or probability
    actual: NotRequired[float]
    error: NotRequired[float]  # if larger: the mean absolute error, or the share of mistakes
    error_elsewhere: NotRequired[float]
    relative: NotRequired[float]  # where errors are judged in logs: the comparison as a ratio


class Gain(TypedDict):
    """What comes of picking every row whose probability is at least `threshold`."""

    threshold: float
    picked: float  # the share of the rows
    recall: float
    precision: float
    lift: float


class Importance(TypedDict):
    """How much worse the metric gets when the column is shuffled; negative if it gets better."""

    column: str
    value: float | None
    low: float | None
    high: float | None


class Coefficient(TypedDict):
    column: str
    term: str  # "per unit", or a level against the commonest
    values: list[float]  # one, or with more than two classes one for each
    in_logs: NotRequired[bool]  # whether they move the log of the prediction


class JoinedTable(TypedDict):
    name: str
    source: str
    checksum: str
    unmatched: float  # the share of rows whose key it lacks


class Data(TypedDict):
    source: str
    checksum: str
    target: str
    joins: NotRequired[list[JoinedTable]]


class Member(TypedDict):
    """One model of a blend."""

    name: str
    weight: float
    value: float | None  # the primary metric on inner folds
    config: NotRequired[dict[str, Any]]  # the `model` section that trains it alone


class Cost(TypedDict):
    """Of a row on average, at the config's `threshold.costs`."""

    value: float
    baseline: float  # of the cheaper of always and never saying positive


class IntervalCoverage(TypedDict):
    """How `predict --interval` did on rows that did not set the intervals."""

    level: float
    coverage: float
    width: float  # the mean, in the target's units
    rows: int


class IfNew(TypedDict):
    """What to expect of the primary metric on rows that are new in one way."""

    kind: Literal["group", "time", "order", "neighbours"]
    columns: list[str]
    value: float
    keys: dict[str, Any]  # of the `split` section, which would make this the main score


class SeriesScore(TypedDict):
    series: str
    value: float
    baseline: float | None


class BacktestScores(TypedDict):
    """What a forecast run was scored on. Each score is the primary metric."""

    horizon: int
    step: str
    seasons: list[int]
    series: int  # how many were scored
    known: list[str]
    past: list[str]  # the columns that serve only as history
    origins: list[str]  # the first period of each forecast
    baseline: str
    by_step: list[float | None]
    baseline_by_step: list[float | None]
    worst_series: list[SeriesScore]


class SeriesBaseline(TypedDict):
    """For an ordinary run on a table of series: the best simple rule, by the primary metric."""

    series: list[str]
    rule: str
    value: float | None


class Change(TypedDict):
    """A score on new rows, beside the one on the model's validation rows."""

    validated: Estimate
    difference: Estimate  # new minus validated
    verdict: Verdict


class Git(TypedDict):
    commit: str
    dirty: bool


class Header(TypedDict):
    """What every run has from its start."""

    format: int
    id: str
    name: str
    created: str
    task: Task
    config: dict[str, Any]
    path: NotRequired[str]  # never saved


class Unfinished(Header):
    status: Literal["running", "failed", "interrupted"]
    error: NotRequired[str]


class QuantileShares(TypedDict):
    """Where the true values lie against a predicted quantile."""

    quantile: float
    below: float
    equal: float


class ScoreFields(TypedDict):
    """What predictions alone decide. Fields that would be empty are left out."""

    metrics: dict[str, Scores]
    intervals: NotRequired[dict[str, str]]
    class_reports: NotRequired[dict[str, ClassReport]]
    costs: NotRequired[dict[str, Cost]]
    quantile_shares: NotRequired[dict[str, QuantileShares]]  # by part
    folds: NotRequired[list[dict[str, float | None]]]
    fold_summary: NotRequired[dict[str, dict[str, float | None]]]


class Assessment(ScoreFields):
    """What was found."""

    model: str
    split: str
    split_reason: NotRequired[str]
    if_new: NotRequired[list[IfNew]]
    backtest: NotRequired[BacktestScores]
    series_baseline: NotRequired[SeriesBaseline]
    data: Data
    classes: NotRequired[list[str]]
    rows: dict[str, int]
    fingerprints: dict[str, str]
    members: NotRequired[list[Member]]
    threshold: NotRequired[Threshold]
    seed_noise: NotRequired[SeedNoise]
    calibration: NotRequired[str]  # what `calibrate` did
    prediction_intervals: NotRequired[IntervalCoverage]
    evaluates: NotRequired[str]  # for a run made by `evaluate`, its model's run
    run: NotRequired[str]  # the same, under the name that `predict` gives it
    change: NotRequired[dict[str, Change]]  # and by metric, how the scores have moved
    weak_spots: NotRequired[list[WeakSpot]]  # left out if they were not searched for
    gains: NotRequired[list[Gain]]
    importance: NotRequired[list[Importance]]  # if it was cheap to measure
    coefficients: NotRequired[list[Coefficient]]
    findings: list[Finding]
    warnings: list[str]


class Record(Header, Assessment):
    """A finished run."""

    status: Literal["finished"]
    test_looks: int
    gates: list[GateResult]
    seconds: dict[str, float]
    versions: dict[str, str]
    git: NotRequired[Git]
    files: dict[str, str]
    by: NotRequired[Slices]  # never saved
    promoted: NotRequired[list[str]]  # its promoted names, in `list`; never saved


class Side(TypedDict):
    id: str
    name: str
    value: float
    seed_noise: str
    seed_sd: float | None
    evaluation: NotRequired[str]  # with `--on`, the run that holds its scores on those rows


class ConfigChange(TypedDict):
    key: str
    base: Any
    new: Any


class Comparison(TypedDict):
    metric: str
    verdict: Verdict
    difference: Estimate
    margin: float
    passing_margin: float | None  # the least at which `--require not-worse` would pass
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
    failed_gates: NotRequired[list[str]]  # their rules
    error: NotRequired[str]


class Ranking(TypedDict):
    best: str
    expected: float | None  # the best trial's score, corrected for selection bias
    recommended: str
    command: str


class Sweep(TypedDict):
    best: str | None  # None unless there is exactly one group
    expected: NotRequired[float | None]
    recommended: NotRequired[str]
    command: NotRequired[str]
    metric: str
    on: str
    keys: list[str]
    trials: list[TrialResult]
    groups: list[Ranking]
    notes: list[str]


class Shift(TypedDict):
    distance: float  # the share of rows that would have to change for new rows to be like training
    drifted: bool
    change: NotRequired[str]  # if so, the largest one in words


class ColumnShift(Shift):
    column: str
    importance: float  # its share of what moves the predictions


class PredictionShift(Shift):
    of: str
    usual_deciles: list[float]
    deciles: list[float]


class Monitoring(TypedDict):
    run: str
    name: str
    source: str
    rows: int
    sampled: int
    columns: list[ColumnShift]
    predictions: PredictionShift
    expected: Scores
    validated: Scores
    findings: list[Finding]
    gates: list[GateResult]
    passed: bool
    warnings: list[str]


def metric_names(record: Assessment) -> list[str]:
    """The run's metrics; the first is the primary one."""
    return list(next(iter(record["metrics"].values())))


def headline_part(record: Assessment) -> str:
    """The least optimistic part that `train` scored."""
    return next(part for part in ("validation", "oob", "train") if part in record["metrics"])


def seed_noise(record: Assessment) -> SeedNoise:
    unknown: SeedNoise = {"method": "unknown"}
    return record.get("seed_noise", unknown)


def with_scores(record: Record, scores: ScoreFields) -> Record:
    """A copy in which the parts that `scores` holds are added or replaced."""
    merged: Record = {**record, **scores, "metrics": record["metrics"] | scores["metrics"]}
    for field in ("intervals", "class_reports", "costs", "quantile_shares"):
        if field in scores:
            merged[field] = record.get(field, {}) | scores[field]  # type: ignore[operator]
    return merged


def rounded_up(margin: float) -> str:
    """To three digits, and never below: a margin that is copied from a report must pass."""
    return f"{float(Context(3, ROUND_CEILING).create_decimal(repr(margin))):g}"


def describe_fitted(record: Assessment) -> str:
    """The rows that the saved model learnt from."""
    rows = record["rows"]
    if rows["validation"] and rows["fitted"] == rows["train"] and "folds" not in record:
        return f"the {rows['fitted']:,} training rows, not the validation rows"
    if not rows["validation"]:
        return f"the {rows['fitted']:,} training rows"
    sealed = ", but no sealed one" * bool(rows["test"])
    return f"{rows['fitted']:,} rows: refitted with the validation rows too{sealed}"


def is_trained(record: Header) -> bool:
    """Whether mlassess fitted the model, rather than scored another tool's predictions."""
    return "model" in record["config"]
