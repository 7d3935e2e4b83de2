"""What a config must satisfy beyond the type of each key."""

from mlassess.advice import ADVICE
from mlassess.config.document import Key
from mlassess.config.model import Problems
from mlassess.config.schema import Config, Gate
from mlassess.errors import quote, suggest
from mlassess.metrics import METRICS, Task

_RATES = ("positive_rate", "false_positive_rate")
_FOR_PROBABILITIES = "Set calibrate: true, or model.loss: log_loss"


def problems(config: Config, has_frame: bool) -> Problems:
    if config.name == "latest":
        yield ("name",), "'latest' always means the newest run. Choose another name."
    if config.dataset.type == "table" and not (config.dataset.path or has_frame):
        yield ("dataset", "path"), "a table needs this key. Name its file."
    yield from _dataset(config)
    yield from _split(config)
    for key, problem in config.model.problems(config.task):
        yield ("model", *key), problem
    yield from _classes_only(config)
    yield from _objective(config)
    for index, name in enumerate(config.metrics):
        yield from _metric(config, name, ("metrics", index))
        if name in config.metrics[:index]:
            yield ("metrics", index), f"{quote(name)} is repeated. Keep one."
    for index, gate in enumerate(config.gates):
        yield from _gate(config, gate, ("gates", index))
    for index, entry in enumerate(config.silence):
        code, _, column = entry.partition(":")
        yield from _finding(code, ("silence", index))
        if column and code not in ("drift", "leakage"):
            yield ("silence", index), f"{code} is not about one column. Write just {code}."


def metric_problem(name: str, task: Task) -> str | None:
    suitable = [other for other, metric in METRICS.items() if metric.suits(task)]
    if name not in METRICS:
        return f"{quote(name)} is not a metric. {suggest(name, suitable)}"
    if name not in suitable:
        return f"{quote(name)} does not suit {task}. {suggest('', suitable)}"
    return None


def _metric(config: Config, name: str, key: Key) -> Problems:
    if problem := metric_problem(name, config.task):
        yield key, problem
    elif name == "mase" and not config.forecast:
        yield key, "mase is for a forecast. Run init with --horizon, or use wape."
    elif METRICS[name].needs == "probabilities" and not config.gives_probabilities:
        yield key, f"{name} needs probabilities. {_FOR_PROBABILITIES}, or use another metric."


def _finding(code: str, key: Key) -> Problems:
    if code not in ADVICE:
        yield key, f"{quote(code)} is not a finding. {suggest(code, ADVICE)}"


def _dataset(config: Config) -> Problems:
    dataset = config.dataset
    if not dataset.target:
        yield ("dataset", "target"), "this key is required. Name the column to predict."
    if dataset.log_target and config.task == "classification":
        yield ("dataset", "log_target"), "this is for regression. Remove it."
    for column, levels in dataset.ordered.items():
        if not levels or len(set(levels)) < len(levels):
            yield ("dataset", "ordered", column), "list each level once, lowest first."


def _split(config: Config) -> Problems:
    yield from config.split.problems()
    if config.forecast and config.task != "regression":
        yield ("task",), "a forecast predicts amounts. Set this to regression."
    elif config.forecast:
        yield from config.forecast.problems(config.dataset, config.split)
    if config.dataset.type == "mnist" and config.split.test is not None:
        yield ("split", "test"), "MNIST's official test images are the sealed part. Remove it."


def _classes_only(config: Config) -> Problems:
    settings: dict[Key, object] = {
        ("dataset", "positive"): config.dataset.positive,
        ("calibrate",): config.calibrate or None,
        ("threshold",): config.threshold,
    }
    for key, value in settings.items():
        if value is not None and config.task == "regression":
            yield key, "this is for classification. Remove it, or change the task."
    if config.threshold:
        yield from config.threshold.problems()
    if config.threshold and not config.gives_probabilities:
        yield ("threshold",), f"this needs probabilities. {_FOR_PROBABILITIES}."


def _objective(config: Config) -> Problems:
    dataset = config.dataset
    if config.task == "classification":
        if config.quantile:
            yield ("quantile",), "this is for regression. Remove it, or change the task."
        if dataset.exposure:
            yield ("dataset", "exposure"), "this is for regression. Remove it, or change the task."
    if dataset.exposure and config.forecast:
        yield ("dataset", "exposure"), "a forecast takes none. List the column in forecast.known."
    if dataset.exposure and dataset.log_target:
        yield ("dataset", "log_target"), "this does not go with dataset.exposure. Remove it."
    for key, model in config.model.parts():
        if config.quantile and getattr(model, "loss", None) != "quantile":
            remedy = "Use auto, or gradient_boosting or linear with no other loss."
            yield ("model", *key), f"this {model.type} cannot predict a quantile. {remedy}"
        if config.monotone and not model.keeps_monotone:
            remedy = "Use auto, gradient_boosting, linear, tree, random_forest or extra_trees."
            yield ("model", *key), f"{model.type} cannot keep monotone. {remedy}"


def _gate(config: Config, gate: Gate, key: Key) -> Problems:
    given = set(gate.model_dump(exclude_none=True))
    bounded = gate.metric and {"metric"} < given <= {"metric", "min", "max"}
    relative = given - {"margin"} == {"metric", "not_worse_than"}
    if not (bounded or relative or given in ({"finding"}, {"gap", "by", "max"})):
        forms = "{metric, min or max}, {metric, not_worse_than, margin}, {gap, by, max}"
        yield key, f"a gate is one of {forms} or {{finding}}."
    if gate.gap and not (gate.gap in _RATES and config.task == "classification"):
        for place, problem in _metric(config, gate.gap, (*key, "gap")):
            yield place, f"{problem} Two classes also have {' and '.join(_RATES)}."
    if gate.gap and config.split.type == "none":
        yield key, "there are no validation rows to judge by. Use a split other than none."
    if gate.finding:
        yield from _finding(gate.finding, (*key, "finding"))
        if gate.finding in config.silence:
            yield key, f"{gate.finding} is silenced, so this gate cannot fail. Remove one of them."
        if gate.finding == "prediction-drift":
            yield key, "only `monitor` raises this, and always fails on it. Remove the gate."
        if gate.finding == "time-shift" and config.split.type == "time" and not config.has_fair_oob:
            yield key, "this needs out-of-bag rows. Use a forest or model.bagging, or remove it."
    if gate.metric:
        yield from _metric(config, gate.metric, (*key, "metric"))
        has_oob = config.model.reports_oob and config.has_fair_oob
        if config.split.type == "none" and (relative or not has_oob):
            yield key, "there are no validation rows to judge by. Use a split other than none."
        elif config.split.type == "none" and config.oob_is_tuned_for(gate.metric):
            yield key, tuned_oob_problem(gate.metric)


def tuned_oob_problem(metric: str) -> str:
    return (
        f"the threshold is tuned on the out-of-bag rows, which flatters their {metric}. Judge by "
        "validation rows, or give the threshold as a number."
    )
